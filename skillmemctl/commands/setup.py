"""`setup` and `uninstall`."""

import click

from skillmemd.paths import Paths


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Agree to every change without being asked.")
@click.option("--dry-run", is_flag=True, help="Show the changes and make none.")
@click.option("--no-service", is_flag=True, help="Install no systemd or launchd service.")
@click.option("--no-model", is_flag=True, help="Download no embedding model.")
@click.option("--observe-only", is_flag=True, help="Record uses, and leave every skill visible.")
@click.option("--demo-if-no-agent", is_flag=True, help="With no agent here, end with the demo.")
def setup(demo_if_no_agent: bool, **options: bool) -> None:
    """Connect skillmem to your agents, and start it.

    Shows what it will change and asks first. Run it again after installing another agent.
    """
    from skillmemctl.install.plan import Options
    from skillmemctl.install.setup import run_setup

    run_setup(Paths.from_environment(), Options(**options), demo_if_no_agent=demo_if_no_agent)


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
def uninstall(yes: bool) -> None:
    """Undo all that setup and the daemon changed.

    Your own edits, your history and your library are kept. Works with the daemon down.
    """
    from skillmemctl.install.uninstall import run_uninstall

    run_uninstall(Paths.from_environment(), yes=yes)
