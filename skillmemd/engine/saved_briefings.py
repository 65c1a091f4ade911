"""The last briefing of each agent, in files that the hook prints when no daemon answers."""

import shutil
from contextlib import suppress
from dataclasses import dataclass

import anyio
from anyio.to_thread import run_sync
from msgspec.structs import replace

from skillmemd.agents.base import Agent
from skillmemd.atomic import write_atomic
from skillmemd.core.wants import REMOVED_PREFIX
from skillmemd.engine.agent_views import AgentViews
from skillmemd.engine.briefing import Briefing
from skillmemd.engine.opening import removal_notice
from skillmemd.engine.part import Part
from skillmemd.engine.placing import Placing
from skillmemd.engine.projects import Projects
from skillmemd.paths import Paths

#: In a larger library, composing them anew would cost more than the session's start that led to it.
_MOST_SKILLS_FOLLOWED = 2000


@dataclass
class SavedBriefings(Part):
    _paths: Paths
    _projects: Projects
    _views: AgentViews
    _placing: Placing
    _briefing: Briefing

    def __post_init__(self) -> None:
        self._saving = anyio.Lock()
        self._saved_for: object = None

    async def start(self) -> None:
        await self._save()

    def stand_in(self, agent: Agent, event: str) -> bytes:
        """While placing has stopped, the skills that it turned off must still be named."""
        with suppress(OSError):
            if self._placing.stopped:
                return (self._paths.briefings / f"{agent.name}-{event}").read_bytes()
        return b""

    async def placed(self) -> None:
        # A command or the timer reads the views anew. A session that comes or goes seldom does.
        views = self._views
        if views.current is not self._saved_for or len(views.skills) <= _MOST_SKILLS_FOLLOWED:
            await self._save()

    async def _save(self) -> None:
        if self._placing.stopped:
            return
        async with self._saving:
            views = self._views.current
            files: dict[str, bytes] = {}
            for name, view in views.items():
                if self._views.wired(name):
                    files |= self._replies(view.agent)
            await run_sync(self._write, {name: data for name, data in files.items() if data})
            self._saved_for = views

    def _replies(self, agent: Agent) -> dict[str, bytes]:
        # The next session may be in another project, which must not hear of this one's skills.
        session = self._placing.sample_session(agent.name, self._projects.current, shared=True)
        anywhere = replace(session, project=None)
        notice = removal_notice(agent)
        room = agent.context_limit - agent.measure(notice) - 100
        text = self._briefing.for_new_context(agent, session, room).text
        by_path = self._briefing.for_new_context(agent, session, room, by_path=True).text
        replies = {}
        for event, kind in agent.events.items():
            name = f"{agent.name}-{event}"
            if kind == "listing":
                replies[name] = agent.listing_reply(*self._briefing.listing(agent, anywhere))
            elif kind in ("session_start", "subagent_start"):
                replies[name] = agent.hook_reply(event, text)
                said = notice if kind == "session_start" else ""
                replies[REMOVED_PREFIX + name] = agent.hook_reply(event, by_path, notice=said)
        return replies

    def _write(self, files: dict[str, bytes]) -> None:
        folder = self._paths.briefings
        if not files:
            shutil.rmtree(folder, ignore_errors=True)
        for name, data in files.items():
            if not (file := folder / name).is_file() or file.read_bytes() != data:
                write_atomic(file, data)
        for file in folder.glob("*"):
            if file.name not in files:
                file.unlink()
