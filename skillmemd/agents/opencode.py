"""OpenCode."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from skillmemd.agents.base import OUR_NAME, SkillsDir, setting
from skillmemd.agents.payloads import as_table, file_read, named, text_at, typed_slash
from skillmemd.agents.plugins import PLUGIN_EVENTS, plugin_source
from skillmemd.agents.shared_hooks import SharedHooksAgent
from skillmemd.core.wants import Entry, Launch, OwnedFile
from skillmemd.model import HookKind, Mention, Skill

#: Ends a skill's body wherever OpenCode has put one into the conversation.
BASE_DIRECTORY = "Base directory for this skill: "
#: The markup around one skill in the listing.
_MARKUP = 97


class OpenCode(SharedHooksAgent):
    name = "opencode"
    title = "OpenCode"
    folder = ".config/opencode"
    home_variable = "XDG_CONFIG_HOME"
    dormant_listing = "nothing"
    reloads_links = True
    plain_replies = True
    events: ClassVar[Mapping[str, HookKind]] = PLUGIN_EVENTS

    @property
    def home(self) -> Path:
        return super().home / "opencode" if self.config.home else super().home

    @property
    def settings_file(self) -> Path:
        commented = self.home / "opencode.jsonc"
        plain = self.home / "opencode.json"
        # It reads both. Preferring the one that we create keeps our entries in one place.
        return commented if commented.exists() and not plain.exists() else plain

    def own_dirs(self) -> list[SkillsDir]:
        others = (self.user_home / ".opencode/skills", self.user_home / ".claude/skills")
        paths = (self.home / "skills", self.home / "skill", *others, self.shared_skills)
        return [SkillsDir(path, nested=True) for path in paths]

    def project_dirs(self, root: Path) -> list[SkillsDir]:
        names = (".opencode/skills", ".opencode/skill", ".claude/skills", ".agents/skills")
        return [SkillsDir(root / name, nested=True) for name in names]

    def wiring(self, launch: Launch, *, capture: bool) -> list[Entry | OwnedFile]:
        server = {
            "type": "local",
            "command": [*launch.mcp, "--agent", self.name],
            "environment": dict(launch.environment),
        }
        plugin = plugin_source(self.name, launch, capture=capture)
        return [
            OwnedFile(self.home / f"plugins/{OUR_NAME}.js", plugin),
            Entry(self.settings_file, ("mcp", OUR_NAME), server),
        ]

    def hide(self, dormant: Sequence[Skill], described: Sequence[Skill]) -> list[Entry]:
        file = self.settings_file
        # Its keys are patterns, and one with a wildcard would deny other skills too.
        names = [name for name in map(self.own_name, dormant) if not {"*", "?"} & set(name)]
        return [Entry(file, ("permission", "skill", name), "deny") for name in names]

    def turned_off(self) -> dict[str, Entry]:
        return {
            name: Entry(file, ("permission", "skill", name), "deny")
            for file in (self.home / "opencode.json", self.home / "opencode.jsonc")
            for name, rule in as_table(setting(file, "permission", "skill")).items()
            if rule == "deny"
        }

    def missing_way_back(self) -> str:
        return self.mcp_server_fault(self.settings_file, "mcp")

    def prompt_in(self, payload: Mapping[str, Any]) -> str:
        # A slash command arrives as the skill's whole body, which is not what the user asked.
        prompt = text_at(payload, "prompt")
        _, expanded, rest = prompt.partition(BASE_DIRECTORY)
        return rest.partition("\n\n")[2] if expanded else prompt

    def uses_in(self, event: str, payload: Mapping[str, Any]) -> tuple[Mention, ...]:
        match event, text_at(payload, "tool_name"):
            case "command", _:
                return typed_slash("/" + text_at(payload, "command"))
            case "after_tool", "skill":
                return named(text_at(payload, "tool_input", "name"))
            case "after_tool", "read":
                path = text_at(payload, "tool_input", "filePath")
                return file_read(path, text_at(payload, "cwd"), self.user_home)
        return ()

    def load_hint(self, skill: Skill, *, listed: bool) -> str:
        return "use the skill tool" if listed else f"call {OUR_NAME}_load_skill"

    def listing_size(self, described: Sequence[Skill], dormant: Sequence[Skill]) -> int:
        return sum(
            _MARKUP + len(skill.name) + len(skill.description) + len(skill.path)
            for skill in described
        )

    def owns_process(self, name: str, command: Sequence[str]) -> bool:
        serving = {"serve", "web"} & set(command[1:2])
        return name in ("opencode", "opencode.exe", ".opencode") and not serving
