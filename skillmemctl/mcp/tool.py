"""What an MCP tool is, free of the SDK, so that defining one costs no heavy import."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Caller(NamedTuple):
    """Who started the server. `session` is empty where the agent does not say."""

    agent: str
    session: str
    dir: str


class Tool(NamedTuple):
    name: str
    #: Some agents put this and the schema in every request, so keep both short.
    description: str
    #: The JSON Schema of the arguments. The server checks a call against it before `run`.
    schema: dict[str, Any]
    #: Blocking, and run on a thread. A SkillmemError goes to the model as a tool error.
    run: Callable[[Caller, dict[str, Any]], str]
    #: Some agents run such a tool without asking the user.
    read_only: bool = False
