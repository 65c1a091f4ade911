"""Running git in a repository that we do not trust."""

import os
import select
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

TIMEOUT_S = 3.0
MAX_OUTPUT = 8 * 1024 * 1024

# Each of these names a program, which a repository's own config could choose.
_OVERRIDES = (
    "core.fsmonitor=false",
    f"core.hooksPath={os.devnull}",
    "core.alternateRefsCommand=",
    "credential.helper=",
    "log.showSignature=false",
    "submodule.recurse=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "core.quotePath=false",
    "color.ui=false",
)
_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    # A partial clone fetches what it lacks, through a transport that its config names.
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "",
    "LC_ALL": "C",
}
_DIFFING = ("diff", "diff-files", "diff-index", "diff-tree", "log", "show")
_ENTERING_SUBMODULES = ("diff", "diff-files", "diff-index", "status")
#: These never compare a working file's content, so they run no filter.
_UNFILTERED = ("check-ignore", "config", "log", "ls-tree", "rev-list", "rev-parse", "symbolic-ref")


def run_git(
    root: Path | str, *args: str, timeout: float = TIMEOUT_S, limit: int = MAX_OUTPUT
) -> bytes | None:
    """What a reading git command prints, cut at `limit` bytes. `args` begin with its name.

    None if git is missing, fails or is too slow. The repository's config cannot make it run a
    program, and it writes nothing there.
    """
    command, *rest = args
    settings = [(key, value) for key, _, value in (item.partition("=") for item in _OVERRIDES)]
    if command not in _UNFILTERED:
        names = run_git(root, "config", "--list", "--name-only", "-z", timeout=timeout)
        if names is None or len(names) >= MAX_OUTPUT:
            return None
        filters = [name for name in os.fsdecode(names).split("\0") if name.startswith("filter.")]
        settings += [(name, "false" if name.endswith(".required") else "") for name in filters]
    if command in _DIFFING:
        rest = ["--no-ext-diff", "--no-textconv", *rest]
    if command in _ENTERING_SUBMODULES:
        # A submodule has a config of its own, whose filters we have not seen.
        rest = ["--ignore-submodules=all", *rest]
    environment = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
    # Not `-c`, which cannot express a filter with `=` in its name.
    environment |= {**_ENVIRONMENT, "GIT_CONFIG_COUNT": str(len(settings))}
    for index, (key, value) in enumerate(settings):
        environment |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    arguments = ["git", "-C", os.fspath(root), "--no-pager", "-c", _OVERRIDES[0], command, *rest]
    try:
        return _output(arguments, environment, time.monotonic() + timeout, limit)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None


def _output(
    arguments: list[str], environment: dict[str, str], deadline: float, limit: int
) -> bytes | None:
    with subprocess.Popen(
        arguments,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as process:
        assert process.stdout is not None
        poller = select.poll()
        poller.register(process.stdout, select.POLLIN)
        output = bytearray()
        try:
            while len(output) < limit:
                if not poller.poll(max(deadline - time.monotonic(), 0) * 1000):
                    return None
                if not (chunk := os.read(process.stdout.fileno(), 1 << 16)):
                    status = process.wait(max(deadline - time.monotonic(), 0.1))
                    return bytes(output) if status == 0 else None
                output += chunk
            return bytes(output[:limit])
        finally:
            if process.poll() is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
