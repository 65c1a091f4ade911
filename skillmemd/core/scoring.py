"""The activation score: how likely a skill is to be wanted now, from 0 to 1."""

import math
from typing import Literal, NamedTuple

from skillmemd.config import Weights
from skillmemd.core.uses import Usage
from skillmemd.durations import DAY
from skillmemd.model import Affinity, Project

NEUTRAL = 0.5
#: Frequency counts only these days, so that old habits fade.
FREQUENCY_WINDOW = 90 * DAY
_SATURATION = math.log(101)

# What we learn stays within 0.1 to 0.9. With the default weights, context alone therefore never
# holds a skill that is no longer used at the threshold.
_LEARNED_REACH = 0.4
_SAME_TYPE_WORTH = 0.25
StackFit = Literal["framework", "language", "other", "silent"]
_STACK_LEAN: dict[StackFit, float] = {
    "framework": 0.5,
    "language": 0.35,
    "other": -0.35,
    "silent": 0.0,
}


class Stack(NamedTuple):
    """The technology that a skill's text names."""

    project_types: frozenset[str] = frozenset()
    frameworks: frozenset[str] = frozenset()


class Places(NamedTuple):
    """A skill's uses by where they were, seen from one project. Unplaced uses are left out."""

    here: int = 0
    same_type: int = 0
    elsewhere: int = 0
    other_projects: int = 0


def recency(last_use: float | None, *, now: float, half_life: float) -> float:
    if last_use is None:
        return 0.0
    # A clock set back leaves uses in the future; they count as fresh, no more.
    return math.pow(0.5, max(now - last_use, 0.0) / half_life)


def frequency(uses: int) -> float:
    return min(math.log1p(uses) / _SATURATION, 1.0)


def feedback_boost(ratings: list[float]) -> float:
    return (sum(ratings) / len(ratings) + 1) / 2 if ratings else NEUTRAL


def activation(
    weights: Weights, recent: float, frequent: float, context: float, feedback: float
) -> float:
    """The weighted mean, so that weights which do not add up to 1 still give 0 to 1."""
    total = weights.recency + weights.frequency + weights.context + weights.feedback
    return (
        weights.recency * recent
        + weights.frequency * frequent
        + weights.context * context
        + weights.feedback * feedback
    ) / total


def declared_context(affinity: Affinity, project: Project | None) -> float:
    """The mean overlap of each list that the skill declares with the project's profile."""
    kind = project.project_type if project else None
    checks = [float(kind in affinity.project_types)] if affinity.project_types else []
    for wanted, present in (
        (affinity.frameworks, project.frameworks if project else ()),
        (affinity.task_signals, project.task_signals if project else ()),
    ):
        if wanted:
            checks.append(sum(name in present for name in wanted) / len(wanted))
    return sum(checks) / len(checks) if checks else NEUTRAL


def learned_context(places: Places, fit: StackFit) -> float:
    """0.5, moved by where the skill was used and, as far as that leaves doubt, by its text."""
    here, same_type, elsewhere, other_projects = places
    if here:
        lean = here / (here + 1) * (1 + here / (here + same_type + elsewhere)) / 2
    else:
        # A skill used in many other projects is a general one, and likely to suit this one too.
        against = elsewhere / max(other_projects, 1)
        lean = (_SAME_TYPE_WORTH * same_type - against) / (same_type + elsewhere + 1)
    return NEUTRAL + _LEARNED_REACH * (lean + (1 - abs(lean)) * _STACK_LEAN[fit])


def places_of(usage: Usage | None, project: Project) -> Places:
    if usage is None or not usage.projects:
        return Places()
    # A folder below the root is how 0.2.0 filed a use in a worktree that had been removed.
    keys, below = project.keys, project.main_root + "/"
    here = away = others = 0
    for key, uses in usage.projects.items():
        if key in keys or key.startswith(below):
            here += uses
        elif key:
            away, others = away + uses, others + 1
    of_type = usage.project_types.get(project.project_type, 0) if project.project_type else 0
    same_type = min(max(of_type - here, 0), away)
    return Places(here, same_type, away - same_type, others)


def stack_fit(stack: Stack, project: Project) -> StackFit:
    if not stack.frameworks.isdisjoint(project.frameworks):
        return "framework"
    if project.project_type in stack.project_types:
        return "language"
    if project.project_type and stack.project_types:
        return "other" if stack.project_types.isdisjoint(project.languages) else "silent"
    return "silent"
