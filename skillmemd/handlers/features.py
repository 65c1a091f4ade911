"""Control tokens and project memory, which are not even imported while they are off."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple, Protocol

from skillmemd.config import Config
from skillmemd.core.known_secrets import NO_SECRETS, KnownSecrets
from skillmemd.engine.part import Part
from skillmemd.handlers.operations import Handlers
from skillmemd.model import HookEvent
from skillmemd.observe.sessions import Session


class HookListener(Protocol):
    async def on_hook(self, event: HookEvent, session: Session) -> str:
        """Text for the model, if any. Returns at once, and spawns what is slow."""

    def take_back(self, session: Session) -> None:
        """The text that `on_hook` last gave never reached this session."""


class LoadedFeature(NamedTuple):
    listener: HookListener
    handlers: Handlers
    #: Gives the values that it guards, which no other feature may write down.
    secrets: Callable[[], Awaitable[KnownSecrets]] | None = None


class OptionalFeature(NamedTuple):
    #: How the names of its operations start. Asking for one loads it, on or off.
    prefix: str
    is_on: Callable[[], bool]
    #: Imports and starts it on the first call, and gives the same from then on.
    load: Callable[[], LoadedFeature]


class Features(Part):
    def __init__(self, **features: OptionalFeature) -> None:
        self._features = features

    async def config_changed(self, before: Config) -> None:
        self.active()

    def active(self) -> dict[str, HookListener]:
        """The features that are on, by name."""
        return {name: one.load().listener for name, one in self._features.items() if one.is_on()}

    async def known_secrets(self) -> KnownSecrets:
        for one in self._features.values():
            if one.is_on() and (secrets := one.load().secrets):
                return await secrets()
        return NO_SECRETS

    def handlers_for(self, op: str) -> list[Handlers]:
        return [one.load().handlers for one in self._features.values() if op.startswith(one.prefix)]
