"""Ranking skills for a text, and how each stands with the two gates."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skillmemd.model import Skill
from skillmemd.routing.encoder import Encoder, Vector
from skillmemd.routing.names import Names
from skillmemd.routing.word_index import WordIndex

# A long prompt is mostly pasted material, with the request before or after it.
_START_CHARACTERS = 3000
_END_CHARACTERS = 500

_MEANING_IN_SCORE = 0.65
_MEANING_IN_EVIDENCE = 1.3
_EVIDENCE_NEEDED = 0.76
# The best of many similarities is higher by chance alone, so more is asked of a larger library.
_EVIDENCE_NEEDED_WITH_MODEL = 0.99
_PER_E_FOLD_OF_SKILLS = 0.04
# The strict gate, for a skill whose name the model sees and could have chosen by itself.
_SPECIFIC_NEEDED = 0.61
_SPECIFIC_NEEDED_WITH_MODEL = 0.92
_WHOLE_NAME_IN_SPECIFIC = 0.4
_SHORT_REQUEST_WORDS = 15
_PER_E_FOLD_OF_WORDS = 0.15
#: A skill that scores less than this share of the best is nearly never the one that was meant.
_SHARE_OF_BEST = 0.55
#: The most that use, ratings and project fit add to a score, as a share of it.
_NEAR_TIE = 0.03


class Meaning(NamedTuple):
    encoder: Encoder
    #: A unit vector for each skill of the router, in blocks that follow each other.
    vectors: Sequence[Vector]

    def similarity(self, text: str) -> Vector:
        asked = self.encoder.vector(text)
        return np.concatenate([block @ asked for block in self.vectors])


class Match(NamedTuple):
    skill: Skill
    score: float
    #: How sure we are that the text is about this skill at all.
    evidence: float
    #: Its place among the router's skills.
    place: int


class Ranked(NamedTuple):
    """Every skill's result for one text."""

    skills: Sequence[Skill]
    order: NDArray[np.intp]
    scores: NDArray[np.float64]
    evidence: NDArray[np.float64]
    #: The generous gate: it opens for all when the best skill has this much.
    evidence_needed: float
    #: How far each skill is above the strict gate, or below it.
    strict_margins: NDArray[np.float64]

    def match(self, place: int) -> Match:
        score, evidence = float(self.scores[place]), float(self.evidence[place])
        return Match(self.skills[place], score, evidence, int(place))

    def matches(self, allowed: Callable[[Skill], bool]) -> Iterator[Match]:
        """Best first, as far as skills have anything in common with the text."""
        for place in self.order:
            if self.scores[place] <= 0:
                return
            if allowed(self.skills[place]):
                yield self.match(place)

    def suggest(
        self, limit: int, allowed: Callable[[Skill], bool], standing: Callable[[Skill], float]
    ) -> list[Match]:
        """The skills that pass the generous gate, if any."""
        best = next(self.matches(allowed), None)
        if best is None or best.evidence < self.evidence_needed:
            return []
        return self.leaders(limit, allowed, standing)

    def leaders(
        self, limit: int, allowed: Callable[[Skill], bool], standing: Callable[[Skill], float]
    ) -> list[Match]:
        """The best skill and those close to it. `standing`, from 0 to 1, settles near ties."""
        close: list[Match] = []
        for match in self.matches(allowed):
            if len(close) == 2 * limit or (close and match.score < _SHARE_OF_BEST * close[0].score):
                break
            close.append(match)
        settled = [
            match._replace(score=match.score * (1 + _NEAR_TIE * standing(match.skill)))
            for match in close
        ]
        return sorted(settled, key=lambda match: -match.score)[:limit]


class Router(NamedTuple):
    """The index of one state of the catalog. It never changes, so any thread may ask it."""

    skills: Sequence[Skill]
    #: The content id of each.
    ids: Sequence[str]
    words: WordIndex
    names: Names
    meaning: Meaning | None = None
    #: How many of the skills, the last ones, were added to another router's.
    added: int = 0

    def rank(self, text: str) -> Ranked:
        if len(text) > _START_CHARACTERS + _END_CHARACTERS:
            text = f"{text[:_START_CHARACTERS]}\n{text[-_END_CHARACTERS:]}"
        found = self.words.score(text)
        # Longer texts share more words with everything, though less than in proportion.
        scores = found.whole / (found.asked + 1) ** 0.5
        evidence = (found.whole + found.heading) / (found.asked + 1) ** 0.4
        specific = found.specific / (found.asked + 1) ** 0.4
        specific[self.names.scattered_in(text)] += _WHOLE_NAME_IN_SPECIFIC
        needed, strictly_needed = _EVIDENCE_NEEDED, _SPECIFIC_NEEDED
        if self.meaning and self.skills and found.asked and self.meaning.encoder.understands(text):
            similarity = self.meaning.similarity(text)
            scores += _MEANING_IN_SCORE * similarity
            evidence += _MEANING_IN_EVIDENCE * similarity
            specific += _MEANING_IN_EVIDENCE * similarity
            by_chance = _PER_E_FOLD_OF_SKILLS * math.log(len(self.skills))
            needed = _EVIDENCE_NEEDED_WITH_MODEL + by_chance
            strictly_needed = _SPECIFIC_NEEDED_WITH_MODEL + by_chance
        length = max((len(text.split()) + 1) / _SHORT_REQUEST_WORDS, 1)
        strictly_needed += _PER_E_FOLD_OF_WORDS * math.log(length)
        order = np.argsort(-scores, kind="stable")
        return Ranked(self.skills, order, scores, evidence, needed, specific - strictly_needed)
