"""What an MCP tool is, free of the SDK, so that defining one costs no heavy import."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, Protocol


class Ask(Protocol):
    async def __call__(self, op: str, /, **arguments: object) -> Any:
        """An operation's result, as a client gets it. An argument that is None is left out."""


class Caller(NamedTuple):
    """Who calls a tool. `session` is empty where the agent does not say."""

    agent: str
    session: str
    dir: str
    #: A tool's one way to the daemon's state, since it may run outside the daemon.
    ask: Ask


class Tool(NamedTuple):
    name: str
    #: Some agents put this and the schema in every request, so keep both short.
    description: str
    #: The JSON Schema of the arguments. The server checks a call against it before `run`.
    schema: dict[str, Any]
    #: On the event loop. A SkillmemError goes to the model as a tool error.
    run: Callable[[Caller, dict[str, Any]], Awaitable[str]]
    #: Some agents run such a tool without asking the user.
    read_only: bool = False
