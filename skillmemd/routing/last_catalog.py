"""The catalog as the daemon last saw it, for the MCP server to use when the daemon is dead."""

from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from skillmemd.atomic import write_atomic
from skillmemd.model import Skill
from skillmemd.paths import Paths
from skillmemd.routing.serving import DESCRIPTION_CHARACTERS
from skillmemd.store.documents import read_document
from skillmemd.text import one_line

FORMAT_VERSION = 1


class LastCatalog(msgspec.Struct, frozen=True):
    version: int
    #: The keys of the skills that the user turned off in an agent's settings.
    hidden: frozenset[str]
    skills: list[Skill]


def _path(paths: Paths) -> Path:
    # The version is in the name too, so that saving never replaces a newer release's file.
    return paths.cache / f"catalog-{FORMAT_VERSION}.json"


def save_catalog(paths: Paths, skills: Iterable[Skill], hidden: frozenset[str]) -> None:
    brief = [
        replace(
            skill,
            description=one_line(skill.description, DESCRIPTION_CHARACTERS),
            triggers="",
            copies=(),
        )
        for skill in skills
    ]
    saved = LastCatalog(FORMAT_VERSION, hidden, brief)
    write_atomic(_path(paths), msgspec.json.encode(saved, order="deterministic"))


def read_catalog(paths: Paths) -> LastCatalog | None:
    return read_document(_path(paths), LastCatalog, FORMAT_VERSION)
