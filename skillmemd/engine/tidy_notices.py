"""Telling the user how to get back a skill that `tidy` took away, when a prompt wants it."""

from dataclasses import dataclass

from skillmemd.agents.base import Agent
from skillmemd.command_lines import ctl_command
from skillmemd.engine.agent_views import AgentViews
from skillmemd.engine.available import Available
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.part import Part
from skillmemd.inject.manifest import Tidied
from skillmemd.observe.sessions import Session
from skillmemd.skills.references import names_in

_PROMPT_READ = 4000


@dataclass
class TidyNotices(Part):
    _catalog: Cataloguing
    _views: AgentViews
    _available: Available

    def __post_init__(self) -> None:
        #: By agent and session, the targets that its user has been told of.
        self._told: dict[tuple[str, str], set[str]] = {}

    async def session_ended(self, session: Session) -> None:
        self._told.pop((session.agent, session.id), None)

    async def for_prompt(self, agent: Agent, session: Session, prompt: str) -> None:
        """Once a session for each plugin or skill. The model is told nothing."""
        if not (self._views.manifest.tidied and agent.shows_notices):
            return
        catalog, project = self._catalog.current, session.project
        told = self._told.setdefault((session.agent, session.id), set())
        gone = {
            ref: change
            for change in self._views.manifest.tidied
            if change.agent in ("", agent.name)
            and change.project in ("", project and project.root)
            and change.target not in told
            for ref in change.skills
            # The user may have turned it on again by hand.
            if not catalog.by_ref(ref, project)
        }
        if not gone:
            return
        names = names_in(prompt[:_PROMPT_READ])
        bare = {name for name in names if not catalog.named_by([name], project)}
        wanted = [ref for ref in gone if ref in names or ref.rpartition(":")[2] in bare]
        if not wanted:
            plugins = {change.target.partition("@")[0] for change in gone.values()}
            fitting = await self._available.wanted(agent, session, prompt, plugins)
            wanted = [skill.ref for skill in fitting if skill.ref in gone]
        for ref in wanted[:1]:
            told.add(gone[ref].target)
            session.notify(_notice(ref, gone[ref]))


def _notice(ref: str, change: Tidied) -> str:
    done = "moved it to the trash" if change.action == "trash" else f"turned {change.target} off"
    command = ctl_command("tidy --undo", only=change.target)
    return f"{ref} fits this, but tidy {done}. `{command}` brings it back for the next session."
