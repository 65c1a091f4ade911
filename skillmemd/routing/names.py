"""The skills that a prompt calls by name."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from skillmemd.model import Skill

_SEPARATORS = re.compile(r"[-_: ]+")
# A word or identifier that is no part of a path, an address or a file's name.
_TOKEN = re.compile(r"(?<![\w/\\.@$:-])([/$]?)(\w++(?:[-:]\w++)*+)(?![/\\@]|\.\w)|[.,;!?\n]")
#: Chinese, Japanese and Korean put no space round a name.
_UNSPACED = re.compile("[\u2e80-\u9fff\uac00-\ud7af]+")
_MOST_WORDS = 6
_MOST_CHARACTERS = 8000


class Names:
    def __init__(self, skills: Sequence[Skill]) -> None:
        places: dict[str, list[int]] = defaultdict(list)
        for place, skill in enumerate(skills):
            ref = skill.ref.rpartition("/")[2]
            for name in {_spelling(name) for name in (ref, ref.rpartition(":")[2], skill.name)}:
                places[name].append(place)
        self._places = {name: tuple(found) for name, found in places.items()}

    def find(self, text: str) -> list[int]:
        """The places of the skills that the text names, in its order."""
        names = _possible_names(text)
        return list(dict.fromkeys(place for name in names for place in self._places.get(name, ())))


def _spelling(name: str) -> str:
    return _SEPARATORS.sub(" ", name.lower())


def _possible_names(text: str) -> Iterator[str]:
    """Many skills are called by an everyday word, so such a word needs a sign that it is a name."""
    tokens = _TOKEN.findall(_UNSPACED.sub(r" \g<0> ", text[:_MOST_CHARACTERS].lower()))
    words = [_spelling(word) for _, word in tokens]
    for at, (sign, _) in enumerate(tokens):
        if sign or " " in words[at] or len(tokens) == 1:
            yield words[at]
        elif words[at] == "skill":
            for count in range(1, _MOST_WORDS + 1):
                yield " ".join(words[max(at - count, 0) : at])
                yield " ".join(words[at + 1 : at + 1 + count])
