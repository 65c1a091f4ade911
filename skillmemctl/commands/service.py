"""`start` and `stop`."""

import click

from skillmemctl.render.table import say
from skillmemd.paths import Paths


@click.command()
def start() -> None:
    """Start the daemon, and wait until it answers.

    After an upgrade, this replaces the older daemon.
    """
    from skillmemctl.install.lifecycle import start_daemon

    started = start_daemon(Paths.from_environment())
    if started.replaced:
        say(f"Stopped the daemon of version {started.replaced}.")
    state = "is already running" if started.already_running else "started"
    say(f"skillmemd {state} (pid {started.pid}).")
    if started.warning:
        say(started.warning, colour="yellow", err=True)


@click.command()
def stop() -> None:
    """Stop the daemon, and wait until it is gone.

    Dormant skills stay dormant; `skillmemctl restore` makes them all visible.
    """
    from skillmemctl.install.lifecycle import stop_daemon

    was_running = stop_daemon(Paths.from_environment())
    say("skillmemd stopped." if was_running else "skillmemd is not running.")
