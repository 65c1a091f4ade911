"""A word index of the skills that are on disk and not in use, beside those that are. It blocks."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from skillmemd.agents.base import Agent, SparePlugin
from skillmemd.model import Skill
from skillmemd.routing.document import Document, content_id
from skillmemd.routing.names import Names
from skillmemd.routing.postings import Segment, pack_segment, postings_of
from skillmemd.routing.router import Router
from skillmemd.routing.segments import SegmentStore
from skillmemd.routing.word_index import WordIndex
from skillmemd.skills.roots import roots_of
from skillmemd.skills.scanner import Scanner


class Spare(NamedTuple):
    #: For a plugin that is not on disk, one made of its entry in the marketplace, with no path.
    skill: Skill
    agent: Agent
    plugin: SparePlugin


class Stock(NamedTuple):
    #: The spare skills come first, then those in use: a word's rarity is that among all of them.
    router: Router
    spares: Sequence[Spare]


class SpareIndex:
    """For one thread at a time."""

    def __init__(self, cache: Path) -> None:
        self._store, self._scanner = SegmentStore(cache), Scanner()
        self._store.open(0)
        self._basis: object = None
        self._stock: Stock | None = None

    def update(
        self, plugins: Sequence[tuple[Agent, SparePlugin]], used: Router, check: Callable[[], None]
    ) -> Stock:
        """Of two plugins that bring the same skill, the first speaks for it."""
        roots = roots_of((agent, folder) for agent, one in plugins for folder in one.folders)
        basis = (plugins, used.words)
        if self._stock and basis == self._basis and not self._scanner.list_again(roots):
            return self._stock
        self._scanner.find(roots, ())
        owners = {(agent.name, one.switch): (agent, one) for agent, one in plugins}
        spares = [
            Spare(skill, *owners[root.agents[0], root.switch])
            for skill in self._scanner.build().skills.values()
            for root in [skill.copies[0].root]
        ]
        self._store.update({_id(one.skill): one.skill for one in spares}, check)
        remote = {one.switch: (agent, one) for agent, one in reversed(plugins) if not one.folder}
        entries = [Spare(_stand_in(one), agent, one) for agent, one in remote.values()]
        packed = pack_segment((_id(one.skill), _postings(one.skill)) for one in entries)
        segments = [*self._store.segments, *used.words.segments]
        segments += [Segment("", packed)] if packed else []
        spares += entries
        skills = [*(one.skill for one in spares), *used.skills]
        ids = list(map(_id, skills))
        self._stock = Stock(Router(skills, ids, WordIndex(ids, segments), Names(skills)), spares)
        self._basis = basis
        return self._stock


def _id(skill: Skill) -> str:
    return content_id(skill.ref, skill.digest)


def _stand_in(plugin: SparePlugin) -> Skill:
    name = plugin.switch.partition("@")[0]
    return Skill(name, name, plugin.description, "", "plugin", digest=plugin.switch)


def _postings(skill: Skill) -> bytes:
    return postings_of(Document(_id(skill), skill.name, skill.description, ""))
