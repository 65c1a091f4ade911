"""The daemon's state and switches."""

from typing import Any

import click

from skillmemctl.client import call
from skillmemctl.commands.common import here, json_option, show
from skillmemd.errors import DaemonDown
from skillmemd.paths import Paths


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show the daemon, the working set and each agent."""
    try:
        result = call("status", dir=here())
    except DaemonDown:
        from skillmemctl.install.health import why_down

        raise DaemonDown(why_down(Paths.from_environment())) from None
    show(as_json, result, _print_status)


@click.command()
@json_option
def enable(as_json: bool) -> None:
    """Start observing skills."""
    show(as_json, call("enable"), _print_switches)


@click.command()
@json_option
def disable(as_json: bool) -> None:
    """Stop observing, and make every skill visible again."""
    show(as_json, call("disable"), _print_switches)


@click.command()
@click.argument("state", type=click.Choice(["on", "off"], case_sensitive=False))
@json_option
def set_adaptive(state: str, as_json: bool) -> None:
    """Describe only the working set (on), or every skill (off)."""
    show(as_json, call("set_adaptive", state=state), _print_switches)


def _print_status(result: Any) -> None:
    # Late, because `status --json` has to be quick.
    from skillmemctl.render.status import print_status

    print_status(result)


def _print_switches(result: Any) -> None:
    from skillmemctl.render.status import mode

    click.echo(f"skillmem is {mode(result)}.")
