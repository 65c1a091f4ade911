"""A score and its place in or out of the working set, in plain words."""

from msgspec import structs

from skillmemd.command_lines import ctl_command
from skillmemd.core import scoring
from skillmemd.core.choices import Source
from skillmemd.core.feedback import stars_of
from skillmemd.core.working_set import Board, Evidence, Row, trial_slots
from skillmemd.durations import spoken
from skillmemd.model import Affinity, Project, Skill


class Explanation(Row, kw_only=True):
    why: str
    #: For each of `recency`, `frequency`, `context` and `feedback`.
    evidence: dict[str, str]
    weights: dict[str, float]
    #: Among the skills that compete for a slot.
    rank: int | None
    uses: int
    agents: dict[str, int]
    project: str | None
    #: Why it stays on while it is out of the set; empty if it does not.
    called_for: str = ""
    #: Where its pin or block comes from, if it has one.
    source: Source | None = None


def explain(
    skill: Skill, board: Board, project: Project | None, evidence: Evidence, called_for: str = ""
) -> Explanation:
    row = next(row for row in board.rows if row.skill_ref == skill.ref)
    rivals = [other for other in board.rows if other.in_working_memory or other.status == "dormant"]
    place = next((n for n, other in enumerate(rivals, start=1) if other is row), None)
    usage = evidence.usage.get(skill.key)
    last_use = usage.last_use if usage else None
    recent = usage.uses_since(evidence.now - scoring.FREQUENCY_WINDOW) if usage else 0
    frequent = f"{_count(recent, 'use')} in the last {spoken(scoring.FREQUENCY_WINDOW)}"
    if usage and usage.uses > recent:
        frequent += f", {usage.uses} in all"
    weights = structs.asdict(evidence.config.weights)
    stays = called_for and f" It stays on all the same, because it is {called_for}."
    chosen = skill.key in evidence.pins or skill.key in evidence.blocks
    return Explanation(
        **structs.asdict(row),
        why=_why(skill, row, rivals, place, evidence) + stays * (row.status == "dormant"),
        called_for=called_for,
        source=evidence.source_of(skill.key) if chosen else None,
        evidence={
            "recency": "never used"
            if last_use is None
            else f"last used {spoken(evidence.now - last_use)} ago",
            "frequency": frequent,
            "context": _context(skill, project, evidence),
            "feedback": _feedback(skill.key, evidence),
        },
        weights={part: weight / sum(weights.values()) for part, weight in weights.items()},
        rank=place,
        uses=usage.uses if usage else 0,
        agents=dict(usage.agents) if usage else {},
        project=project.root if project else None,
    )


def _why(skill: Skill, row: Row, rivals: list[Row], place: int | None, evidence: Evidence) -> str:
    config, ref = evidence.config, skill.ref
    level, threshold = _distinct(row.activation_level, config.threshold)
    standing = f"ranks {place} of {len(rivals)}"
    under = f"its score of {level} is under the threshold of {threshold}"
    match row.status:
        case "pinned":
            return f"In the set because {_chosen('pinned', 'unpin', skill, evidence)}"
        case "trial":
            left = spoken(evidence.trial_left(skill.key))
            return f"In the set on trial, because it is newly installed. The trial ends in {left}."
        case "active":
            return f"In the set: it {standing}, and its {level} meets the threshold of {threshold}."
        case "standby":
            return f"In the set on standby: {under}, but a slot was spare and it {standing}."
        case "blocked":
            return f"Out of the set because {_chosen('blocked', 'unblock', skill, evidence)}"
        case "hidden":
            return "Out of the set because you turned it off in your agent. Turn it on there."
        case "manual":
            return "Out of the set because it has disable-model-invocation: only you can call it."
    slots = _count(config.working_memory_max, "slot")
    if skill.key in evidence.pins:
        return (
            f"Out of the set although pinned: there are more pins than the {slots}. "
            "Unpin one, or raise memory.working_memory_max."
        )
    if row.activation_level < config.threshold and evidence.badly_rated(skill.key):
        reason = f"{under}, and a skill that you rated badly never stands by"
    elif row.activation_level < config.threshold and not config.fill_spare_slots:
        reason = f"{under}, and memory.fill_spare_slots is off"
    else:
        reason = f"it {standing} for {slots}, {_contest(row, rivals)}"
    if evidence.trial_left(skill.key) and not evidence.badly_rated(skill.key):
        lack = "no trial slot is free" if trial_slots(config) else "so small a set has no trials"
        reason += f". It is new, but {lack}"
    return (
        f"Out of the set: {reason}. Use raises its score; `{ctl_command('pin', ref)}` puts it in."
    )


def _chosen(done: str, undo: str, skill: Skill, evidence: Evidence) -> str:
    who, options = {
        "global": (f"you {done} it", ""),
        "project": (f"you {done} it for this project", " --dir ."),
        "shared": (f"it is {done} in this project's .skillmem.toml", " --dir . --shared"),
    }[evidence.source_of(skill.key)]
    return f"{who}. `{ctl_command(undo + options, skill.ref)}` undoes that."


def _contest(row: Row, rivals: list[Row]) -> str:
    on_merit = [other for other in rivals if other.status in ("active", "standby")]
    if not on_merit:
        return "and pins and trials take them all"
    last = on_merit[-1]
    own, theirs = _distinct(row.activation_level, last.activation_level)
    if last.activation_level == row.activation_level:
        return f"and at {own} it ties with {last.skill_ref}, which won the draw for the last one"
    return f"and its score of {own} is behind the {theirs} of {last.skill_ref}, the last one in"


def _context(skill: Skill, project: Project | None, evidence: Evidence) -> str:
    if skill.affinity is not None:
        return _declared(skill.affinity, project)
    if project is None:
        return "neutral: not in a project"
    places = scoring.places_of(evidence.usage.get(skill.key), project)
    facts = [
        f"{_count(uses, 'use')} in {where}"
        for uses, where in (
            (places.here, "this project"),
            (places.same_type, f"other {project.project_type} projects"),
            (places.elsewhere, "other projects"),
        )
        if uses
    ]
    stack = evidence.stack_of(skill)
    match scoring.stack_fit(stack, project):
        case "framework":
            shared = ", ".join(sorted(stack.frameworks.intersection(project.frameworks)))
            facts.append(f"its text names {shared}, which this project uses")
        case "language":
            facts.append(f"its text is about {project.project_type}, like this project")
        case "other":
            named = " or ".join(sorted(stack.project_types))
            facts.append(f"its text is about {named}, and this project is {project.project_type}")
    return "; ".join(facts) or "neutral: nothing ties it to this project or another"


def _declared(affinity: Affinity, project: Project | None) -> str:
    declared = [*affinity.project_types, *affinity.frameworks, *affinity.task_signals]
    if project is None:
        return f"declares {', '.join(declared)}; not in a project, so nothing matches"
    profile = {project.project_type, *project.frameworks, *project.task_signals}
    matched = ", ".join(name for name in declared if name in profile)
    return f"declares {', '.join(declared)}; this project matches {matched or 'none'}"


def _feedback(key: str, evidence: Evidence) -> str:
    inferred = "; ".join(
        f"{held.rule} ({held.rating:+.2g}): {held.reason}" for held in evidence.inferences(key)
    )
    if not (ratings := evidence.ratings(key)):
        return inferred or "neutral: no ratings"
    mean = stars_of(sum(ratings) / len(ratings))
    rated = f"you rated it {mean:.2g} of 5 ({_count(len(ratings), 'rating')})"
    return f"{rated}, which overrides {inferred}" if inferred else rated


def _distinct(first: float, second: float) -> tuple[str, str]:
    """Two numbers with just enough decimals to tell them apart."""
    digits = next((n for n in range(2, 10) if f"{first:.{n}f}" != f"{second:.{n}f}"), 2)
    return f"{first:.{digits}f}", f"{second:.{digits}f}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
