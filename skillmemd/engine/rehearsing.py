"""A prompt put through the hook's own steps, as the first of a session that never begins."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from anyio.to_thread import run_sync

from skillmemd.agents.base import Agent
from skillmemd.engine.agent_views import AgentViews
from skillmemd.engine.briefing import Briefing
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.delivery import Delivery
from skillmemd.engine.placing import Placing
from skillmemd.engine.routing import Routing
from skillmemd.engine.suggestions import Suggestions
from skillmemd.engine.working_sets import WorkingSets
from skillmemd.inject.views import View
from skillmemd.model import HookEvent, Project, Skill
from skillmemd.observe.sessions import Session
from skillmemd.routing.decision import Candidate, Hearing, decide, hear

_NEAREST = 5


class Rehearsal(NamedTuple):
    view: View
    #: As it stands when the prompt arrives.
    session: Session
    #: What the model is told at the start, and with the prompt.
    opening: str
    reply: str
    suggested: list[Skill]
    #: None if no person would have typed the prompt.
    hearing: Hearing | None
    candidates: list[Candidate]
    #: The skills that the prompt starts as a command.
    typed: list[Skill]
    #: Why that agent gets no suggestion for any prompt, with the cure; empty if it does.
    obstacle: str


@dataclass
class Rehearsing:
    _config: Configuring
    _catalog: Cataloguing
    _views: AgentViews
    _sets: WorkingSets
    _placing: Placing
    _briefing: Briefing
    _routing: Routing
    _suggestions: Suggestions

    async def rehearse(
        self, agent: Agent, project: Project | None, prompt: str, also: Collection[str]
    ) -> Rehearsal:
        """Nothing is recorded. `also` are the keys of skills to judge, however far off they are."""
        if self._views.changed_files() or agent.name not in self._views.current:
            await self._placing.apply("leave")
        event = _prompt_event(agent, prompt)
        router = await self._routing.current()
        asked = event.prompt if event else prompt
        hearing = await run_sync(hear, router, asked, agent.fixed_openings)
        stopped = await run_sync(_hooks_stopped, agent, project)

        view = self._views.current.get(agent.name) or View(agent)
        fault = view.hook_fault or stopped
        session, opening = self._begin(view, project, hears_us=agent.has_hooks and not fault)
        before = session.history()
        candidates = []
        if hearing:
            audience = self._suggestions.audience(session)
            candidates = decide(hearing, audience, explain=_NEAREST, also=also)
        catalog = self._catalog.current
        named = (catalog.mentioned(use, agent, project) for use in (event.uses if event else ()))
        typed = list(filter(None, named))

        reply, obstacle = "", self._obstacle(agent, event, fault)
        delivery = Delivery()
        delivery.settle(taken=False)
        room = agent.context_limit
        if typed and not obstacle:
            reply = await self._suggestions.after_load(agent, session, typed, room, delivery)
        elif hearing and not obstacle:
            reply = await self._suggestions.for_hearing(agent, session, hearing, room, delivery)
        return Rehearsal(
            view, before, opening, reply, delivery.suggested, hearing, candidates, typed, obstacle
        )

    def _begin(self, view: View, project: Project | None, *, hears_us: bool) -> tuple[Session, str]:
        agent = view.agent
        if agent.name not in self._views.current:
            return Session(agent=agent.name, id="", project=project), ""
        with self._sets.as_if_open(project):
            session = self._placing.sample_session(agent.name, project)
            if not (hears_us and self._config.adaptive):
                return session, ""
            self._sets.assign(session, view)
            return session, self._briefing.opening(agent, session, agent.context_limit)

    def _obstacle(self, agent: Agent, event: HookEvent | None, fault: str) -> str:
        if not self._config.enabled:
            return "skillmem is disabled. Run `skillmemctl enable`."
        if not self._config.current.routing.enabled:
            return "routing.enabled is false. Set it to true in config.toml."
        if not (event and event.takes_context):
            return f"{agent.title} lets no hook add to a prompt, so its model chooses alone."
        return fault


def _prompt_event(agent: Agent, prompt: str) -> HookEvent | None:
    word = next((word for word, kind in agent.events.items() if kind == "prompt"), None)
    return agent.parse_hook(word, {"prompt": prompt}) if word else None


def _hooks_stopped(agent: Agent, project: Project | None) -> str:
    stopped = agent.hooks_stopped(project) if project else ""
    return stopped or ("" if agent.hooks_trusted() else agent.setup_advice())
