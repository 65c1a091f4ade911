"""Keeping the engine's config and agents in step with the disk."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import anyio

from skillmemd.agents.base import Agent
from skillmemd.agents.registry import known_agents
from skillmemd.config import edit_config, load_config
from skillmemd.engine.part import Part
from skillmemd.errors import SkillmemError

if TYPE_CHECKING:
    from skillmemd.engine.state import Engine


class Configuring(Part):
    def __init__(self, engine: "Engine") -> None:
        super().__init__(engine)
        self.warnings: list[str] = []
        self._stamp: object = "not read yet"
        self._known: list[Agent] = []
        self._lock = anyio.Lock()

    def status(self) -> dict[str, object]:
        return {"warnings": self.warnings}

    async def poll(self) -> None:
        await self.follow()

    async def edit(self, changes: Mapping[tuple[str, ...], object]) -> None:
        """Write to config.toml, and return once every part has acted on it."""
        async with self._lock:
            await anyio.to_thread.run_sync(edit_config, self.engine.paths.config, changes)
        await self.follow(force=True)

    async def follow(self, *, force: bool = False) -> None:
        """Take up an edit of config.toml, and agents that came or went."""
        engine = self.engine
        async with self._lock:
            before, stamp = engine.config, self._file_stamp()
            if force or stamp != self._stamp:
                self._stamp = stamp
                await self._load()
            agents = {a.name: a for a in self._known if a.config.enabled and a.present()}
            if engine.config == before and agents.keys() == engine.agents.keys():
                return
            engine.agents = agents
        if engine.started:
            await engine.tell_parts("config_changed", before)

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
