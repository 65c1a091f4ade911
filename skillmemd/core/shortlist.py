"""Ranking only the skills that could lead: most of a large library has no history, and cannot."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from skillmemd.core.feedback import NEGLECT
from skillmemd.core.scoring import Stack
from skillmemd.core.working_set import Board, Evidence, Row, lot, rank, score
from skillmemd.model import Project, Skill


class Shelf:
    """The skills on offer outside any project, sorted once for many rankings."""

    def __init__(self, skills: Mapping[str, Skill], stack_of: Callable[[Skill], Stack]) -> None:
        """`skills` are by key, which for these is the ref."""
        self.skills = skills
        self.by_lot = sorted(skills.values(), key=lambda skill: lot(skill.ref))
        #: The keys of those that declare an affinity, and of each plugin's.
        self.declaring: list[str] = []
        self.plugins: dict[str, list[str]] = defaultdict(list)
        #: The places in `by_lot` of all others. With no history, those of one stack score alike.
        self.stacks: dict[Stack, list[int]] = defaultdict(list)
        for place, skill in enumerate(self.by_lot):
            if skill.affinity is None:
                self.stacks[stack_of(skill)].append(place)
            else:
                self.declaring.append(skill.ref)
            if skill.plugin:
                self.plugins[skill.plugin].append(skill.ref)


class Field(NamedTuple):
    """The skills that compete in one project."""

    shelf: Shelf
    #: By key, what is not as on the shelf. None is a skill that is off there.
    differing: Mapping[str, Skill | None]
    without: Callable[[Skill], bool] | None = None

    def among(self, keys: Iterable[str]) -> list[Skill]:
        shared, differing, without = self.shelf.skills, self.differing, self.without
        found = (differing[key] if key in differing else shared.get(key) for key in keys)
        return [skill for skill in found if skill and not (without and without(skill))]


def rank_leaders(
    field: Field,
    project: Project | None,
    evidence: Evidence,
    previous: Collection[str] = (),
    calls_for: Callable[[Skill], Iterable[Skill]] = lambda _: (),
    *,
    depth: int = 0,
    scored: dict[str, Row] | None = None,
) -> Board:
    """The members and the first `depth` rows that `rank` gives for the whole field."""
    scored = {} if scored is None else scored
    # These may get a slot, or be denied one, whatever their score.
    special = {*field.differing, *previous, *evidence.pins, *evidence.on_trial(), *evidence.signals}
    known = {*field.shelf.declaring, *evidence.usage, *evidence.blocks, *evidence.hidden} - special
    # A tie that is cut short must still have more skills than there are slots.
    enough = max(depth, 2 * evidence.config.working_memory_max + 1)
    skills = [
        *field.among(special),
        *_best_known(field.among(known), project, evidence, scored, enough),
        *_best_others(field, special | known, project, evidence, enough),
    ]
    board = rank(skills, project, evidence, previous, calls_for, scored)
    if not any(row.status == "standby" for row in board.rows):
        return board
    # A spare slot goes first to a skill that a member calls for, or that shares its plugin.
    by_ref = {skill.ref: skill for skill in skills}
    members = [by_ref[ref] for ref in board.members]
    related = {other.key for member in members for other in calls_for(member)}
    related.update(*(field.shelf.plugins.get(member.plugin, ()) for member in members))
    left_out = [skill for skill in field.among(related) if skill.ref not in by_ref]
    if not left_out:
        return board
    return rank(skills + left_out, project, evidence, previous, calls_for, scored)


def _best_known(
    skills: list[Skill],
    project: Project | None,
    evidence: Evidence,
    scored: dict[str, Row],
    enough: int,
) -> list[Skill]:
    """All but those that `enough` contenders beat."""
    for skill in skills:
        if skill.ref not in scored:
            scored[skill.ref] = score(skill, project, evidence)
    rows = [scored[skill.ref] for skill in skills]
    levels = sorted((row.activation_level for row in rows if row.status == "dormant"), reverse=True)
    if len(levels) <= enough:
        return skills
    least = levels[enough - 1]
    return [skill for skill, row in zip(skills, rows, strict=True) if row.activation_level >= least]


def _best_others(
    field: Field, singular: set[str], project: Project | None, evidence: Evidence, enough: int
) -> list[Skill]:
    """Of the skills with no history, at least the best `enough`, and that many contenders."""
    chosen, counts = [], Counter[tuple[bool, bool]]()
    shown, without, now = evidence.visible_since, field.without, evidence.now
    for skill in _best_first(field.shelf, project, evidence):
        if skill.ref in singular:
            continue
        # One that is neglected scores less than its place here says, so it fills no other's quota.
        kind = (skill.model_invocable, now - shown.get(skill.ref, now) >= NEGLECT)
        if counts[kind] < enough and not (without and without(skill)):
            chosen.append(skill)
            counts[kind] += 1
            if counts[True, False] == enough:
                break
    return chosen


def _best_first(shelf: Shelf, project: Project | None, evidence: Evidence) -> Iterator[Skill]:
    """As they would rank if none had a history."""
    blank = replace(evidence, usage={}, signals={}, visible_since={})
    levels = defaultdict(list)
    for places in shelf.stacks.values():
        levels[score(shelf.by_lot[places[0]], project, blank).activation_level].append(places)
    for level in sorted(levels, reverse=True):
        yield from map(shelf.by_lot.__getitem__, sorted(chain.from_iterable(levels[level])))
