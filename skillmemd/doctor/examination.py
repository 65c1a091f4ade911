"""Every check that can be made from the files, in the order shown."""

from collections.abc import Callable, Iterable
from functools import partial

from skillmemd.config import Config, load_config
from skillmemd.doctor import memory, skills, wiring
from skillmemd.doctor.check import Check, run_check
from skillmemd.errors import SkillmemError
from skillmemd.inject.injector import Injector
from skillmemd.inject.views import survey
from skillmemd.model import Project
from skillmemd.paths import Paths


def examine(
    paths: Paths,
    now: float,
    *,
    daemon_up: bool,
    watch_trouble: str = "",
    project: Project | None = None,
) -> list[Check]:
    """Blocks, and changes nothing. `watch_trouble` is what the daemon's watcher has run into."""
    try:
        config, config_faults = load_config(paths.config)
        config_faults = [f"{warning} Correct or remove it." for warning in config_faults]
    except SkillmemError as error:
        config, config_faults = Config(), [str(error)]
    agents, catalog = survey(paths, config, Injector(paths).placed(), project)
    hooks = "reach the daemon" if daemon_up else "run; with no daemon, none could be answered"
    untrusted = [agent.setup_advice() for agent in agents.values() if not agent.hooks_trusted()]
    checks: list[tuple[str, Callable[[], Iterable[str]], str]] = [
        ("config", lambda: config_faults, f"{paths.config} is valid."),
        ("memory folder", partial(memory.folder_faults, paths), f"{paths.memory} is writable."),
        ("event log", partial(memory.log_faults, paths), memory.sound_logs_message(paths)),
        ("archive", partial(memory.archive_faults, paths), "Every file reads to its end."),
        ("scores", partial(memory.scores_faults, paths), "scores.toml parses, or is yet to come."),
        (
            "consolidation",
            partial(memory.consolidation_faults, paths, config, now),
            "It is not overdue.",
        ),
        (
            "hooks",
            partial(wiring.hook_faults, paths, config, agents, project, daemon_up=daemon_up),
            "\n".join([f"They are installed, and {hooks}.", *untrusted])
            if agents
            else "No agent is installed.",
        ),
        (
            "way back",
            partial(skills.way_back_faults, config, agents),
            "Whatever is hidden can be loaded.",
        ),
        (
            "watch limits",
            lambda: [watch_trouble] if watch_trouble else skills.watch_faults(catalog),
            "There is room to watch every skill.",
        ),
        ("dangling links", partial(wiring.dangling_faults, paths, agents), "There are none."),
        ("manifest", partial(wiring.drift_faults, paths), "All that we placed is as we left it."),
        ("unreadable skills", partial(skills.unreadable_faults, paths, catalog), "There are none."),
        ("name clashes", partial(skills.clash_faults, catalog), "There are none."),
        ("rejected skills", partial(skills.rejection_faults, agents, catalog), "There are none."),
        (
            "skipped or cut",
            lambda: (problem.message for problem in skills.lost_text_faults(agents, catalog)),
            "No skill is hidden in a category folder, or loses its description.",
        ),
        ("orphaned choices", partial(skills.orphan_faults, paths, catalog), "There are none."),
        (
            "listing budget",
            partial(skills.listing_faults, paths, config, agents, catalog),
            "Each agent has room for its list.",
        ),
    ]
    return [run_check(*check) for check in checks]


def repair_alone(paths: Paths) -> None:
    """The safe repairs, for a client that holds the daemon's lock."""
    memory.repair_files(paths)
    memory.repair_logs(paths)
    try:
        config, _ = load_config(paths.config)
    except SkillmemError:
        # Which agents are wanted, and how, is in the config.
        return
    wiring.repair(paths, config, survey(paths, config, ())[0])
