"""Writing an export: one file of JSON lines with events, ratings and the library. It blocks."""

import gzip
import io
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from skillmemd.context.profile import detect_project
from skillmemd.context.root import remote_identity
from skillmemd.core.feedback import AGENT_RATING, NEVER_ACCESSED, RAPID_REMOVAL, rule_of
from skillmemd.errors import SkillmemError
from skillmemd.model import Event, Signal
from skillmemd.store.archive import BROKEN_GZIP
from skillmemd.store.bundles import Bundle, gather, is_skill
from skillmemd.store.lines import encode
from skillmemd.store.log import replacing

FORMAT_VERSION = 1
DEFAULT_NAME = "skillmem-export.jsonl"
#: In base 64, a piece of this size keeps its line under the limit.
_PIECE_BYTES = 32 * 1024


class Header(Struct):
    skillmem_export: int


class Trailer(Struct):
    """Shows that the file was not cut short."""

    end_of_export: bool


class Piece(Struct):
    """A part of one of a skill's files."""

    skill: str
    #: How many pieces the whole skill has.
    pieces: int
    file: str
    executable: bool
    content: bytes


class Counts(Struct):
    """What an import or an export moved."""

    path: str
    events: int = 0
    ratings: int = 0
    skills: int = 0
    skipped: int = 0
    #: The first few of the skips that the user could do something about.
    problems: list[str] = []
    #: From a skillpm home: the agents into which skillpm has copied each skill.
    injected_into: dict[str, list[str]] = {}

    def skip(self, problem: object) -> None:
        self.skipped += 1
        if len(self.problems) < 20:
            self.problems.append(str(problem))


def open_lines(path: Path) -> io.BufferedIOBase:
    """Open a file for reading, through gzip if it is compressed."""
    with path.open("rb") as file:
        compressed = file.read(2) == b"\x1f\x8b"
    return gzip.GzipFile(path, "rb") if compressed else path.open("rb")


def portable(event: Event, identities: Mapping[str, str]) -> Event:
    """The event with its project named as other machines know it, and no credentials."""
    context = event.context
    identity = identities.get(context.project_key, context.project_id)
    if "@" in identity or "://" in identity:
        identity = identity if identity.startswith("/") else remote_identity(identity)
    if identity == context.project_id:
        return event
    return replace(event, context=replace(context, project_id=identity))


def travels(signal: Signal) -> bool:
    """False for implicit feedback that each machine works out from the uses for itself."""
    local_knowledge = (AGENT_RATING, NEVER_ACCESSED, RAPID_REMOVAL)
    return signal.kind == "explicit" or rule_of(signal) in local_knowledge


def remotes_of(projects: Iterable[str], home: Path) -> dict[str, str]:
    """The git remote of each project that was logged under its path, and has one now."""
    found = {key: detect_project(Path(key), home) for key in projects if _is_folder(key)}
    return {
        key: project.id
        for key, project in found.items()
        if project and key in project.keys and not project.id.startswith("/")
    }


def _is_folder(key: str) -> bool:
    return key.startswith("/") and os.path.isdir(key)


def write_export(
    path: Path,
    events: Iterable[Event],
    signals: Iterable[Signal],
    library: Path,
    identities: Mapping[str, str],
) -> Counts:
    path = path / DEFAULT_NAME if path.is_dir() else path
    counts = Counts(str(path))

    def lines() -> Iterator[bytes]:
        yield encode(Header(FORMAT_VERSION))
        for event in events:
            counts.events += 1
            yield encode(portable(event, identities))
        for signal in filter(travels, signals):
            counts.ratings += signal.kind == "explicit"
            yield encode(signal)
        for folder in sorted(filter(is_skill, library.glob("*"))):
            try:
                yield from map(encode, _pieces(gather(folder, folder.name)))
                counts.skills += 1
            except SkillmemError as error:
                counts.skip(error)
        yield encode(Trailer(True))

    try:
        _refuse_to_overwrite(path)
        ended = (line + b"\n" for line in lines())
        with replacing(path) as file:
            if path.suffix == ".gz":
                with io.BufferedWriter(gzip.GzipFile("", "wb", 6, file), 1 << 16) as packed:
                    packed.writelines(ended)
            else:
                file.writelines(ended)
    except OSError as error:
        raise SkillmemError(
            f"Cannot write {path}: {error.strerror}. Choose another place for the export."
        ) from None
    return counts


def _pieces(bundle: Bundle) -> list[Piece]:
    parts = [
        (name, file.executable, file.content[start : start + _PIECE_BYTES])
        for name, file in bundle.files.items()
        for start in range(0, len(file.content) or 1, _PIECE_BYTES)
    ]
    return [Piece(bundle.name, len(parts), *part) for part in parts]


def _refuse_to_overwrite(path: Path) -> None:
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    if path.is_file():
        with suppress(ValueError, *BROKEN_GZIP), open_lines(path) as file:
            if msgspec.json.decode(file.readline(256), type=Header) == Header(FORMAT_VERSION):
                return
    raise SkillmemError(f"{path} exists and is no export of this version. Choose another name.")
