"""The commands that we tell people to run."""

import shlex


def ctl_command(command: str, *names: str, **options: object) -> str:
    """A `skillmemctl` line that a shell runs as it stands, whatever the names and values are."""
    words = ["skillmemctl", *command.split()]
    for option, value in options.items():
        words += [f"--{option.replace('_', '-')}", str(value)]
    if any(name.startswith("-") for name in names):
        words.append("--")
    return shlex.join([*words, *names])
