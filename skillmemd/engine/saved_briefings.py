"""The last briefing of each agent, in files that the hook prints when no daemon answers."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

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
from skillmemd.inject.views import View
from skillmemd.paths import Paths

#: In a larger library, composing them anew would cost more than the session's start that led to it.
#: There they count on none of the links that come and go, and so stay true without that.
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
        self._saved_for: int | None = None

    @property
    def _following(self) -> bool:
        return len(self._views.skills) <= _MOST_SKILLS_FOLLOWED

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
        if self._following or self._placing.readings != self._saved_for:
            await self._save()

    async def _save(self) -> None:
        if self._placing.stopped:
            return
        async with self._saving:
            readings = self._placing.readings
            files: dict[str, bytes] = {}
            for name, view in self._views.current.items():
                if self._views.wired(name):
                    files |= self._replies(self._to_count_on(view))
            await run_sync(self._write, {name: data for name, data in files.items() if data})
            self._saved_for = readings

    def _to_count_on(self, view: View) -> View:
        keeps_all = view.load_fault or view.agent.name in self._views.manifest.exempt
        return view if self._following or keeps_all else view.without_links()

    def _replies(self, view: View) -> dict[str, bytes]:
        agent, project = view.agent, self._projects.current
        # The next session may be in another project, which must not hear of this one's skills.
        session = self._placing.sample_session(agent.name, project, view=view, shared=True)
        anywhere = replace(session, project=None)
        notice = removal_notice(agent)
        room = agent.context_limit - agent.measure(notice) - 100
        opening = partial(self._briefing.for_new_context, agent, session, room, view=view)
        text, by_path = opening().text, opening(by_path=True).text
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
