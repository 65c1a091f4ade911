"""Keeping the engine's config and agents in step with the disk."""

from collections.abc import Mapping

import anyio

from skillmemd.agents.base import Agent
from skillmemd.agents.registry import known_agents
from skillmemd.config import Config, edit_config, load_config
from skillmemd.engine.part import Part
from skillmemd.engine.state import Engine
from skillmemd.errors import SkillmemError


class Configuring(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.warnings: list[str] = []
        self._stamp: object = "not read yet"
        self._known: list[Agent] = []
        self._lock = anyio.Lock(fast_acquire=True)
        self._announcing: set[anyio.Event] = set()

    async def glance(self) -> None:
        if self._file_stamp() != self._stamp:
            await self.follow()

    async def poll(self) -> None:
        await self.follow()

    async def edit(self, changes: Mapping[tuple[str, ...], object]) -> None:
        """Write to config.toml, and return once every part has acted on it."""
        # One hold of the lock, or the timer could take up the edit and leave us nothing to await.
        async with self._lock:
            await anyio.to_thread.run_sync(edit_config, self.engine.paths.config, changes)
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
        engine = self.engine
        before, stamp = engine.config, self._file_stamp()
        if force or stamp != self._stamp:
            self._stamp = stamp
            await self._load()
        agents = {a.name: a for a in self._known if a.config.enabled and a.present()}
        if engine.config == before and agents.keys() == engine.agents.keys():
            return None
        engine.agents = agents
        return before

    async def _announce(self, before: Config | None) -> None:
        if before is None or not self.engine.started:
            return
        self._announcing.add(announced := anyio.Event())
        try:
            await self.engine.tell_parts("config_changed", before)
        finally:
            self._announcing.remove(announced)
            announced.set()

    def _file_stamp(self) -> object:
        try:
            status = self.engine.paths.config.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    async def _load(self) -> None:
        engine = self.engine
        try:
            config, warnings = await anyio.to_thread.run_sync(load_config, engine.paths.config)
        except SkillmemError as error:
            engine.trouble("config", f"{error} The last good config stays in force.")
            return
        engine.trouble("config", "")
        known = known_agents(config, engine.paths.home)
        self.warnings = warnings + [
            f"{engine.paths.config}: unknown key agents.{name} is ignored. To add an agent, "
            "give it skills_dirs."
            for name in config.agents
            if name not in known
        ]
        engine.config, self._known = config, list(known.values())
