"""Every agent that skillmem knows."""

import re
from pathlib import Path

from skillmemd.agents.antigravity import Antigravity
from skillmemd.agents.base import Agent
from skillmemd.agents.claude import Claude
from skillmemd.agents.codex import Codex
from skillmemd.agents.copilot import Copilot
from skillmemd.agents.cursor import Cursor
from skillmemd.agents.custom import Custom
from skillmemd.agents.gemini import Gemini
from skillmemd.agents.kiro import Kiro
from skillmemd.agents.openclaw import OpenClaw
from skillmemd.agents.opencode import OpenCode
from skillmemd.agents.trae import Trae
from skillmemd.agents.vscode import VSCode
from skillmemd.config import Config

#: A name goes into hook commands and file names.
_NAME = re.compile(r"[a-z]+(@[\w.-]{1,60})?", re.ASCII)
BUILT_IN: tuple[type[Agent], ...] = (
    Claude,
    Codex,
    Gemini,
    OpenCode,
    Copilot,
    OpenClaw,
    Cursor,
    VSCode,
    Kiro,
    Trae,
    Antigravity,
)


def known_agents(config: Config, user_home: Path) -> dict[str, Agent]:
    """The built-in agents, each folder of theirs, and those that the config adds."""
    agents: dict[str, Agent] = {}
    for kind in BUILT_IN:
        further = (name for name in config.agents if name.startswith(f"{kind.name}@"))
        names = (kind.name, *(name for name in further if kind.home_variable))
        family: list[Agent] = []
        for agent in (kind(user_home, config.agent(name), name) for name in names):
            if _NAME.fullmatch(agent.name) and not any(map(agent.is_same_as, family)):
                agent.family = family
                family.append(agent)
                agents[agent.name] = agent
    for name, table in config.agents.items():
        if name not in agents and table.skills_dirs:
            agents[name] = Custom(name, user_home, table)
    return agents
