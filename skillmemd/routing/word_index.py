"""Scoring a text against the words of every skill."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skillmemd.routing.everyday import EVERYDAY
from skillmemd.routing.postings import FULL_WEIGHT, Segment
from skillmemd.routing.terms import asked_words, phrases

_PHRASE_WEIGHT = 0.25
#: A term that the text repeats counts for a little more.
_REPEAT_POWER = 0.3
_MOST_REPEATS = 10
_MOST_STEMS = 10_000
#: Below 1, so that one rare word in passing does not outweigh several that fit.
_RARITY_POWER = 0.7
_EVERYDAY_WEIGHT = 0.3
_HEADING_IN_SPECIFIC = 0.5


class WordScores(NamedTuple):
    """By skill. A word found in one skill only, and all over it, adds nearly 1."""

    whole: NDArray[np.float64]
    #: From single words in the name, description and triggers.
    heading: NDArray[np.float64]
    #: From both, with the words of everyday coding talk counting for little.
    specific: NDArray[np.float64]
    #: How many different words were asked for.
    asked: int


class WordIndex:
    def __init__(
        self, ids: Sequence[str], segments: Sequence[Segment], after: "WordIndex | None" = None
    ) -> None:
        """Score the skills with these content ids. Other rows of the segments are passed over.

        They take the places that follow those of `after`, whose skills are scored with them.
        """
        start = after._size if after else 0
        self._size: int = start + len(ids)
        # Two projects can hold the same skill under the same ref; one row then serves both.
        places = {content: place for place, content in enumerate(ids, start)}
        self._twin: NDArray[np.intp] = np.array([places[content] for content in ids], np.intp)
        self._segments: list[tuple[Segment, NDArray[np.intp]]] = [
            (segment, np.array([places.pop(content, -1) for content in segment.ids], np.intp))
            for segment in segments
        ]
        self._uncovered: int = len(places)
        if after:
            self._twin = np.concatenate([after._twin, self._twin])
            self._segments[:0] = after._segments
            self._uncovered += after._uncovered

    @property
    def segments(self) -> list[Segment]:
        return [segment for segment, _ in self._segments]

    @property
    def whole(self) -> bool:
        """False if a skill could not be read, or a segment's file has since been damaged."""
        return not self._uncovered and all(segment.intact for segment, _ in self._segments)

    def score(self, text: str) -> WordScores:
        stems = asked_words(text)[:_MOST_STEMS]
        single, paired = Counter(stems.tolist()), Counter(phrases(stems).tolist())
        terms = np.array([*single, *paired], np.uint32)
        repeats = np.array([*single.values(), *paired.values()])
        whole, heading, specific = np.zeros((3, self._size + 1))
        # Segment by segment: a long text in a large library matches a million postings.
        parts = [(segment.find(terms), places) for segment, places in self._segments]
        skills_with = np.zeros(len(terms))
        for found, places in parts:
            skills_with += np.bincount(found.term, (places >= 0)[found.row], len(terms))
        skills = max(self._size, 1) + 1
        rarity = np.log(skills / (skills_with + 0.5)) / math.log(skills / 1.5)
        weight = rarity**_RARITY_POWER * np.minimum(repeats, _MOST_REPEATS) ** _REPEAT_POWER
        is_word = np.arange(len(terms)) < len(single)
        for_whole = weight * np.where(is_word, 1, _PHRASE_WEIGHT) / FULL_WEIGHT
        for_heading = weight * is_word / FULL_WEIGHT
        telling = np.ones(len(terms))
        telling[: len(single)] = [_EVERYDAY_WEIGHT if stem in EVERYDAY else 1 for stem in single]
        # Rows that are passed over have the place -1, which is the spare one at the end.
        for (term, row, in_heading, in_whole), places in parts:
            of_whole, of_heading = for_whole[term] * in_whole, for_heading[term] * in_heading
            of_both = (of_whole + _HEADING_IN_SPECIFIC * of_heading) * telling[term]
            for total, gains in ((whole, of_whole), (heading, of_heading), (specific, of_both)):
                total[places] += np.bincount(row, gains, len(places))
        return WordScores(whole[self._twin], heading[self._twin], specific[self._twin], len(single))

    def shared_words(self, text: str, place: int) -> list[str]:
        """The words of the text that one skill has, those that it makes most of first."""
        spelt: dict[int, str] = {}
        for word in dict.fromkeys(re.findall(r"[^\W_]+", text.lower())):
            spelt.update(dict.fromkeys(asked_words(word).tolist(), word))
        stems = list(spelt)[:_MOST_STEMS]
        weights: Counter[str] = Counter()
        for segment, places in self._segments:
            found = segment.find(np.array(stems, np.uint32))
            own = places[found.row] == self._twin[place]
            for term, weight in zip(found.term[own], found.in_whole[own], strict=True):
                weights[spelt[stems[term]]] += int(weight)
        return [word for word, _ in weights.most_common()]
