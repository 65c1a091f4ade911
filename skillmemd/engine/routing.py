"""Keeping the router in step with the catalog and the model, in the background."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
from anyio.from_thread import check_cancelled

from skillmemd.config import Config
from skillmemd.engine.agent_views import AgentViews
from skillmemd.engine.catalog_saving import CatalogSaving
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.part import Part
from skillmemd.engine.project_choices import ProjectChoices
from skillmemd.engine.ranking import Ranking
from skillmemd.engine.tasks import Tasks
from skillmemd.engine.troubles import Troubles
from skillmemd.errors import SkillmemError
from skillmemd.model import Project, Skill
from skillmemd.paths import Paths
from skillmemd.routing.models import TOKENIZER, is_hub_name, model_folder, network_file
from skillmemd.routing.serving import withheld
from skillmemd.skills.catalog import Catalog
from skillmemd.skills.table import SkillTable
from skillmemd.stamps import Stamp

# The modules that need numpy are imported where they are used: with routing off, never.
if TYPE_CHECKING:
    from skillmemd.routing.indexer import Embeddings
    from skillmemd.routing.router import Match, Router
    from skillmemd.routing.segments import SegmentStore
    from skillmemd.routing.vectors import VectorStore

#: So few skills are indexed in a moment, before the first client is let in.
_INDEXED_AT_START = 200
#: So few skills are listed again for each command, which also finds a new file in an old folder.
_LISTED_AGAIN = 50


class _Superseded(Exception):
    """The model is no longer the configured one."""


@dataclass
class Routing(Part):
    _paths: Paths
    _troubles: Troubles
    _tasks: Tasks
    _config: Configuring
    _chosen: ProjectChoices
    _catalog: Cataloguing
    _views: AgentViews
    _ranking: Ranking
    _catalog_saving: CatalogSaving

    def __post_init__(self) -> None:
        #: What a hook asks. It lags behind the catalog while a new one is being built.
        self.router: Router | None = None
        #: Those of the shared skills and of the projects' own, once opened.
        self._segments: list[SegmentStore] = []
        self._indexed: dict[str, Skill] | None = None
        #: The shared skills and their router, which opening a project only adds to.
        self._shared: tuple[SkillTable, Router] | None = None
        self._indexing = anyio.Lock()
        self._vectors: Embeddings | None = None
        #: The model's name, and its files as they were when we last tried them.
        self._model_seen: tuple[str, object] = ("", None)
        self._model_note = ""
        self._loading = anyio.Lock()
        self._embedding = anyio.Lock()

    async def start(self) -> None:
        if (
            self._config.current.routing.enabled
            and 0 < len(self._catalog.current.skills) <= _INDEXED_AT_START
        ):
            with suppress(SkillmemError):
                await self.current()
        self.keep_up()

    async def catalog_changed(self) -> None:
        self.keep_up()

    async def config_changed(self, before: Config) -> None:
        if before.routing != self._config.current.routing:
            self.keep_up()

    async def tick(self) -> None:
        """Try again what failed, and notice a model that has arrived."""
        if self._embedding.locked() or self._indexing.locked():
            return
        async with self._embedding, self._indexing:
            for store in self._stores():
                await anyio.to_thread.run_sync(store.save_missing)
            self._report_unsaved()
            if self.router and not self.router.words.whole:
                self._indexed = self._shared = None
        self.keep_up()

    def status(self) -> dict[str, object]:
        return {"routing": self.progress()["note"]}

    def progress(self) -> dict[str, object]:
        """The result of `index`."""
        router, vectors, config = self.router, self._vectors, self._config.current.routing
        model_note = self._model_note
        if self._model_seen[0] != config.model:
            vectors, model_note = None, ""
        embedded = vectors.count(router) if router and vectors else 0
        total = len(self._catalog.current.skills)
        whole = bool(router and router.meaning) or not total
        if not config.enabled:
            note = "off: routing.enabled is false, so prompts get no suggestions"
        elif not config.model:
            note = 'words only: routing.model is ""'
        elif vectors is None:
            note = f"words only: {model_note or 'the model is not loaded yet'}"
        elif not whole:
            note = f"words only for now: {embedded} of {total} skills are embedded"
        else:
            note = f"words and embeddings ({config.model})"
        if self._indexing.locked():
            note += "; the word index is being updated"
        return {
            "skills": total,
            "embedded": embedded,
            "model": config.model if vectors else None,
            "note": note,
        }

    def offered(self, project: Project | None, *, to_model: bool) -> Callable[[Skill], bool]:
        """Whether a router's skill is still there, is not another project's, and may be given."""

        def test(indexed: Skill) -> bool:
            skill = self._catalog.current.get(indexed.key, project)
            if skill is None:
                return False
            return not (
                to_model
                and withheld(skill, self._chosen.of(project).blocks, self._views.user_hidden)
            )

        return test

    async def suggest(
        self, router: "Router", prompt: str, project: Project | None
    ) -> "list[Match]":
        ranked = await anyio.to_thread.run_sync(router.rank, prompt, abandon_on_cancel=True)
        return ranked.suggest(
            self._config.current.routing.top_k,
            self.offered(project, to_model=True),
            lambda skill: self._ranking.score_of(skill, project),
        )

    async def refresh_catalog(self) -> None:
        """Take in an edit whose file event is still on its way, and save the catalog."""
        if len(self._catalog.current.skills) <= _LISTED_AGAIN:
            await self._catalog.refresh()
        else:
            await self._catalog.refresh_if_stale(edits=True)
        await self._catalog_saving.save()

    async def current(self) -> "Router":
        """A router whose words cover the catalog as it is now. May take seconds."""
        async with self._indexing:
            catalog = self._catalog.current
            if catalog.skills is not self._indexed and catalog.skills != self._indexed:
                await self._index_words(catalog)
            self._indexed = catalog.skills
        assert self.router
        return self.router

    def keep_up(self) -> None:
        """Start whatever indexing is due."""
        if self.router or (self._config.current.routing.enabled and self._catalog.current.skills):
            self._tasks.spawn("indexing", self._catch_up)

    async def complete(self) -> None:
        """Return once every skill has its words and, if there is a model, its vector."""
        await self.load_model()
        async with self._embedding:
            while not (router := await self.current()).meaning and (vectors := self._vectors):
                await self._embed(router, vectors)

    async def load_model(self) -> None:
        """Take up the configured model, if it or its files changed."""
        async with self._loading:
            paths, config = self._paths, self._config.current.routing
            name = config.model if config.enabled else ""
            folder = model_folder(paths, name)
            files = _identify(folder) if name else None
            if (name, files) == self._model_seen:
                return
            self._vectors, self._model_note = None, ""
            self.router = self.router and self.router._replace(meaning=None)
            trouble = ""
            if files:
                from skillmemd.routing.indexer import Embeddings

                try:
                    self._vectors = await anyio.to_thread.run_sync(Embeddings, paths.cache, folder)
                except SkillmemError as error:
                    self._model_note, trouble = "the model does not load", str(error)
            elif is_hub_name(paths, name):
                self._model_note = "the model is not downloaded (`skillmemctl index --download`)"
            elif name:
                self._model_note = "there is no model in the folder that routing.model names"
                trouble = f"{folder} needs {TOKENIZER} and model.onnx. Add them, or fix the path."
            self._troubles.report("model", trouble)
            self._model_seen = (name, files)

    async def _catch_up(self) -> None:
        await self.current()
        await self.load_model()
        # Work that is under way starts over by itself with the new router or model.
        if not self._embedding.locked():
            await self.complete()

    async def _index_words(self, catalog: Catalog) -> None:
        from skillmemd.routing.indexer import index_words, stored_router
        from skillmemd.routing.segments import open_stores

        run, shared = anyio.to_thread.run_sync, catalog.shared.by_key.values()
        if not self._segments:
            stores = await run(open_stores, self._paths.cache, len(catalog.skills))
            self.router = await run(stored_router, stores[0], shared)
            self._segments = stores
        of_shared, of_projects = self._segments
        if not self._shared or self._shared[0] is not catalog.shared:
            self._shared = (
                catalog.shared,
                await run(index_words, of_shared, shared, check_cancelled),
            )
        self.router = await run(
            index_words, of_projects, catalog.only_in_projects(), check_cancelled, self._shared[1]
        )
        self._report_unsaved()

    async def _embed(self, router: "Router", vectors: "Embeddings") -> None:
        def check() -> None:
            check_cancelled()
            if self._vectors is not vectors or self.router is not router:
                raise _Superseded

        try:
            whole = await anyio.to_thread.run_sync(vectors.add_to, router, check)
        except _Superseded:
            return
        if self._vectors is vectors and self.router is router:
            self.router = whole
        self._report_unsaved()

    def _stores(self) -> "list[SegmentStore | VectorStore]":
        return [*self._segments, *(self._vectors.stores if self._vectors else ())]

    def _report_unsaved(self) -> None:
        cause = next((store.unsaved for store in self._stores() if store.unsaved), "")
        advice = "The index answers from memory until it can be saved."
        self._troubles.report("index", cause and f"{cause} {advice}")


def _identify(folder: Path) -> tuple[object, ...] | None:
    """Differs once a model's files do. None if the folder holds no whole model."""
    network = network_file(folder)
    return (Stamp.of(network), Stamp.of(folder / TOKENIZER)) if network else None
