"""Finding what is wrong, with the daemon up or down."""

import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
import msgspec

from skillmemctl.client import call
from skillmemctl.commands.common import here, json_option, show
from skillmemctl.install.health import service_faults, why_down
from skillmemctl.install.services import service_for
from skillmemctl.install.survey import Survey
from skillmemctl.render.table import say
from skillmemd import __version__
from skillmemd.atomic import AlreadyRunning, daemon_lock
from skillmemd.config import load_config
from skillmemd.doctor.check import Check, marked_fixed, run_check
from skillmemd.errors import DaemonDown, SkillmemError
from skillmemd.inject.launchers import install_launchers, launchers_current
from skillmemd.paths import Paths


@click.command()
@click.option("--fix", is_flag=True, help="Make the repairs that are safe.")
@json_option
def doctor(fix: bool, as_json: bool) -> None:
    """Check the installation, and name the cure for each fault.

    Works with the daemon down. Exits with 1 if a check fails.
    """
    paths = Paths.from_environment()
    checks, daemon_up = _own_checks(paths)
    if fix and paths.bin.is_dir():
        # The check that follows reports a failure.
        with suppress(SkillmemError):
            install_launchers(paths)
    if daemon_up:
        rest = msgspec.convert(call("doctor", fix=fix, dir=here()), list[Check])
    else:
        rest = _examine_alone(paths, fix=fix)
    if fix:
        checks = marked_fixed(checks, _own_checks(paths)[0])
    checks += [*rest, *_vault_checks(paths, daemon_up=daemon_up)]
    show(as_json, msgspec.to_builtins(checks), _print_checks)
    sys.exit(0 if all(check.ok for check in checks) else 1)


def _own_checks(paths: Paths) -> tuple[list[Check], bool]:
    """The checks that only a client can make, and whether the daemon can make the others."""
    version = None
    try:
        status = call("status")
        version, faults = status["version"], status["problems"]
        if version != __version__:
            faults = [f"The daemon is version {version}. `skillmemctl start` restarts it."]
    except DaemonDown:
        faults = [why_down(paths)]
    except SkillmemError as error:
        faults = [str(error)]
    service = service_for(paths)
    starts = f"{service.manager} starts it at login, and reports no failure."
    unmanaged = "None is installed, so after a restart run `skillmemctl start`."
    checks = [
        run_check("daemon", lambda: faults, "It answers, and reports no trouble."),
        run_check(
            "service",
            lambda: service_faults(service, daemon_up=version is not None),
            starts if service.installed() else unmanaged,
        ),
        run_check("launchers", lambda: _launcher_faults(paths), f"{paths.bin} is up to date."),
        run_check("agent folders", lambda: _folder_faults(paths), "This shell names no new one."),
    ]
    return checks, version == __version__


def _launcher_faults(paths: Paths) -> Iterator[str]:
    if not paths.bin.is_dir():
        yield f"{paths.bin} is missing, so no agent can call skillmem. Run `skillmemctl setup`."
    elif not launchers_current(paths):
        yield f"The programs in {paths.bin} are outdated or gone. Run `skillmemctl doctor --fix`."


def _folder_faults(paths: Paths) -> Iterator[str]:
    """The daemon cannot see the variables of the user's shell."""
    # The config's own check names a mistake in it.
    with suppress(SkillmemError):
        for agent in Survey(paths).newly_found:
            yield (
                f"{agent.title} in {agent.home} is not connected to skillmem. "
                "Run `skillmemctl setup` in this shell."
            )


def _examine_alone(paths: Paths, *, fix: bool) -> list[Check]:
    from skillmemd.context.profile import detect_project
    from skillmemd.doctor.examination import examine, repair_alone

    project = detect_project(Path(folder), paths.home) if (folder := here()) else None
    checks = examine(paths, time.time(), daemon_up=False, project=project)
    if not fix:
        return checks
    # A daemon that holds the lock and does not answer is named by the first check.
    with suppress(AlreadyRunning), daemon_lock(paths.lock):
        repair_alone(paths)
    return marked_fixed(checks, examine(paths, time.time(), daemon_up=False, project=project))


def _vault_checks(paths: Paths, *, daemon_up: bool) -> list[Check]:
    try:
        if not load_config(paths.config)[0].tokens.enabled:
            return []
    except SkillmemError:
        # The config's own check names the fault.
        return []
    if daemon_up:
        # The keyring that counts is the one that the daemon reaches.
        return [msgspec.convert(call("tokens_check"), Check)]
    from skillmemd.tokens.health import check_vault
    from skillmemd.tokens.os_keyring import OsKeyring

    return [check_vault(paths.data / "tokens", OsKeyring())]


def _print_checks(checks: list[dict[str, Any]]) -> None:
    width = max(len(check["check"]) for check in checks)
    for check in checks:
        word = "fixed" if check["fixed"] else "ok" if check["ok"] else "FAIL"
        message = check["message"].replace("\n", "\n" + " " * (width + 8))
        say(f"{word:5} {check['check']:{width}}  {message}", colour=None if check["ok"] else "red")
