"""BM25F weights of a skill's words and phrases, and the sorted segments that hold them.

A posting is 64 bits: the term's hash (32), the skill's row in its segment (16), the term's weight
in the name and description alone (8), and its weight in the whole skill (8).
"""

import mmap
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from skillmemd.routing.document import Document
from skillmemd.routing.terms import Hashes, phrases, words

_SATURATION = 1.2
_LENGTH_EFFECT = 0.9
# Stems in a typical title, description, body and body's prose. BM25 takes these from the library;
# fixed, they let a skill's weights stand however the rest of the library changes.
_TITLE, _PURPOSE, _BODY, _PROSE = 3, 40, 1100, 800
_BODY_WORD = 0.2
_BODY_PHRASE = 0.3
_OCCASION_BONUS = 0.3
FULL_WEIGHT = 255


def postings_of(document: Document) -> bytes:
    title, purpose = words(document.title), words(document.purpose)
    body, prose = words(document.body), words(document.prose)
    occasions = words(document.occasions)
    # The terms of a field, and what each occurrence counts for. The first four are the heading.
    fields = [
        (title, _per_occurrence(title, _TITLE)),
        (phrases(title), _per_occurrence(title, _TITLE)),
        (purpose, _per_occurrence(purpose, _PURPOSE)),
        (phrases(purpose), _per_occurrence(purpose, _PURPOSE)),
        (body, _BODY_WORD * _per_occurrence(body, _BODY)),
        (phrases(prose), _BODY_PHRASE * _per_occurrence(prose, _PROSE)),
        (occasions, _OCCASION_BONUS * _per_occurrence(body, _BODY)),
        (phrases(occasions), _OCCASION_BONUS * _per_occurrence(prose, _PROSE)),
    ]
    terms, slots = np.unique(np.concatenate([found for found, _ in fields]), return_inverse=True)
    counts = np.concatenate([np.full(len(found), count) for found, count in fields])

    def weights(end: int) -> NDArray[np.uint64]:
        total = np.bincount(slots[:end], counts[:end], len(terms))
        return np.ceil(FULL_WEIGHT * total / (total + _SATURATION)).astype(np.uint64)

    heading = sum(len(found) for found, _ in fields[:4])
    postings = terms.astype(np.uint64) << 32 | weights(heading) << 8 | weights(len(slots))
    return postings.astype("<u8").tobytes()


def _per_occurrence(field: Hashes, typical: int) -> float:
    return 1 / (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * len(field) / typical)


def pack_segment(skills: Iterable[tuple[str, bytes]]) -> bytearray:
    """The sorted postings, the rows' content ids as JSON, and where those begin. Empty for none."""
    packed, ids = bytearray(), list[str]()
    for content, own in skills:
        packed += (np.frombuffer(own, "<u8") | np.uint64(len(ids) << 16)).tobytes()
        ids.append(content)
    if ids:
        np.frombuffer(packed, "<u8").sort()
        packed += msgspec.json.encode(ids) + len(packed).to_bytes(8)
    return packed


class Matches(NamedTuple):
    """One entry for each pair of a term asked for and a skill that has it."""

    term: NDArray[np.uint16]
    row: NDArray[np.uint16]
    #: From 0 to `FULL_WEIGHT`.
    in_heading: NDArray[np.uint8]
    in_whole: NDArray[np.uint8]


class Segment:
    """The postings of some skills. It never changes; a skill that did gets a row in a new one."""

    def __init__(self, name: str, packed: bytes | bytearray | mmap.mmap) -> None:
        self.name = name
        self.packed = packed
        end = int.from_bytes(packed[-8:])
        self.ids = msgspec.json.decode(packed[end:-8], type=list[str])
        self._postings = np.frombuffer(packed, "<u8", count=end // 8)
        self._release()

    @property
    def intact(self) -> bool:
        """False once a mapped file was cut short; reading past its end would kill the process."""
        return not isinstance(self.packed, mmap.mmap) or self.packed.size() >= len(self.packed)

    def find(self, terms: Hashes) -> Matches:
        """At most 65,536 terms."""
        postings = self._postings if self.intact else self._postings[:0]
        lowest = terms.astype(np.uint64) << np.uint64(32)
        starts = postings.searchsorted(lowest)
        counts = postings.searchsorted(lowest | np.uint64(0xFFFFFFFF), "right") - starts
        term = np.repeat(np.arange(len(terms), dtype=np.uint16), counts)
        skipped = np.repeat(starts - (np.cumsum(counts) - counts), counts)
        found = postings[np.arange(len(term)) + skipped]
        self._release()
        row, heading = (found >> 16).astype(np.uint16), (found >> 8).astype(np.uint8)
        return Matches(term, row, heading, found.astype(np.uint8))

    def _release(self) -> None:
        """Mapped pages stay in the kernel's cache, and stop counting as our memory."""
        if isinstance(self.packed, mmap.mmap):
            self.packed.madvise(mmap.MADV_DONTNEED)
