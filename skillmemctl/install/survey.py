"""What `setup` finds on this machine, and the config keys that follow from it. Writes nothing."""

import os
import tomllib
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from skillmemd.agents.base import Agent
from skillmemd.agents.registry import known_agents
from skillmemd.config import load_config
from skillmemd.inject.launch import launch_for
from skillmemd.paths import Paths
from skillmemd.text import decode_text

Key = tuple[str, ...]


class Survey:
    """The config as setup would leave it. A key that the user has written is never changed."""

    def __init__(self, paths: Paths) -> None:
        self.paths = paths
        self.config, self.warnings = load_config(paths.config)
        #: The keys of `[agents.NAME]` tables to write.
        self.changes: dict[Key, object] = {}
        self._written = _agent_tables(paths.config)
        for agent in known_agents(self.config, paths.home).values():
            self._record_home(agent, os.environ.get(agent.home_variable, ""))

    @property
    def agents(self) -> dict[str, Agent]:
        """Those that are present and enabled."""
        known = known_agents(self.config, self.paths.home)
        return {name: a for name, a in known.items() if a.config.enabled and a.present()}

    def awaiting_approval(self) -> list[Agent]:
        """The agents that can pre-approve an MCP tool, and for which the user has not said."""
        launch = launch_for(self.paths)
        tables = {name: replace(a.config, approve_mcp=True) for name, a in self.agents.items()}
        approving = known_agents(replace(self.config, agents=tables), self.paths.home)
        return [
            agent
            for name, agent in self.agents.items()
            if self._is_open(agent, "approve_mcp")
            and agent.wiring(launch, capture=False) != approving[name].wiring(launch, capture=False)
        ]

    def set(self, agent: Agent, key: str, value: object) -> None:
        table = replace(self.config.agent(agent.name), **{key: value})
        self.config = replace(self.config, agents={**self.config.agents, agent.name: table})
        self.changes["agents", agent.name, key] = value

    def _is_open(self, agent: Agent, key: str) -> bool:
        return key not in self._written.get(agent.name, ())

    def _record_home(self, agent: Agent, value: str) -> None:
        if not value:
            return
        # The daemon runs in another folder, so a relative value would mean something else there.
        value = value if value.startswith("~") else os.path.abspath(value)
        if not agent.config.home:
            table = replace(agent.config, home=value)
            config = replace(self.config, agents={agent.name: table})
            moved = known_agents(config, self.paths.home)[agent.name]
            # XDG_CONFIG_HOME is set for many who do not have the agent that goes by it.
            if moved.present() or not agent.home_variable.startswith("XDG_"):
                self.set(agent, "home", value)
        elif agent.config.home != value:
            self.warnings.append(
                f"{agent.home_variable} is {value}, but {self.paths.config} says "
                f"agents.{agent.name}.home = {agent.config.home!r}, and that is kept."
            )


def _agent_tables(config: Path) -> dict[str, Any]:
    if not config.exists():
        return {}
    tables: dict[str, Any] = tomllib.loads(decode_text(config.read_bytes())).get("agents", {})
    return tables
