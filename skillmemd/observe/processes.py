"""Agents seen in the process table, for those that run no hooks."""

import os
from collections.abc import Collection, Sequence
from typing import NamedTuple

import psutil

from skillmemd.agents.base import Agent

#: Past this many, a listing is cheaper.
_MOST_IDS_TRIED = 200


class AgentProcess(NamedTuple):
    agent: str
    pid: int
    cwd: str
    #: The processes above it, nearest first.
    ancestors: tuple[int, ...]


class ProcessScanner:
    """Finds agents as they start. Only new processes are read."""

    def __init__(self) -> None:
        self._listed: set[int] = set()
        self._settled: set[int] = set()
        #: The newest process id at each of the last two looks.
        self._newest: tuple[int | None, int | None] = (None, None)

    def due(self) -> bool:
        """Whether a scan could find anything. Listing the table would double the idle cost."""
        # An id is given out before its process shows, so each is tried at two looks.
        (since, previous), newest = self._newest, _newest_id()
        self._newest = (previous, newest)
        if since is None or newest is None or not 0 <= newest - since <= _MOST_IDS_TRIED:
            return True
        new_ids = range(since + 1, newest + 1)
        return self._listed != self._settled or any(os.path.exists(f"/proc/{n}") for n in new_ids)

    def scan(self, agents: Collection[Agent]) -> list[AgentProcess]:
        """This user's agent sessions that no earlier scan returned. Blocks."""
        running = set(psutil.pids())
        found = [
            process for pid in sorted(running - self._settled) if (process := _read(pid, agents))
        ]
        # A process may be met between its fork and its exec, or while it is still a launcher
        # script, so each gets a second look.
        self._settled = (running & self._listed) | {process.pid for process in found}
        self._listed = running
        return found


def _newest_id() -> int | None:
    """The id that the kernel gave out last. Only Linux tells."""
    try:
        with open("/proc/sys/kernel/ns_last_pid", "rb", buffering=0) as file:
            return int(file.read(32))
    except (OSError, ValueError):
        return None


def _read(pid: int, agents: Collection[Agent]) -> AgentProcess | None:
    try:
        process = psutil.Process(pid)
        agent = _owner(process, agents)
        if agent is None:
            return None
        parents = process.parents()
        # Several agents are a launcher and its child; the topmost stands for the session.
        if parents and _owner(parents[0], [agent]):
            return None
        return AgentProcess(agent.name, pid, process.cwd(), tuple(up.pid for up in parents))
    except (psutil.Error, OSError):
        return None


def _owner(process: psutil.Process, agents: Collection[Agent]) -> Agent | None:
    with process.oneshot():
        if process.uids().real != os.getuid():
            return None
        name: str = process.name()
        command: Sequence[str] = process.cmdline()
    return next((agent for agent in agents if agent.owns_process(name, command)), None)
