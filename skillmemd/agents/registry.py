"""Every agent that skillmem knows."""

from pathlib import Path

from skillmemd.agents.base import Agent
from skillmemd.agents.claude import Claude
from skillmemd.agents.custom import Custom
from skillmemd.config import Config

BUILT_IN: tuple[type[Agent], ...] = (Claude,)


def known_agents(config: Config, user_home: Path) -> dict[str, Agent]:
    """The built-in agents and those that the config adds, installed or not."""
    agents = {kind.name: kind(user_home, config.agent(kind.name)) for kind in BUILT_IN}
    for name, table in config.agents.items():
        if name not in agents and table.skills_dirs:
            agents[name] = Custom(name, user_home, table)
    return agents
