"""Checks of what we put into agents: hooks, entries and links."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from skillmemd.command_lines import ctl_command
from skillmemd.config import Config
from skillmemd.core.entries import Contents
from skillmemd.core.plan import Outcome, is_intact
from skillmemd.doctor.memory import FIX
from skillmemd.errors import SkillmemError
from skillmemd.inject.injector import Injector
from skillmemd.inject.launch import launch_for, wants_capture
from skillmemd.inject.links import look_at
from skillmemd.inject.manifest import digest, load_manifest
from skillmemd.inject.views import Agents
from skillmemd.model import Project
from skillmemd.paths import Paths
from skillmemd.protocol import PROBE, PROBE_REPLY
from skillmemd.settings.document import read_settings
from skillmemd.settings.files import read_bytes

_PATIENCE_S = 20


def hook_faults(
    paths: Paths, config: Config, agents: Agents, project: Project | None, *, daemon_up: bool
) -> Iterator[str]:
    for agent in agents.values():
        for place in (None, *[project] * bool(project)):
            if stopped := agent.hooks_stopped(place):
                yield f"{agent.title}: {stopped}"
    launch, wired = launch_for(paths), load_manifest(paths).wired
    chosen = {name: agent for name, agent in agents.items() if name in wired}
    for name, agent in agents.items():
        if name not in wired and agent.wiring(launch, capture=False):
            yield f"{agent.title} is not connected to skillmem. Run `skillmemctl setup`."
    plan = Injector(paths).wire(chosen, launch, capture=wants_capture(config), dry_run=True)
    yield from (problem.message for problem in plan.problems)
    for change in plan.changes:
        yield f"Our hooks or MCP server in {change.path} are missing or outdated. Run {FIX}."
    for name, agent in chosen.items():
        if not agent.has_hooks:
            continue
        if not (plan.changes or plan.problems or agent.hooks_in_place(launch)):
            yield f"{agent.title}: {overruled_hooks(plan)}"
        # With no daemon to answer, the exit status is all there is, and `|| true` would hide it.
        through_shell = ("/bin/sh", "-c", launch.hook_command(name, "start"))
        reply = _call(through_shell if daemon_up else (*launch.hook, name, "start"))
        if reply is None or (daemon_up and reply != PROBE_REPLY):
            failure = "did not reach the daemon" if daemon_up else "does not run"
            yield f"The hook of {agent.title} {failure}. {FIX} writes {paths.bin} again."


def overruled_hooks(wired: Outcome) -> str:
    """For an agent that lacks our hooks although the wiring went through."""
    reasons = " ".join(note.message for note in wired.notes)
    return f"skillmem's hooks are not in place. {reasons} Correct that, then run {FIX}."


def _call(command: tuple[str, ...]) -> bytes | None:
    # An agent gives its hooks next to no environment.
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(
            command, input=PROBE, capture_output=True, env={}, timeout=_PATIENCE_S, check=True
        ).stdout
    return None


def drift_faults(paths: Paths) -> Iterator[str]:
    manifest = load_manifest(paths)
    cure = f"Run {FIX}, with the daemon started."
    for file, record in manifest.settings.items():
        try:
            contents = Contents(read_settings(Path(file)) if record.claims else {})
        except SkillmemError as error:
            yield str(error)
            continue
        if lost := sum(not contents.holds(claim) for claim in record.claims):
            yield f"{lost} of our entries in {file} are gone or changed. {cure}"
    for file, owned in manifest.files.items():
        content = read_bytes(Path(file))
        if content is None or digest(content) not in owned.digests:
            yield f"{file} is not as we wrote it. Move it away if it is there, then run {FIX}."
    for path, placement in manifest.placements.items():
        found = look_at(path, digest=bool(placement.digest))
        if is_intact(placement, found):
            continue
        if placement.digest and found and found.kind == "folder":
            yield f"The copy {path} was edited. Carry that over to {placement.source}; delete it."
        else:
            yield f"{path} is gone or was replaced. {cure}"
    for ref, adoption in manifest.adoptions.items():
        if adoption.state != "held":
            yield f"The move of {ref} was interrupted. Run {FIX}."
        elif not os.path.isdir(kept_at := adoption.moves[0].kept_at):
            yield (
                f"The adopted skill {kept_at} is gone. Put it back, or run "
                f"`{ctl_command('release', ref)}` to forget it."
            )


def dangling_faults(paths: Paths, agents: Agents) -> Iterator[str]:
    ours = Injector(paths).placed()
    folders = {paths.library, *(d.path for agent in agents.values() for d in agent.skill_dirs())}
    for folder in sorted(filter(os.path.isdir, folders)):
        for link in sorted(folder.iterdir()):
            if link.is_symlink() and not os.path.exists(link):
                cure = f"run {FIX}" if str(link) in ours else "remove the link, which is not ours"
                if str(link) in ours and not link.readlink().parent.exists():
                    cure = "correct `paths` under [library] in the config"
                yield f"{link} leads to {link.readlink()}, which is gone. Put that back, or {cure}."


def repair(paths: Paths, config: Config, agents: Agents) -> None:
    """Put back our wiring and withdraw our dead links. The caller is the only writer."""
    with suppress(SkillmemError):
        injector, launch, capture = Injector(paths), launch_for(paths), wants_capture(config)
        injector.catch_up(agents, launch, capture=capture)
        wired = load_manifest(paths).wired
        chosen = {name: agent for name, agent in agents.items() if name in wired}
        injector.wire(chosen, launch, capture=capture)
        injector.withdraw_dead_links()
