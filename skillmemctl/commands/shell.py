"""`shell-init`: tell the daemon when the shell changes folder."""

import shlex
from contextlib import suppress
from importlib.resources import files

import click

from skillmemd.errors import SkillmemError
from skillmemd.paths import Paths


@click.command("shell-init")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def shell_init(shell: str) -> None:
    """Print the shell code that makes the working set follow `cd`.

    \b
    ~/.bashrc                    eval "$(skillmemctl shell-init bash)"
    ~/.zshrc                     eval "$(skillmemctl shell-init zsh)"
    ~/.config/fish/config.fish   skillmemctl shell-init fish | source
    """
    paths = Paths.from_environment()
    if not (folder := paths.bin).exists():
        _supply_hook(paths)
    hook = (str(folder / "python"), "-S", "-I", str(folder / "hook.py"), "shell", "cd")
    quote = _fish_quote if shell == "fish" else shlex.quote
    script = files("skillmemctl.install").joinpath(f"shells/init.{shell}").read_text("utf-8")
    click.echo(script.replace("@HOOK@", " ".join(map(quote, hook))), nl=False)


def _supply_hook(paths: Paths) -> None:
    """For a user who turned skillmem on without `setup`. After `uninstall` it is off."""
    from skillmemd.config import load_config
    from skillmemd.inject.launchers import install_launchers

    # Every new shell would show the complaint, which `doctor` makes once.
    with suppress(SkillmemError):
        if load_config(paths.config)[0].memory.enabled:
            install_launchers(paths)


def _fish_quote(word: str) -> str:
    return "'" + word.replace("\\", "\\\\").replace("'", "\\'") + "'"
