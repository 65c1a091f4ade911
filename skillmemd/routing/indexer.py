"""From a catalog to a router. Everything here blocks, so the engine calls it on threads."""

import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

from skillmemd.model import Skill
from skillmemd.routing.document import content_id
from skillmemd.routing.encoder import Encoder
from skillmemd.routing.names import Names
from skillmemd.routing.router import Meaning, Router
from skillmemd.routing.segments import SegmentStore
from skillmemd.routing.vectors import VectorStore
from skillmemd.routing.word_index import WordIndex


def stored_router(store: SegmentStore, skills: Iterable[Skill]) -> Router:
    """A router over those of the skills that the store has indexed already."""
    ordered, ids = _arrange(skills)
    return Router(ordered, ids, WordIndex(ids, store.segments), Names(ordered))


def index_words(
    store: SegmentStore,
    skills: Iterable[Skill],
    check: Callable[[], None],
    after: Router | None = None,
) -> Router:
    """The skills of `after` come first, so win exact ties, and are not worked on again."""
    ordered, ids = _arrange(skills)
    store.update(dict(zip(ids, ordered, strict=True)), check)
    if after is None:
        return Router(ordered, ids, WordIndex(ids, store.segments), Names(ordered))
    words, names = WordIndex(ids, store.segments, after.words), Names(ordered, after.names)
    return Router([*after.skills, *ordered], [*after.ids, *ids], words, names)


def open_model(cache: Path, folder: Path) -> VectorStore:
    return VectorStore(cache, Encoder(folder))


def index_meaning(store: VectorStore, router: Router, check: Callable[[], None]) -> Router:
    store.update(dict(zip(router.ids, router.skills, strict=True)), check)
    return router._replace(meaning=Meaning(store.encoder, store.matrix(router.ids)))


def _arrange(skills: Iterable[Skill]) -> tuple[list[Skill], list[str]]:
    """Skills in the order that settles exact ties, not the alphabet's, and their content ids."""
    ordered = sorted(skills, key=lambda skill: zlib.crc32(skill.key.encode(errors="replace")))
    return ordered, [content_id(skill.ref, skill.digest) for skill in ordered]
