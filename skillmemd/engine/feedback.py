"""Recording ratings, and each implicit rule as it comes to hold."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import anyio
from anyio.to_thread import run_sync
from msgspec import Struct

from skillmemd.atomic import write_atomic
from skillmemd.config import Config
from skillmemd.core import feedback
from skillmemd.core.secrets import redact
from skillmemd.engine.agent_views import AgentViews
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.choices import StoredChoices
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.part import Clock, Part
from skillmemd.engine.tasks import Tasks
from skillmemd.engine.troubles import Troubles
from skillmemd.errors import NewerFormat
from skillmemd.model import Signal, Skill, new_id, utc
from skillmemd.paths import Paths
from skillmemd.store.documents import DamagedFile, encode_document, read_document
from skillmemd.store.ledger import Ledger
from skillmemd.text import one_line

FORMAT_VERSION = 1
MAX_REASON = 500


class _Stored(Struct, frozen=True):
    version: int = FORMAT_VERSION
    visible_since: dict[str, float] = {}
    holding: dict[str, frozenset[str]] = {}


@dataclass
class Feedback(Part):
    _paths: Paths
    _now: Clock
    _troubles: Troubles
    _tasks: Tasks
    _config: Configuring
    _choices: StoredChoices
    _ledger: Ledger
    _catalog: Cataloguing
    _views: AgentViews

    def __post_init__(self) -> None:
        #: By `Skill.key`, when an agent first had the skill described.
        self.visible_since: dict[str, float] = {}
        #: The rules that held at the last look, and so are in the log already.
        self._holding: dict[str, frozenset[str]] = {}
        self._saved = _Stored()
        self._refusal: NewerFormat | None = None
        self._path = self._paths.memory / "implicit.json"
        self._lock = anyio.Lock()

    async def start(self) -> None:
        stored = None
        try:
            stored = await run_sync(read_document, self._path, _Stored, FORMAT_VERSION)
        except NewerFormat as refusal:
            self._refusal = refusal
            raise
        except DamagedFile:
            pass
        if stored is None:
            # Taking every logged rule to hold still can miss a line, but never repeats one.
            logged = self._ledger.signals.items()
            self._holding = {key: frozenset(map(feedback.rule_of, some)) for key, some in logged}
        else:
            self._saved, self._holding = stored, stored.holding
            self.visible_since |= stored.visible_since

    def note_visible(self, keys: Iterable[str]) -> None:
        """Some agent has these skills described now."""
        if self._config.enabled:
            now = self._now()
            for key in keys:
                self.visible_since.setdefault(key, now)

    def note_removed(self, keys: Iterable[str]) -> None:
        """The user took these away. Our own rotation of the set never comes here."""
        self._tasks.spawn("removed skills", self.record_removals, list(keys))

    async def rate(
        self, skill: Skill, stars: int, reason: str, *, by_agent: str | None = None
    ) -> Signal:
        """An agent's rating counts as one implicit rule, so it never outweighs the user's."""
        rule = "" if by_agent is None else feedback.AGENT_RATING
        signal = self._signal(
            skill.ref, skill.owner, rule, feedback.rating_of(stars), reason, by_agent or ""
        )
        await self._ledger.record_signals([signal])
        return signal

    async def record_removals(self, keys: Iterable[str]) -> None:
        async with self._lock:
            ledger, held = self._ledger, feedback.rapid_removal()
            rapid = [
                self._signal(key, "", *held)
                for key in set(keys).intersection(self._just_shown())
                if held.rule not in map(feedback.rule_of, ledger.signals.get(key, ()))
            ]
            if rapid and self._inferring():
                await ledger.record_signals(rapid)

    async def tick(self) -> None:
        await self.infer()

    async def infer(self) -> None:
        """Log the rules that have come to hold. A failure shows in `status`."""
        with self._troubles.catching("implicit feedback"):
            if self._inferring():
                catalog, away = (
                    self._catalog.current,
                    self._choices.current.blocks | self._views.user_hidden,
                )
                # A folder that cannot be listed does not mean that its skills were removed.
                if not catalog.unavailable:
                    renamed = {rename.old for rename in self._choices.current.renames}
                    away |= self.visible_since.keys() - catalog.skills.keys() - renamed
                await self.record_removals(away)
                await self._record_rules()
            await self._save()

    async def config_changed(self, before: Config) -> None:
        config, recent = self._config.current, set(self._just_shown())
        if config.memory.adaptive_inject and not before.memory.adaptive_inject:
            # Setup observes for a moment before it hides anything, and that glimpse is no chance
            # to be used. The skills that stay in view are noted again as the set is applied.
            forgotten = recent
        elif (config.agents, config.library) != (before.agents, before.library):
            # Leaving out an agent or a folder is no verdict on each of its skills.
            forgotten = recent - self._catalog.current.skills.keys()
        else:
            return
        for key in forgotten:
            del self.visible_since[key]

    async def close(self) -> None:
        await self._save()

    async def purge(self) -> None:
        async with self._lock:
            self.visible_since, self._holding, self._saved = {}, {}, _Stored()
            self._refusal = None
            await run_sync(lambda: self._path.unlink(missing_ok=True))

    def _inferring(self) -> bool:
        memory = self._config.memory
        return memory.enabled and memory.implicit_feedback and self._refusal is None

    def _just_shown(self) -> list[str]:
        """A project's own skills come and go with its branches, so they are left out."""
        now, shown = self._now(), self.visible_since.items()
        return [key for key, at in shown if 0 <= now - at <= feedback.RAPID and "/" not in key]

    async def _record_rules(self) -> None:
        async with self._lock:
            ledger, now = self._ledger, self._now()
            skills = self._catalog.current.skills
            holding = {key: rules for key, rules in self._holding.items() if key not in skills}
            fresh = []
            for key, skill in skills.items():
                usage, since = ledger.totals.usage.get(key), self.visible_since.get(key)
                if held := feedback.infer(usage, (), since, now):
                    holding[key] = frozenset(inference.rule for inference in held)
                    logged = set(self._holding.get(key, ()))
                    # This rule can come to hold only once, and another machine may have logged it.
                    if feedback.NEVER_ACCESSED in map(
                        feedback.rule_of, ledger.signals.get(key, ())
                    ):
                        logged.add(feedback.NEVER_ACCESSED)
                    new = (one for one in held if one.rule not in logged)
                    fresh += [self._signal(skill.ref, skill.owner, *one) for one in new]
            if fresh:
                await ledger.record_signals(fresh)
            self._holding = holding

    async def _save(self) -> None:
        async with self._lock:
            stored = _Stored(visible_since=dict(self.visible_since), holding=self._holding)
            if stored != self._saved and self._refusal is None:
                await run_sync(lambda: write_atomic(self._path, encode_document(stored)))
                self._saved = stored

    def _signal(
        self, ref: str, owner: str, rule: str, rating: float, reason: str, agent: str = ""
    ) -> Signal:
        now = self._now()
        if rule and rule != feedback.AGENT_RATING:
            reason = f"{rule}: {reason}"
        kind: Literal["explicit", "implicit"] = "implicit" if rule else "explicit"
        return Signal(
            id=new_id(now),
            timestamp=utc(now),
            skill_ref=ref,
            agent=one_line(agent, 100),
            kind=kind,
            rating=rating,
            reason=one_line(redact(reason), MAX_REASON),
            fields={name: value for name, value in (("rule", rule), ("owner", owner)) if value},
        )
