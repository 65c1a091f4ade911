"""Searching and loading with no daemon: from its last catalog, by words, writing nothing."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from skillmemd.agents.registry import known_agents
from skillmemd.config import Config
from skillmemd.context.profile import detect_project
from skillmemd.errors import SkillmemError
from skillmemd.paths import Paths
from skillmemd.routing.last_catalog import read_catalog
from skillmemd.routing.serving import Found, Loaded, load, refuse_if_denied, withheld
from skillmemd.skills.catalog import Catalog
from skillmemd.skills.reader import UnreadableSkill, read_skill
from skillmemd.store.choices import load_choices
from skillmemd.store.shared_choices import Shared, choices_in, read_shared, shared_path

if TYPE_CHECKING:
    from skillmemd.routing.router import Match


class Fallback:
    def __init__(self, paths: Paths, folder: str, agent: str = "") -> None:
        saved = read_catalog(paths)
        if saved is None:
            raise SkillmemError(
                "skillmemd is not running, and has left no catalog. Run `skillmemctl start`."
            )
        self._paths = paths
        self._catalog = Catalog(saved.skills())
        self._hidden = frozenset(saved.hidden)
        self._agent = known_agents(Config(), paths.home).get(agent)
        self._project = project = detect_project(Path(folder), paths.home) if folder else None
        shared = read_shared(shared_path(project)) if project else Shared()
        self._blocks = choices_in(project, load_choices(paths), shared, self._catalog).blocks

    def search(self, query: str, limit: int) -> list[Found]:
        from skillmemd.routing.indexer import index_words
        from skillmemd.routing.segments import open_stores

        catalog = self._catalog
        of_shared, of_projects = open_stores(self._paths.cache, len(catalog.skills), writable=False)
        shared = index_words(of_shared, catalog.offered(None), lambda: None)
        router = index_words(of_projects, catalog.added_by(self._project), lambda: None, shared)
        ranked = router.rank(query)
        matches = ranked.matches(lambda skill: not withheld(skill, self._blocks, self._hidden))
        return list(islice(_as_they_are_now(matches), limit))

    def load(self, name: str, file: str | None) -> Loaded:
        skill = self._catalog.resolve(name, self._project)
        if reason := withheld(skill, self._blocks, self._hidden):
            raise SkillmemError(reason, code="withheld")
        refuse_if_denied(skill, self._agent, self._project)
        return load(skill, file)


def _as_they_are_now(matches: "Iterable[Match]") -> Iterator[Found]:
    for match in matches:
        with suppress(UnreadableSkill):
            if (file := read_skill(match.skill.path)).model_invocable:
                yield Found.of(replace(match.skill, description=file.description), match.score)
