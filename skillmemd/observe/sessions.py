"""The agent sessions that are open now."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

import psutil
from msgspec import Struct
from msgspec.structs import replace

from skillmemd.agents.base import Agent
from skillmemd.model import Project
from skillmemd.text import one_line

#: Past this many, the longest silent session is taken as ended.
MAX_SESSIONS = 256
_LONGEST_NOTICE = 400
_TOLD = ("considered", "suggested", "named")
_SHELLS = frozenset({"sh", "bash", "dash", "zsh", "fish", "ash"})


class Session(Struct, kw_only=True):
    agent: str
    id: str
    source: Literal["hook", "wrap", "process"] = "hook"
    project: Project | None = None
    cwd: str = ""
    started_at: float = 0.0
    last_seen: float = 0.0
    #: The process id and its start time, since ids are used again.
    process: tuple[int, float] | None = None
    #: The refs of its working set, and of all that it began with in any project: their links stay.
    members: list[str] = []
    relies_on: frozenset[str] = frozenset()
    has_set: bool = False
    #: The skills that its agent describes by itself, and those that it offers and can load.
    described: frozenset[str] = frozenset()
    listed: frozenset[str] = frozenset()
    #: Whether its agent lists skills by name alone, by our doing.
    shortened: bool = False
    #: The members that have had their turn to be described in its history.
    considered: set[str] = set()
    #: Whether a prompt is being answered.
    in_turn: bool = False
    #: Where its transcript stood when it was about to be compacted, or perhaps not.
    compacting: tuple[str, int] | None = None
    #: Whether its history holds our opening text.
    briefed: bool = False
    #: The skills suggested in its history, and the characters that this took.
    suggested: set[str] = set()
    spent: int = 0
    #: The skills that we gave it by name alone, and those whose whole text it has loaded.
    named: set[str] = set()
    loaded: set[str] = set()
    #: Whether its history holds a person's prompt.
    prompted: bool = False
    #: Lines for its user, which go with the next reply that can carry them.
    notices: tuple[str, ...] = ()

    def knows(self, key: str) -> bool:
        """Whether its model has this skill's description or text."""
        return key in self.described or key in self.suggested or key in self.loaded

    def sees_name(self, key: str) -> bool:
        return key in self.listed or key in self.named or self.knows(key)

    def notify(self, line: str) -> None:
        """Show the user a line that the model never gets, if the agent can."""
        self.notices += (f"skillmem: {one_line(line, _LONGEST_NOTICE)}",)

    def notify_again(self, notices: tuple[str, ...]) -> None:
        self.notices = notices + self.notices

    def forget_history(self) -> None:
        self.briefed, self.suggested, self.spent = False, set(), 0
        self.named, self.loaded, self.prompted = set(), set(), False
        self.considered, self.compacting = set(), None

    def history(self) -> "Session":
        """A copy that later texts leave as it is."""
        sets = {name: set(getattr(self, name)) for name in _TOLD}
        return replace(self, **sets)

    def take_back(self, before: "Session", after: "Session") -> None:
        """What it was told between these two copies of its `history` never reached it."""
        for name in _TOLD:
            getattr(self, name).difference_update(getattr(after, name) - getattr(before, name))
        self.spent = max(self.spent - (after.spent - before.spent), 0)
        self.briefed = self.briefed and before.briefed == after.briefed
        self.prompted = self.prompted and before.prompted == after.prompted

    def for_subagent(self) -> "Session":
        """A copy whose history holds only the set, and which is not kept."""
        return replace(self, suggested=set(self.considered), loaded=set(), spent=0)

    def without_listing(self) -> "Session":
        """The agent's list is large, and is worked out again."""
        return replace(self, described=frozenset(), listed=frozenset())


class Sessions:
    def __init__(self) -> None:
        self._open: dict[tuple[str, str], Session] = {}
        #: The latest to end, oldest first. One may be resumed, or wake from a long silence.
        self._ended: dict[tuple[str, str], Session] = {}

    def __iter__(self) -> Iterator[Session]:
        """Oldest first."""
        return iter(list(self._open.values()))

    def __len__(self) -> int:
        return len(self._open)

    def get(self, agent: str, session_id: str) -> Session | None:
        return self._open.get((agent, session_id))

    def new(self, agent: str, session_id: str) -> Session:
        """A session that is not open yet, with what an ended one of this id was told."""
        session = Session(agent=agent, id=session_id)
        if old := self._ended.pop((agent, session_id), None):
            session.briefed, session.suggested = old.briefed, old.suggested
            session.spent, session.prompted = old.spent, old.prompted
            session.named, session.loaded = old.named, old.loaded
            session.considered = old.considered
        return session

    def add(self, session: Session) -> None:
        self._open[session.agent, session.id] = session
        if len(self._open) > MAX_SESSIONS:
            self.remove(min(self, key=lambda other: other.last_seen))

    def remove(self, session: Session) -> None:
        if self._open.pop((session.agent, session.id), None):
            self._ended[session.agent, session.id] = session.without_listing()
            if len(self._ended) > MAX_SESSIONS:
                del self._ended[next(iter(self._ended))]


def has_ended(session: Session, *, now: float, idle_s: float) -> bool:
    if session.process:
        if identify(session.process[0]) != session.process:
            return True
        # Without hooks, a working session is as silent as a forgotten one.
        if session.source != "hook":
            return False
    return now - session.last_seen > idle_s


def identify(pid: int) -> tuple[int, float] | None:
    """A value for `Session.process`, or None if no such process runs."""
    with suppress(psutil.Error, ValueError):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            return pid, process.create_time()
    return None


def calling_agent(hook_pid: int, agent: Agent) -> tuple[int, float] | None:
    """The agent process that ran this hook, looking no further than the shell between them."""
    with suppress(psutil.Error, ValueError):
        parent = psutil.Process(hook_pid).parent()
        if parent and parent.name() in _SHELLS:
            parent = parent.parent()
        if parent and agent.owns_process(parent.name(), parent.cmdline()):
            return identify(parent.pid)
    return None
