"""The project's profile, the scores, and the user's say in the working set."""

from collections.abc import Callable, Collection
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from skillmemd.core.explain import Explanation, explain
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.feedback import Feedback
from skillmemd.engine.placing import Placing
from skillmemd.engine.ranking import Ranking, profile_of
from skillmemd.engine.state import Engine
from skillmemd.errors import SkillmemError
from skillmemd.handlers.registry import InFolder, Named, operation
from skillmemd.model import Problem, Project, Skill
from skillmemd.store.choices import Choices


class Scores(InFolder, frozen=True):
    context: bool = False


class Explain(Struct, frozen=True):
    skill: str
    dir: str | None = None


class NamedInFolder(Named, frozen=True):
    dir: str | None = None


class Chosen(Struct, frozen=True):
    #: The refs that the request meant.
    skills: list[str]
    pinned: list[str]
    blocked: list[str]
    #: What kept the agents from following. The choice itself is stored.
    problems: list[Problem]


@operation("context")
async def context(engine: Engine, request: InFolder) -> dict[str, Any]:
    return profile_of(await engine.project_at(request.dir, fresh=True))


@operation("scores")
async def scores(engine: Engine, request: Scores) -> object:
    project = await _settled(engine, request.dir)
    rows = engine.part(Ranking).board(project).rows
    if not request.context:
        return rows
    profile = profile_of(project)
    return [asdict(row) | {"context": profile} for row in rows]


@operation("working_set")
async def working_set(engine: Engine, request: InFolder) -> list[str]:
    return engine.part(Ranking).board(await _settled(engine, request.dir)).members


@operation("explain")
async def explain_skill(engine: Engine, request: Explain) -> Explanation:
    project = await _settled(engine, request.dir)
    skill, ranking = engine.catalog.resolve(request.skill, project), engine.part(Ranking)
    return explain(skill, ranking.board(project), project, ranking.evidence())


@operation("pin")
async def pin(engine: Engine, request: NamedInFolder) -> Chosen:
    """A pin lifts a block: the later choice wins."""
    project = await engine.project_at(request.dir)
    skills = [engine.catalog.resolve(name, project) for name in request.names()]
    for skill in skills:
        if reason := _unpinnable(engine, skill):
            raise SkillmemError(f"Nothing was pinned, because {skill.ref} {reason}")
    keys = [skill.key for skill in skills]

    def change(choices: Choices) -> Choices:
        pins = tuple(dict.fromkeys((*choices.pins, *keys)))
        installed = sum(key in engine.catalog.skills for key in pins)
        slots = engine.config.memory.working_memory_max
        if pins != choices.pins and installed > slots:
            raise SkillmemError(
                f"Nothing was pinned: that would make {installed} pins, and the working set holds "
                f"{slots}. Unpin a skill, or raise memory.working_memory_max."
            )
        return replace(choices, pins=pins, blocks=choices.blocks.difference(keys))

    return await _choose(engine, keys, change)


@operation("unpin")
async def unpin(engine: Engine, request: NamedInFolder) -> Chosen:
    keys = _keys(engine, request, await engine.project_at(request.dir), engine.choices.pins)
    return await _choose(engine, keys, lambda choices: _unpinned(choices, keys))


@operation("block")
async def block(engine: Engine, request: NamedInFolder) -> Chosen:
    keys = _keys(engine, request, await engine.project_at(request.dir), ())
    chosen = await _choose(
        engine, keys, lambda old: replace(_unpinned(old, keys), blocks=old.blocks.union(keys))
    )
    await engine.attempt(engine.part(Feedback).record_removals, keys)
    return chosen


@operation("unblock")
async def unblock(engine: Engine, request: NamedInFolder) -> Chosen:
    keys = _keys(engine, request, await engine.project_at(request.dir), engine.choices.blocks)
    return await _choose(engine, keys, lambda old: replace(old, blocks=old.blocks.difference(keys)))


async def _settled(engine: Engine, folder: str | None) -> Project | None:
    """The folder's project, once the catalog has any edit that was made before the request."""
    await engine.part(Cataloguing).settle(edits=True)
    return await engine.project_at(folder)


def _unpinnable(engine: Engine, skill: Skill) -> str:
    if not skill.competes:
        return f"belongs to a {skill.origin}. Such skills are always shown, and need no pin."
    if not skill.model_invocable:
        return f"has disable-model-invocation. Remove that line from {skill.path} first."
    if skill.key in engine.user_hidden:
        return "is turned off in your agent's settings. Turn it on there first."
    return ""


def _keys(
    engine: Engine, request: NamedInFolder, project: Project | None, listed: Collection[str]
) -> list[str]:
    """A name in `listed` needs no skill: a pin or block outlives its skill's removal."""
    resolve = engine.catalog.resolve
    return [name if name in listed else resolve(name, project).key for name in request.names()]


def _unpinned(choices: Choices, keys: Collection[str]) -> Choices:
    return replace(choices, pins=tuple(key for key in choices.pins if key not in keys))


async def _choose(engine: Engine, keys: list[str], change: Callable[[Choices], Choices]) -> Chosen:
    await engine.choose(change)
    outcome = await engine.part(Placing).refresh()
    skills, choices = engine.catalog.skills, engine.choices

    def refs(some: Collection[str]) -> list[str]:
        return [skills[key].ref if key in skills else key for key in dict.fromkeys(some)]

    return Chosen(refs(keys), refs(choices.pins), sorted(refs(choices.blocks)), outcome.problems)
