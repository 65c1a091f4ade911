"""Keeping the engine's config and agents in step with the disk."""

from collections.abc import Mapping
from dataclasses import dataclass

import anyio

from skillmemd.agents.base import Agent
from skillmemd.agents.registry import known_agents
from skillmemd.config import Config, MemoryConfig, edit_config, load_config
from skillmemd.engine.part import Part, Parts
from skillmemd.engine.troubles import Troubles
from skillmemd.errors import SkillmemError
from skillmemd.paths import Paths
from skillmemd.stamps import Stamp


@dataclass
class Configuring(Part):
    _paths: Paths
    _troubles: Troubles
    _parts: Parts

    def __post_init__(self) -> None:
        self.current, self._warnings = load_config(self._paths.config)
        #: The agents that are present and enabled.
        self.agents: dict[str, Agent] = {}
        #: Why config.toml was last refused, while it is.
        self.refusal = ""
        self._stamp: object = "not read yet"
        self._known: list[Agent] = []
        self._lock = anyio.Lock(fast_acquire=True)
        self._announcing: set[anyio.Event] = set()

    @property
    def memory(self) -> MemoryConfig:
        return self.current.memory

    @property
    def adaptive(self) -> bool:
        return self.memory.enabled and self.memory.adaptive_inject

    @property
    def enabled(self) -> bool:
        return self.current.memory.enabled

    def warnings(self) -> list[str]:
        return self._warnings

    async def quick_poll(self) -> None:
        if Stamp.of(self._paths.config) != self._stamp:
            await self.follow()

    async def poll(self) -> None:
        await self.follow()

    async def edit(self, changes: Mapping[tuple[str, ...], object]) -> None:
        """Write to config.toml, and return once every part has acted on it."""
        # One hold of the lock, or the timer could take up the edit and leave us nothing to await.
        async with self._lock:
            await anyio.to_thread.run_sync(edit_config, self._paths.config, changes)
            before = await self._take_up(force=True)
        await self._announce(before)

    async def follow(self, *, force: bool = False) -> None:
        """Return once an edit of config.toml, or an agent's coming or going, is acted on."""
        async with self._lock:
            before = await self._take_up(force=force)
        await self._announce(before)
        for announced in list(self._announcing):
            await announced.wait()

    async def _take_up(self, *, force: bool) -> Config | None:
        """The config before, if it or the agents present changed."""
        before, stamp = self.current, Stamp.of(self._paths.config)
        if force or stamp != self._stamp:
            self._stamp = stamp
            await self._load()
        agents = {a.name: a for a in self._known if a.config.enabled and a.present()}
        if self.current == before and agents.keys() == self.agents.keys():
            if force:
                # They remember which of their files are links to each other.
                self.agents = agents
            return None
        self.agents = agents
        return before

    async def _announce(self, before: Config | None) -> None:
        if before is None:
            return
        self._announcing.add(announced := anyio.Event())
        try:
            await self._parts.tell("config_changed", before)
        finally:
            self._announcing.remove(announced)
            announced.set()

    async def _load(self) -> None:
        try:
            config, warnings = await anyio.to_thread.run_sync(load_config, self._paths.config)
        except SkillmemError as error:
            self.refusal = f"{error} The last good config stays in force."
            self._troubles.report("config", self.refusal)
            return
        self.refusal = ""
        self._troubles.clear("config")
        known = known_agents(config, self._paths.home)
        self._warnings = warnings + [
            f"{self._paths.config}: unknown key agents.{name} is ignored. To add an agent, "
            "give it skills_dirs."
            for name in config.agents
            if name not in known
        ]
        self.current, self._known = config, list(known.values())
