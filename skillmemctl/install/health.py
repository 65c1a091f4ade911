"""Why the daemon is down, and what is wrong with its service."""

from collections.abc import Iterator
from contextlib import suppress

from skillmemctl.install.services import Service, ServiceError, service_for
from skillmemd.config import load_config
from skillmemd.errors import SkillmemError
from skillmemd.paths import Paths
from skillmemd.text import one_line

_START = "Run `skillmemctl start`."


def last_failure(paths: Paths) -> str:
    """The daemon's own reason for giving up, unless it has started since."""
    try:
        return one_line(paths.last_failure.read_text("utf-8", "replace"), 1000)
    except OSError:
        return ""


def why_down(paths: Paths) -> str:
    try:
        load_config(paths.config)
    except SkillmemError as error:
        return f"skillmemd is not running, and cannot start.\n{error}\n{_START}"
    if reason := last_failure(paths):
        return f"skillmemd is not running. When it last ran, it failed:\n{reason}\n{_START}"
    # A daemon that was killed, or whose program is gone, could leave no word.
    with suppress(ServiceError):
        service = service_for(paths)
        if service.installed() and (failure := service.state().failure):
            return f"skillmemd is not running. {_failed(service, failure)}"
    return f"skillmemd is not running. {_START}"


def service_faults(service: Service, *, daemon_up: bool) -> Iterator[str]:
    if not service.installed():
        return
    if not service.current():
        yield f"{service.file} is not as this version would write it. Run `skillmemctl setup`."
    if not service.available():
        yield (
            f"{service.manager} does not answer, so the service could not be checked. Run this "
            "from a normal login. Until then, `skillmemctl start` runs the daemon without it."
        )
        return
    state = service.state()
    if not state.at_login:
        yield f"{service.manager} will not start it at login. Run `{service.enabling_command}`."
    if state.pid:
        return
    if daemon_up:
        yield (
            f"The daemon runs outside {service.manager}, so nothing restarts it if it fails. "
            "`skillmemctl start` hands it over."
        )
    elif state.failure:
        yield _failed(service, state.failure)
    else:
        yield f"It is stopped. {_START}"


def _failed(service: Service, failure: str) -> str:
    return (
        f"{service.manager} says that it failed ({failure}). See {service.where_to_look}, then "
        "run `skillmemctl start`."
    )
