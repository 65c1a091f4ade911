"""The dormant skills that stay on, because instructions, a habit or another skill call for them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, islice

from skillmemd.inject.manifest import ProjectNeeds
from skillmemd.inject.views import Standing, View, in_library
from skillmemd.model import Project, Skill
from skillmemd.skills.catalog import Catalog
from skillmemd.skills.instructions import called_for

#: By `Skill.key`, why the skill stays on.
Reasons = dict[str, str]
#: How long a typed command, or a visit to a project, keeps a skill on.
LATELY_DAYS = 30
_TO_LIST: tuple[Standing, ...] = ("listed", "off", "unlinked")


def crowded(
    view: View,
    slots: int,
    blocked: Collection[str],
    differing: Mapping[str, Skill | None] | None = None,
) -> bool:
    """Whether the agent has more skills to list than the set holds. `differing` is a project's."""
    differing = differing or {}
    usual = (s for group in _TO_LIST for s in view.groups[group] if s.key not in differing)
    own = (s for s in differing.values() if s and view.standing(s) in _TO_LIST)
    listed = (s for s in chain(usual, own) if s.model_invocable and s.key not in blocked)
    return any(islice(listed, slots, None))


def project_calls(catalog: Catalog, views: Mapping[str, View], project: Project) -> Reasons:
    """The user's skills that only this project's instructions, subagents and skills call for."""
    agents = [view.agent for view in views.values()]
    reasons = called_for(catalog, agents, project)
    for skill in catalog.added_by(project):
        for other in catalog.calls_for(skill, project):
            reasons.setdefault(other.key, f"named by the skill {skill.ref}")
    everywhere = called_for(catalog, agents, None)
    return {
        key: reason
        for key, reason in reasons.items()
        if key not in everywhere and (known := catalog.get(key, None)) and _can_go(known, views)
    }


def direct_calls(
    catalog: Catalog,
    views: Mapping[str, View],
    projects: Iterable[ProjectNeeds],
    typed: Iterable[str],
) -> Reasons:
    reasons = dict.fromkeys(
        typed, f"one that you typed as a command in the last {LATELY_DAYS} days"
    )
    for needs in projects:
        reasons |= needs.called_for
    return reasons | called_for(catalog, [view.agent for view in views.values()], None)


def with_their_calls(
    catalog: Catalog, on: Sequence[Skill], reasons: Reasons, blocked: Collection[str]
) -> Reasons:
    """`reasons`, and all that these skills and those that are `on` call for in their turn."""
    found = {key: why for key, why in reasons.items() if key not in blocked}
    waiting = [*on, *filter(None, (catalog.get(key, None) for key in found))]
    seen = {skill.key for skill in waiting}
    for skill in waiting:
        for other in catalog.calls_for(skill):
            if other.key in blocked:
                continue
            found.setdefault(other.key, f"named by the skill {skill.ref}")
            if other.key not in seen:
                seen.add(other.key)
                waiting.append(other)
    return found


def _can_go(skill: Skill, views: Mapping[str, View]) -> bool:
    """Whether being dormant takes this skill out of some agent's list."""
    turning_off = (view for view in views.values() if view.agent.dormant_listing == "nothing")
    return in_library(skill) or any(view.finds(skill) for view in turning_off)
