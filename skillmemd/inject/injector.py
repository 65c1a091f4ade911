"""Every change that skillmem makes to agents' folders and settings starts here.

All of it blocks. The caller must be the only writer: the daemon, or a client with its lock.
"""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from skillmemd.agents.registry import known_agents
from skillmemd.config import Config, edit_config, load_config
from skillmemd.core.plan import Outcome
from skillmemd.core.wants import Launch
from skillmemd.errors import SkillmemError
from skillmemd.inject import adopting, ownership, tidying, wiring
from skillmemd.inject.editing import set_entries
from skillmemd.inject.launch import launch_for
from skillmemd.inject.links import is_given_up, placed_folders, set_placements
from skillmemd.inject.manifest import Manifest, Run, Tidied, load_links, load_manifest
from skillmemd.inject.owned_files import set_files
from skillmemd.inject.views import Agents, View, survey, take_views
from skillmemd.inject.visibility import Wish, make_visible, place_links, set_switches
from skillmemd.model import Skill
from skillmemd.paths import Paths
from skillmemd.settings.snapshot import reading_once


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
        with reading_once():
            for agent in agents.values():
                ownership.meet(run.manifest, agent, launch, take_over=take_over)
            wiring.set_wiring(run, agents, launch, capture=capture)
        return run.finish()

    def foreign(self, agents: Agents, launch: Launch) -> list[str]:
        """The files that another machine's skillmem has wired. Changes nothing."""
        return ownership.foreign_files(load_manifest(self.paths), agents, launch)

    def catch_up(self, agents: Agents, launch: Launch, *, capture: bool) -> Outcome:
        """Finish interrupted moves, and keep the wiring in step with the config."""
        run = Run(self.paths)
        adopting.finish_moves(run)
        ownership.follow_saves(run.manifest, agents, launch)
        wiring.keep_in_step(run, agents, launch, capture=capture)
        return run.finish()

    def begin(self, agents: Agents, *, capture: bool = False, dry_run: bool = False) -> Run:
        """Open a pass for `apply`, with what others have saved since the last one taken in."""
        run, launch = Run(self.paths, dry=dry_run), launch_for(self.paths)
        if ownership.follow_saves(run.manifest, agents, launch):
            wiring.keep_in_step(run, agents, launch, capture=capture)
        return run

    def apply(
        self,
        run: Run,
        views: Mapping[str, View],
        skills: Sequence[Skill],
        wish: Wish,
        *,
        asked: bool = False,
        switches: bool = True,
    ) -> Outcome:
        """Make `wish` true. Library skills are placed once a set was wished or the user `asked`."""
        run.manifest.placing |= asked or wish.visible is not None
        run.manifest.exempt = sorted(wish.exempt)
        place_links(run, views, skills, wish)
        if switches:
            set_switches(run, views, wish)
        return run.finish()

    def switch(self, run: Run, views: Mapping[str, View], wish: Wish) -> Outcome:
        """Bring only the agents' settings to `wish`, once its links are in place."""
        set_switches(run, views, wish)
        return run.finish()

    def would_switch(self, views: Mapping[str, View], wish: Wish) -> bool:
        """Whether the wish asks for an edit of some settings file. Changes nothing."""
        set_switches(run := Run(self.paths, dry=True), views, wish)
        return bool(run.outcome.changes or run.outcome.problems)

    def adopt(self, chosen: Sequence[Skill], catalog: Sequence[Skill]) -> Outcome:
        run = Run(self.paths)
        adopting.adopt(run, chosen, catalog)
        return run.finish()

    def release(self, refs: Sequence[str]) -> Outcome:
        run = Run(self.paths)
        adopting.release(run, refs)
        return run.finish()

    def tidy(self, steps: Sequence[Tidied]) -> tuple[list[Tidied], Outcome]:
        run = Run(self.paths)
        return tidying.tidy(run, steps), run.finish()

    def untidy(
        self, wanted: Callable[[Tidied], bool], *, dry_run: bool = False
    ) -> tuple[list[Tidied], Outcome]:
        run = Run(self.paths, dry=dry_run)
        return tidying.undo(run, wanted), run.finish()

    def withdraw_dead_links(self) -> Outcome:
        """Remove our links to skills that are gone from a library that is still there."""
        run = Run(self.paths)
        alive = [
            path
            for path, placement in run.manifest.placements.items()
            if os.path.exists(placement.source)
            or not (
                os.access(placement.root, os.R_OK | os.X_OK)
                or is_given_up(self.paths, placement.root)
            )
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
        launch = launch_for(self.paths)
        ownership.follow_saves(run.manifest, self._agents(), launch)
        if config is None:
            set_entries(run, "hiding", {})
        else:
            agents, catalog = survey(self.paths, config, placed_folders(run.manifest))
            skills = catalog.offered(None)
            make_visible(run, take_views(agents, skills, run.manifest, launch), skills, Wish())
        shutil.rmtree(self.paths.briefings, ignore_errors=True)
        return run.finish()

    def uninstall(self) -> Outcome:
        """Take out all that we put in, and give adopted skills back."""
        run = Run(self.paths)
        manifest = run.manifest
        for agent in self._agents().values():
            ownership.claim_all(manifest, agent, launch_for(self.paths))
        manifest.placing, manifest.wired, manifest.steady, manifest.projects = False, {}, None, {}
        # Switches go first: if we are stopped, no skill is left off with nothing to name it.
        set_entries(run, "hiding", {})
        tidying.undo(run)
        adopting.release(run, list(manifest.adoptions))
        set_placements(run, {})
        set_entries(run, "wiring", {})
        set_files(run, {})
        if not run.outcome.problems:
            shutil.rmtree(self.paths.briefings, ignore_errors=True)
        return run.finish()

    def _agents(self) -> Agents:
        """Every agent that is installed, also when the config cannot be read."""
        config = Config()
        with suppress(SkillmemError):
            config, _ = load_config(self.paths.config)
        return {n: a for n, a in known_agents(config, self.paths.home).items() if a.present()}

    def placed(self) -> frozenset[str]:
        """The folders of our links and copies."""
        return placed_folders(self.links())

    def links(self) -> Manifest:
        """`load_links`, with none if the manifest cannot be read."""
        try:
            return load_links(self.paths)
        except SkillmemError:
            return Manifest()
