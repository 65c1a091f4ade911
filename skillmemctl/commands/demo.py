"""`demo`."""

import click


@click.command()
def demo() -> None:
    """Watch the working set move, in a throwaway home."""
    from skillmemctl.install.demo import run_demo

    run_demo()
