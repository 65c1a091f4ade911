"""What we want to exist in another program's folders and settings."""

import shlex
from pathlib import Path
from typing import Any

from msgspec import Struct

#: Starts the name of a saved briefing that is for when skillmem is no longer installed.
REMOVED_PREFIX = "removed-"


class Entry(Struct, frozen=True, gc=False):
    """One value in a settings file: JSON, JSON with comments, or TOML, by its suffix."""

    file: Path
    keys: tuple[str, ...]
    value: Any
    #: `value` is one item of the list at `keys`, not all that is there.
    item: bool = False


class OwnedFile(Struct, frozen=True):
    """A whole file of ours, such as a plugin."""

    path: Path
    text: str


class Launch(Struct, frozen=True):
    """How an agent starts our programs."""

    #: The hook's arguments, to which the agent's name and an event are added.
    hook: tuple[str, ...]
    #: The MCP server's arguments, to which `--agent NAME` is added.
    mcp: tuple[str, ...]
    #: What the MCP server needs in its environment to find the daemon.
    environment: dict[str, str]

    def hook_command(self, agent: str, event: str, *, or_saved: bool = False) -> str:
        """With `or_saved`, it prints the saved briefing when even Python is gone."""
        commands = [shlex.join((*self.hook, agent, event))]
        if or_saved:
            saved = Path(self.hook[-1]).parents[1] / f"briefings/{REMOVED_PREFIX}{agent}-{event}"
            commands.append(shlex.join(("cat", str(saved))))
        # A hook that fails, or is missing, blocks the user's prompt in most agents.
        return " 2>/dev/null || ".join((*commands, "true"))
