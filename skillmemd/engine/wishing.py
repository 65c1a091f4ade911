"""From the working sets and the user's choices to what the agents should show."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from anyio.to_thread import run_sync

from skillmemd.durations import DAY
from skillmemd.engine.agent_views import AgentViews
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.choices import StoredChoices
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.part import Clock
from skillmemd.inject import staying_on
from skillmemd.inject.manifest import ProjectNeeds
from skillmemd.inject.staying_on import LATELY_DAYS, Reasons
from skillmemd.inject.views import View, in_library
from skillmemd.inject.visibility import Wish
from skillmemd.model import Project, Skill
from skillmemd.skills.catalog import Catalog
from skillmemd.skills.instructions import called_for
from skillmemd.store.ledger import Ledger


@dataclass
class Wishing:
    _now: Clock
    _config: Configuring
    _choices: StoredChoices
    _ledger: Ledger
    _catalog: Cataloguing
    _views: AgentViews

    def __post_init__(self) -> None:
        #: By `Skill.key`, why a skill stays on outside the set.
        self.reasons: Reasons = {}
        #: The library, and what the skills outside it call for, with what that was read from.
        self._library: tuple[object, dict[str, Skill], Reasons] = (None, {}, {})
        self._calls: dict[tuple[str, str], tuple[str, ...]] = {}

    async def reason(self, skill: Skill, project: Project | None) -> str:
        """Why the skill stays on outside the set, as the files stand now."""
        named = await run_sync(
            called_for, self._catalog.current, self._config.agents.values(), project
        )
        return named.get(skill.key) or self.reasons.get(skill.key, "")

    async def needs(
        self, projects: Sequence[Project | None], *, expire: bool, forget: bool
    ) -> dict[str, ProjectNeeds]:
        """What the projects of the last weeks need of the settings, with these looked at anew."""
        today, views, catalog = int(self._now() // DAY), self._views.current, self._catalog.current
        slots, blocked = self._config.memory.working_memory_max, self._choices.current.blocks
        known = {} if forget else self._views.manifest.projects
        needs = {k: v for k, v in known.items() if not expire or today - v.day <= LATELY_DAYS}

        def look() -> None:
            for project in filter(None, projects):
                crowded = [
                    name
                    for name, view in views.items()
                    if view.agent.dormant_listing == "name"
                    and not staying_on.crowded(view, slots, blocked)
                    and staying_on.crowded(view, slots, blocked, catalog.differences(project))
                ]
                calls = staying_on.project_calls(catalog, views, project)
                if calls or crowded:
                    needs[project.start] = ProjectNeeds(today, calls, crowded)
                else:
                    needs.pop(project.start, None)

        await run_sync(look)
        return needs

    async def wish(
        self, members: frozenset[str], steady: Collection[str], needs: Mapping[str, ProjectNeeds]
    ) -> Wish:
        """For adaptive injection, whether it is on or not."""
        views, catalog = self._views.current, self._catalog.current
        blocked, hidden = self._choices.current.blocks, self._views.user_hidden
        slots, since = self._config.memory.working_memory_max, self._now() - LATELY_DAYS * DAY
        typed = [key for key, usage in self._ledger.totals.usage.items() if usage.typed_at > since]

        def work() -> tuple[Wish, Reasons]:
            direct = staying_on.direct_calls(catalog, views, needs.values(), typed)
            library, in_place_calls = self._read_library(catalog, blocked)
            shown = members.union(skill.key for skill in self._views.manual)
            linked = [library[key] for key in sorted(shown & library.keys())]
            links = staying_on.with_their_calls(catalog, linked, in_place_calls | direct, blocked)
            links = {key: why for key, why in links.items() if key in library}
            turning_off = [v for v in views.values() if v.agent.dormant_listing == "nothing"]

            def kept_on(refs: Collection[str]) -> Reasons:
                on = [*(catalog.get(ref, None) for ref in (*refs, *hidden)), *self._views.manual]
                found = [s for s in on if s and _any_lists(turning_off, s)]
                return staying_on.with_their_calls(catalog, found, direct, blocked)

            for_steady = kept_on(steady) if turning_off else {}
            following = any(view.agent.config.settings == "follow" for view in turning_off)
            for_members = kept_on(members) if following else {}
            wish = Wish(
                # With no more in it than matters, a change of project seldom changes the wish.
                visible=members.union(for_members)
                if following
                else frozenset(members & library.keys()),
                steady=frozenset(steady).union(for_steady),
                called_for=frozenset(links),
                blocked=blocked,
                unserved=hidden,
                fitting=frozenset(
                    name
                    for name, view in views.items()
                    if not any(name in one.crowded for one in needs.values())
                    and not staying_on.crowded(view, slots, blocked)
                ),
            )
            direct = {key: why for key, why in direct.items() if key not in blocked}
            return wish, links | for_members | for_steady | direct

        wish, self.reasons = await run_sync(work)
        return wish

    def _read_library(
        self, catalog: Catalog, blocked: Collection[str]
    ) -> tuple[dict[str, Skill], Reasons]:
        skills = self._views.skills
        if self._library[0] != (skills, blocked):
            library = {skill.key: skill for skill in skills if in_library(skill)}
            # Every other skill can be loaded at any time, and then expects those that it names.
            others = [s for s in skills if library and not in_library(s) and s.key not in blocked]
            known = self._calls if library == self._library[1] else {}
            self._calls = {
                (s.key, s.digest): known[s.key, s.digest]
                if (s.key, s.digest) in known
                else tuple(other.key for other in catalog.calls_for(s) if in_library(other))
                for s in others
            }
            calls = {
                key: f"named by the skill {s.ref}"
                for s in others
                for key in self._calls[s.key, s.digest]
            }
            self._library = (skills, blocked), library, calls
        return self._library[1:]


def _any_lists(views: Sequence[View], skill: Skill) -> bool:
    return in_library(skill) or any(view.finds(skill) for view in views)
