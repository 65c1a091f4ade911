"""The commands that we write into agents' settings."""

from skillmemd.core.wants import Launch
from skillmemd.paths import Paths


def launch_for(paths: Paths) -> Launch:
    # These paths outlive an upgrade, because Codex revokes its trust in a command that changes.
    return Launch(
        hook=(str(paths.bin / "python"), "-S", "-I", str(paths.bin / "hook.py")),
        mcp=(str(paths.bin / "skillmemctl"), "mcp"),
        environment=dict(paths.environment),
    )
