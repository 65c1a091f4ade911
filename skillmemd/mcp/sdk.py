"""One MCP message answered by the official SDK, whose import takes over a second.

Nothing is kept between messages. A session is therefore none the worse when its daemon dies or
comes back, and all that its relay must remember is the `initialize` message.
"""

from collections.abc import AsyncIterator
from typing import Any, cast

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from skillmemd import __version__
from skillmemd.mcp.toolbox import Toolbox
from skillmemd.mcp_tool import Tool

# Agents send this with every request, and some send nothing else of ours.
INSTRUCTIONS = "The user has more skills than are listed: use search_skills, then load_skill."
_INITIALIZED = '{"jsonrpc": "2.0", "method": "notifications/initialized"}'


async def reply_to(message: str, greeting: str, toolbox: Toolbox) -> str:
    """The reply's line; empty for a message that gets none."""
    server = _server(toolbox)
    pipe = _Pipe([greeting, _INITIALIZED, message] if greeting else [message])
    async with stdio_server(cast(Any, pipe), cast(Any, pipe)) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
    return pipe.reply


class _Pipe:
    """Stands for standard input and output, and keeps the reply to the last line."""

    def __init__(self, lines: list[str]) -> None:
        self.reply = ""
        self._lines = lines
        self._answered = anyio.Event()

    async def __aiter__(self) -> AsyncIterator[str]:
        for line in self._lines:
            self.reply, self._answered = "", anyio.Event()
            yield line
            # At the end of its input, the SDK drops what it has not answered.
            if _is_request(line):
                await self._answered.wait()

    async def write(self, line: str) -> None:
        self.reply = line.rstrip("\n")
        self._answered.set()

    async def flush(self) -> None:
        pass


def _is_request(line: str) -> bool:
    try:
        message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
    except ValueError:
        return False
    return isinstance(message, types.JSONRPCRequest)


def _server(toolbox: Toolbox) -> Server[Any]:
    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_describe(tool) for tool in await toolbox.tools()])

    async def call_tool(
        context: object, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        text, failed = await toolbox.use(params.name, params.arguments or {})
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)

    return Server(
        "skillmem",
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _describe(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.schema,
        annotations=types.ToolAnnotations(read_only_hint=True) if tool.read_only else None,
    )
