"""What a skill's ratings, and the way it is used, say about its worth."""

from collections.abc import Sequence
from typing import NamedTuple

from skillmemd.core.scoring import FREQUENCY_WINDOW
from skillmemd.core.uses import Usage
from skillmemd.durations import DAY, HOUR, spoken
from skillmemd.model import Signal

FREQUENT_USE = "frequent-use-positive"
NEVER_ACCESSED = "never-accessed-negative"
RAPID_REMOVAL = "rapid-removal-negative"
SESSION_RETENTION = "session-retention-positive"
COMPLETED = "reported-complete-positive"
FAILED = "reported-error-negative"
#: Ratings that an agent gave through MCP. They are logged as they come, not inferred.
AGENT_RATING = "agent-rating"

RAPID = HOUR
NEGLECT = 30 * DAY


class Inference(NamedTuple):
    """An implicit rule that holds."""

    rule: str
    rating: float
    reason: str


def rating_of(stars: int) -> float:
    return (stars - 3) / 2


def stars_of(rating: float) -> float:
    return rating * 2 + 3


def explicit_ratings(signals: Sequence[Signal]) -> list[float]:
    # Imported logs are not ours to trust, and one rating of 50 would outweigh every use.
    return [max(-1.0, min(s.rating, 1.0)) for s in signals if s.kind == "explicit"]


def rule_of(signal: Signal) -> str:
    """The rule behind an implicit signal. Other tools put its name in `reason`."""
    return signal.fields.get("rule", signal.reason) if signal.kind == "implicit" else ""


def infer(
    usage: Usage | None, signals: Sequence[Signal], visible_since: float | None, now: float
) -> list[Inference]:
    """Each rule that holds now, once. `visible_since` is None if no agent ever showed it."""
    last_use = usage.last_use if usage else None
    held = _from_usage(usage, last_use, now) if usage else []
    if last_use is None and visible_since is not None and now - visible_since >= NEGLECT:
        reason = f"first shown {spoken(now - visible_since)} ago and never used"
        held.append(Inference(NEVER_ACCESSED, -0.3, reason))
    elif last_use is None and NEVER_ACCESSED in map(rule_of, signals):
        # It was shown on another machine, or the date on which it was shown is lost.
        held.append(Inference(NEVER_ACCESSED, -0.3, "shown 30 or more days ago and never used"))
    if not signals:
        return held
    removals = [s.timestamp.timestamp() for s in signals if rule_of(s) == RAPID_REMOVAL]
    # Using the skill again takes the removal back.
    if removals and (last_use is None or last_use < max(removals)):
        held.append(rapid_removal())
    if given := [max(-1.0, min(s.rating, 1.0)) for s in signals if rule_of(s) == AGENT_RATING]:
        mean = sum(given) / len(given)
        held.append(Inference(AGENT_RATING, mean, f"agents rated it {stars_of(mean):.2g} of 5"))
    return held


def rapid_removal() -> Inference:
    return Inference(RAPID_REMOVAL, -0.5, "removed within an hour of first being shown")


def _from_usage(usage: Usage, last_use: float | None, now: float) -> list[Inference]:
    held = []
    if last_use is not None and now - last_use < FREQUENCY_WINDOW:
        if (this_week := usage.dated_uses_since(now - 7 * DAY)) >= 5:
            held.append(Inference(FREQUENT_USE, 0.5, f"used {this_week} times in 7 days"))
        if usage.session_count >= 3:
            held.append(Inference(SESSION_RETENTION, 0.3, "used in 3 or more sessions"))
    if balance := usage.completes - usage.errors:
        rating = 0.5 * balance / (usage.completes + usage.errors)
        reason = f"reported {usage.completes} complete and {usage.errors} in error"
        held.append(Inference(COMPLETED if balance > 0 else FAILED, rating, reason))
    return held
