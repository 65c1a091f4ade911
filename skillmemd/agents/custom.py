"""An agent that the user added in config.toml: folders of skills, and nothing else."""

from pathlib import Path

from skillmemd.agents.base import Agent, SkillsDir
from skillmemd.command_lines import ctl_command
from skillmemd.config import AgentConfig


class Custom(Agent):
    def __init__(self, name: str, user_home: Path, config: AgentConfig) -> None:
        super().__init__(user_home, config, name)
        self.title = name

    @property
    def home(self) -> Path:
        """The folder that holds its first folder of skills, unless the config names another."""
        return super().home if self.config.home else self.skill_dirs()[0].path.parent

    def own_dirs(self) -> list[SkillsDir]:
        return []

    def setup_advice(self) -> str:
        return (
            f"Give {self.name} the MCP server `{ctl_command('mcp', agent=self.name)}`, "
            "so that it can find the library's skills that are outside the working set."
        )
