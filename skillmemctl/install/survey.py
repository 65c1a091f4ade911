"""What `setup` finds on this machine, and the config keys that follow from it. Writes nothing."""

import os
import re
import shlex
import tomllib
from itertools import count
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from skillmemctl.install.talk import short
from skillmemd.agents.base import Agent
from skillmemd.agents.registry import BUILT_IN, known_agents
from skillmemd.config import INHERITED_KEYS, AgentConfig, load_config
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
        #: The folders that the config does not know of yet.
        self.newly_found: list[Agent] = []
        for kind in BUILT_IN:
            for place in (kind.located_by(os.environ), AgentConfig()):
                self._take_in(kind(paths.home, place))

    @property
    def agents(self) -> dict[str, Agent]:
        """Those that are present and enabled."""
        known = known_agents(self.config, self.paths.home)
        return {name: a for name, a in known.items() if a.config.enabled and a.present()}

    def awaiting_approval(self) -> list[Agent]:
        """The agents that can pre-approve an MCP tool, and for which the user has not said."""
        launch = launch_for(self.paths)
        known = known_agents(self.config, self.paths.home)
        tables = {name: replace(a.config, approve_mcp=True) for name, a in known.items()}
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
        return all(key not in self._written.get(name, ()) for name in (agent.name, agent.program))

    def unclaimed_folders(self) -> list[str]:
        """How to connect each folder that may be a further one. It may as well be a backup."""
        known = known_agents(self.config, self.paths.home).values()
        return [
            f"{short(folder, self.paths.home)} may be another folder of {agent.title}. To connect "
            f"it, run `{agent.home_variable}={shlex.quote(str(folder))} skillmemctl setup`."
            for agent in known
            if agent.name == agent.program and agent.config.enabled
            for folder in agent.look_alikes()
            if not any(one.home.resolve().is_relative_to(folder.resolve()) for one in agent.family)
        ]

    def _take_in(self, found: Agent) -> None:
        """Record where a program lives, beside the folders of it that are known."""
        place = found.config
        moving = [found.home_variable] * bool(place.home) + [*place.variables]
        # XDG's variables are set for many who do not have the agent that goes by them.
        if not found.present() and all(name.startswith("XDG_") for name in moving):
            return
        family = known_agents(self.config, self.paths.home)[found.name].family
        first = family[0]
        agent = next(filter(found.is_same_as, family), None)
        if agent is None:
            if not found.home_variable:
                return
            is_free = not (first.config.home or first.config.variables or first.present())
            agent = first if is_free else self._add_folder(found, first)
            self.newly_found += [found] * (agent.config.enabled and found.present())
        elif not moving:
            return
        # An empty value still makes the table of a further folder.
        if not agent.config.home and (place.home or agent not in family):
            self.set(agent, "home", place.home)
        if added := {k: v for k, v in place.variables.items() if k not in agent.config.variables}:
            self.set(agent, "variables", agent.config.variables | added)
        self.warnings += [
            f"{name} is {value}, but {self.paths.config} has {kept} for it under "
            f"agents.{agent.name}.variables, and that is kept."
            for name, value in place.variables.items()
            if (kept := agent.config.variables.get(name, value)) != value
        ]

    def _add_folder(self, found: Agent, first: Agent) -> Agent:
        label = _label(found)
        numbered = (f"{found.name}@{label}{n if n > 1 else ''}" for n in count(1))
        name = next(name for name in numbered if name not in self.config.agents)
        table = AgentConfig(**{key: getattr(first.config, key) for key in INHERITED_KEYS})
        self.config = replace(self.config, agents={**self.config.agents, name: table})
        return type(found)(self.paths.home, table, name)


def _label(agent: Agent) -> str:
    """`work` for ~/.claude-work, ~/work/.claude and ~/work/claude."""
    home = agent.home
    below = home.relative_to(agent.user_home) if home.is_relative_to(agent.user_home) else home
    for part in reversed(below.parts):
        words = re.findall("[a-z0-9]+", part.lower())
        if own := [word for word in words if word not in (agent.name, "config")]:
            return "-".join(own)[:40]
    return "other" if agent.config.home or agent.config.variables else "default"


def _agent_tables(config: Path) -> dict[str, Any]:
    if not config.exists():
        return {}
    tables: dict[str, Any] = tomllib.loads(decode_text(config.read_bytes())).get("agents", {})
    return tables
