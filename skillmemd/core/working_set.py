"""Scoring a library for one project, and choosing its working set."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from skillmemd.config import MemoryConfig
from skillmemd.core import scoring
from skillmemd.core.choices import Source
from skillmemd.core.feedback import Inference, explicit_ratings, infer
from skillmemd.core.uses import Usage
from skillmemd.durations import DAY, parse_duration
from skillmemd.model import Project, Signal, Skill

TRIAL = 7 * DAY
#: On the timer, a member yields only to a skill that is this much better.
HYSTERESIS = 0.02

#: The first four are in the set. No skill is `always` any longer, but programs may ask for it.
Status = Literal[
    "pinned", "trial", "active", "standby", "dormant", "blocked", "hidden", "manual", "always"
]


class Row(Struct, gc=False):
    skill_ref: str
    activation_level: float
    recency: float
    frequency: float
    context_match: float
    feedback_boost: float
    in_working_memory: bool = False
    status: Status = "dormant"


class Board(NamedTuple):
    #: Best first.
    rows: list[Row]
    #: The refs in the set, best first.
    members: list[str]


@dataclass(frozen=True)
class Evidence:
    """All that is known at one moment. Every mapping and set is by `Skill.key`."""

    config: MemoryConfig
    now: float
    usage: Mapping[str, Usage]
    signals: Mapping[str, Sequence[Signal]] = field(default_factory=dict)
    visible_since: Mapping[str, float] = field(default_factory=dict)
    first_seen: Mapping[str, float] = field(default_factory=dict)
    setup_at: float | None = None
    purged_at: float | None = None
    pins: Collection[str] = ()
    blocks: Collection[str] = ()
    hidden: Collection[str] = ()
    stack_of: Callable[[Skill], scoring.Stack] = lambda _: scoring.Stack()
    #: Where a pin or a block comes from.
    source_of: Callable[[str], Source] = lambda _: "global"

    @cached_property
    def half_life(self) -> float:
        return parse_duration(self.config.recency_half_life)

    def ratings(self, key: str) -> list[float]:
        return explicit_ratings(signals) if (signals := self.signals.get(key)) else []

    def inferences(self, key: str) -> list[Inference]:
        if not self.config.implicit_feedback:
            return []
        signals = self.signals.get(key, ())
        return infer(self.usage.get(key), signals, self.visible_since.get(key), self.now)

    def badly_rated(self, key: str) -> bool:
        """By the user. An inference lowers a score, but is too weak to leave a slot empty."""
        return sum(self.ratings(key)) < 0

    def trial_left(self, key: str) -> float:
        """Seconds of trial left to a skill first installed after setup."""
        seen = self.first_seen.get(key)
        if seen is None or self.setup_at is None or seen <= self.setup_at:
            return 0.0
        return max(TRIAL - max(self.now - seen, 0.0), 0.0)

    def on_trial(self) -> set[str]:
        setup_at = self.setup_at
        later = (
            k for k, seen in self.first_seen.items() if setup_at is not None and seen > setup_at
        )
        return set(filter(self.trial_left, later))

    def barred(self, skill: Skill) -> Status | None:
        """Why the model is not to be offered this skill at all."""
        if (key := skill.key) in self.blocks:
            return "blocked"
        if key in self.hidden:
            return "hidden"
        return None if skill.model_invocable else "manual"


def score(skill: Skill, project: Project | None, evidence: Evidence) -> Row:
    """A skill's row, with the status that it has unless it wins a slot."""
    key, now = skill.key, evidence.now
    usage = evidence.usage.get(key)
    recent = frequent = 0.0
    if usage is not None:
        recent = scoring.recency(usage.last_use, now=now, half_life=evidence.half_life)
        frequent = scoring.frequency(usage.uses_since(now - scoring.FREQUENCY_WINDOW))
    if skill.affinity is not None:
        context = scoring.declared_context(skill.affinity, project)
    elif project is not None:
        fit = scoring.stack_fit(evidence.stack_of(skill), project)
        context = scoring.learned_context(scoring.places_of(usage, project), fit)
    else:
        context = scoring.NEUTRAL
    feedback = scoring.feedback_boost(
        evidence.ratings(key) or [held.rating for held in evidence.inferences(key)]
    )
    # Rounded, so that an error in the last bit cannot decide the threshold.
    level = round(
        scoring.activation(evidence.config.weights, recent, frequent, context, feedback), 9
    )
    status = evidence.barred(skill) or "dormant"
    return Row(skill.ref, level, recent, frequent, context, feedback, False, status)


def rank(
    skills: Iterable[Skill],
    project: Project | None,
    evidence: Evidence,
    previous: Collection[str] = (),
    calls_for: Callable[[Skill], Iterable[Skill]] = lambda _: (),
    scored: dict[str, Row] | None = None,
) -> Board:
    """Score every skill and fill the set. `previous` holds the refs that defend a slot.

    `scored` keeps scores by key, for a second ranking in this project at this moment.
    """
    by_ref = {skill.ref: skill for skill in skills}
    ties: dict[tuple[float, float, bool], list[Row]] = defaultdict(list)
    for skill, row in _score_all(
        by_ref.values(), project, evidence, {} if scored is None else scored
    ):
        ties[-row.activation_level, -row.recency, not skill.owner].append(row)
    for tied in ties.values():
        if len(tied) > 1:
            tied.sort(key=lambda row: lot(row.skill_ref))
    rows = [row for tie in sorted(ties) for row in ties[tie]]
    contenders = [row for row in rows if row.status == "dormant"]
    defending = frozenset(previous)

    def standing(row: Row) -> tuple[float, float]:
        return -row.activation_level - HYSTERESIS * (row.skill_ref in defending), -row.recency

    if defending:
        contenders.sort(key=standing)
    _fill(contenders, by_ref, evidence, standing, calls_for)
    return Board(rows, [row.skill_ref for row in rows if row.in_working_memory])


def _score_all(
    skills: Iterable[Skill], project: Project | None, evidence: Evidence, scored: dict[str, Row]
) -> Iterator[tuple[Skill, Row]]:
    """Most of a large library has no history, and is scored once for each kind of skill."""
    singular = {*evidence.usage, *evidence.signals, *evidence.blocks, *evidence.hidden}
    kinds: dict[object, Row] = {}
    for skill in skills:
        if (key := skill.key) in singular or skill.affinity is not None:
            if key not in scored:
                scored[key] = score(skill, project, evidence)
            yield skill, replace(scored[key])
            continue
        kind = (evidence.stack_of(skill), evidence.visible_since.get(key), skill.model_invocable)
        if kind not in kinds:
            kinds[kind] = score(skill, project, evidence)
        yield skill, replace(kinds[kind], skill_ref=skill.ref)


def trial_slots(config: MemoryConfig) -> int:
    return config.working_memory_max // 4


def _fill(
    contenders: list[Row],
    skills: Mapping[str, Skill],
    evidence: Evidence,
    standing: Callable[[Row], tuple[float, float]],
    calls_for: Callable[[Skill], Iterable[Skill]],
) -> None:
    config = evidence.config
    free = config.working_memory_max
    owned = {skill.key: ref for ref, skill in skills.items() if skill.owner}

    def refs_of(keys: Iterable[str]) -> set[str]:
        return {owned.get(key, key) for key in keys}

    def admit(rows: list[Row], status: Status | None = None) -> None:
        nonlocal free
        for row in rows[:free]:
            earned = row.activation_level >= config.threshold
            row.status = status or ("active" if earned else "standby")
            row.in_working_memory = True
            free -= 1

    def unplaced(refs: Collection[str]) -> list[Row]:
        rows = contenders if refs else []
        return [row for row in rows if row.skill_ref in refs and not row.in_working_memory]

    # A repository's pins get only the slots that the user's own leave.
    own = [key for key in evidence.pins if evidence.source_of(key) != "shared"]
    admit(unplaced(refs_of(own)), "pinned")
    admit(unplaced(refs_of(evidence.pins)), "pinned")
    disliked = refs_of(filter(evidence.badly_rated, evidence.signals))
    eligible = [
        row
        for row in contenders
        if not row.in_working_memory
        and (
            row.activation_level >= config.threshold
            or (config.fill_spare_slots and row.skill_ref not in disliked)
        )
    ]
    # A new skill that is safely in on merit leaves its trial slot to one that needs it.
    safe = eligible[: max(free - trial_slots(config), 0)]
    admit([row for row in safe if row.activation_level >= config.threshold])
    newcomers = unplaced(refs_of(evidence.on_trial()) - disliked)
    newcomers.sort(
        key=lambda row: (-row.activation_level, -evidence.first_seen[skills[row.skill_ref].key])
    )
    admit(newcomers[: trial_slots(config)], "trial")
    waiting = [row for row in eligible if not row.in_working_memory]
    for _, equals in groupby(waiting, standing):
        if not free:
            return
        tied = list(equals)
        if len(tied) > free and tied[0].activation_level < config.threshold:
            break
        admit(tied)
    # From here on, only the hash would tell the skills apart.
    admit([row for row in waiting if not row.in_working_memory and skills[row.skill_ref].owner])
    if free:
        members = [skills[row.skill_ref] for row in contenders if row.in_working_memory]
        spare = {row.skill_ref: row for row in waiting if not row.in_working_memory}
        admit([spare[ref] for ref in _related(members, spare, skills, calls_for)])
    admit([row for row in waiting if not row.in_working_memory])


def _related(
    members: Sequence[Skill],
    refs: Collection[str],
    skills: Mapping[str, Skill],
    calls_for: Callable[[Skill], Iterable[Skill]],
) -> list[str]:
    """Those of `refs` that a member calls for, then those in one plugin with a member."""
    if not refs:
        return []
    linked = [other.ref for member in members for other in calls_for(member) if other.ref in refs]
    plugins = list(dict.fromkeys(member.plugin for member in members if member.plugin))
    mates = [ref for ref in refs if skills[ref].plugin in plugins] if plugins else []
    mates.sort(key=lambda ref: plugins.index(skills[ref].plugin))
    return list(dict.fromkeys([*linked, *mates]))


@lru_cache(maxsize=2**15)
def lot(ref: str) -> bytes:
    """Breaks a tie: the same on every run and machine, and blind to the alphabet."""
    return hashlib.blake2s(ref.encode(errors="replace"), digest_size=8).digest()
