"""What the history says about skillmem's worth: the replay, and the figures of the report."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from anyio.to_thread import run_sync
from msgspec import Struct
from msgspec.structs import asdict

from skillmemd.config import MemoryConfig
from skillmemd.core.replay import Replay, latest_uses, replay
from skillmemd.core.uses import Usage
from skillmemd.durations import DAY
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.costs import AgentCost, Costs, Net, Source
from skillmemd.engine.listing_sizes import ListingSizes
from skillmemd.engine.part import Clock
from skillmemd.engine.past_sessions import RECENT_DAYS
from skillmemd.engine.ranking import Ranking
from skillmemd.model import Project, utc
from skillmemd.store.ledger import Ledger

#: Each session costs a score for every skill, so all of a long history would take minutes.
_MOST_REPLAYED, _FEWEST_REPLAYED, _SCORES_AFFORDED = 5000, 500, 1_000_000
CHARTED_DAYS = 90


class Day(Struct, frozen=True):
    date: date
    uses: int


class Group(Struct, frozen=True):
    """The uses of one project or agent, and of each skill there, most first."""

    name: str
    uses: int
    skills: dict[str, int]


class Cost(Struct, frozen=True):
    skill_ref: str
    description: str
    #: Of its name and description: what it adds to each request while described.
    characters: int
    uses: int
    status: str
    in_working_memory: bool


class Report(Struct, frozen=True):
    generated_at: datetime
    project: str | None
    adaptive: bool
    uses: int
    days: list[Day]
    projects: list[Group]
    agents: list[Group]
    skills: list[Cost]
    never_used: list[str]
    #: By agent, its `Summary` and the characters `saved` in each request.
    listings: dict[str, dict[str, object]]
    #: These three are `cost`'s `net`, `agents` and `sources`.
    net: Net | None
    costs: list[AgentCost]
    sources: list[Source]
    #: Those sources with no use in the last 30 days that cost something, the costliest first.
    unused_sources: list[Source]
    suggestions: dict[str, int]
    replay: Replay


@dataclass
class Reporting:
    _now: Clock
    _config: Configuring
    _ledger: Ledger
    _catalog: Cataloguing
    _ranking: Ranking
    _sizes: ListingSizes
    _costs: Costs

    async def replay_history(self, config: MemoryConfig) -> Replay:
        """Skills that were since removed are kept."""
        totals, skills = self._ledger.totals, self._catalog.current.skills
        keys = [
            key
            for key, usage in totals.usage.items()
            if usage.uses and (key not in skills or skills[key].model_invocable)
        ]
        limit = min(max(_SCORES_AFFORDED // max(len(keys), 1), _FEWEST_REPLAYED), _MOST_REPLAYED)
        return await run_sync(replay, latest_uses(totals, keys, limit), config)

    async def report(self, project: Project | None) -> Report:
        replayed = await self.replay_history(self._config.memory)
        paid, listings = await self._costs.cost(project), await self._sizes.of(project, fresh=False)
        usage, adaptive = self._ledger.totals.usage, self._config.adaptive
        offered = {skill.ref: skill for skill in self._catalog.current.offered(project)}
        lately = utc(self._now() - RECENT_DAYS * DAY)
        costs = []
        for row in self._ranking.board(project).rows:
            skill = offered[row.skill_ref]
            size = len(skill.name) + len(skill.description)
            uses = usage[skill.key].uses if skill.key in usage else 0
            costs.append(
                Cost(skill.ref, skill.description, size, uses, row.status, row.in_working_memory)
            )
        costs.sort(key=lambda cost: (-cost.uses, -cost.characters))
        return Report(
            generated_at=utc(self._now()),
            project=project.root if project else None,
            adaptive=adaptive,
            uses=sum(one.uses for one in usage.values()),
            days=self._days(),
            projects=self._groups(lambda one: one.projects),
            agents=self._groups(lambda one: one.agents),
            skills=costs,
            never_used=[cost.skill_ref for cost in costs if not cost.uses],
            listings={
                name: asdict(one.summary) | {"saved": one.saved}
                for name, one in listings.items()
                if one.summary.visible or one.summary.dormant
            },
            net=paid.net,
            costs=paid.agents,
            sources=paid.sources,
            unused_sources=[
                one for one in paid.sources if one.characters and (one.last_use or utc(0)) < lately
            ],
            suggestions={
                "made": sum(one.suggested for one in usage.values()),
                "taken": sum(one.taken for one in usage.values()),
            },
            replay=replayed,
        )

    def _days(self) -> list[Day]:
        """By the local calendar. An agent's bare tally has no dates, and is left out."""
        today = date.fromtimestamp(self._now())
        dates = [today - timedelta(days=back) for back in reversed(range(CHARTED_DAYS))]
        starts = [datetime.combine(day, time()).timestamp() for day in dates]
        lanes = [lane for one in self._ledger.totals.usage.values() for lane in one.lanes.values()]
        live = [lane.counted for lane in lanes if lane.counted.count_since(starts[0])]
        since = [sum(counted.count_since(start) for counted in live) for start in starts] + [0]
        return [Day(day, since[index] - since[index + 1]) for index, day in enumerate(dates)]

    def _groups(self, counts_of: Callable[[Usage], dict[str, int]]) -> list[Group]:
        groups: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for key, usage in self._ledger.totals.usage.items():
            ref = self._catalog.ref_of(key)
            for name, uses in counts_of(usage).items():
                groups[name][ref] += uses
        found = [
            Group(name, uses.total(), dict(uses.most_common())) for name, uses in groups.items()
        ]
        return sorted(found, key=lambda group: -group.uses)
