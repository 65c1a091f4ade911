"""Searching and loading with no daemon: from its last catalog, by words, writing nothing."""

from itertools import islice
from pathlib import Path

from skillmemd.context.profile import detect_project
from skillmemd.errors import SkillmemError
from skillmemd.paths import Paths
from skillmemd.routing.last_catalog import read_catalog
from skillmemd.routing.serving import Found, Loaded, load, withheld
from skillmemd.skills.catalog import Catalog
from skillmemd.store.choices import load_choices


class Fallback:
    def __init__(self, paths: Paths, folder: str) -> None:
        saved = read_catalog(paths)
        if saved is None:
            raise SkillmemError(
                "skillmemd is not running, and has left no catalog. Run `skillmemctl start`."
            )
        self._paths = paths
        self._catalog = Catalog(saved.skills)
        self._hidden = saved.hidden
        self._blocks = load_choices(paths).blocks
        owned = folder and any(skill.owner for skill in saved.skills)
        self._project = detect_project(Path(folder), paths.home) if owned else None

    def search(self, query: str, limit: int) -> list[Found]:
        from skillmemd.routing.indexer import index_words
        from skillmemd.routing.segments import SegmentStore

        skills = self._catalog.offered(self._project)
        store = SegmentStore(self._paths.cache, writable=False)
        store.open(len(skills))
        ranked = index_words(store, skills, check=lambda: None).rank(query)
        matches = ranked.matches(lambda skill: not withheld(skill, self._blocks, self._hidden))
        return [Found.of(match.skill, match.score) for match in islice(matches, limit)]

    def load(self, name: str, file: str | None) -> Loaded:
        skill = self._catalog.resolve(name, self._project)
        if reason := withheld(skill, self._blocks, self._hidden):
            raise SkillmemError(reason, code="withheld")
        return load(skill, file)
