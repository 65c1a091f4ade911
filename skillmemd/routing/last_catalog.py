"""The catalog as the daemon last saw it, for the MCP server to use when the daemon is dead."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import msgspec

from skillmemd.atomic import write_atomic
from skillmemd.model import Skill
from skillmemd.paths import Paths
from skillmemd.skills.catalog import Catalog
from skillmemd.skills.table import SkillTable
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


def save_catalog(paths: Paths, catalog: Catalog, hidden: frozenset[str]) -> None:
    parts = (_shared_entries(catalog.shared), _entries(catalog.only_in_projects()))
    entries = msgspec.Raw(b"[%b]" % b",".join(filter(None, parts)))
    saved = {"version": FORMAT_VERSION, "hidden": sorted(hidden), "entries": entries}
    write_atomic(_path(paths), msgspec.json.encode(saved))


@lru_cache(maxsize=1)
def _shared_entries(shared: SkillTable) -> bytes:
    return _entries(shared.by_key.values())


def _entries(skills: Iterable[Skill]) -> bytes:
    """The items of a JSON array, without its brackets."""
    brief = [(s.ref, s.name, s.path, s.digest, s.owner, s.model_invocable) for s in skills]
    return msgspec.json.encode(brief)[1:-1]


def read_catalog(paths: Paths) -> LastCatalog | None:
    return read_document(_path(paths), LastCatalog, FORMAT_VERSION)
