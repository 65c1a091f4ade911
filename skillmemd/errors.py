"""Errors that are the user's to fix. Any other exception is a bug and keeps its traceback."""

from collections.abc import Collection


class SkillmemError(Exception):
    """A refusal whose message names the cause and the next step."""

    code = "refused"

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        if code is not None:
            self.code = code


class BadRequest(SkillmemError):
    code = "bad_request"


class DaemonDown(SkillmemError):
    code = "daemon_down"


class NewerFormat(SkillmemError):
    code = "newer_format"

    def __init__(self, path: object, found: object, supported: int) -> None:
        super().__init__(
            f"{path} has format version {found}, and this skillmem reads up to {supported}. "
            "The file was left untouched. Upgrade skillmem."
        )


def check_version(source: object, found: object, supported: int) -> None:
    """Refuse what a later release wrote."""
    if isinstance(found, int) and found > supported:
        raise NewerFormat(source, found, supported)


class MissingExtra(SkillmemError):
    code = "missing_extra"

    def __init__(self, extra: str) -> None:
        import shlex
        import sys
        from importlib.metadata import requires
        from importlib.util import find_spec

        # The packages are named one by one: the clone may be deleted, and reinstalling skillmem
        # with one extra can drop the other.
        wanted = (line.partition(";") for line in requires("skillmem") or ())
        packages = [package.strip() for package, _, marker in wanted if extra in marker]
        # Only uv makes environments without pip.
        install = ["uv", "pip", "install", "--python", sys.executable]
        if find_spec("pip"):
            install = [sys.executable, "-m", "pip", "install"]
        super().__init__(
            f"This needs the extra skillmem[{extra}]. Run `{shlex.join(install + packages)}`, "
            "then `skillmemctl stop` and `skillmemctl start`."
        )


class UnknownSkill(SkillmemError):
    code = "unknown_skill"

    def __init__(self, name: str, *, known: Collection[str]) -> None:
        import difflib

        close = difflib.get_close_matches(name[:200], known, n=1)
        advice = f"Did you mean {close[0]!r}?" if close else "`skillmemctl skills` lists them."
        super().__init__(f"No skill is named {name[:200]!r}. {advice}")
