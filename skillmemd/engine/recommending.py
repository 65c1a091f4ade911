"""Recommendations from the engine's state."""

from collections import defaultdict
from collections.abc import Callable

from anyio.to_thread import run_sync

from skillmemd.core.recommend import (
    Recommendation,
    about_each,
    near_duplicates,
    shortlist,
    used_together,
)
from skillmemd.core.replay import latest_uses
from skillmemd.engine.ranking import Ranking
from skillmemd.engine.state import Engine
from skillmemd.model import Project, Skill

#: How far back we look for skills that are used together.
_RECENT_USES = 2000


async def recommendations(engine: Engine, project: Project | None) -> list[Recommendation]:
    """Advice about the skills that compete for a slot. It changes nothing."""
    ranking, totals = engine.part(Ranking), engine.ledger.totals
    ranked = ranking.board(project).rows
    rows = {r.skill_ref: r for r in ranked if r.in_working_memory or r.status == "dormant"}
    candidates = [(engine.catalog.skills[ref], row) for ref, row in rows.items()]
    advice = list(about_each(candidates, project, ranking.evidence(), _missing_from(engine)))
    uses = latest_uses(totals, rows.keys() & totals.usage.keys(), _RECENT_USES)
    return await run_sync(
        lambda: shortlist([*advice, *near_duplicates(candidates), *used_together(uses, rows)])
    )


def _missing_from(engine: Engine) -> Callable[[Skill], list[str]]:
    """Tells which agents find a skill neither in place nor through a link or copy of ours."""
    placed: defaultdict[str, set[str]] = defaultdict(set)
    for ref, _, root in engine.catalog.placed:
        placed[ref].update(root.agents)

    def missing_from(skill: Skill) -> list[str]:
        in_place = {agent for copy in skill.copies for agent in copy.agents}
        return sorted(engine.agents.keys() - in_place - placed[skill.ref])

    return missing_from
