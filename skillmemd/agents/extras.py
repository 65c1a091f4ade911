"""What an agent puts into a request beside the skills that we find, and its own record of that."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from skillmemd.core.wants import Entry
from skillmemd.model import Project

#: Gives the front matter of the Markdown file at a path.
FieldsOf = Callable[[str], Mapping[str, Any]]


class Plugin(Struct, frozen=True):
    name: str
    #: What the agent's settings call it.
    switch: str
    #: What else would stop with it, such as "hooks".
    brings: tuple[str, ...] = ()
    installed_at: float = 0.0
    #: The plugins that it needs to be on.
    needs: tuple[str, ...] = ()


class Subagent(Struct, frozen=True):
    name: str
    #: Of its line in a request.
    characters: int
    path: str
    changed_at: float
    #: The `Plugin.switch` of the plugin that brings it.
    switch: str = ""
    in_project: bool = False


class FirstRequest(Struct, frozen=True):
    """The sizes of what an agent recorded having sent when a session began."""

    at: float
    cwd: str
    #: Whether the model's context window was a small one, which shrinks the list's budget.
    small_window: bool
    #: By name, the characters of each skill's entry and each subagent's.
    skills: dict[str, int]
    subagents: dict[str, int]
    #: The skills whose entry was more than a name.
    described: frozenset[str]
    #: The characters that our start hook added; None if skillmem left no trace in it.
    our_text: int | None


class Extras:
    """Every method reads the disk. The defaults suit an agent of which none of this is known."""

    def plugins(self, project: Project | None) -> list[Plugin]:
        """Those that are on there."""
        return []

    def subagents(self, project: Project | None, fields_of: FieldsOf) -> list[Subagent]:
        """Those that are listed there, apart from its built-in ones."""
        return []

    def bundled(self) -> Mapping[str, int]:
        """The skills that come with it, and about how long each one's entry is."""
        return {}

    def overridden(self, project: Project | None) -> Mapping[str, int]:
        """The skills whose entries a setting has cut there, and the characters left of each."""
        return {}

    def sessions(self) -> Sequence[tuple[float, str]] | None:
        """When each session's record was last written, and its path, if they tell of requests."""
        return None

    def folders_since(self, start: float) -> list[str]:
        """Where its sessions have run since then, the latest first."""
        return []

    def first_request(self, path: str) -> FirstRequest | None:
        return None

    def turning_off(self, plugin: Plugin, project: Project | None) -> Entry | None:
        """The setting that turns it off there or everywhere. None if no setting of ours can."""
        return None

    def unlisting(self, subagent: Subagent, project: Project | None) -> Entry | None:
        return None

    def naming_only(self, bundled: str, project: Project | None) -> Entry | None:
        return None
