"""Trae, from its documentation; it has not been run."""

from pathlib import Path

from skillmemd.agents.base import SkillsDir
from skillmemd.agents.shared_hooks import SharedHooksAgent
from skillmemd.core.wants import Entry, Launch, OwnedFile


class Trae(SharedHooksAgent):
    name = "trae"
    title = "Trae"
    folder = ".trae"
    hooks_see_uses = False
    plain_replies = True
    context_after_tools = False
    project_instructions = ("AGENTS.md", ".trae/rules/*.md")

    def project_dirs(self, root: Path) -> list[SkillsDir]:
        return [SkillsDir(root / ".trae/skills")]

    def wiring(self, launch: Launch, *, capture: bool) -> list[Entry | OwnedFile]:
        file = self.home / "hooks.json"
        events = [event for event in self.events if capture or not event.endswith("ToolUse")]
        hooks = (self.hook_entry(file, launch, event) for event in events)
        return [Entry(file, ("version",), 1), *hooks]

    def setup_advice(self) -> str:
        # The only MCP file that it documents is the project's, where we write nothing.
        return (
            "In Trae, turn hooks on under Settings > Hooks, and add the server "
            f"`skillmemctl mcp --agent {self.name}` under Settings > MCP."
        )
