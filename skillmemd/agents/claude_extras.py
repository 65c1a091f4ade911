"""Claude Code's plugins, subagents and bundled skills: what each adds, and what turns it off."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from skillmemd.agents import claude_requests
from skillmemd.agents.base import cached_setting
from skillmemd.agents.claude_plugins import ClaudePlugins
from skillmemd.agents.extras import Extras, FieldsOf, FirstRequest, Plugin, Subagent
from skillmemd.agents.payloads import as_list, as_table, dig, text_at
from skillmemd.agents.plugin_folders import CLAUDE_MANIFEST, declared_paths, manifest_of
from skillmemd.core.wants import Entry
from skillmemd.model import Project
from skillmemd.transcripts.base import moment

#: As version 2.1.358 lists them. A transcript's own figures go before these.
BUNDLED = {
    "dataviz": 1448,
    "update-config": 708,
    "keybindings-help": 249,
    "code-review": 1076,
    "simplify": 189,
    "fewer-permission-prompts": 192,
    "loop": 345,
    "claude-api": 1187,
    "workflow-authoring": 253,
    "run": 369,
    "plugin-authoring": 276,
    "init": 7,
    "security-review": 18,
}
#: What a plugin may bring that works with no call that we could count: by the manifest's key,
#: its name for the user, and where it lies when the manifest does not say.
_ALSO_BROUGHT = {
    "hooks": ("hooks", "hooks/hooks.json"),
    "mcpServers": ("an MCP server", ".mcp.json"),
    "lspServers": ("a language server", ".lsp.json"),
    "outputStyles": ("an output style", "output-styles"),
    "monitors": ("a monitor", "monitors"),
    "settings": ("settings", "settings.json"),
    "bin": ("programs", "bin"),
}
_AGENT_RULE = re.compile(r"(?:Agent|Task)\((.+)\)")
#: Anything else could mean something of its own inside a permission rule.
_PLAIN_NAME = re.compile(r"[\w.:@+-]+")
_MOST_FILES = 500


class ClaudeExtras(Extras):
    def __init__(self, home: Path, settings: Path, managed: Path) -> None:
        self._home, self._settings = home, settings
        self._managed = managed / "managed-settings.json"
        self._plugins = ClaudePlugins(home, managed)

    def plugins(self, project: Project | None) -> list[Plugin]:
        installs = as_table(
            cached_setting(self._home / "plugins/installed_plugins.json", "plugins")
        )
        found = []
        for switch, folder, declared in self._folders(project):
            own = as_list(installs.get(switch)) or [installs.get(switch)]
            brings = (
                what
                for key, (what, file) in _ALSO_BROUGHT.items()
                if declared.get(key) or os.path.lexists(folder / file)
            )
            needs = (
                one if isinstance(one, str) else text_at(one, "name")
                for one in as_list(declared.get("dependencies"))
            )
            found.append(
                Plugin(
                    _name(switch, folder),
                    switch,
                    tuple(brings),
                    max(moment(dig(install, "installedAt")) or 0.0 for install in own),
                    tuple(name.partition("@")[0] for name in needs),
                )
            )
        return found

    def _folders(self, project: Project | None) -> Iterator[tuple[str, Path, Mapping[str, Any]]]:
        """With what the plugin's manifest and its marketplace declare."""
        for switch, path in self._plugins.folders(project).items():
            entry, folder = self._plugins.marketplace_entry(switch), Path(path)
            yield switch, folder, {**entry, **manifest_of(folder, [CLAUDE_MANIFEST])}

    def subagents(self, project: Project | None, fields_of: FieldsOf) -> list[Subagent]:
        found: dict[str, Subagent] = {}
        for switch, folder, declared in self._folders(project):
            plugin = _name(switch, folder)
            for top in declared_paths(folder, declared.get("agents")) or [folder / "agents"]:
                for file in _markdown(str(top)):
                    name, text = _subagent(file, fields_of(file), plugin)
                    inner = os.path.dirname(file[len(str(top)) + 1 :]).split(os.sep)
                    name = ":".join(filter(None, (plugin, *inner, name)))
                    found[name] = _listed(name, text, file, switch=switch)
        own = [folder / ".claude" for folder in reversed(project.folders if project else ())]
        for home in (self._home, *own):
            for file in _markdown(str(home / "agents")):
                name, text = _subagent(file, fields_of(file), "")
                if name:
                    found[name] = _listed(name, text, file, in_project=home != self._home)
        rules = (
            r for table in self._tables(project, "permissions", "deny") for r in as_list(table)
        )
        denied = {match[1] for rule in rules if (match := _AGENT_RULE.fullmatch(str(rule)))}
        return [subagent for name, subagent in found.items() if name not in denied]

    def bundled(self) -> Mapping[str, int]:
        return BUNDLED

    def overridden(self, project: Project | None) -> Mapping[str, int]:
        tables = map(as_table, self._tables(project, "skillOverrides"))
        values = {name: value for table in tables for name, value in table.items()}
        return {
            name: len(f"- {name}\n") if value == "name-only" else 0
            for name, value in values.items()
            if value != "on"
        }

    def sessions(self) -> Sequence[tuple[float, str]]:
        return claude_requests.sessions_in(self._home / "projects")

    def folders_since(self, start: float) -> list[str]:
        # Each folder of transcripts stands for one working folder, but does not spell it.
        recent = sorted(session for session in self.sessions() if session[0] >= start)
        newest = {os.path.dirname(path): (at, path) for at, path in recent}.values()
        folders = (claude_requests.folder_of(path) for _, path in sorted(newest, reverse=True))
        return [folder for folder in folders if os.path.isabs(folder) and os.path.isdir(folder)]

    def first_request(self, path: str) -> FirstRequest | None:
        return claude_requests.first_request(path)

    def turning_off(self, plugin: Plugin, project: Project | None) -> Entry | None:
        keys = ("enabledPlugins", plugin.switch)
        if cached_setting(self._managed, *keys) is not None:
            return None
        return Entry(self._file_for(project), keys, False)

    def unlisting(self, subagent: Subagent, project: Project | None) -> Entry | None:
        # A setting can make a subagent the session's own, which is then never called.
        if not _PLAIN_NAME.fullmatch(subagent.name) or any(
            name in (subagent.name, subagent.name.rpartition(":")[2])
            for name in self._tables(project, "agent")
        ):
            return None
        rule = f"Agent({subagent.name})"
        return Entry(self._file_for(project), ("permissions", "deny"), rule, item=True)

    def naming_only(self, bundled: str, project: Project | None) -> Entry | None:
        keys = ("skillOverrides", bundled)
        if any(value is not None for value in self._tables(project, *keys)):
            return None
        return Entry(self._file_for(project), keys, "name-only")

    def _file_for(self, project: Project | None) -> Path:
        return Path(project.root, ".claude/settings.local.json") if project else self._settings

    def _tables(self, project: Project | None, *keys: str) -> list[Any]:
        """What each settings file in force there has at these keys, the weakest first."""
        files = [self._settings]
        if project:
            files += [Path(project.start, ".claude/settings.json"), self._file_for(project)]
        return [cached_setting(file, *keys) for file in (*files, self._managed)]


def _name(switch: str, folder: Path) -> str:
    return text_at(manifest_of(folder, [CLAUDE_MANIFEST]), "name") or switch.partition("@")[0]


def _markdown(top: str) -> list[str]:
    below = (os.path.join(folder, name) for folder, _, names in os.walk(top) for name in names)
    files = [top] if os.path.isfile(top) else sorted(islice(below, _MOST_FILES))
    return [file for file in files if file.endswith(".md")]


def _listed(name: str, text: str, file: str, **origin: Any) -> Subagent:
    changed_at = 0.0
    with suppress(OSError):
        changed_at = os.path.getmtime(file)
    return Subagent(name, len(f"- {name}: {text}\n"), file, changed_at, **origin)


def _subagent(path: str, fields: Mapping[str, Any], plugin: str) -> tuple[str, str]:
    """Its name, and what the list says after that. No name for a file that is not listed."""
    name, description = fields.get("name", ""), fields.get("description", "").strip()
    if plugin:
        name, description = name or Path(path).stem, description or f"Agent from {plugin} plugin"
    tools, barred = _tools(fields.get("tools")), _tools(fields.get("disallowedtools"))
    tools = tools or (f"All tools except {barred}" if barred else "All tools")
    return name if description else "", f"{description} (Tools: {tools})"


def _tools(declared: Any) -> str:
    items = declared.split(",") if isinstance(declared, str) else as_list(declared)
    return ", ".join(filter(None, (str(item).strip() for item in items)))
