"""The skills that a prompt calls by name."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from skillmemd.model import Skill
from skillmemd.routing.everyday import EVERYDAY
from skillmemd.routing.terms import words

_SEPARATORS = re.compile(r"[-_: ]+")
# A word or identifier that is no part of a path, an address or a file's name.
_TOKEN = re.compile(r"(?<![\w/\\.@$:-])([/$]?)(\w++(?:[-:]\w++)*+)(?![/\\@]|\.\w)|[.,;!?\n]")
#: Chinese, Japanese and Korean put no space round a name.
_UNSPACED = re.compile("[\u2e80-\u9fff\uac00-\ud7af]+")
_MOST_WORDS = 6
_MOST_CHARACTERS = 8000


class Names:
    def __init__(self, skills: Sequence[Skill], after: "Names | None" = None) -> None:
        """The skills take the places that follow those of `after`, which they are found beside."""
        places: dict[str, list[int]] = defaultdict(list)
        self._after = after
        self._by_word: dict[int, list[tuple[int, tuple[int, ...]]]] = {}
        start = after._end if after else 0
        self._end: int = start + len(skills)
        for place, skill in enumerate(skills, start):
            ref = skill.ref.rpartition("/")[2]
            for name in {_spelling(name) for name in (ref, ref.rpartition(":")[2], skill.name)}:
                places[name].append(place)
            stems = tuple(words(ref.rpartition(":")[2]).tolist())
            if telling := [stem for stem in stems if stem not in EVERYDAY]:
                self._by_word.setdefault(telling[0], []).append((place, stems))
        self._places = {name: tuple(found) for name, found in places.items()}

    def find(self, text: str) -> list[int]:
        """The places of the skills that the text names, in its order."""
        names = _possible_names(text)
        return list(dict.fromkeys(place for name in names for place in self._called(name)))

    def scattered_in(self, text: str) -> list[int]:
        """The places of the skills whose name's words are all there, unless all are everyday."""
        asked = set(words(text).tolist())
        near = (entry for stem in asked for entry in self._filed_under(stem))
        return [place for place, stems in near if asked.issuperset(stems)]

    def _called(self, name: str) -> tuple[int, ...]:
        return (self._after._called(name) if self._after else ()) + self._places.get(name, ())

    def _filed_under(self, stem: int) -> list[tuple[int, tuple[int, ...]]]:
        return (self._after._filed_under(stem) if self._after else []) + self._by_word.get(stem, [])


def _spelling(name: str) -> str:
    return _SEPARATORS.sub(" ", name.lower())


def _possible_names(text: str) -> Iterator[str]:
    """Many skills are called by an everyday word, so such a word needs a sign that it is a name."""
    tokens = _TOKEN.findall(_UNSPACED.sub(r" \g<0> ", text[:_MOST_CHARACTERS].lower()))
    spelt = [_spelling(word) for _, word in tokens]
    for at, (sign, _) in enumerate(tokens):
        if sign or " " in spelt[at] or len(tokens) == 1:
            yield spelt[at]
        elif spelt[at] == "skill":
            for count in range(1, _MOST_WORDS + 1):
                yield " ".join(spelt[max(at - count, 0) : at])
                yield " ".join(spelt[at + 1 : at + 1 + count])
