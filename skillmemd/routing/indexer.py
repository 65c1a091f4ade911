"""From a catalog to a router. Everything here blocks, so the engine calls it on threads."""

import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from skillmemd.model import Skill
from skillmemd.routing.document import content_id
from skillmemd.routing.encoder import Encoder
from skillmemd.routing.names import Names
from skillmemd.routing.router import Meaning, Router
from skillmemd.routing.segments import SegmentStore
from skillmemd.routing.vectors import VectorStore
from skillmemd.routing.word_index import WordIndex


class Roster(NamedTuple):
    """The skills of a router, with their content ids and names."""

    skills: list[Skill]
    ids: list[str]
    names: Names


def roster_of(skills: Iterable[Skill], after: Roster | None = None) -> Roster:
    """In the order that settles exact ties, not the alphabet's. `after` is not worked on again."""
    ordered = sorted(skills, key=lambda skill: zlib.crc32(skill.key.encode(errors="replace")))
    ids = [content_id(skill.ref, skill.digest) for skill in ordered]
    if after is None:
        return Roster(ordered, ids, Names(ordered))
    return Roster(after.skills + ordered, after.ids + ids, Names(ordered, after.names))


def stored_router(store: SegmentStore, roster: Roster) -> Router:
    """A router over those of the skills that the store has indexed already."""
    return Router(roster.skills, roster.ids, WordIndex(roster.ids, store.segments), roster.names)


def index_words(store: SegmentStore, roster: Roster, check: Callable[[], None]) -> Router:
    store.update(dict(zip(roster.ids, roster.skills, strict=True)), check)
    return stored_router(store, roster)


def open_model(cache: Path, folder: Path) -> VectorStore:
    return VectorStore(cache, Encoder(folder))


def index_meaning(store: VectorStore, router: Router, check: Callable[[], None]) -> Router:
    store.update(dict(zip(router.ids, router.skills, strict=True)), check)
    return router._replace(meaning=Meaning(store.encoder, store.matrix(router.ids)))
