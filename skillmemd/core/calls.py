"""Counting calls of what the catalog does not hold: subagents, and agents' bundled skills."""

from typing import Literal

from msgspec import Struct

from skillmemd.model import Project

Kind = Literal["skill", "subagent"]


class Called(Struct, frozen=True):
    count: int
    last_at: float
    #: The last call in each project, by `EventContext.project_key`.
    projects: dict[str, float]

    def last_in(self, project: Project) -> float | None:
        return max((self.projects[k] for k in project.keys if k in self.projects), default=None)


class Call(Struct, frozen=True, kw_only=True):
    agent: str
    kind: Kind
    name: str
    at: float
    session: str = ""
    project: str = ""
    #: From a transcript: the same wherever its row is met. A hook's report has none.
    id: str = ""


class _InSession(Struct, array_like=True):
    by_hook: int = 0
    in_transcript: int = 0


class CallRecord(Struct, omit_defaults=True):
    """What is known of the calls of one name in one agent."""

    sessions: dict[str, _InSession] = {}
    ids: set[str] = set()
    projects: dict[str, float] = {}
    #: The agent's own counter, which outlives its transcripts.
    counter: int = 0

    def add(self, call: Call) -> None:
        if call.id in self.ids:
            return
        session = self.sessions.setdefault(call.session, _InSession())
        if call.id:
            self.ids.add(call.id)
            session.in_transcript += 1
        else:
            session.by_hook += 1
        self.note_time(call.project, call.at)

    def note_time(self, project: str, at: float) -> None:
        self.projects[project] = max(at, self.projects.get(project, 0))

    def summary(self) -> Called:
        # Hooks and transcripts tell of the same calls with no id in common, and a subagent can
        # run for hours between the two reports. So each session's fuller account is believed.
        seen = sum(max(one.by_hook, one.in_transcript) for one in self.sessions.values())
        last_at = max(self.projects.values(), default=0)
        return Called(max(seen, self.counter), last_at, dict(self.projects))
