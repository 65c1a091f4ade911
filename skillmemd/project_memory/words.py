"""Comparing notes by their words, for search and for telling a rewording from a new thread."""

import re
from itertools import takewhile
from typing import NamedTuple

import Stemmer

from skillmemd.project_memory.redaction import redact

# Grammar, and the verbs of any to-do list: neither says what a note is about.
_FILLER = frozenset(
    re.findall(
        r"\w+",
        """a about after all also an and any are as at be been before between but by can could did
        do does for from has have how i if in into is it its may might must of on or our s should so
        some still than that the their them then there these they this to up us vs was we were what
        when where whether which while who why will with would yet
        check choose chose decide decided decision figure find fix fixed fixing investigate look
        need needed needs open out pick question repair tbd thread todo use used uses using""",
    )
)
# Chinese and Japanese put no space between words, so each character stands as one.
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W_\u3040-\u30ff\u4e00-\u9fff]+")


class Wording(NamedTuple):
    #: Every word, in order: equal for two notes that differ only in case and punctuation.
    words: tuple[str, ...]
    stems: frozenset[str]


def wording(text: str) -> Wording:
    # A snapshot is redacted where the state that it copies may not be.
    words = _WORD.findall(redact(text).casefold())
    stems = Stemmer.Stemmer("english", 0).stemWords([w for w in words if w not in _FILLER])
    return Wording(tuple(words) or (text,), frozenset(stems))


def likeness(old: Wording, new: Wording) -> float:
    """0 for different notes. Otherwise the share of `old`'s subject that `new` keeps."""
    if old.words == new.words:
        return 1.0
    shared = len(old.stems & new.stems)
    fewer, more = sorted((len(old.stems), len(new.stems)))
    if not shared:
        return 0.0
    if shared == len(old.stems) and (shared > 1 or more <= 3):
        return 1.0
    if shared < 2 or shared < 0.6 * fewer or shared < 0.3 * more or _siblings(old, new):
        return 0.0
    return shared / len(old.stems)


def _siblings(one: Wording, other: Wording) -> bool:
    """Whether they say the same of two things: `flaky login test` and `flaky upload test`."""
    only_one, only_other = one.stems - other.stems, other.stems - one.stems
    if all(any(stem.isdigit() for stem in only) for only in (only_one, only_other)):
        return True
    # They begin and end alike, and each has a short subject of its own in between.
    start = _alike(one.words, other.words)
    end = _alike(one.words[start:][::-1], other.words[start:][::-1])
    between = max(len(one.words), len(other.words)) - start - end
    return bool(only_one and only_other) and between <= (3 if end else 1)


def _alike(one: tuple[str, ...], other: tuple[str, ...]) -> int:
    """How many words they begin with in common."""
    return len(list(takewhile(bool, map(str.__eq__, one, other))))
