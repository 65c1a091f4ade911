"""Which skills a prompt hook offers, and why it passes over the others. Pure."""

from collections.abc import Callable, Collection
from itertools import islice
from typing import TYPE_CHECKING, Literal, NamedTuple

from skillmemd.model import Skill
from skillmemd.routing.request import asks_about_something, typed, without_pasted

# The router needs numpy, which a daemon with routing off never loads.
if TYPE_CHECKING:
    from skillmemd.routing.router import Match, Ranked, Router

#: In real sessions a skill follows the first prompt about 1.6 times as often as a later one.
_FIRST_PROMPT_ALLOWANCE = 0.15
#: "Why does the deploy fail?" wants an answer, and seldom the skill that deploys.
_MORE_FOR_A_QUESTION = 0.25

#: The first two are offered. `known`: the model has its description, or its whole text, already.
#: `outranked`: it is through the gate, but others fit better. `withheld`: not for this model.
Verdict = Literal["named", "offered", "known", "outranked", "below the gate", "withheld"]


class Hearing(NamedTuple):
    """A prompt, weighed against every skill. It holds the prompt's words: never store it."""

    router: "Router"
    #: What the person asked for.
    request: str
    ranked: "Ranked"
    #: The places of the skills that it names.
    named: list[int]


class Audience(NamedTuple):
    """The model that would be told."""

    #: Whether it may be given a skill at all.
    allowed: Callable[[Skill], bool]
    sees_name: Callable[[Skill], bool]
    #: Whether it has the skill's description or text.
    knows: Callable[[Skill], bool]
    #: From 0 to 1; it settles near ties.
    standing: Callable[[Skill], float]
    #: The most skills to offer: in all, and of those whose names it sees.
    limit: int
    visible_limit: int
    first_prompt: bool = False


class Candidate(NamedTuple):
    skill: Skill
    score: float
    #: The request's words that the skill has too. Only with `explain`.
    words: list[str]
    gate: Literal["strict", "generous"]
    #: How far it is above its gate; negative below it.
    margin: float
    verdict: Verdict

    @property
    def offered(self) -> bool:
        return self.verdict in ("named", "offered")


def hear(router: "Router", prompt: str, fixed_openings: tuple[str, ...] = ()) -> Hearing | None:
    """The slow part, for any thread. None if no person typed the prompt."""
    request = without_pasted(typed(prompt, fixed_openings))
    if not request:
        return None
    return Hearing(router, request, router.rank(request), router.names.find(request))


def decide(
    hearing: Hearing, audience: Audience, *, explain: int = 0, also: Collection[str] = ()
) -> list[Candidate]:
    """A verdict on the named skills, then on the best ones in their order.

    `explain` adds that many of the nearest skills, and every candidate's words.
    `also` adds the skills with these keys, however far off they are.
    """
    ranked, allowed = hearing.ranked, audience.allowed
    named = [ranked.match(place) for place in hearing.named]
    leaders = ranked.leaders(audience.limit, allowed, audience.standing)
    others = list(islice(ranked.matches(allowed), explain))
    if also:
        others += [ranked.match(at) for at, skill in enumerate(ranked.skills) if skill.key in also]
    best = next(ranked.matches(allowed), None)
    rank = {match.place: number for number, match in enumerate(leaders)}
    candidates: dict[int, Candidate] = {}
    allowance = _FIRST_PROMPT_ALLOWANCE * audience.first_prompt
    allowance -= _MORE_FOR_A_QUESTION * asks_about_something(hearing.request)

    def margin_of(match: "Match", strict: bool) -> float:
        if strict:
            return float(ranked.strict_margins[match.place]) + allowance
        return (best if best and match.place in rank else match).evidence - ranked.evidence_needed

    def verdict_on(match: "Match", margin: float, limit: int) -> Verdict:
        if not allowed(match.skill):
            return "withheld"
        if match.place in hearing.named:
            return "named"
        if margin < 0:
            return "below the gate"
        if audience.knows(match.skill):
            return "known"
        # A better skill keeps its place even if it is not offered: the rest are no likelier for it.
        offers = sum(candidate.offered for candidate in candidates.values())
        return "offered" if max(rank.get(match.place, limit), offers) < limit else "outranked"

    for match in (*named, *leaders, *others):
        if match.place not in candidates:
            strict = audience.sees_name(match.skill)
            margin = margin_of(match, strict)
            index = hearing.router.words
            candidates[match.place] = Candidate(
                match.skill,
                match.score,
                index.shared_words(hearing.request, match.place) if explain else [],
                "strict" if strict else "generous",
                margin,
                verdict_on(match, margin, audience.visible_limit if strict else audience.limit),
            )
    return list(candidates.values())
