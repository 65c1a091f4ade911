"""The commands that we write into agents' settings."""

from skillmemd.config import Config
from skillmemd.core.wants import Launch
from skillmemd.paths import Paths


def wants_capture(config: Config) -> bool:
    """Whether to hook every tool call, which only the token vault has a use for."""
    return config.tokens.enabled and config.tokens.auto_persist_enabled


def launch_for(paths: Paths) -> Launch:
    # These paths outlive an upgrade, because Codex revokes its trust in a command that changes.
    return Launch(
        hook=(str(paths.bin / "python"), "-S", "-I", str(paths.bin / "hook.py")),
        mcp=(str(paths.bin / "skillmemctl"), "mcp"),
        environment=dict(paths.environment),
    )
