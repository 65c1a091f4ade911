"""`observe`: catch up on uses now, or run an agent as a session."""

import os
import signal
import sys
from typing import NoReturn

import click

from skillmemctl.client import call
from skillmemctl.commands.common import here, json_option, show
from skillmemctl.render.table import say
from skillmemd.errors import SkillmemError

#: However the daemon fares, the user's agent starts after this long.
_PATIENCE_S = 10.0


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--agent", metavar="NAME", help="Only this agent; with COMMAND, the agent that it runs."
)
@json_option
@click.argument("command", metavar="[-- COMMAND...]", nargs=-1, type=click.UNPROCESSED)
def observe(agent: str | None, as_json: bool, command: tuple[str, ...]) -> None:
    """Catch up on uses now, or run an agent as a session.

    Without COMMAND, reads what the agents' transcripts and the skills' access times have gained.
    With it, applies this project's working set, runs COMMAND, and ties its uses to that session.
    """
    if command:
        _become(command, agent)
    result = call("observe", agent=agent)
    show(as_json, result, lambda found: say(f"New events: {found['events']}"))


def _become(command: tuple[str, ...], agent: str | None) -> NoReturn:
    """Replace this process, so that nothing stands between the agent and its terminal.

    The daemon ends the session when the process ends.
    """
    environment = dict(os.environ)
    try:
        agent = agent or _agent_called(os.path.basename(command[0]))
        begun = call("session_begin", pid=os.getpid(), agent=agent, dir=here(), timeout=_PATIENCE_S)
        environment["SKILLMEM_SESSION"] = begun["session"]
    except SkillmemError as error:
        say(f"skillmem is not observing this run: {error}", err=True)
    # Python ignores these two, and an ignored signal would stay so in the agent.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, environment)
    except (OSError, ValueError) as error:
        missing = not isinstance(error, OSError) or isinstance(error, FileNotFoundError)
        reason = "there is no such program on PATH" if missing else str(error)
        say(f"Error: Cannot run {command[0]!r}: {reason}.", err=True)
        # The statuses that a shell gives.
        sys.exit(127 if missing else 126)


def _agent_called(program: str) -> str | None:
    present = call("status", timeout=_PATIENCE_S)["agents"]
    return program if any(row["agent"] == program for row in present) else None
