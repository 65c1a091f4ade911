"""Sessions for agents whose hooks do not tell us of them."""

import anyio

from skillmemd.agents.base import Agent
from skillmemd.core.sightings import LOCAL_PREFIX
from skillmemd.engine.attending import Attending
from skillmemd.engine.part import Part
from skillmemd.engine.placing import Placing
from skillmemd.engine.state import Engine
from skillmemd.model import new_id
from skillmemd.observe.processes import AgentProcess, ProcessScanner
from skillmemd.observe.sessions import Session, identify


class Processes(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._scanner = ProcessScanner()
        self._watched: list[str] = []
        self._scanning = False

    async def glance(self) -> None:
        config = self.engine.config
        wanted = config.memory.enabled and config.observe.processes
        agents = [a for a in self.engine.agents.values() if wanted and not self._reports(a)]
        if self._scanning:
            return
        if (names := [agent.name for agent in agents]) != self._watched:
            # What was nobody's at the last scan may be a newly watched agent's.
            self._watched, self._scanner = names, ProcessScanner()
        if agents and self._scanner.due():
            self._scanning = True
            self.engine.spawn(self._scan, agents)

    def _reports(self, agent: Agent) -> bool:
        """Whether its hooks are installed and have been seen to run."""
        engine = self.engine
        heard = agent.name in engine.part(Attending).heard
        return heard and engine.part(Placing).wired(agent.name)

    async def _scan(self, agents: list[Agent]) -> None:
        try:
            for process in await anyio.to_thread.run_sync(self._scanner.scan, agents):
                await self._begin(process)
        finally:
            self._scanning = False

    async def _begin(self, process: AgentProcess) -> None:
        engine = self.engine
        identity = identify(process.pid)
        if identity is None or any(_covers(session, process) for session in engine.sessions):
            return
        session = Session(
            agent=process.agent,
            id=LOCAL_PREFIX + new_id(engine.now()),
            source="process",
            cwd=process.cwd,
            process=identity,
        )
        await engine.part(Attending).begin(session)


def _covers(session: Session, process: AgentProcess) -> bool:
    """Whether we already know this process: from `observe`, a hook, or before a restart."""
    if session.process is None:
        return False
    pid = session.process[0]
    return pid == process.pid or (session.source == "wrap" and pid in process.ancestors)
