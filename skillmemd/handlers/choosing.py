"""Pins and blocks: for all projects, for one, or in a project's shared file."""

from collections.abc import Iterable
from dataclasses import dataclass

from anyio.to_thread import run_sync
from msgspec import Struct

from skillmemd.command_lines import ctl_command
from skillmemd.core.choices import Source, Verb, made
from skillmemd.engine.agent_views import AgentViews
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.choices import StoredChoices
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.feedback import Feedback
from skillmemd.engine.part import Clock
from skillmemd.engine.placing import Placing
from skillmemd.engine.project_choices import ProjectChoices
from skillmemd.engine.projects import Projects
from skillmemd.engine.troubles import Troubles
from skillmemd.errors import BadRequest, SkillmemError
from skillmemd.handlers.operations import Handlers, InFolder, Named, operation
from skillmemd.model import Problem, Project, Skill
from skillmemd.skills.selection import select, select_listed
from skillmemd.store.choices import Choices, with_choices
from skillmemd.store.shared_choices import (
    NAME,
    Shared,
    choices_in,
    edit_shared,
    key_of,
    shared_name,
    shared_path,
)

#: These sent `dir` with every choice, only so that names were read as in that folder.
_GLOBAL_CLIENTS = ("0.1.0", "0.2.0")
_WHERE: dict[Source, str] = {
    "global": "for all projects",
    "project": "for this project",
    "shared": f"in {NAME}",
}


class Choose(Named, frozen=True):
    #: A folder of the one project that the choice is for.
    dir: str | None = None
    shared: bool | None = None
    #: Without `dir`, a folder whose project's own skills may be named.
    cwd: str | None = None
    client: str = ""


class Chosen(Struct, frozen=True):
    #: The refs that the request meant.
    skills: list[str]
    pinned: list[str]
    blocked: list[str]
    #: What kept the agents from following. The choice itself is stored.
    problems: list[Problem]
    #: The root of the one project that it is for.
    project: str | None
    #: Where another choice outweighs this one.
    notes: list[str]


class Held(Struct, frozen=True):
    skill: str
    choice: Verb
    source: Source
    installed: bool


@dataclass
class ChoiceHandlers(Handlers):
    _now: Clock
    _troubles: Troubles
    _config: Configuring
    _choices: StoredChoices
    _chosen: ProjectChoices
    _catalog: Cataloguing
    _projects: Projects
    _views: AgentViews
    _feedback: Feedback
    _placing: Placing

    @operation("pin")
    async def pin(self, request: Choose) -> Chosen:
        return await self._choose("pin", request)

    @operation("unpin")
    async def unpin(self, request: Choose) -> Chosen:
        return await self._choose("unpin", request)

    @operation("block")
    async def block(self, request: Choose) -> Chosen:
        return await self._choose("block", request)

    @operation("unblock")
    async def unblock(self, request: Choose) -> Chosen:
        return await self._choose("unblock", request)

    @operation("pins")
    async def pins(self, request: InFolder) -> list[Held]:
        project = await self._projects.at(request.dir)
        now, catalog = self._chosen.of(project), self._catalog.current
        lists: list[tuple[Verb, Iterable[tuple[str, Source]]]] = [
            ("pin", now.pins.items()),
            ("block", sorted(now.blocks.items())),
        ]
        held = [
            Held(self._ref(key), verb, source, catalog.get(key, project) is not None)
            for verb, chosen in lists
            for key, source in chosen
            if key.partition("@")[2] in ("", project.id if project else "")
        ]
        lacking = self._chosen.lacking(project) if project else []
        return held + [Held(name, "pin", "shared", False) for name in lacking]

    async def _choose(self, verb: Verb, request: Choose) -> Chosen:
        project = await self._projects.at(request.dir or request.cwd)
        only = _only_project(request, project)
        keys = self._keys(verb, request.names(), project, only, shared=bool(request.shared))
        if only and request.shared:
            await self._share(verb, keys, only)
        else:
            await self._choices.change(lambda old: self._decided(old, verb, keys, only))
        outcome = await self._placing.refresh()
        if verb == "block" and not only:
            with self._troubles.catching("removed skills"):
                await self._feedback.record_removals(keys)
        now = self._chosen.of(only)
        return Chosen(
            [self._ref(key) for key in keys],
            [self._ref(key) for key in now.pins],
            sorted(map(self._ref, now.blocks)),
            outcome.problems,
            only.root if only else None,
            self._overruled(verb, keys, project),
        )

    def _keys(
        self,
        verb: Verb,
        names: list[str],
        project: Project | None,
        only: Project | None,
        *,
        shared: bool,
    ) -> list[str]:
        catalog = self._catalog.current
        if verb == "pin":
            keys = [key for name in names for key in self._pinnable(name, project)]
        elif verb == "block":
            keys = [skill.key for name in names for skill in select(catalog, name, project).skills]
        else:
            now, file = self._chosen.of(project), self._chosen.shared(only)
            listed = list(now.pins if verb == "unpin" else now.blocks)
            if only and shared:
                written = file.pins if verb == "unpin" else file.blocks
                listed = [key_of(name, catalog, only) or name for name in written]
            keys = [key for name in names for key in select_listed(catalog, name, project, listed)]
        return list(dict.fromkeys(keys))

    def _decided(self, old: Choices, verb: Verb, keys: list[str], only: Project | None) -> Choices:
        # A project's own skill is nowhere else, so one choice for it is enough.
        own = [key for key in keys if not only or key.endswith(f"@{only.id}")]
        others = [key for key in keys if key not in own]
        if verb == "pin" and (blocked := [key for key in others if key in old.blocks]):
            raise SkillmemError(
                f"Nothing was pinned, because you blocked {blocked[0]} for all projects. "
                f"Run `{ctl_command('unblock', blocked[0])}` first."
            )
        new = made(old.made, verb, own, "", self._now())
        new += made(old.made, verb, others, only.id if only else "", self._now())
        changed, catalog = with_choices(old, new), self._catalog.current
        before, after = (choices_in(only, one, Shared(), catalog).pins for one in (old, changed))
        if verb == "pin" and before.keys() != after.keys():
            self._check_room(
                sum(
                    bool(catalog.get(key, only)) if only else key in catalog.skills for key in after
                )
            )
        return changed

    async def _share(self, verb: Verb, keys: list[str], project: Project) -> None:
        file, catalog = self._chosen.shared(project), self._catalog.current
        meant = {name: key_of(name, catalog, project) or name for name in file.pins + file.blocks}
        there = {meant[name] for name in (file.pins if verb == "pin" else file.blocks)}
        new = [shared_name(self._ref(key)) for key in keys if key not in there]
        if verb == "pin" and new:
            self._check_room(len(new) + sum(bool(catalog.get(key, project)) for key in there))
        spelt = [name for name, key in meant.items() if key in keys]
        await run_sync(edit_shared, shared_path(project), verb, new, spelt)
        await self._chosen.read(project)

    def _check_room(self, pins: int) -> None:
        if pins > (slots := self._config.memory.working_memory_max):
            raise SkillmemError(
                f"Nothing was pinned: that would make {pins} pins, and the working set "
                f"holds {slots}. Unpin a skill, or raise memory.working_memory_max."
            )

    def _overruled(self, verb: Verb, keys: list[str], project: Project | None) -> list[str]:
        now = self._chosen.of(project)
        state, against = (
            ("blocked", now.blocks) if verb in ("pin", "unblock") else ("pinned", now.pins)
        )
        return [
            f"Here {self._ref(key)} is still {state}, by a choice {_WHERE[against[key]]}."
            for key in keys
            if key in against
        ]

    def _pinnable(self, name: str, project: Project | None) -> list[str]:
        skills = select(self._catalog.current, name, project).skills
        if keys := [skill.key for skill in skills if not self._unpinnable(skill)]:
            return keys
        first = skills[0]
        raise SkillmemError(f"Nothing was pinned, because {first.ref} {self._unpinnable(first)}")

    def _unpinnable(self, skill: Skill) -> str:
        if not skill.model_invocable:
            return f"has disable-model-invocation. Remove that line from {skill.path} first."
        if skill.key in self._views.user_hidden:
            return "is turned off in your agent's settings. Turn it on there first."
        return ""

    def _ref(self, key: str) -> str:
        skill = self._catalog.current.skills.get(key)
        return skill.ref if skill else key


def _only_project(request: Choose, project: Project | None) -> Project | None:
    """The project that a choice is for; None for all."""
    if request.shared is None and (project is None or request.client in _GLOBAL_CLIENTS):
        return None
    if request.shared and not request.dir:
        raise BadRequest("A shared choice is for one project. Name a folder of it as `dir`.")
    if request.dir and project is None:
        raise SkillmemError(
            f"{request.dir} is in no project. Give a folder of a repository, or leave out --dir "
            "to choose for all projects."
        )
    return project if request.dir else None
