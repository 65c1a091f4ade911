"""From a catalog to a router. Everything here blocks, so the engine calls it on threads."""

from collections.abc import Callable, Iterable
from pathlib import Path

from skillmemd.model import Skill
from skillmemd.routing.encoder import Encoder
from skillmemd.routing.names import Names
from skillmemd.routing.router import Meaning, Router, arrange
from skillmemd.routing.segments import SegmentStore
from skillmemd.routing.vectors import VectorStore
from skillmemd.routing.word_index import WordIndex


def stored_router(store: SegmentStore, skills: Iterable[Skill]) -> Router:
    """A router over those of the skills that the store has indexed already."""
    ordered, ids = arrange(skills)
    return Router(ordered, ids, WordIndex(ids, store.segments), Names(ordered))


def index_words(store: SegmentStore, skills: Iterable[Skill], check: Callable[[], None]) -> Router:
    ordered, ids = arrange(skills)
    store.update(dict(zip(ids, ordered, strict=True)), check)
    return Router(ordered, ids, WordIndex(ids, store.segments), Names(ordered))


def open_model(cache: Path, folder: Path) -> VectorStore:
    return VectorStore(cache, Encoder(folder))


def index_meaning(store: VectorStore, router: Router, check: Callable[[], None]) -> Router:
    store.update(dict(zip(router.ids, router.skills, strict=True)), check)
    return router._replace(meaning=Meaning(store.encoder, store.matrix(router.ids)))
