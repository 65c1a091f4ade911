"""`uninstall`: take out all that skillmem put in. It needs no daemon."""

from skillmemctl.install.leftovers import leftovers
from skillmemctl.install.lifecycle import halt, taking_turns
from skillmemctl.install.services import Service, ServiceError, service_for
from skillmemctl.install.talk import ask, bullets, counted, paragraph, short
from skillmemctl.render.table import say
from skillmemd.atomic import daemon_lock
from skillmemd.config import edit_config
from skillmemd.errors import SkillmemError
from skillmemd.inject.injector import Injector
from skillmemd.inject.launchers import remove_launchers
from skillmemd.inject.manifest import load_manifest
from skillmemd.paths import Paths

_OFF: dict[tuple[str, ...], object] = {
    ("memory", "enabled"): False,
    ("memory", "adaptive_inject"): False,
}


def run_uninstall(paths: Paths, *, yes: bool) -> None:
    service = service_for(paths)
    if not paths.data.is_dir() and not service.installed():
        say(f"skillmem has not been set up in {paths.data}, so there is nothing to undo.")
        return
    bullets("Uninstall will:", _steps(paths, service))
    if not yes and not ask("Go ahead?", default=False):
        raise SkillmemError("Nothing was changed.")
    with taking_turns(paths):
        halt(paths)
        with daemon_lock(paths.lock):
            # First, so that if we are interrupted no later daemon hides the skills again.
            problems = _switch_off(paths)
            outcome = Injector(paths).uninstall()
        problems += _remove_service(service)
        # A settings file that we could not edit still calls these, to load its dormant skills.
        if not outcome.problems:
            remove_launchers(paths)
    for note in outcome.notes:
        paragraph(note.message)
    if problems := [*(problem.message for problem in outcome.problems), *problems]:
        raise SkillmemError(
            "\n".join(["skillmem is uninstalled, except for this:", *problems])
            + "\nThen run `skillmemctl uninstall` again."
        )
    say("skillmem is uninstalled. Your agents' skills and settings are your own again.")
    bullets("It leaves these behind:", leftovers(paths))


def _steps(paths: Paths, service: Service) -> list[str]:
    manifest = load_manifest(paths)
    steps = ["Stop the daemon, and turn skillmem off in its config."]
    if service.installed():
        steps.append(f"Remove the {service.manager} service, {short(service.file, paths.home)}.")
    edited = (file for file, record in manifest.settings.items() if record.claims)
    steps += (f"Take skillmem's entries out of {short(file, paths.home)}." for file in edited)
    steps += (f"Delete {short(file, paths.home)}." for file in manifest.files)
    if manifest.placements:
        steps.append(f"Withdraw {counted(len(manifest.placements), 'link')} to library skills.")
    if manifest.tidied:
        steps.append(f"Take back {counted(len(manifest.tidied), 'change')} of `tidy`.")
    if manifest.adoptions:
        steps.append(f"Give back {counted(len(manifest.adoptions), 'adopted skill')}.")
    return steps


def _switch_off(paths: Paths) -> list[str]:
    try:
        if paths.config.exists():
            edit_config(paths.config, _OFF)
    except SkillmemError as error:
        return [str(error)]
    return []


def _remove_service(service: Service) -> list[str]:
    try:
        if service.installed():
            service.remove()
    except ServiceError as error:
        return [str(error)]
    return []
