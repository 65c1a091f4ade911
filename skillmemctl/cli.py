"""skillmemctl: finds the command, and turns errors into messages and exit statuses."""

import gc
import importlib
import io
import os
import sys

import click

from skillmemctl import client
from skillmemd import __version__
from skillmemd.errors import BadRequest, DaemonDown, SkillmemError

#: The help lists these first.
DAILY = ("status", "working-set", "explain", "why", "search", "pin", "block", "doctor")
#: Under each heading of the help: a module of `commands`, and the commands in it.
SECTIONS = {
    "Set up": {
        "setup": "setup uninstall",
        "demo": "demo",
        "service": "start stop",
        "daemon": "status enable disable set-adaptive",
        "shell": "shell-init",
        "doctor": "doctor",
    },
    "See what is used": {
        "skills": "skills emit",
        "observe": "observe",
        "history": "events stats consolidate history",
        "cost": "cost tidy",
        "insight": "recommend replay report",
    },
    "Steer the working set": {
        "scores": "context scores working-set explain rate feedback",
        "choosing": "pin unpin block unblock pins",
        "placing": "focus inject restore adopt release",
    },
    "Find a skill": {"routing": "search suggest index mcp", "why": "why session"},
    "Keep and move data": {
        "tokens": "tokens",
        "memory": "memory",
        "exchange": "sync import export purge",
    },
}
MODULES = {
    name: module
    for section in SECTIONS.values()
    for module, names in section.items()
    for name in names.split()
}


class LazyGroup(click.Group):
    """Imports only the command that runs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in MODULES:
            return None
        module = importlib.import_module(f"skillmemctl.commands.{MODULES[cmd_name]}")
        name = cmd_name.replace("-", "_")
        command: click.Command = getattr(module, name + "_", None) or getattr(module, name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand:
            # click would look for a near miss only among the commands that are loaded.
            raise click.NoSuchCommand(args[0], possibilities=MODULES, ctx=ctx) from None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        listed = {"Every day": list(DAILY)}
        for heading, section in SECTIONS.items():
            listed[heading] = [n for n in " ".join(section.values()).split() if n not in DAILY]
        for heading, names in listed.items():
            commands = {name: self.get_command(ctx, name) for name in names}
            with formatter.section(heading):
                # With no limit, a long summary is wrapped rather than cut.
                formatter.write_dl(
                    [(n, c.get_short_help_str(sys.maxsize)) for n, c in commands.items() if c]
                )


@click.group("skillmemctl", cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="skillmemctl")
def cli() -> None:
    """Memory for coding agents: keeps the skills you use in view, and finds the rest."""


def main() -> None:
    # Nothing imported so far is garbage; leaving it out of collections shortens the exit.
    gc.freeze()
    _mend_streams()
    try:
        cli(prog_name="skillmemctl")
    except SkillmemError as error:
        _fail(str(error), {DaemonDown.code: 3, BadRequest.code: 2}.get(error.code, 1))
    except OSError as error:
        # If it was the output that failed, Python would try it again at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        where = f" at {error.filename}" if error.filename else ""
        _fail(f"{error.strerror or error}{where}. Fix that, then try again.", 1)
    finally:
        if client.other_version and not {"start", "stop", "uninstall", "mcp"} & {*sys.argv[1:2]}:
            _offer_restart(client.other_version[0])


def _mend_streams() -> None:
    """Take a closed stream for an empty one, and print `?` for what the locale cannot spell."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="replace")


def _fail(message: str, status: int) -> None:
    from skillmemd.text import plain

    click.echo(f"Error: {plain(message)}", err=True)
    sys.exit(status)


def _offer_restart(running: str) -> None:
    click.echo(f"The running daemon is version {running}; this client is {__version__}.", err=True)
    if not all(map(os.isatty, (0, 1, 2))):
        click.echo("Run `skillmemctl start` to restart it.", err=True)
        return
    import contextlib
    import subprocess

    with contextlib.suppress(click.Abort):
        if click.confirm("Restart it now?", default=True, err=True):
            subprocess.run([sys.executable, "-m", "skillmemctl", "start"], check=False)
