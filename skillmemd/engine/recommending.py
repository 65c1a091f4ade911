"""Recommendations from the engine's state."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from anyio.to_thread import run_sync

from skillmemd.core.advice_groups import Facts, grouped
from skillmemd.core.recommend import Recommendation, about_each, near_duplicates, used_together
from skillmemd.core.replay import latest_uses
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.costs import source_of
from skillmemd.engine.listing_sizes import ListingSizes
from skillmemd.engine.ranking import Ranking
from skillmemd.engine.tidying import Tidying
from skillmemd.errors import SkillmemError
from skillmemd.model import Project, Skill
from skillmemd.skills.selection import select
from skillmemd.store.ledger import Ledger

#: How far back we look for skills that are used together.
_RECENT_USES = 2000


@dataclass
class Recommending:
    _config: Configuring
    _ledger: Ledger
    _catalog: Cataloguing
    _ranking: Ranking
    _sizes: ListingSizes
    _tidying: Tidying

    async def recommendations(self, project: Project | None) -> list[Recommendation]:
        """Advice about the skills that compete for a slot. It changes nothing."""
        can_go, called_for = await self._tidying.survey(project)
        listings = (await self._sizes.of(project, fresh=False)).values()
        totals, catalog = self._ledger.totals, self._catalog.current
        evidence, ranked = self._ranking.evidence(project), self._ranking.board(project).rows
        rows = {r.skill_ref: r for r in ranked if r.in_working_memory or r.status == "dormant"}
        offered = {skill.ref: skill for skill in catalog.offered(project)}
        candidates = [(offered[ref], row) for ref, row in rows.items()]
        of_each = list(about_each(candidates, project, evidence, self._missing_from()))
        uses = latest_uses(totals, rows.keys() & totals.usage.keys(), _RECENT_USES)
        needed = self._needed(offered, called_for)

        def are_all_of(plugin: str, refs: Sequence[str]) -> bool:
            with suppress(SkillmemError):
                skills, as_group = select(catalog, plugin, project)
                return as_group and {skill.ref for skill in skills} == set(refs)
            return False

        def saving_by_block(refs: Sequence[str]) -> int:
            """In the agent that is run most, of those that list them."""
            for listing in sorted(listings, key=lambda one: -one.past.sessions):
                if listed := [offered[r] for r in refs if offered[r].key in listing.entries]:
                    gone = (skill for skill in listed if not listing.agent.lists_blocked(skill))
                    return listing.saving([skill.key for skill in gone])
            return 0

        pins = sum(key in catalog.skills for key in evidence.pins)
        free_pins = self._config.memory.working_memory_max - pins
        facts = Facts(
            lambda ref: source_of(offered[ref]), are_all_of, saving_by_block, can_go, free_pins
        )

        def work() -> list[Recommendation]:
            advice = (*of_each, *near_duplicates(candidates), *used_together(uses, rows))
            harmless = [one for one in advice if one.verb != "block" or one.skill not in needed]
            return grouped(harmless, facts)

        return await run_sync(work)

    def _needed(self, offered: Mapping[str, Skill], called_for: Collection[str]) -> set[str]:
        """A block would break these: in most agents, it takes the slash command too."""
        typed = {key for key, usage in self._ledger.totals.usage.items() if usage.typed_at}
        return {
            ref
            for ref, skill in offered.items()
            if skill.is_command or skill.key in typed or skill.key in called_for
        }

    def _missing_from(self) -> Callable[[Skill], list[str]]:
        """Tells which agents find a skill neither in place nor through a link or copy of ours."""
        placed: defaultdict[str, set[str]] = defaultdict(set)
        for ref, _, root in self._catalog.current.placed:
            placed[ref].update(root.agents)

        def missing_from(skill: Skill) -> list[str]:
            in_place = {agent for copy in skill.copies for agent in copy.agents}
            return sorted(self._config.agents.keys() - in_place - placed[skill.ref])

        return missing_from
