"""The operation by which a relay has the daemon answer its agent."""

import gc
import importlib
import logging
from dataclasses import dataclass
from typing import Any

import anyio
import msgspec

from skillmemd.handlers.dispatch import Dispatcher
from skillmemd.handlers.features import Features
from skillmemd.handlers.operations import Handlers, operation
from skillmemd.mcp_tool import Caller, Tool
from skillmemd.model import UNKNOWN_AGENT


class Message(msgspec.Struct, frozen=True):
    message: str
    #: The session's `initialize` message. The protocol of 2026-07-28 has none.
    greeting: str = ""
    agent: str = UNKNOWN_AGENT
    session: str = ""
    dir: str = ""


@dataclass
class McpHandlers(Handlers):
    _features: Features
    _operations: Dispatcher

    def __post_init__(self) -> None:
        self._loading = anyio.Lock()
        self._loaded = False

    @operation("mcp")
    async def mcp(self, request: Message) -> str:
        async with self._loading:
            if not self._loaded:
                await anyio.to_thread.run_sync(_load_sdk)
                self._loaded = True
        from skillmemd.mcp.sdk import reply_to
        from skillmemd.mcp.toolbox import Toolbox

        caller = Caller(request.agent, request.session, request.dir, self._ask)
        toolbox = Toolbox(caller, self._features.active())
        return await reply_to(request.message, request.greeting, toolbox)

    async def optional_tools(self, folder: str) -> list[Tool]:
        """Those that a session in this folder gets beside the usual ones."""
        if not (features := self._features.active()):
            return []
        from skillmemd.mcp.toolbox import Toolbox

        caller = Caller(UNKNOWN_AGENT, "", folder, self._ask)
        usual = await Toolbox(caller, ()).tools()
        return (await Toolbox(caller, features).tools())[len(usual) :]

    async def _ask(self, op: str, /, **arguments: object) -> Any:
        result = await self._operations.answer(op, msgspec.json.encode(arguments))
        return msgspec.json.decode(msgspec.json.encode(result, enc_hook=str))


def _load_sdk() -> None:
    # The SDK's complaints quote the message, and no tool's input may reach a log.
    logging.getLogger("mcp").setLevel(logging.CRITICAL + 1)
    importlib.import_module("skillmemd.mcp.sdk")
    # It stays for good. Collections that skip it do not delay a hook.
    gc.freeze()
