"""The MCP server: the SDK on one side, `Tool`s on the other."""

import os
from contextlib import suppress
from typing import Any

import anyio
import jsonschema
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from skillmemctl.mcp import memory, skills, tokens
from skillmemctl.mcp.tool import Caller, Tool
from skillmemd import __version__
from skillmemd.errors import BadRequest, SkillmemError
from skillmemd.routing.wording import inert
from skillmemd.text import one_line

# Agents send this with every request, and some send nothing else of ours.
INSTRUCTIONS = "The user has more skills than are listed: use search_skills, then load_skill."


def serve(agent: str, folder: str) -> None:
    """Answer on standard input and output until the agent closes them."""
    caller = Caller(agent, os.environ.get("SKILLMEM_SESSION", ""), folder)

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        tools = await anyio.to_thread.run_sync(_tools, caller)
        return types.ListToolsResult(tools=[_describe(tool) for tool in tools])

    async def call_tool(
        context: object, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            text = await anyio.to_thread.run_sync(_run, caller, params.name, params.arguments or {})
            failed = False
        except SkillmemError as error:
            text, failed = inert(str(error)), True
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)

    server = Server(
        "skillmem",
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(run)


def _tools(caller: Caller) -> list[Tool]:
    """Asked afresh each time, since a feature may have been turned on or off."""
    found: list[Tool] = []
    for family in (skills, tokens, memory):
        # A mistake in config.toml must not take away the way back to dormant skills.
        with suppress(SkillmemError):
            found += family.tools(caller)
    return found


def _describe(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.schema,
        annotations=types.ToolAnnotations(read_only_hint=True) if tool.read_only else None,
    )


def _run(caller: Caller, name: str, arguments: dict[str, Any]) -> str:
    tools = {tool.name: tool for tool in _tools(caller)}
    if name not in tools:
        raise BadRequest(f"There is no tool {name[:100]!r}. Use one of {', '.join(tools)}.")
    # Models often send null for an argument that they mean to leave out.
    given = {key: value for key, value in arguments.items() if value is not None}
    for error in jsonschema.Draft202012Validator(tools[name].schema).iter_errors(given):
        # The library's own message would repeat the value, which may be a secret.
        rule = f"must have {error.validator} {error.validator_value}"
        problem = f"{error.path[0]} {rule}" if error.path else error.message
        raise BadRequest(f"Wrong arguments for {name}: {one_line(problem, 200)}.")
    return tools[name].run(caller, given)
