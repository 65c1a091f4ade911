"""Recommendations from the engine's state."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from anyio.to_thread import run_sync

from skillmemd.core.recommend import (
    Recommendation,
    about_each,
    near_duplicates,
    shortlist,
    used_together,
)
from skillmemd.core.replay import latest_uses
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.ranking import Ranking
from skillmemd.model import Project, Skill
from skillmemd.store.ledger import Ledger

#: How far back we look for skills that are used together.
_RECENT_USES = 2000


@dataclass
class Recommending:
    _config: Configuring
    _ledger: Ledger
    _catalog: Cataloguing
    _ranking: Ranking

    async def recommendations(self, project: Project | None) -> list[Recommendation]:
        """Advice about the skills that compete for a slot. It changes nothing."""
        totals = self._ledger.totals
        ranked = self._ranking.board(project).rows
        rows = {r.skill_ref: r for r in ranked if r.in_working_memory or r.status == "dormant"}
        offered = {skill.ref: skill for skill in self._catalog.current.offered(project)}
        candidates = [(offered[ref], row) for ref, row in rows.items()]
        advice = list(
            about_each(candidates, project, self._ranking.evidence(project), self._missing_from())
        )
        uses = latest_uses(totals, rows.keys() & totals.usage.keys(), _RECENT_USES)
        return await run_sync(
            lambda: shortlist([*advice, *near_duplicates(candidates), *used_together(uses, rows)])
        )

    def _missing_from(self) -> Callable[[Skill], list[str]]:
        """Tells which agents find a skill neither in place nor through a link or copy of ours."""
        placed: defaultdict[str, set[str]] = defaultdict(set)
        for ref, _, root in self._catalog.current.placed:
            placed[ref].update(root.agents)

        def missing_from(skill: Skill) -> list[str]:
            in_place = {agent for copy in skill.copies for agent in copy.agents}
            return sorted(self._config.agents.keys() - in_place - placed[skill.ref])

        return missing_from
