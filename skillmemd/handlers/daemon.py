"""The daemon's own state and switches."""

import os
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from skillmemd import __version__
from skillmemd.agents.base import Agent
from skillmemd.config import ConfigError
from skillmemd.durations import MINUTE, spoken
from skillmemd.engine.agent_views import AgentViews
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.choices import StoredChoices
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.costs import net_of
from skillmemd.engine.listing_sizes import ListingSizes, Summary
from skillmemd.engine.part import Clock, Parts
from skillmemd.engine.placing import Placing
from skillmemd.engine.projects import Projects
from skillmemd.engine.ranking import Ranking
from skillmemd.engine.session_tracking import SessionTracking
from skillmemd.engine.tasks import Tasks
from skillmemd.engine.troubles import Troubles
from skillmemd.errors import SkillmemError
from skillmemd.handlers.operations import Handlers, InFolder, NoArguments, operation
from skillmemd.inject.launch import launch_for
from skillmemd.model import utc
from skillmemd.observe.sessions import Sessions
from skillmemd.paths import Paths
from skillmemd.store.ledger import Ledger

_CLOCKS_DIFFER_BY = 10 * MINUTE


class SetAdaptive(Struct, frozen=True):
    state: Literal["on", "off"] | bool


@dataclass
class DaemonHandlers(Handlers):
    _paths: Paths
    _now: Clock
    _troubles: Troubles
    _tasks: Tasks
    _parts: Parts
    _config: Configuring
    _choices: StoredChoices
    _ledger: Ledger
    _catalog: Cataloguing
    _projects: Projects
    _sessions: Sessions
    _views: AgentViews
    _ranking: Ranking
    _placing: Placing
    _sizes: ListingSizes
    _tracking: SessionTracking

    @operation("ping")
    async def ping(self, request: NoArguments) -> dict[str, object]:
        return {"pid": os.getpid(), "version": __version__}

    @operation("status")
    async def status(self, request: InFolder) -> dict[str, object]:
        await self._projects.read_shared_file(request.dir)
        listings = await self._sizes.of(self._projects.current, fresh=False)
        return {
            **await self.ping(NoArguments()),
            **self._switches(),
            "project": self._projects.current.root if self._projects.current else None,
            "skills": len(self._catalog.current.offered(self._projects.current)),
            "skill_problems": len(self._catalog.current.problems),
            "working_set": self._ranking.board(self._projects.current).members,
            "sessions": len(self._sessions),
            "agents": [
                self._agent_status(agent, listings[name].summary if name in listings else Summary())
                for name, agent in self._config.agents.items()
            ],
            "net": net_of(listings.values()),
            "net_once_adaptive": net_of(listings.values(), once_adaptive=True),
            "problems": list(dict.fromkeys([*self._troubles.messages(), *self._ledger.problems])),
            "warnings": self._parts.warnings() + self._clock_warnings(),
            **self._parts.status(),
        }

    @operation("stop")
    async def stop(self, request: NoArguments) -> dict[str, object]:
        self._tasks.stopping.set()
        return await self.ping(request)

    @operation("reload")
    async def reload(self, request: NoArguments) -> dict[str, bool]:
        await self._config.follow(force=True)
        if self._config.refusal:
            raise ConfigError(self._config.refusal)
        return self._switches()

    @operation("enable")
    async def enable(self, request: NoArguments) -> dict[str, bool]:
        return await self._switch("enabled", True)

    @operation("disable")
    async def disable(self, request: NoArguments) -> dict[str, bool]:
        return await self._switch("enabled", False)

    @operation("set_adaptive")
    async def set_adaptive(self, request: SetAdaptive) -> dict[str, bool]:
        return await self._switch("adaptive_inject", request.state in ("on", True))

    async def _switch(self, key: str, value: bool) -> dict[str, bool]:
        await self._config.edit({("memory", key): value})
        # Nobody may be told that every skill is visible while some are not.
        if not value and (problems := (await self._placing.refresh()).problems):
            trouble = " ".join(problem.message for problem in problems)
            raise SkillmemError(
                f"It is switched off, but not every skill is visible yet. {trouble}",
                code="incomplete",
            )
        return self._switches()

    def _switches(self) -> dict[str, bool]:
        memory = self._config.memory
        return {"enabled": memory.enabled, "adaptive": memory.adaptive_inject}

    def _clock_warnings(self) -> list[str]:
        """Not a problem of ours: an import from a machine with a fast clock does this too."""
        last_uses = (usage.last_use for usage in self._ledger.totals.usage.values())
        moments = filter(
            None, (*last_uses, self._choices.current.purged_at, self._choices.current.setup_at)
        )
        if (ahead := max(moments, default=0) - self._now()) <= _CLOCKS_DIFFER_BY:
            return []
        return [
            f"The history runs {spoken(ahead)} ahead of the clock. Until the clock gets there, "
            "those uses count as fresh. Check the system's date."
        ]

    def _agent_status(self, agent: Agent, sizes: Summary) -> dict[str, object]:
        heard = self._tracking.heard.get(agent.name)
        if not agent.has_hooks:
            hooks = "none"
        elif not self._views.wired(agent.name) or not agent.hooks_in_place(launch_for(self._paths)):
            hooks = "not installed"
        elif agent.hook_fault(launch_for(self._paths)):
            hooks = "cannot run"
        else:
            hooks = "working" if heard else "not heard from"
        return {
            "agent": agent.name,
            "hooks": hooks,
            "last_heard": utc(heard) if heard else None,
            "missed": self._tracking.missed[agent.name],
            "advice": agent.setup_advice() if hooks == "not heard from" else "",
            **asdict(sizes),
        }
