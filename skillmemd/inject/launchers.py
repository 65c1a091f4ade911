"""The files in `paths.bin`, through which agents, shells and the service start skillmem.

Their paths outlive an upgrade, so no agent's settings have to change with one. That matters most
in Codex, where any edit to a hook's command revokes the user's trust in it.
"""

import os
import shlex
import sys
from pathlib import Path

from skillmemd.atomic import private_dir, write_atomic
from skillmemd.errors import SkillmemError
from skillmemd.paths import Paths

_HOOK = Path(__file__).parents[2] / "skillmemctl/hook.py"
_ENTRY_POINTS = {"skillmemctl": "skillmemctl.entry", "skillmemd": "skillmemd.app"}


def program(name: str) -> list[str]:
    """The arguments that run one of our two programs from this installation."""
    code = f"import sys; sys.argv[0] = {name!r}; from {_ENTRY_POINTS[name]} import main; "
    # Agents start us inside a repository, whose files and PYTHONPATH must not supply modules.
    return [sys.executable, "-E", "-P", "-c", code + "sys.exit(main())"]


def launchers_current(paths: Paths) -> bool:
    try:
        return all(os.readlink(paths.bin / name) == to for name, to in _links().items()) and all(
            (paths.bin / name).read_bytes() == content for name, content in _contents().items()
        )
    except OSError:
        return False


def refresh_launchers(paths: Paths) -> None:
    """Bring those of an earlier release up to date."""
    if (paths.bin / "hook.py").exists():
        install_launchers(paths)


def install_launchers(paths: Paths) -> None:
    """Write or refresh them. A hook that runs meanwhile finds the old file or the new one."""
    if launchers_current(paths):
        return
    try:
        private_dir(paths.bin)
        for name, content in _contents().items():
            write_atomic(paths.bin / name, content, mode=0o700)
        for name, target in _links().items():
            link = paths.bin / f".{name}.{os.getpid()}"
            link.unlink(missing_ok=True)
            link.symlink_to(target)
            link.replace(paths.bin / name)
    except OSError as error:
        raise SkillmemError(
            f"Cannot write to {paths.bin}: {error.strerror}. Fix that, then try again."
        ) from None


def remove_launchers(paths: Paths) -> None:
    for name in (*_links(), "hook.py", *_ENTRY_POINTS):
        (paths.bin / name).unlink(missing_ok=True)
    if paths.bin.is_dir() and not any(paths.bin.iterdir()):
        paths.bin.rmdir()


def _contents() -> dict[str, bytes]:
    scripts = {
        name: os.fsencode(f'#!/bin/sh\nexec {shlex.join(program(name))} "$@"\n')
        for name in _ENTRY_POINTS
    }
    return {"hook.py": _HOOK.read_bytes(), **scripts}


def _links() -> dict[str, str]:
    script = Path(sys.executable).with_name("skillmemctl")
    return {
        # Not the virtual environment's, so that the hook outlives that.
        "python": str(getattr(sys, "_base_executable", sys.executable)),
        # The hook takes it that skillmem has been removed when this leads nowhere.
        "installed": str(script if script.exists() else _HOOK),
    }
