"""What export and import share: an export's lines, what travels in it, and the counts."""

import gzip
import io
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from skillmemd.context.root import remote_identity
from skillmemd.core.feedback import AGENT_RATING, NEVER_ACCESSED, RAPID_REMOVAL, rule_of
from skillmemd.model import Event, Signal

FORMAT_VERSION = 1
DEFAULT_NAME = "skillmem-export.jsonl"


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
    #: Pins and blocks, and the lifting of each.
    choices: int = 0

    def skip(self, problem: object) -> None:
        self.skipped += 1
        self.note(problem)

    def note(self, problem: object) -> None:
        if len(self.problems) < 20 and str(problem) not in self.problems:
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
