"""Advice about the library. Nothing here acts: each piece names the command that would."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Literal, get_args

from msgspec import Struct

from skillmemd.command_lines import ctl_command
from skillmemd.core import scoring
from skillmemd.core.feedback import NEGLECT, stars_of
from skillmemd.core.replay import Use
from skillmemd.core.working_set import Evidence, Row
from skillmemd.durations import DAY, spoken
from skillmemd.model import Project, Skill

MAX_PER_KIND = 20
_WEEK = 7 * DAY
_GOOD_FIT = 0.6
_RISING_USES = 3
_ALIKE = 0.8
_FEWEST_WORDS = 5
_MAX_COMPARISONS = 50
_SHARED_SESSIONS = 3
_TOGETHER = 0.6
_MAX_SKILLS_IN_SESSION = 30

#: In the order shown.
Kind = Literal["install", "promote", "together", "remove", "archive"]


class Recommendation(Struct, frozen=True):
    kind: Kind
    skill: str
    reason: str
    score: float
    command: str
    #: The command's verb, and the refs that this piece of advice is about.
    verb: str = ""
    names: tuple[str, ...] = ()
    #: A plugin's name, else `user`, `project` or `library`. A group's rows share one command.
    group: str = ""
    #: The characters that the command takes off a request.
    saves: int = 0


def about_each(
    candidates: Sequence[tuple[Skill, Row]],
    project: Project | None,
    evidence: Evidence,
    missing_from: Callable[[Skill], Sequence[str]],
) -> Iterator[Recommendation]:
    """At most one piece of advice for each skill, from its own record."""
    for skill, row in candidates:
        if advice := _advise(skill, row, project, evidence, missing_from(skill)):
            kind, reason, verb = advice
            yield _recommendation(kind, row, reason, verb)


def near_duplicates(candidates: Sequence[tuple[Skill, Row]]) -> Iterator[Recommendation]:
    """Skills described almost as a better one is. `candidates` come best first."""
    described = [_words(skill.description) for skill, _ in candidates]
    named = [_words(skill.ref) for skill, _ in candidates]
    frequency = Counter(word for words in described for word in words)
    holders: defaultdict[str, list[int]] = defaultdict(list)
    for index, words in enumerate(described):
        if len(words) < _FEWEST_WORDS:
            continue
        # Two sets this alike must share one of each one's few rarest words, which spares us
        # comparing every pair.
        rarest = sorted(words, key=lambda word: (frequency[word], word))
        rarest = rarest[: len(words) - int(_ALIKE * len(words)) + 1]
        rivals = sorted({other for word in rarest for other in holders[word][:_MAX_COMPARISONS]})
        row = candidates[index][1]
        for other in rivals[:_MAX_COMPARISONS]:
            twin, theirs = candidates[other][0], described[other]
            overlap = len(words & theirs) / len(words | theirs)
            # Skills from one template differ just where their names do: pdf-export, csv-export.
            siblings = named[index] & (words - theirs) and named[other] & (theirs - words)
            if overlap >= _ALIKE and not siblings and row.status != "pinned":
                reason = f"near-duplicate of {twin.ref}: {overlap:.0%} of their words are the same"
                yield _recommendation("remove", row, reason, "block")
                break
        else:
            for word in rarest:
                holders[word].append(index)


def used_together(uses: Sequence[Use], rows: Mapping[str, Row]) -> Iterator[Recommendation]:
    """Pairs that share most of the sessions in which either is used."""
    sessions: defaultdict[str, set[str]] = defaultdict(set)
    for use in uses:
        if use.session and use.skill in rows:
            sessions[use.session].add(use.skill)
    alone = Counter(ref for refs in sessions.values() for ref in refs)
    small = (sorted(refs) for refs in sessions.values() if len(refs) <= _MAX_SKILLS_IN_SESSION)
    pairs = Counter(pair for refs in small for pair in combinations(refs, 2))
    for (first, second), both in pairs.most_common():
        either = alone[first] + alone[second] - both
        settled = rows[first].status == rows[second].status == "pinned"
        if both >= _SHARED_SESSIONS and both / either >= _TOGETHER and not settled:
            reason = f"used together with {second} in {both} of their {either} sessions"
            yield _recommendation("together", rows[first], reason, "pin", second)


def shortlist(
    advice: Sequence[Recommendation], per_kind: int = MAX_PER_KIND
) -> list[Recommendation]:
    """By kind, the strongest cases first. Advice to remove a skill silences the rest about it."""
    removals = {item.skill: item for item in reversed(advice) if item.kind == "remove"}
    others = [item for item in advice if removals.keys().isdisjoint((item.skill, *item.names))]
    chosen = []
    for kind in get_args(Kind):
        items = [item for item in (*others, *removals.values()) if item.kind == kind]
        items.sort(key=lambda item: item.score, reverse=kind not in ("remove", "archive"))
        chosen += items[:per_kind]
    return chosen


def _advise(
    skill: Skill, row: Row, project: Project | None, evidence: Evidence, missing: Sequence[str]
) -> tuple[Kind, str, str] | None:
    key, now = skill.key, evidence.now
    usage = evidence.usage.get(key)
    last_use = usage.last_use if usage else None
    pinned = row.status == "pinned"
    if evidence.badly_rated(key):
        ratings = evidence.ratings(key)
        return "remove", f"you rated it {stars_of(sum(ratings) / len(ratings)):.2g} of 5", "block"
    if usage and not pinned:
        this_week = usage.dated_uses_since(now - _WEEK)
        earlier = usage.uses_since(now - 4 * _WEEK) - this_week
        if this_week >= max(_RISING_USES, 2 * earlier / 3):
            reason = f"rising: {this_week} uses this week, {earlier} in the three weeks before"
            return "promote", reason, "pin"
    earned, lacking = row.status in ("active", "pinned"), f"missing from {', '.join(missing)}"
    adoptable = skill.origin == "agent" and not skill.is_command
    if adoptable and earned and last_use is not None and missing:
        return "install", f"you use it, but it is {lacking}", "adopt"
    if skill.origin in ("library", "path"):
        fits = project is not None and _fits(skill, row, project, evidence)
        # With adaptive injection on, the set decides which library skills an agent has.
        adaptive = evidence.config.enabled and evidence.config.adaptive_inject
        if missing and not adaptive and (earned or fits):
            why = "fits this project" if fits else "has earned a slot"
            return "install", f"in your library and {why}, but {lacking}", "inject"
        if project and fits and not earned:
            kind = f"{project.project_type} " if project.project_type else ""
            return "install", f"in your library, and fits this {kind}project", "pin"
    if pinned:
        return None
    watched_since = max(evidence.first_seen.get(key, now), evidence.purged_at or 0.0)
    idle = now - (watched_since if last_use is None else last_use)
    if idle >= NEGLECT:
        history = "never used in" if last_use is None else "unused for"
        return "archive", f"{history} {spoken(idle)}", "block"
    return None


def _fits(skill: Skill, row: Row, project: Project, evidence: Evidence) -> bool:
    return row.context_match >= _GOOD_FIT and (
        skill.affinity is not None
        or scoring.stack_fit(evidence.stack_of(skill), project) in ("framework", "language")
    )


def _recommendation(kind: Kind, row: Row, reason: str, verb: str, *others: str) -> Recommendation:
    names = (row.skill_ref, *others)
    command = ctl_command(verb, *(() if verb == "inject" else names))
    return Recommendation(kind, row.skill_ref, reason, row.activation_level, command, verb, names)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.lower()))
