"""What the hook would do with a prompt, and what it did in a session."""

import os
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from anyio.to_thread import run_sync
from msgspec import Struct
from msgspec.structs import asdict

from skillmemd.agents.base import Agent
from skillmemd.doctor.check import Check
from skillmemd.engine import diagnosis
from skillmemd.engine.available import Available
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.journal import Entry, Journal
from skillmemd.engine.project_choices import ProjectChoices
from skillmemd.engine.projects import Projects
from skillmemd.engine.rehearsing import Rehearsing
from skillmemd.engine.session_tracking import SessionTracking
from skillmemd.errors import SkillmemError, UnknownSkill
from skillmemd.handlers.operations import Handlers, operation
from skillmemd.model import Project, Skill
from skillmemd.skills.reader import read_skill


class Why(Struct, frozen=True):
    prompt: str
    skill: str | None = None
    agent: str | None = None
    dir: str | None = None


class Nearby(Struct, frozen=True):
    skill_ref: str
    score: float
    words: list[str]
    verdict: str
    gate: str
    #: How far it is above its gate; negative below it.
    margin: float


class Answer(Struct, frozen=True):
    agent: str
    project: str | None
    outcome: str
    suggested: list[str]
    #: What the model is told with the prompt.
    text: str
    candidates: list[Nearby]
    #: Only for a skill that was asked about.
    skill: str | None
    checks: list[Check]


class Recall(Struct, frozen=True):
    id: str | None = None
    list: bool = False


@dataclass
class WhyHandlers(Handlers):
    _config: Configuring
    _chosen: ProjectChoices
    _catalog: Cataloguing
    _projects: Projects
    _tracking: SessionTracking
    _available: Available
    _rehearsing: Rehearsing
    _journal: Journal

    @operation("why")
    async def why(self, request: Why) -> Answer:
        agent, project = self._agent(request.agent), await self._projects.at(request.dir)
        await self._catalog.refresh_if_stale(plugins=True, edits=True)
        skill, checks = None, []
        if request.skill is not None:
            try:
                skill = self._catalog.current.resolve(request.skill, project)
            except UnknownSkill:
                if not (absence := await self._absence(request.skill, project)):
                    raise
                checks = [Check("found", False, absence)]
        also = [skill.key] if skill else []
        seen = await self._rehearsing.rehearse(agent, project, request.prompt, also)
        if skill:
            catalog, blocks = self._catalog.current, self._chosen.of(project).blocks
            checks = [Check("found", True, skill.path)]
            checks += diagnosis.checks(seen, skill, catalog, blocks)
        return Answer(
            agent=agent.name,
            project=project.root if project else None,
            outcome=diagnosis.outcome(seen),
            suggested=[one.ref for one in seen.suggested],
            text=seen.reply,
            candidates=[
                Nearby(c.skill.ref, round(c.score, 6), c.words, c.verdict, c.gate, c.margin)
                for c in seen.candidates
            ],
            skill=skill.ref if skill else request.skill,
            checks=checks,
        )

    @operation("session")
    async def session(self, request: Recall) -> object:
        if request.list and request.id is None:
            return [_summary(entry) for entry in self._journal.latest()]
        entry = self._journal.find(request.id)
        summary, loads = _summary(entry), list(entry.loads.items())
        skills = [self._catalog.current.skills.get(key) for key, _ in loads]
        sizes = await run_sync(lambda: [_size(skill) for skill in skills])
        rows = zip(loads, sizes, strict=True)
        summary["loads"] = [asdict(one) | {"characters": size} for (_, one), size in rows]
        return [summary] if request.list else summary

    def _agent(self, name: str | None) -> Agent:
        """By default, the one whose hooks called last."""
        agents, heard = self._config.agents, self._tracking.heard
        if not agents:
            raise SkillmemError(
                "No agent is installed and enabled, so there is no hook to ask about. "
                "`skillmemctl suggest` shows what the router makes of a prompt."
            )
        if name is None:
            return max(agents.values(), key=lambda one: (heard.get(one.name, 0), one.has_hooks))
        if name not in agents:
            raise SkillmemError(
                f"No agent named {name[:100]!r} is installed and enabled. "
                f"These are: {', '.join(agents)}."
            )
        return agents[name]

    async def _absence(self, name: str, project: Project | None) -> str:
        """Why a skill of this name, which is on disk, is not on offer here."""
        catalog = self._catalog.current
        for problem in catalog.problems:
            if name in (os.path.basename(problem.path), problem.path.split("/")[-2:][0]):
                return problem.message
        if spare := await self._available.named(name, project):
            command = spare.agent.shell_line(spare.plugin.command)
            return f"Its plugin {spare.plugin.switch} is not in use here. Run `{command}`."
        for skill in catalog.skills.values():
            if name in (skill.ref, skill.name):
                return f"{skill.path} is not on offer in this folder. Try it with --dir."
        return ""


def _summary(entry: Entry) -> dict[str, Any]:
    return asdict(entry) | {
        "suggested": list(dict.fromkeys(one.skill_ref for one in entry.suggestions)),
        "used": [one.skill_ref for one in entry.loads.values()],
        "loads": list(entry.loads.values()),
        "characters": sum(entry.told.values()),
    }


def _size(skill: Skill | None) -> int | None:
    """Of its body as it is now."""
    with suppress(SkillmemError):
        return len(read_skill(skill.path).body.strip()) if skill else None
    return None
