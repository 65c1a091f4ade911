"""Skills' vectors, kept on disk by content and model."""

import os
import time
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from msgspec import DecodeError, msgpack

from skillmemd.atomic import write_atomic
from skillmemd.model import Skill
from skillmemd.routing.encoder import Encoder, Vector
from skillmemd.routing.worker import analyse_meaning

#: The version is in the name, so that no release reads or removes another's files.
FOLDER = "vectors-1"
#: Vectors of skills that left the catalog. They come back with a branch, a plugin or a disk.
_SPARE = 2000
_SAVE_EVERY_S = 20


class VectorStore:
    """Blocking, and for one thread at a time; `count` may be asked from any."""

    def __init__(self, cache: Path, encoder: Encoder) -> None:
        self.encoder = encoder
        self._path = cache / FOLDER / f"{encoder.fingerprint}.vectors"
        self._vectors: dict[str, bytes] = {}
        #: Why the vectors could not be saved. They then answer from memory.
        self.unsaved = ""
        with suppress(OSError, DecodeError):
            stored = memoryview(self._path.read_bytes())
            if zlib.crc32(stored[4:]) == int.from_bytes(stored[:4]):
                self._vectors = msgpack.decode(stored[4:], type=dict[str, bytes])

    def count(self, ids: Collection[str]) -> int:
        return sum(content in self._vectors for content in ids)

    def update(self, wanted: Mapping[str, Skill], check: Callable[[], None]) -> None:
        """Embed what is new among these skills, given by content id. `check` raises to stop."""
        pending = [skill for content, skill in wanted.items() if content not in self._vectors]
        if not pending:
            return
        # Alike skills side by side, so that the encoder still remembers the sentences they share.
        pending.sort(key=lambda skill: skill.description)
        saved_at = time.monotonic()
        try:
            for content, vector in analyse_meaning(pending, self.encoder.folder, check):
                self._vectors[content] = vector
                if time.monotonic() - saved_at > _SAVE_EVERY_S:
                    self._save(wanted)
                    saved_at = time.monotonic()
        finally:
            self._save(wanted)

    def save_missing(self) -> None:
        """Write again what could not be written, or was deleted under us."""
        if self._vectors and (self.unsaved or not os.path.exists(self._path)):
            self._save(self._vectors)

    def matrix(self, ids: Sequence[str]) -> Vector:
        """A row for each content id; zeros for a skill that could not be read."""
        matrix = np.zeros((len(ids), self.encoder.dimensions), np.float32)
        for row, content in enumerate(ids):
            if vector := self._vectors.get(content):
                matrix[row] = np.frombuffer(vector, "<f2")
        return matrix

    def _save(self, wanted: Collection[str]) -> None:
        for content in [content for content in self._vectors if content not in wanted][:-_SPARE]:
            del self._vectors[content]
        packed = msgpack.encode(self._vectors)
        try:
            write_atomic(self._path, zlib.crc32(packed).to_bytes(4) + packed)
            self.unsaved = ""
        except OSError as error:
            self.unsaved = f"Cannot write {self._path}: {error.strerror}."
