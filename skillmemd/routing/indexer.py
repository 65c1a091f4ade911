"""From a catalog to a router. Everything here blocks, so the engine calls it on threads."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from skillmemd.model import Skill
from skillmemd.routing.document import content_id
from skillmemd.routing.encoder import Encoder, Vector
from skillmemd.routing.names import Names
from skillmemd.routing.router import Meaning, Router
from skillmemd.routing.segments import SegmentStore, cache_folders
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
    return Router([*after.skills, *ordered], [*after.ids, *ids], words, names, added=len(ids))


class Embeddings:
    """One model's vectors. For one thread at a time; `count` may be asked from any."""

    def __init__(self, cache: Path, model: Path) -> None:
        self._encoder = Encoder(model)
        #: Of the shared skills and of projects' own, as with the words.
        self.stores = [VectorStore(folder, self._encoder) for folder in cache_folders(cache)]
        self._blocks: list[tuple[Sequence[str], Vector] | None] = [None, None]

    def count(self, router: Router) -> int:
        parts = zip(self.stores, _parts(router), strict=True)
        return sum(store.count(router.ids[part]) for store, part in parts)

    def add_to(self, router: Router, check: Callable[[], None]) -> Router:
        blocks = []
        for at, (store, part) in enumerate(zip(self.stores, _parts(router), strict=True)):
            ids, block = router.ids[part], self._blocks[at]
            if block is None or block[0] != ids or store.count(ids) < len(ids):
                block = self._blocks[at] = None
                store.update(dict(zip(ids, router.skills[part], strict=True)), check)
                block = self._blocks[at] = ids, store.matrix(ids)
            blocks.append(block[1])
        return router._replace(meaning=Meaning(self._encoder, blocks))


def _parts(router: Router) -> tuple[slice, slice]:
    shared = len(router.ids) - router.added
    return slice(shared), slice(shared, None)


def _arrange(skills: Iterable[Skill]) -> tuple[list[Skill], list[str]]:
    """Skills in the order that settles exact ties, not the alphabet's, and their content ids."""
    ordered = sorted(skills, key=lambda skill: zlib.crc32(skill.key.encode(errors="replace")))
    return ordered, [content_id(skill.ref, skill.digest) for skill in ordered]
