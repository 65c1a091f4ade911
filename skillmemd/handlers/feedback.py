"""Ratings, and the feedback log."""

from dataclasses import dataclass

from msgspec import Struct, to_builtins

from skillmemd.durations import parse_moment
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.feedback import Feedback
from skillmemd.engine.part import Clock
from skillmemd.engine.placing import Placing
from skillmemd.engine.projects import Projects
from skillmemd.errors import BadRequest
from skillmemd.handlers.operations import Handlers, operation
from skillmemd.model import Signal
from skillmemd.store.ledger import Ledger


class Rate(Struct, frozen=True):
    skill: str
    #: From 1 to 5, under either key.
    stars: int | None = None
    rating: int | None = None
    reason: str | None = None
    dir: str | None = None


class ListFeedback(Struct, frozen=True):
    since: str | None = None


@dataclass
class FeedbackHandlers(Handlers):
    _now: Clock
    _ledger: Ledger
    _catalog: Cataloguing
    _projects: Projects
    _feedback: Feedback
    _placing: Placing

    @operation("rate")
    async def rate(self, request: Rate) -> object:
        stars = request.rating if request.stars is None else request.stars
        if stars is None or not 1 <= stars <= 5:
            raise BadRequest(
                "A rating is a whole number from 1 (bad) to 5 (good). Give it as `stars`."
            )
        skill = self._catalog.current.resolve(request.skill, await self._projects.at(request.dir))
        signal = await self._feedback.rate(skill, stars, request.reason or "")
        # The rating is stored, whatever kept the agents from following it.
        return to_builtins(signal) | {"problems": (await self._placing.refresh()).problems}

    @operation("feedback")
    async def feedback(self, request: ListFeedback) -> list[Signal]:
        since = parse_moment(request.since, now=self._now()) if request.since else None
        await self._feedback.infer()
        signals = self._ledger.all_signals()
        recent = [s for s in signals if since is None or s.timestamp.timestamp() >= since]
        return sorted(recent, key=lambda signal: signal.timestamp)
