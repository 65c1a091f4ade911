"""Sessions for agents whose hooks do not tell us of them."""

from dataclasses import dataclass

import anyio

from skillmemd.agents.base import Agent
from skillmemd.core.sightings import LOCAL_PREFIX
from skillmemd.engine.agent_views import AgentViews
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.part import Clock, Part
from skillmemd.engine.session_tracking import SessionTracking
from skillmemd.engine.tasks import Tasks
from skillmemd.model import new_id
from skillmemd.observe.processes import AgentProcess, ProcessScanner
from skillmemd.observe.sessions import Session, Sessions, identify


@dataclass
class Processes(Part):
    _now: Clock
    _tasks: Tasks
    _config: Configuring
    _sessions: Sessions
    _views: AgentViews
    _tracking: SessionTracking

    def __post_init__(self) -> None:
        self._scanner = ProcessScanner()
        self._watched: list[str] = []
        self._scanning = False

    async def quick_poll(self) -> None:
        config = self._config.current
        wanted = config.memory.enabled and config.observe.processes
        # A process does not show which of its program's folders it uses, so one stands for all.
        firsts = {a.program: a for a in reversed(self._config.agents.values())}.values()
        agents = [a for a in firsts if wanted and not self._reports(a)]
        if self._scanning:
            return
        if (names := [agent.name for agent in agents]) != self._watched:
            # What was nobody's at the last scan may be a newly watched agent's.
            self._watched, self._scanner = names, ProcessScanner()
        if agents and self._scanner.due():
            self._scanning = True
            self._tasks.spawn("process scan", self._scan, agents)

    def _reports(self, agent: Agent) -> bool:
        """Whether its hooks are installed and have been seen to run."""
        heard = agent.name in self._tracking.heard
        return heard and self._views.wired(agent.name)

    async def _scan(self, agents: list[Agent]) -> None:
        try:
            for process in await anyio.to_thread.run_sync(self._scanner.scan, agents):
                await self._begin(process)
        finally:
            self._scanning = False

    async def _begin(self, process: AgentProcess) -> None:
        identity = identify(process.pid)
        if identity is None or any(_covers(session, process) for session in self._sessions):
            return
        session = Session(
            agent=process.agent,
            id=LOCAL_PREFIX + new_id(self._now()),
            source="process",
            cwd=process.cwd,
            process=identity,
        )
        await self._tracking.begin(session)


def _covers(session: Session, process: AgentProcess) -> bool:
    """Whether we already know this process: from `observe`, a hook, or before a restart."""
    if session.process is None:
        return False
    pid = session.process[0]
    return pid == process.pid or (session.source == "wrap" and pid in process.ancestors)
