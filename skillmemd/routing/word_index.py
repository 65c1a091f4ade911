"""Scoring a text against the words of every skill."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skillmemd.routing.postings import Matches, Segment
from skillmemd.routing.terms import phrases, words

_PHRASE_WEIGHT = 0.25
#: A term that the text repeats counts for a little more.
_REPEAT_POWER = 0.3
_MOST_REPEATS = 10
#: Below 1, so that one rare word in passing does not outweigh several that fit.
_RARITY_POWER = 0.7


class WordScores(NamedTuple):
    """By skill. A word found in one skill only, and all over it, adds nearly 1."""

    whole: NDArray[np.float64]
    #: From single words in the name, description and triggers.
    heading: NDArray[np.float64]
    #: How many different words were asked for.
    asked: int


class WordIndex:
    def __init__(self, ids: Sequence[str], segments: Sequence[Segment]) -> None:
        """Score the skills with these content ids. Other rows of the segments are passed over."""
        self._size = len(ids)
        # Two projects can hold the same skill under the same ref; one row then serves both.
        places = {content: place for place, content in enumerate(ids)}
        self._twin = np.array([places[content] for content in ids], np.intp)
        self._segments = [
            (segment, np.array([places.pop(content, -1) for content in segment.ids], np.intp))
            for segment in segments
        ]
        self.missing = len(places)

    def score(self, text: str) -> WordScores:
        stems = words(text)
        single, paired = Counter(stems.tolist()), Counter(phrases(stems).tolist())
        terms = np.array([*single, *paired], np.uint32)
        repeats = np.array([*single.values(), *paired.values()])
        if not len(terms) or not self._segments or not self._size:
            return WordScores(np.zeros(self._size), np.zeros(self._size), len(single))
        parts = []
        for segment, places in self._segments:
            found = segment.find(terms)
            found = found._replace(row=places[found.row])
            current = found.row >= 0
            parts.append([column[current] for column in found])
        found = Matches(*(np.concatenate(column) for column in zip(*parts, strict=True)))

        skills_with = np.bincount(found.term, minlength=len(terms))
        rarity = np.log((self._size + 1) / (skills_with + 0.5)) / math.log((self._size + 1) / 1.5)
        weight = rarity**_RARITY_POWER * np.minimum(repeats, _MOST_REPEATS) ** _REPEAT_POWER
        weight[len(single) :] *= _PHRASE_WEIGHT
        whole = np.bincount(found.row, weight[found.term] * found.in_whole, self._size)
        weight[len(single) :] = 0
        heading = np.bincount(found.row, weight[found.term] * found.in_heading, self._size)
        return WordScores(
            whole[self._twin].astype(np.float64),
            heading[self._twin].astype(np.float64),
            len(single),
        )
