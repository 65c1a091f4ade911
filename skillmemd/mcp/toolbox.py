"""The tools that a caller has, and the one place where a call's arguments are checked."""

import difflib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import jsonschema

from skillmemd.engine.troubles import describe_os_error, report_bug
from skillmemd.errors import BadRequest, SkillmemError
from skillmemd.mcp import skill_tools
from skillmemd.mcp_tool import Caller, Tool
from skillmemd.routing.wording import inert
from skillmemd.text import one_line

#: Gemini CLI adds this to every tool's schema for its own use, and passes it on.
_NOT_FOR_US = "wait_for_previous"


@dataclass
class Toolbox:
    _caller: Caller
    #: The optional features that are on. The others are not imported.
    _features: Collection[str]

    async def tools(self) -> list[Tool]:
        found = skill_tools.tools()
        if "tokens" in self._features:
            from skillmemd.tokens.tools import TOOLS

            found += TOOLS
        if "project_memory" in self._features:
            from skillmemd.project_memory.tools import tools

            # Dormant skills must load, whatever is wrong with a project's memory.
            with suppress(SkillmemError, OSError):
                found += await tools(self._caller)
        return found

    async def use(self, name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        """The text for the model, and whether it tells of a failure."""
        try:
            tools = {tool.name: tool for tool in await self.tools()}
            if name not in tools:
                raise BadRequest(f"There is no tool {name[:100]!r}. Use one of {', '.join(tools)}.")
            return await tools[name].run(self._caller, _checked(tools[name], arguments)), False
        except SkillmemError as error:
            return inert(str(error)), True
        except OSError as error:
            return inert(describe_os_error(error)), True
        except Exception as error:
            return report_bug("an MCP tool", error), True


def _checked(tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
    # Models often send null for an argument that they mean to leave out.
    given = {k: value for k, value in arguments.items() if value is not None and k != _NOT_FOR_US}
    if problem := _unknown_argument(tool, given) or _schema_fault(tool, given):
        raise BadRequest(f"Wrong arguments for {tool.name}: {problem}")
    return given


def _unknown_argument(tool: Tool, given: Collection[str]) -> str:
    """Ignored, a misspelt one would lose what the agent meant, such as a token's expiry."""
    known = tool.schema.get("properties", {})
    for name in (name[:60] for name in given if name not in known):
        close = difflib.get_close_matches(name, known, n=1)
        takes = f"It takes {', '.join(known) or 'none'}."
        return f"{name!r} is unknown. {f'Did you mean {close[0]!r}?' if close else takes}"
    return ""


def _schema_fault(tool: Tool, given: dict[str, Any]) -> str:
    for error in jsonschema.Draft202012Validator(tool.schema).iter_errors(given):
        # The library's own message would repeat the value, which may be a secret.
        rule = f"must have {error.validator} {error.validator_value}"
        return one_line(f"{error.path[0]} {rule}" if error.path else error.message, 200) + "."
    return ""
