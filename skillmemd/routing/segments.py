"""The word index on disk, kept in step with the catalog by redoing as little as possible."""

import mmap
import os
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from pathlib import Path

from skillmemd.atomic import write_atomic
from skillmemd.model import Skill
from skillmemd.routing.postings import Segment, pack_segment
from skillmemd.routing.worker import analyse_words

#: In the folder's name, so that no release reads or removes another's files.
FOLDER = "words-1"
#: Bounds the memory that building one takes.
_SEGMENT_SKILLS = 600
#: A larger library's index stays on disk, at about 14 kB a skill, and is mapped.
_IN_MEMORY_SKILLS = 1200
_ALWAYS_MERGED = 8


class SegmentStore:
    """Blocking, and for one thread at a time."""

    def __init__(self, cache: Path, *, writable: bool = True) -> None:
        self._folder = cache / FOLDER
        self._writable = writable
        self.segments: tuple[Segment, ...] = ()
        #: Why a segment could not be saved. It then answers from memory.
        self.unsaved = ""

    def open(self, library_size: int) -> None:
        """Take up what an earlier run left. A damaged file is passed over, and so rebuilt."""
        found = []
        with suppress(OSError):
            for path in self._folder.glob("*.segment"):
                with suppress(OSError, ValueError):
                    if path.name == _name_of_file(path):
                        found.append(_open(path, library_size))
        self.segments = tuple(found)

    def update(self, wanted: Mapping[str, Skill], check: Callable[[], None]) -> None:
        """Cover these skills, given by content id. `check` raises to stop the work."""
        kept, pending = _plan(self.segments, wanted)
        with closing(analyse_words([wanted[content] for content in pending], check)) as analysed:
            while packed := pack_segment(islice(analysed, _SEGMENT_SKILLS)):
                kept.append(self._save(packed, len(wanted)))
                del packed
        self.segments = tuple(kept)
        if self._writable:
            names = {segment.name for segment in kept}
            with suppress(OSError):
                for path in self._folder.iterdir():
                    if path.name not in names:
                        path.unlink()

    def save_missing(self) -> None:
        """Write again what could not be written, or was deleted under us."""
        self.unsaved = ""
        for segment in self.segments:
            if segment.intact and not os.path.exists(self._folder / segment.name):
                self._write(segment.name, bytes(segment.packed))

    def _save(self, packed: bytearray, library_size: int) -> Segment:
        name = _name(zlib.crc32(packed), len(packed))
        if self._writable and self._write(name, packed):
            with suppress(OSError):
                return _open(self._folder / name, library_size)
        return Segment(name, packed)

    def _write(self, name: str, packed: bytes | bytearray) -> bool:
        try:
            write_atomic(self._folder / name, packed)
        except OSError as error:
            self.unsaved = f"Cannot write in {self._folder}: {error.strerror}."
            return False
        return True


def cache_folders(cache: Path) -> tuple[Path, Path]:
    """That of the shared skills, and that of projects' own, which change far more often."""
    return cache, cache / "projects"


def open_stores(cache: Path, library_size: int, *, writable: bool = True) -> list[SegmentStore]:
    stores = [SegmentStore(folder, writable=writable) for folder in cache_folders(cache)]
    for store in stores:
        store.open(library_size)
    return stores


def _plan(
    segments: Sequence[Segment], wanted: Mapping[str, Skill]
) -> tuple[list[Segment], list[str]]:
    """The segments to keep, and the content ids that need a row in a new one."""
    uncovered = dict.fromkeys(wanted)
    kept: list[tuple[Segment, list[str]]] = []
    for segment in sorted(segments, key=lambda segment: -len(segment.ids)):
        current = [content for content in segment.ids if content in uncovered]
        if segment.intact and len(current) * 2 > len(segment.ids):
            kept.append((segment, current))
            for content in current:
                uncovered.pop(content, None)
    pending = list(uncovered)
    # Merging each segment that is no larger than twice the new one keeps their number logarithmic.
    while pending and kept:
        size = len(kept[-1][1])
        if size > max(2 * len(pending), _ALWAYS_MERGED) or size + len(pending) > _SEGMENT_SKILLS:
            break
        pending += kept.pop()[1]
    return [segment for segment, _ in kept], pending


def _open(path: Path, library_size: int) -> Segment:
    if library_size <= _IN_MEMORY_SKILLS:
        return Segment(path.name, path.read_bytes())
    with path.open("rb") as file:
        return Segment(path.name, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _name(checksum: int, size: int) -> str:
    return f"{checksum:08x}-{size}.segment"


def _name_of_file(path: Path) -> str:
    checksum = 0
    with path.open("rb") as file:
        for block in iter(partial(file.read, 1 << 20), b""):
            checksum = zlib.crc32(block, checksum)
        return _name(checksum, file.tell())
