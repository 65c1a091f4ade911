"""Agents seen in the process table, for those that run no hooks."""

import os
from collections.abc import Collection, Sequence
from typing import NamedTuple

import psutil

from skillmemd.agents.base import Agent


class AgentProcess(NamedTuple):
    agent: str
    pid: int
    cwd: str
    #: The processes above it, nearest first.
    ancestors: tuple[int, ...]


class ProcessScanner:
    """Finds agents as they start. Only new processes are read, so an idle scan is one listing."""

    def __init__(self) -> None:
        self._listed: set[int] = set()
        self._settled: set[int] = set()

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
