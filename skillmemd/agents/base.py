"""What skillmem needs to know about an agent. The defaults suit one that only reads folders."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, Literal

from msgspec import Struct

from skillmemd.agents.extras import Extras
from skillmemd.agents.payloads import as_list, as_table
from skillmemd.agents.places import Place
from skillmemd.agents.spellings import still_works
from skillmemd.core.entries import lookup, strings
from skillmemd.core.wants import Entry, Launch, OwnedFile
from skillmemd.errors import SkillmemError
from skillmemd.json_text import json_or_none
from skillmemd.mcp_tool import Tool
from skillmemd.model import Copy, HookEvent, HookKind, Layout, Project, Skill
from skillmemd.paths import expand
from skillmemd.settings.document import read_settings
from skillmemd.settings.files import read_bytes
from skillmemd.stamps import Stamp
from skillmemd.text import decode_text
from skillmemd.transcripts.base import Transcript, UseCount

#: The name of our MCP server, hook file or plugin in an agent's settings.
OUR_NAME = "skillmem"
#: The MCP tools that only read skills, which the user may let us approve in advance.
_READING_TOOLS = ("search_skills", "load_skill")
#: Those of project memory, which write only in a `.memory/` that the user turned on.
_MEMORY_TOOLS = (
    "memory_read",
    "memory_update_state",
    "memory_knowledge",
    "memory_describe",
    "memory_log",
)
_FAULTS = {
    "lowercase-file": "the file is not named SKILL.md, in capitals",
    "no-front-matter": "it has no front matter",
    "late-front-matter": "something comes before its front matter",
    "invalid-yaml": "its front matter is not valid YAML",
    "duplicate-keys": "its front matter has a key twice",
    "no-name": "its front matter has no name",
    "no-description": "its front matter has no description",
    "encoding": "it is not saved as UTF-8",
    "bom": "it begins with a byte-order mark",
    "linked-file": "its SKILL.md is a link. Link the whole folder instead, or copy the file",
}
#: For these, every agent that we have run, except Claude Code, skips a skill.
COMMON_REFUSALS = frozenset(("lowercase-file", "no-front-matter", "late-front-matter"))
_MOST_RULE_FILES = 200
#: A repository is untrusted, and each rule is tried on each skill.
_MOST_PROJECT_RULES = 300
_HOOK = "/bin/hook.py"


class SkillsDir(Struct, frozen=True):
    path: Path
    nested: bool = False
    #: The plugin that brings this folder.
    plugin: str = ""
    #: Whether it also finds skills inside a skill's folder.
    inside_skills: bool = False
    layout: Layout = "skills"
    #: What the agent's settings call that plugin.
    switch: str = ""


class ProjectPlugins(Struct, frozen=True):
    """How a project's plugins differ from the user's."""

    added: list[SkillsDir] = []
    #: The `SkillsDir.switch` of each that is turned off there.
    off: frozenset[str] = frozenset()


class SparePlugin(Struct, frozen=True):
    """A plugin that is not in use."""

    switch: str
    #: The agent's own command that puts it to use.
    command: tuple[str, ...]
    #: None if it is not on disk. Its marketplace's `description` is then all that we know.
    folder: Path | None = None
    folders: tuple[SkillsDir, ...] = ()
    description: str = ""


class Agent(Place):
    #: What the agent lists of a dormant skill that sits in its own folder.
    dormant_listing: Literal["unchanged", "name", "nothing"] = "unchanged"
    #: Whether our plugin rewrites its list in memory, so that no setting is needed.
    rewrites_list: bool = False
    #: What a user takes out of its settings to have every skill back, once skillmem is gone.
    our_switch: str = ""
    #: Whether skills that only fill spare slots are described: only where that saves characters.
    describes_standby: bool = True
    #: Whether a typed command runs its skill tool before the turn begins.
    loads_typed_skills_as_tool: bool = False
    #: Whether its own listing carries descriptions at all.
    lists_descriptions: bool = True
    #: Where its own listing cuts one.
    longest_description: int | None = None
    #: Whether links made by the session-start hook count in the first request.
    reloads_links: bool = False
    #: Whether a resumed session still holds what our hooks told it.
    resumes_with_context = True
    #: Whether a change to its folders costs a running session context.
    pays_for_changes: bool = False
    #: Whether a project's skill wins a clash of names with one of the user's.
    prefers_project: bool = True
    #: Whether, started in a subfolder, it also finds the skills of those up to the project's root.
    reads_parent_folders: bool = True
    #: Its instruction files, as patterns: below its own folder, and below each of a project's.
    instructions: tuple[str, ...] = ()
    project_instructions: tuple[str, ...] = ("AGENTS.md",)
    #: The faults of a SKILL.md, as `SkillFile` names them, for which it skips the skill.
    refuses: frozenset[str] = frozenset()
    #: Whether it reads a skill's folder through a link. If not, it gets copies.
    follows_links: bool = True
    #: The spellings of the home folder that it expands in an MCP server's settings.
    expands: tuple[str, ...] = ()
    #: Whether it runs hooks of ours.
    has_hooks: bool = False
    #: Whether those hooks see every use, so that a bare read of its folders is somebody else's.
    hooks_see_uses: bool = False
    #: Whether it shows a hook's `notice` to the user, and keeps it from the model.
    shows_notices: bool = False
    #: The most that it takes from one hook call, and that the set's descriptions may take of it.
    context_limit: int = 9000
    set_budget: int = 9000
    #: Whether `wiring` can approve our MCP tools in advance.
    takes_approvals: bool = False
    #: The characters that our MCP server adds to each of its requests with its three usual tools,
    #: and those that the agent puts around a hook's text.
    our_tools_size: int = 0
    hook_frame_size: int = 0
    #: Its own name for each event that we listen to.
    events: ClassVar[Mapping[str, HookKind]] = {}
    #: How the prompts begin that it writes itself.
    fixed_openings: tuple[str, ...] = ()

    @property
    def describes_project_skills(self) -> bool:
        """Whether it describes a project's own skills whatever we do."""
        return self.lists_descriptions and self.dormant_listing != "name"

    @property
    def approved_tools(self) -> list[str]:
        """Our MCP tools that the user lets it call without asking."""
        config = self.config
        return [*_READING_TOOLS * config.approve_mcp, *_MEMORY_TOOLS * config.approve_memory]

    def own_dirs(self) -> list[SkillsDir]:
        """The user-level folders that it reads by itself, its own first."""
        return [SkillsDir(self.home / "skills")]

    def skill_dirs(self) -> list[SkillsDir]:
        """Every user-level folder that it reads. Library skills are placed in the first."""
        added = [SkillsDir(expand(text, self.user_home)) for text in self.config.skills_dirs]
        return [*self.own_dirs(), *added]

    @property
    def shared_skills(self) -> Path:
        """The folder that most agents read beside their own."""
        return self.user_home / ".agents/skills"

    def added_dirs(self, file: Path, *keys: str) -> list[SkillsDir]:
        """The folders of skills that one of its own settings lists."""
        texts = (text for text in as_list(cached_setting(file, *keys)) if isinstance(text, str))
        paths = (expand(text, self.user_home) for text in texts if "\0" not in text)
        return [SkillsDir(path, nested=True) for path in paths if path.is_absolute()]

    def command_dirs(self) -> list[SkillsDir]:
        """The user's folders of commands, if it lists those to the model as skills."""
        return []

    def project_dirs(self, root: Path) -> list[SkillsDir]:
        """The skills and commands of a project's root, or of one of its packages."""
        return []

    def plugin_dirs(self) -> list[SkillsDir]:
        """Those of the installed plugins that are on outside any project. Reads the disk."""
        return []

    def folder_plugin_dirs(self) -> list[SkillsDir]:
        """Those of the plugins that sit in its skills folders. Looks into every skill."""
        return []

    def project_plugins(self, project: Project) -> ProjectPlugins:
        """Reads the disk, at every hook call."""
        return ProjectPlugins()

    def plugins_off(self, project: Project | None) -> list[SparePlugin]:
        """Those that are installed, and turned off there. Reads the disk."""
        return []

    def plugins_on_offer(self, project: Project | None) -> list[SparePlugin]:
        """Those of the user's marketplaces that are not installed there. Reads the disk."""
        return []

    def instruction_files(self) -> list[Path]:
        """The user's files that it puts into every session. They need not exist."""
        return _matching(self.home, self.instructions)

    def project_instruction_files(self, folder: Path) -> list[Path]:
        return _matching(folder, self.project_instructions)

    def subagent_dirs(self, project: Project | None) -> list[Path]:
        """The folders of its subagents, if their front matter can preload `skills`."""
        return []

    def own_copy(self, skill: Skill) -> Copy | None:
        """The copy that it finds by itself."""
        return next((copy for copy in skill.copies if self.name in copy.agents), None)

    def kept_apart(self, skill: Skill) -> bool:
        """Whether the user gave this skill to another of the program's folders, and not to this."""
        if len(self.family) == 1 or skill.origin in ("library", "path"):
            return False
        readers = skill.agents
        return self.name not in readers and any(other.name in readers for other in self.family)

    def own_name(self, skill: Skill) -> str:
        """What the agent calls this skill."""
        return copy.name if (copy := self.own_copy(skill)) else skill.name

    def faults_in(self, skill: Skill) -> tuple[str, ...]:
        """Those of the copy that it reads; for a library skill, of the one that we place."""
        copy = self.own_copy(skill) or next(iter(skill.copies), None)
        return copy.faults if copy else ()

    def withholds(self, skill: Skill) -> bool:
        """Whether a new session neither lists nor loads this skill, whatever the settings say."""
        return bool(self.rejection(skill, self.faults_in(skill)))

    def wiring(self, launch: Launch, *, capture: bool) -> list[Entry | OwnedFile]:
        """Its hooks or plugin, and our MCP server. `capture` adds hooks around every tool."""
        return []

    def hooks_in_place(self, launch: Launch) -> bool:
        """Whether its settings still call our hook when a session starts. Reads the disk."""
        starts = [event for event, kind in self.events.items() if kind == "session_start"]

        def calls_hook(found: object) -> bool:
            calls = (text for text in strings(found) if _HOOK in text)
            return any(still_works(text, self.user_home) for text in calls)

        for want in self.wiring(launch, capture=False):
            if isinstance(want, OwnedFile):
                text = saved_text(want.path) if _HOOK in want.text else None
                # A plugin has the hook's arguments on a line of their own.
                if text is not None and not calls_hook(json_or_none(text) or text.splitlines()):
                    return False
            else:
                needed = (not starts or want.keys[-1] in starts) and _HOOK in str(want.value)
                if needed and not calls_hook(setting(want.file, *want.keys)):
                    return False
        return True

    def hooks_stopped(self, project: Project | None = None) -> str:
        """The user's setting, or this project's, that stops its hooks, and the cure."""
        return ""

    def hooks_trusted(self) -> bool:
        return True

    def hook_fault(self, launch: Launch) -> str:
        """Why our hooks cannot tell its model anything, with the cure; empty if they can."""
        if not self.has_hooks:
            return ""
        if stopped := self.hooks_stopped():
            return stopped
        if not (self.hooks_in_place(launch) and all(map(os.path.exists, launch.hook[::3]))):
            return "skillmem's hooks are not installed there. Run `skillmemctl setup`."
        return ""

    def mcp_command(self, launch: Launch) -> dict[str, Any]:
        """Our server, in the shape that most agents' settings share."""
        program, *arguments = launch.mcp
        return {
            "command": program,
            "args": [*arguments, "--agent", self.program],
            "env": dict(launch.environment),
        }

    def mcp_server_fault(self, file: Path, *keys: str) -> str:
        """Why our server in the table at `keys` would not start, and the cure; else empty."""
        server = as_table(setting(file, *keys, OUR_NAME))
        command = server.get("command")
        program = next(iter(as_list(command)), command)
        usable = isinstance(program, str) and still_works(program, self.user_home, self.expands)
        if not (usable and shutil.which(expand(str(program), self.user_home))):
            return f"{file} does not start skillmem's MCP server. Run `skillmemctl setup`."
        if server.get("enabled") is False or server.get("disabled") is True:
            return f"skillmem's MCP server is turned off in {file}. Turn it on there."
        return ""

    def setup_advice(self) -> str:
        """A step that only the user may take."""
        return ""

    def shorten_listing(self) -> list[Entry]:
        """The entries that have it list every skill by name alone."""
        return []

    def own_listing_setting(self) -> str:
        """The key and value that stand in the place of those. Reads the disk."""
        return ""

    def hide(self, dormant: Sequence[Skill]) -> list[Entry]:
        """The entries that turn these skills off, where that is what dormant means."""
        return []

    def block(self, blocked: Sequence[Skill]) -> list[Entry]:
        """The entries that keep the model from loading these skills."""
        return self.hide(blocked)

    def lists_blocked(self, skill: Skill) -> bool:
        """Whether the skill stays in its list once it is blocked."""
        return self.dormant_listing == "unchanged" and not self.block([skill])

    def switches_like_ours(self) -> list[Entry]:
        """Those now set that some release of skillmem could have written. Reads the disk."""
        return list(self.turned_off().values()) if self.dormant_listing == "nothing" else []

    def denied_by_pattern(self) -> Callable[[str], bool] | None:
        """Whether a pattern in the user's settings denies a name. Reads the disk."""
        return None

    def project_rules(self, project: Project) -> list[tuple[str, bool]]:
        """The patterns in a project's settings, each with whether it denies. The last one wins."""
        return []

    def denied_in(self, project: Project | None) -> Callable[[Skill], bool] | None:
        """Whether this project's settings deny a skill. Reads the disk, at every prompt."""
        rules = self.project_rules(project)[-_MOST_PROJECT_RULES:] if project else []
        if not any(denies for _, denies in rules):
            return None

        def is_denied(skill: Skill) -> bool:
            name = self.own_name(skill)
            return next(
                (no for pattern, no in reversed(rules) if fnmatchcase(name, pattern)), False
            )

        return is_denied

    def kept_from(self, project: Project | None) -> Callable[[Skill], bool]:
        """Whether a skill that others may have is not for its sessions in this project."""
        denied = self.denied_in(project)
        return lambda skill: self.kept_apart(skill) or bool(denied and denied(skill))

    def turned_off(self) -> dict[str, Entry]:
        """By name, each switch now set against a skill. Reads the disk."""
        return {}

    def switch_files(self) -> list[Path]:
        """The settings files that `turned_off` reads."""
        return []

    def switch_names(self, skill: Skill) -> tuple[str, ...]:
        """The names under which `turned_off` may list this skill."""
        return (self.own_name(skill),)

    def load_fault(self) -> str:
        """Why a dormant skill could not be loaded now, with the cure; empty if it can."""
        return ""

    def parse_hook(self, event: str, payload: Mapping[str, Any]) -> HookEvent | None:
        """Read a hook call. `event` is the word that `wiring` put in the hook's command.

        Agents run each other's hooks: the one named in the result is the one to reply.
        """
        return None

    def hook_reply(
        self, event: str, context: str, *, links_changed: bool = False, notice: str = ""
    ) -> bytes:
        """What the hook prints. `notice` is for the user."""
        return b""

    def refusal(self, event: str, reason: str) -> bytes:
        """What the hook prints to stop the load that `HookEvent.loading` tells of."""
        return b""

    def listing_reply(self, descriptions: Mapping[str, str] | None, blocked: list[str]) -> bytes:
        """What the hook prints for a plugin that rewrites the list."""
        return b""

    def is_warm_up(self, session_id: str) -> bool:
        """Whether our plugin made this session up, to be ready before the user's own begins."""
        return False

    def was_compacted(self, transcript: str, offset: int) -> bool:
        """Whether this transcript tells of a compaction past `offset`. Reads the disk."""
        return True

    def measure(self, text: str) -> int:
        """The text's size in the unit of `context_limit`."""
        return len(text)

    def cut(self, text: str) -> str:
        """As much of the text as one hook call may carry."""
        while (excess := self.measure(text) - self.context_limit) > 0:
            text = text[: min(len(text) - max(excess // 6, 1), self.context_limit)]
        return text

    def load_hint(self, skill: Skill, *, listed: bool) -> str:
        """How the model loads this skill. `listed` says that the agent itself offers it."""
        return f"read {skill.path}"

    def listing_size(self, described: Sequence[Skill], dormant: Sequence[Skill]) -> int:
        """About how many characters these skills add to a request, before any cap."""
        return sum(len(skill.name) + len(skill.description) for skill in (*described, *dormant))

    def listing_budget(self) -> int | None:
        """The characters past which it drops descriptions or entries."""
        return None

    def own_budget(self) -> int | None:
        """The same without skillmem."""
        return self.listing_budget()

    def shortened_size(self, described: Sequence[Skill], listed: Sequence[Skill]) -> int:
        """The size of a list of names, of which some are `described`."""
        return sum(len(skill.name) + 2 for skill in listed)

    def tools_size(self, optional: Sequence[Tool]) -> int:
        """What our MCP server adds to a request, with these tools beside the usual ones."""
        texts = (
            [OUR_NAME, tool.name, tool.description, *strings(tool.schema)] for tool in optional
        )
        return self.our_tools_size + sum(len(" ".join(words)) for words in texts)

    def in_small_window(self, budget: int | None) -> int | None:
        """What is left of a budget with a model whose context window is small."""
        return budget

    @property
    def extras(self) -> Extras:
        return Extras()

    def capped_size(self, listed: Sequence[Skill], budget: int | None) -> int:
        """The size of its list, once it has dropped what it drops past `budget`."""
        size = self.listing_size(listed, ())
        return size if budget is None else min(size, max(budget, self.shortened_size((), listed)))

    def rejection(self, skill: Skill, faults: Sequence[str]) -> str:
        """Why it would refuse a skill that we accept; `faults` are from `SkillFile`."""
        fault = next((fault for fault in faults if fault in self.refuses), "")
        return _FAULTS.get(fault, "")

    def transcripts(self) -> list[Transcript]:
        """Its records of past and running sessions. Reads the disk."""
        return []

    def use_counts(self) -> list[UseCount]:
        """Its own count of each skill's uses, if it keeps one. Reads the disk."""
        return []

    def owns_process(self, name: str, command: Sequence[str]) -> bool:
        """Whether this process is one of its sessions, with the project as working folder."""
        return False


def setting(file: Path, *keys: str) -> Any:
    """One value of another program's settings; None if it is not there or cannot be read.

    A file that does not parse is reported by the injector, which has to write to it.
    """
    try:
        return lookup(read_settings(file), keys)
    except (SkillmemError, OSError):
        return None


def saved_text(file: Path) -> str:
    """Empty if it cannot be read."""
    try:
        return decode_text(read_bytes(file) or b"")
    except SkillmemError:
        return ""


def with_notice(context: str, notice: str) -> str:
    """For an agent whose hooks cannot show the user a line."""
    return "\n\n".join(filter(None, (context, notice and f"Tell the user, once: {notice}")))


def cached_setting(file: Path, *keys: str) -> Any:
    """`setting`, for a file that is asked about at every hook. Callers share the value."""
    return lookup(_settings_at(file, Stamp.of(file)), keys) if os.path.isfile(file) else None


@lru_cache(maxsize=512)
def _settings_at(file: Path, stamp: Stamp) -> Any:
    return setting(file)


def _matching(folder: Path, patterns: Sequence[str]) -> list[Path]:
    files = []
    for pattern in patterns:
        found = folder.glob(pattern) if "*" in pattern else [folder / pattern]
        files += sorted(islice(found, _MOST_RULE_FILES))
    return files
