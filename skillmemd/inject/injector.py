"""Every change that skillmem makes to agents' folders and settings starts here.

All of it blocks. The caller must be the only writer: the daemon, or a client with its lock.
"""

import os
from collections.abc import Sequence

from skillmemd.config import edit_config, load_config
from skillmemd.core.plan import Outcome
from skillmemd.core.wants import Launch
from skillmemd.errors import SkillmemError
from skillmemd.inject import adopting, wiring
from skillmemd.inject.arranging import Wish, arrange
from skillmemd.inject.editing import set_entries
from skillmemd.inject.links import placed_folders, set_placements
from skillmemd.inject.manifest import Run, Steady, load_manifest
from skillmemd.inject.owned_files import set_files
from skillmemd.inject.views import Agents, survey
from skillmemd.model import Skill
from skillmemd.paths import Paths


class Injector:
    def __init__(self, paths: Paths) -> None:
        self.paths = paths

    def wire(
        self,
        agents: Agents,
        launch: Launch,
        *,
        capture: bool = False,
        dry_run: bool = False,
        take_over: bool = False,
    ) -> Outcome:
        """Give these agents, and no others, our hooks and MCP server."""
        run = Run(self.paths, dry=dry_run)
        if take_over:
            wiring.take_over(run, agents, launch)
        wiring.set_wiring(run, agents, launch, capture=capture)
        return run.finish()

    def foreign(self, agents: Agents, launch: Launch) -> list[str]:
        """The files that another machine's skillmem has wired. Changes nothing."""
        return wiring.foreign_files(load_manifest(self.paths), agents, launch)

    def catch_up(self, agents: Agents, launch: Launch, *, capture: bool) -> Outcome:
        """Finish interrupted moves, and keep the wiring in step with the config."""
        run = Run(self.paths)
        adopting.finish_moves(run)
        wiring.keep_in_step(run, agents, launch, capture=capture)
        return run.finish()

    def apply(
        self,
        agents: Agents,
        skills: Sequence[Skill],
        wish: Wish,
        *,
        steady: Steady | None = None,
        asked: bool = False,
        dry_run: bool = False,
    ) -> Outcome:
        """Make `wish` true. Library skills are placed once a set was wished or the user `asked`."""
        run = Run(self.paths, dry=dry_run)
        run.manifest.placing |= asked or wish.visible is not None
        run.manifest.steady, run.manifest.exempt = steady, sorted(wish.exempt)
        arrange(run, agents, skills, wish)
        return run.finish()

    def adopt(self, chosen: Sequence[Skill], catalog: Sequence[Skill]) -> Outcome:
        run = Run(self.paths)
        adopting.adopt(run, chosen, catalog)
        return run.finish()

    def release(self, refs: Sequence[str]) -> Outcome:
        run = Run(self.paths)
        adopting.release(run, refs)
        return run.finish()

    def withdraw_dead_links(self) -> Outcome:
        """Remove our links to skills that are gone from a library that is still there."""
        run = Run(self.paths)
        alive = [
            path
            for path, placement in run.manifest.placements.items()
            if os.path.exists(placement.source) or not os.access(placement.root, os.R_OK | os.X_OK)
        ]
        set_placements(run, {}, alive)
        return run.finish()

    def restore(self) -> Outcome:
        """With no daemon: turn adaptive injection off, and make every skill visible again."""
        run = Run(self.paths)
        # The config goes first: after a kill, the next start finishes the job and undoes none.
        config = None
        try:
            config, _ = load_config(self.paths.config)
            if config.memory.adaptive_inject:
                edit_config(self.paths.config, {("memory", "adaptive_inject"): False})
        except SkillmemError as error:
            run.fail(self.paths.config, error)
        adopting.finish_moves(run)
        if config is None:
            set_entries(run, "hiding", {})
        else:
            agents, catalog = survey(self.paths, config, placed_folders(run.manifest))
            arrange(run, agents, list(catalog.skills.values()), Wish())
        return run.finish()

    def uninstall(self) -> Outcome:
        """Take out all that we put in, and give adopted skills back."""
        run = Run(self.paths)
        manifest = run.manifest
        manifest.placing, manifest.wired, manifest.steady = False, {}, None
        # Hiding goes first: if we are stopped, no skill is left hidden without its way back.
        set_entries(run, "hiding", {})
        adopting.release(run, list(manifest.adoptions))
        set_placements(run, {})
        set_entries(run, "wiring", {})
        set_files(run, {})
        return run.finish()

    def placed(self) -> frozenset[str]:
        """The folders of our links and copies."""
        try:
            return placed_folders(load_manifest(self.paths))
        except SkillmemError:
            return frozenset()
