"""The spare skills that suit a project's stack, and that no skill in use covers. It blocks."""

from collections.abc import Callable

from skillmemd.context.stacks import stack_named
from skillmemd.core.scoring import stack_fit
from skillmemd.model import Project, Skill
from skillmemd.routing.spare import Spare, Stock

MOST = 3
#: A skill covers another if it answers that one's description nearly as well as that one does.
_COVERS = 0.5
_MOST_COMPARED = 30


def best_for(
    project: Project, stock: Stock, wanted: Callable[[Spare], bool], in_use: Callable[[Skill], bool]
) -> list[tuple[Spare, float, str]]:
    """One skill of each plugin at most, with its fit and the part of the stack that it is for."""
    own = [skill for skill in stock.router.skills[len(stock.spares) :] if in_use(skill)]
    names, keys = {skill.name for skill in own}, {skill.key for skill in own}
    fitting = [
        (place, *how)
        for place, one in enumerate(stock.spares)
        if one.skill.name not in names and wanted(one) and (how := _fit(one.skill, project))
    ]
    fitting.sort(key=lambda one: -one[1])
    chosen: dict[str, tuple[Spare, float, str]] = {}
    compared = 0
    for place, fit, subject in fitting:
        spare = stock.spares[place]
        if len(chosen) == MOST or compared == _MOST_COMPARED:
            break
        if spare.plugin.switch in chosen:
            continue
        compared += 1
        ranked = stock.router.rank(f"{spare.skill.name} {spare.skill.description}")
        rival = next(ranked.matches(lambda skill: skill.key in keys), None)
        if not rival or rival.score < _COVERS * ranked.match(place).score:
            chosen[spare.plugin.switch] = (spare, fit, subject)
    return list(chosen.values())


def _fit(skill: Skill, project: Project) -> tuple[float, str] | None:
    """A framework says more than a language, and a skill's name more than its description."""
    stack = stack_named(skill.ref, skill.description)
    fit = stack_fit(stack, project)
    if fit == "framework":
        shared = stack.frameworks.intersection(project.frameworks)
        by_name = shared & stack_named(skill.ref, "").frameworks
        share = len(shared) / len(stack.frameworks)
        return (1.0 if by_name else 0.4 + 0.3 * share), ", ".join(sorted(shared))
    # One for another framework of the same language is no use here.
    if fit == "language" and not stack.frameworks:
        by_language = project.project_type in stack_named(skill.ref, "").project_types
        return (0.8 if by_language else 0.4 / len(stack.project_types)), str(project.project_type)
    return None
