"""The catalog as the daemon last saw it, for the MCP server to use when the daemon is dead."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from skillmemd.atomic import write_atomic
from skillmemd.model import Skill
from skillmemd.paths import Paths
from skillmemd.store.documents import read_document

FORMAT_VERSION = 1


class LastCatalog(msgspec.Struct, frozen=True):
    version: int
    #: The keys of the skills that the user turned off in an agent's settings.
    hidden: list[str]
    #: Each skill's ref, declared name, path, digest, owner, and whether a model may invoke it.
    entries: list[tuple[str, str, str, str, str, bool]]

    def skills(self) -> list[Skill]:
        """Without their descriptions, which their files have."""
        return [
            Skill(ref, name, "", path, digest=digest, owner=owner, model_invocable=invocable)
            for ref, name, path, digest, owner, invocable in self.entries
        ]


def _path(paths: Paths) -> Path:
    # The version is in the name too, so that saving never replaces a newer release's file.
    return paths.cache / f"catalog-{FORMAT_VERSION}.json"


def save_catalog(paths: Paths, skills: Iterable[Skill], hidden: frozenset[str]) -> None:
    brief = [
        (skill.ref, skill.name, skill.path, skill.digest, skill.owner, skill.model_invocable)
        for skill in skills
    ]
    write_atomic(
        _path(paths), msgspec.json.encode(LastCatalog(FORMAT_VERSION, sorted(hidden), brief))
    )


def read_catalog(paths: Paths) -> LastCatalog | None:
    return read_document(_path(paths), LastCatalog, FORMAT_VERSION)
