"""Answering an agent when the daemon does not: skills still load, from its last catalog."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import anyio
from msgspec import to_builtins

from skillmemd.config import load_config
from skillmemd.errors import SkillmemError
from skillmemd.mcp.sdk import reply_to
from skillmemd.mcp.toolbox import Toolbox
from skillmemd.mcp_tool import Caller
from skillmemd.paths import Paths


def reply_alone(
    call: Callable[..., Any], *, message: str, greeting: str, agent: str, session: str, dir: str
) -> str:
    """Blocks. `call` puts an operation to a daemon of an earlier version, or says why it can't."""
    paths = Paths.from_environment()

    async def ask(op: str, /, **arguments: Any) -> Any:
        try:
            return call(op, **arguments)
        except SkillmemError as error:
            if op not in ("search", "load_skill") or error.code not in ("daemon_down", "timeout"):
                raise
        from skillmemd.routing.fallback import Fallback

        fallback = Fallback(paths, dir, agent)
        if op == "search":
            return to_builtins(fallback.search(arguments["query"], arguments["limit"]))
        return to_builtins(fallback.load(arguments["name"], arguments["file"]))

    toolbox = Toolbox(Caller(agent, session, dir, ask), _features_on(paths))
    return anyio.run(reply_to, message, greeting, toolbox)


def _features_on(paths: Paths) -> list[str]:
    on = {"project_memory": paths.notebooks.exists()}
    # A mistake in config.toml must not keep dormant skills from loading.
    with suppress(SkillmemError):
        on["tokens"] = load_config(paths.config)[0].tokens.enabled
    return [name for name in on if on[name]]
