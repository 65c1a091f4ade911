"""Control tokens and project memory, which are not even imported while they are off."""

import importlib
from typing import Protocol

from skillmemd.config import Config
from skillmemd.engine.part import Part
from skillmemd.model import HookEvent
from skillmemd.observe.sessions import Session


class Feature(Protocol):
    async def on_hook(self, event: HookEvent, session: Session) -> str:
        """Text for the model, if any. Returns at once, and spawns what is slow."""


class Features(Part):
    async def start(self) -> None:
        self.active()

    async def config_changed(self, before: Config) -> None:
        self.active()

    def active(self) -> list[Feature]:
        """The features that are on, each started on first sight."""
        engine = self.engine
        on = {
            "tokens.feature": engine.config.tokens.enabled,
            "project_memory.feature": engine.paths.notebooks.exists(),
        }
        modules = (f"skillmemd.{name}" for name in on if on[name])
        return [engine.part(importlib.import_module(module).Feature) for module in modules]
