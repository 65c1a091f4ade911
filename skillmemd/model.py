"""The values that the parts of skillmem pass to each other. Times are seconds since 1970."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct

UNKNOWN_AGENT = "unknown"


class Affinity(Struct, frozen=True):
    project_types: tuple[str, ...] = ()
    frameworks: tuple[str, ...] = ()
    task_signals: tuple[str, ...] = ()


Origin = Literal["library", "path", "agent", "project", "plugin"]
#: A folder of skills, one skill's own folder, or commands: a Markdown file or a folder of them.
Layout = Literal["skills", "skill", "commands"]


class Root(Struct, frozen=True):
    """A folder of skills."""

    path: Path
    origin: Origin
    #: The present agents that read this folder themselves.
    agents: tuple[str, ...] = ()
    #: Those of them that also find skills in its subfolders.
    nested_for: tuple[str, ...] = ()
    #: `plugin:` or `project/`, put before each folder name to make the ref.
    prefix: str = ""
    #: The identity of the project whose own folder this is.
    owner: str = ""
    #: Those of the agents that also find skills inside a skill's folder.
    inside_for: tuple[str, ...] = ()
    layout: Layout = "skills"
    #: The plugin that brings it, and what the agent's settings call that plugin.
    plugin: str = ""
    switch: str = ""
    #: Whether it is read only in the projects that ask for it.
    local: bool = False


class Copy(Struct, frozen=True):
    """One place where a skill is met."""

    #: The skill's folder as an agent sees it, perhaps a link. For a command, its file.
    folder: str
    #: Its SKILL.md with every link resolved.
    real: str
    root: Root
    name: str
    digest: str
    #: What a strict agent could refuse in this very file.
    faults: tuple[str, ...] = ()
    #: The agents that find it here, where its depth below the root does not tell.
    found_by: tuple[str, ...] | None = None

    @property
    def agents(self) -> tuple[str, ...]:
        """The agents that find the skill here."""
        if self.found_by is not None:
            return self.found_by
        if self.root.nested_for == self.root.agents:
            return self.root.agents
        direct = self.folder.rpartition(os.sep)[0] == str(self.root.path)
        return self.root.agents if direct else self.root.nested_for


class Skill(Struct, frozen=True):
    """A catalog entry. The body stays on disk: 10,000 of them would not fit our memory."""

    ref: str
    name: str
    description: str
    #: SKILL.md of the first copy.
    path: str
    origin: Origin = "agent"
    triggers: str = ""
    model_invocable: bool = True
    #: Its front matter has `paths`, so some agents list it only once such a file is touched.
    conditional: bool = False
    affinity: Affinity | None = None
    digest: str = ""
    owner: str = ""
    #: Every place it was found, without the links and copies that we made.
    copies: tuple[Copy, ...] = ()
    #: What its `metadata` says that an agent's settings call it, if not by its name.
    settings_key: str = ""
    #: By these it is known again after a rename.
    body_checksum: int = 0
    body_length: int = 0

    @property
    def key(self) -> str:
        """What its uses and ratings are filed under; the ref, but for a project's own skill."""
        return f"{self.ref}@{self.owner}" if self.owner else self.ref

    @property
    def competes(self) -> bool:
        """Whether it needs a slot to be described, as every skill does."""
        return True

    @property
    def user_level(self) -> bool:
        """Whether it is the user's own, and not a project's or a plugin's."""
        return self.origin not in ("project", "plugin")

    @property
    def agents(self) -> frozenset[str]:
        """The agents that find it by themselves. `Agent.own_name` is what each calls it."""
        return frozenset(agent for copy in self.copies for agent in copy.agents)

    @property
    def plugin(self) -> str:
        return self.copies[0].root.plugin if self.copies else ""

    @property
    def is_command(self) -> bool:
        """Whether it is one Markdown file among commands, with no folder of its own."""
        return bool(self.copies) and self.copies[0].folder == self.path


def skill_key(skill_ref: str, owner: str) -> str:
    """`Skill.key` for a logged ref. Other tools log `source/name` for what we call `name`."""
    return f"{skill_ref}@{owner}" if owner else skill_ref.rpartition("/")[2]


class Project(Struct, frozen=True):
    """A project and its profile."""

    #: The top of this checkout or worktree.
    root: str
    #: Its git remote without credentials, else the main worktree's root. Worktrees share it.
    id: str
    #: The main worktree's root.
    main_root: str
    project_type: str | None = None
    frameworks: tuple[str, ...] = ()
    task_signals: tuple[str, ...] = ()
    build_system: str | None = None
    languages: dict[str, float] = {}
    #: Below the root: the nearest folder with skills, settings or instructions of its own.
    package: str = ""

    @property
    def start(self) -> str:
        """The folder that decides which skills are on offer: the package's, else the root."""
        return os.path.join(self.root, self.package) if self.package else self.root

    @property
    def folders(self) -> list[Path]:
        """From `start` up to the root."""
        package = Path(self.package)
        return [Path(self.root, part) for part in (package, *package.parents)]

    @property
    def keys(self) -> frozenset[str]:
        """Every value under which its uses may be filed (`EventContext.project_key`)."""
        return frozenset((self.id, self.root, self.main_root))


#: `suggest` records that a skill was offered for a prompt, and is no use.
EventKind = Literal["access", "invoke", "complete", "error", "feedback", "suggest"]


class EventContext(Struct, frozen=True, omit_defaults=True, gc=False):
    project_root: str = ""
    project_id: str = ""
    project_type: str = ""
    task_type: str = ""
    working_dir: str = ""
    #: The folder was gone when we heard of it. It may have been a worktree of any project.
    removed: bool = False

    @property
    def project_key(self) -> str:
        return self.project_id or ("" if self.removed else self.project_root)


class Event(Struct, frozen=True, kw_only=True):
    """A line of events.jsonl. docs/formats.md lists the keys of `fields`."""

    id: str
    timestamp: datetime
    skill_ref: str
    agent: str = UNKNOWN_AGENT
    kind: str
    scope: str = "global"
    context: EventContext = EventContext()
    fields: dict[str, str] = {}

    @property
    def key(self) -> str:
        return skill_key(self.skill_ref, self.fields.get("owner", ""))


class Signal(Struct, frozen=True, kw_only=True):
    """A line of feedback.jsonl. `rating` runs from -1 to 1."""

    id: str
    timestamp: datetime
    skill_ref: str
    agent: str = ""
    kind: Literal["explicit", "implicit"]
    rating: float
    reason: str = ""
    fields: dict[str, str] = {}

    @property
    def key(self) -> str:
        return skill_key(self.skill_ref, self.fields.get("owner", ""))


class Mention(Struct, frozen=True):
    """A skill's use as an agent tells it: by the agent's own name for it, or by a path."""

    name: str = ""
    path: str = ""
    trigger: Literal["model", "slash"] = "model"
    #: It tells of a subagent's call instead, which is no skill's use.
    is_subagent: bool = False


#: `listing` is a plugin's question about the list of skills that it rewrites.
HookKind = Literal[
    "session_start",
    "subagent_start",
    "listing",
    "prompt",
    "before_tool",
    "after_tool",
    "compact",
    "stop",
    "session_end",
]


class HookEvent(Struct, frozen=True, kw_only=True):
    """A hook call, freed of its agent's dialect. Its texts are never stored or logged."""

    #: Who really ran the hook; agents run each other's.
    agent: str
    kind: HookKind
    session: str = ""
    cwd: str = ""
    #: At session start: `startup`, `resume`, `clear` or `compact`.
    source: str = "startup"
    uses: tuple[Mention, ...] = ()
    subagents: tuple[Mention, ...] = ()
    #: Whether the agent shows the model what we answer to this call.
    takes_context: bool = False
    #: Whether a subagent's model made the call, whose history is not the session's.
    in_subagent: bool = False
    prompt: str = ""
    #: At the end of a turn, the model's last message, where the agent passes it on.
    reply: str = ""
    tool: str = ""
    tool_input: str = ""
    tool_output: str = ""
    #: How long the tool ran. A use is dated by its start, as in the agent's transcript.
    took_s: float = 0.0
    #: The skill that the model is about to load, where our answer can still refuse it.
    loading: Mention | None = None
    #: For a compaction that may not take place: the file that will tell.
    transcript: str = ""


class Problem(Struct, frozen=True):
    path: str
    message: str


def utc(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def new_id(seconds: float, digest: bytes = b"") -> str:
    """A ULID: 48 bits of milliseconds, then 80 of `digest` or chance, in Crockford's base 32."""
    number = max(int(seconds * 1000), 0) << 80 | int.from_bytes(digest[:10] or os.urandom(10))
    digits = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
    return "".join(digits[number >> shift & 31] for shift in range(125, -1, -5))
