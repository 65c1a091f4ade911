"""Checks of the skills, as each agent will take them."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from skillmemd.config import Config
from skillmemd.inject.launch import launch_for
from skillmemd.inject.manifest import load_manifest
from skillmemd.inject.views import Agents, in_library, take_views
from skillmemd.paths import Paths
from skillmemd.skills.catalog import Catalog
from skillmemd.store.choices import load_choices

WATCH_LIMIT = Path("/proc/sys/fs/inotify/max_user_watches")
#: Editors and the agents themselves draw on the same limit.
_OUR_SHARE_OF_WATCHES = 0.5


def unreadable_faults(paths: Paths, catalog: Catalog) -> Iterator[str]:
    read = _folders_read(catalog)
    # The daemon's first start makes the library.
    yet_to_come = not os.path.lexists(paths.library) and not load_choices(paths).first_seen
    for problem in catalog.problems:
        if yet_to_come and problem.path == str(paths.library):
            continue
        dangling = os.path.islink(problem.path) and not os.path.exists(problem.path)
        if os.path.dirname(problem.path) not in read and not dangling:
            yield problem.message


def clash_faults(catalog: Catalog) -> Iterator[str]:
    # The catalog has only one complaint about a skill that it did read.
    read = _folders_read(catalog)
    return (p.message for p in catalog.problems if os.path.dirname(p.path) in read)


def _folders_read(catalog: Catalog) -> set[str]:
    return {copy.folder for skill in catalog.skills.values() for copy in skill.copies}


def rejection_faults(agents: Agents, catalog: Catalog) -> Iterator[str]:
    for skill in catalog.skills.values():
        for copy in skill.copies:
            offered = in_library(skill) and copy is skill.copies[0]
            for agent in (agents[name] for name in (agents if offered else copy.agents)):
                if reason := agent.rejection(skill, copy.faults):
                    yield f"{agent.title} would refuse {copy.folder}: {reason}"


def listing_faults(paths: Paths, config: Config, agents: Agents, catalog: Catalog) -> Iterator[str]:
    views = take_views(agents, catalog.offered(None), load_manifest(paths), launch_for(paths))
    cure = "Turn the working set on with `skillmemctl enable` and `skillmemctl set-adaptive on`."
    if config.memory.enabled and config.memory.adaptive_inject:
        cure = "Raise the agent's budget, or `skillmemctl adopt` skills, which the hook then names."
    for name, view in views.items():
        size = view.agent.listing_size([s for s in view.groups["listed"] if view.lists(s)], ())
        if view.budget is not None and size > view.budget and not view.shortened:
            yield (
                f"The skills of {agents[name].title} take about {size:,} characters, and it may "
                f"have room for only {view.budget:,}, so it leaves some out. {cure}"
            )


def way_back_faults(config: Config, agents: Agents) -> Iterator[str]:
    if config.memory.enabled and config.memory.adaptive_inject:
        for agent in agents.values():
            if reason := agent.load_fault():
                yield f"Nothing is turned off in {agent.title}: {reason}"


def watch_faults(catalog: Catalog, limit_file: Path = WATCH_LIMIT) -> Iterator[str]:
    if sys.platform != "linux" or not limit_file.exists():
        return
    needed = len({os.path.dirname(real) for real in catalog.files})
    limit = int(limit_file.read_text())
    if needed > limit * _OUR_SHARE_OF_WATCHES:
        yield (
            f"Watching the skills takes about {needed} of the {limit} inotify watches that all "
            f"your programs share. Run `sudo sysctl fs.inotify.max_user_watches={needed * 8}`."
        )
