"""Every agent that skillmem knows."""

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
    """The built-in agents and those that the config adds, installed or not."""
    agents = {kind.name: kind(user_home, config.agent(kind.name)) for kind in BUILT_IN}
    for name, table in config.agents.items():
        if name not in agents and table.skills_dirs:
            agents[name] = Custom(name, user_home, table)
    return agents
