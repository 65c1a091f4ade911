"""What each agent shows, as last read from its settings and our manifest."""

from collections.abc import Sequence

from anyio.to_thread import run_sync

from skillmemd.inject.sight import Sight, switches_readable, take_sight
from skillmemd.inject.views import Agents
from skillmemd.model import Skill
from skillmemd.paths import Paths


class AgentViews:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self.current = Sight()
        #: The skills that the user turned off in an agent's own settings.
        self.user_hidden: frozenset[str] = frozenset()

    def wired(self, agent: str) -> bool:
        return bool(self.current.manifest.wired.get(agent))

    async def read(self, agents: Agents, skills: Sequence[Skill], *, afresh: bool) -> None:
        """Unless `afresh`, only if files changed. Only `Placing` calls it, under its lock."""
        if afresh or not self.current.is_current(agents, skills):
            self.current = await run_sync(take_sight, self._paths, agents, skills)
            hidden = frozenset(s.key for v in self.current.views.values() for s in v.user_hidden)
            # A slip in a settings file does not mean that the user wants those skills back.
            if self.user_hidden - hidden and not await run_sync(switches_readable, agents):
                hidden |= self.user_hidden
            self.user_hidden = hidden
