"""Checks of the skills, as each agent will take them."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from skillmemd.command_lines import ctl_command
from skillmemd.config import Config
from skillmemd.inject.launch import launch_for
from skillmemd.inject.manifest import load_manifest
from skillmemd.inject.views import Agents, in_library, take_views
from skillmemd.model import Problem
from skillmemd.paths import Paths
from skillmemd.skills.catalog import Catalog
from skillmemd.store.choices import load_choices

WATCH_LIMIT = Path("/proc/sys/fs/inotify/max_user_watches")
#: Editors and the agents themselves draw on the same limit.
_OUR_SHARE_OF_WATCHES = 0.5
_DESCRIPTION_FAULTS = {
    "cut-at-hash": "Agents cut the description in {} at ` #`, which starts a comment. Quote it.",
    "misplaced-description": (
        "Agents do not find the description in {}. Make it a `description:` line of its own in "
        "the front matter, between two lines of `---` at the very top."
    ),
}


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


def overlooked_faults(agents: Agents, catalog: Catalog) -> Iterator[Problem]:
    for copy, name in catalog.overlooked():
        yield Problem(
            copy.real,
            f"{agents[name].title} will never list {copy.folder}: it does not look into category "
            f"folders. Move or link that skill straight into {copy.root.path}.",
        )


def description_faults(catalog: Catalog) -> Iterator[Problem]:
    for skill in catalog.skills.values():
        # The user cannot mend a plugin.
        for copy in () if skill.plugin else skill.copies:
            for fault in copy.faults:
                if fault in _DESCRIPTION_FAULTS:
                    yield Problem(copy.real, _DESCRIPTION_FAULTS[fault].format(copy.real))


def lost_text_faults(agents: Agents, catalog: Catalog) -> list[Problem]:
    """What skillmem reads, and an agent does not."""
    return [*overlooked_faults(agents, catalog), *description_faults(catalog)]


def orphan_faults(paths: Paths, catalog: Catalog) -> Iterator[str]:
    choices = load_choices(paths)
    # A project's or a plugin's skill may just not be on offer here.
    gone = {key for key in choices.first_seen if not {"/", ":"} & set(key)} - catalog.skills.keys()
    for verb, keys in (("pin", choices.pins), ("block", choices.blocks)):
        for key in () if catalog.unavailable else sorted(gone.intersection(keys)):
            yield (
                f"The {verb} of {key} is orphaned: no skill has that name any more. If you renamed "
                f"it, {verb} the new name. Then run `{ctl_command('un' + verb, key)}`."
            )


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
