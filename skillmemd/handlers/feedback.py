"""Ratings, and the feedback log."""

from msgspec import Struct

from skillmemd.durations import parse_moment
from skillmemd.engine.feedback import Feedback
from skillmemd.engine.placing import Placing
from skillmemd.engine.state import Engine
from skillmemd.errors import BadRequest
from skillmemd.handlers.registry import operation
from skillmemd.model import Signal


class Rate(Struct, frozen=True):
    skill: str
    #: From 1 to 5, under either key.
    stars: int | None = None
    rating: int | None = None
    reason: str | None = None
    dir: str | None = None


class ListFeedback(Struct, frozen=True):
    since: str | None = None


@operation("rate")
async def rate(engine: Engine, request: Rate) -> Signal:
    stars = request.rating if request.stars is None else request.stars
    if stars is None or not 1 <= stars <= 5:
        raise BadRequest("A rating is a whole number from 1 (bad) to 5 (good). Give it as `stars`.")
    skill = engine.catalog.resolve(request.skill, await engine.project_at(request.dir))
    signal = await engine.part(Feedback).rate(skill, stars, request.reason or "")
    await engine.part(Placing).refresh()
    return signal


@operation("feedback")
async def feedback(engine: Engine, request: ListFeedback) -> list[Signal]:
    since = parse_moment(request.since, now=engine.now()) if request.since else None
    await engine.attempt(engine.part(Feedback).tick)
    signals = engine.ledger.all_signals()
    recent = [s for s in signals if since is None or s.timestamp.timestamp() >= since]
    return sorted(recent, key=lambda signal: signal.timestamp)
