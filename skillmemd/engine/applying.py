"""Carrying out a wish: only what differs from the last one, while nothing else has changed."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from anyio.to_thread import run_sync
from msgspec.structs import replace

from skillmemd.core.plan import LINKING, Outcome
from skillmemd.engine.agent_views import AgentViews
from skillmemd.inject.injector import Injector
from skillmemd.inject.manifest import ProjectNeeds, Run, Settled, Steady, manifest_path
from skillmemd.inject.views import Agents
from skillmemd.inject.visibility import Wish, switch_basis
from skillmemd.model import Skill


class Order(NamedTuple):
    wish: Wish
    #: What the manifest is to keep of the wish's reasons.
    steady: Steady | None
    needs: dict[str, ProjectNeeds]
    asked: bool


@dataclass
class Applying:
    """Only `Placing` uses it, under its lock."""

    _injector: Injector
    _views: AgentViews

    def __post_init__(self) -> None:
        #: By agent, the `switch_basis` that its settings are known to meet. None after a pass
        #: that failed or was only planned: the views' manifest may then not be the saved one.
        self._switched: dict[str, object] | None = None
        #: From the last pass. It holds for as long as `_switched` does.
        self._settled: Settled | None = None
        #: The refs whose links are known to be gone, though a full disk left them in the manifest.
        self._unrecorded: set[str] = set()

    async def begin(self, agents: Agents, *, capture: bool, dry_run: bool) -> Run:
        self._switched = None
        return await run_sync(
            lambda: self._injector.begin(agents, capture=capture, dry_run=dry_run)
        )

    async def changes(self, order: Order, own: Sequence[Skill]) -> tuple[Outcome, bool]:
        """For views that are current. Also says whether that was all there is to do."""
        views, switched, self._switched = self._views, self._switched, None
        if switched is None:
            return Outcome(), False

        def work() -> tuple[Run, Outcome]:
            run = _noting(Run(self._injector.paths, saved=views.manifest), order)
            run.settled = self._settled
            return run, self._injector.apply(
                run, views.current, views.skills, order.wish, asked=order.asked, switches=False
            )

        run, outcome = await run_sync(work)
        self._settled = run.settled
        self._sift_deleted(outcome)
        await views.relink(run.manifest, outcome)
        if outcome.problems:
            return outcome, False
        bases = await run_sync(self._bases, order.wish, order.wish.skipped)
        programs = {name: views.agents[name].program for name in bases}
        differing = {programs[name] for name in bases if switched.get(name) != bases[name]}
        # Folders of one program may share a file, whose entries are the wishes of them all.
        if due := {name for name in bases if programs[name] in differing}:
            # Whose each entry is was settled for these very files, and needs no second look.
            if not await run_sync(views.hold_settings):
                return outcome, False
            run = Run(self._injector.paths, saved=views.manifest)
            run.outcome, wish = outcome, replace(order.wish, skipped=frozenset(views.current) - due)
            await run_sync(self._injector.switch, run, views.current, wish)
            await views.read(views.agents, views.skills, own, run.manifest, settings_alone=True)
        self._switched = None if outcome.problems or run.overtaken else switched | bases
        return outcome, True

    async def all_of(self, run: Run, order: Order, own: Sequence[Skill], done: Outcome) -> Outcome:
        """`run` is from `begin`, and `done` is what `changes` has made of this order."""
        views, wish = self._views, order.wish
        outcome = await run_sync(
            lambda: self._injector.apply(
                _noting(run, order), views.current, views.skills, wish, asked=order.asked
            )
        )
        if run.dry:
            return outcome
        self._settled = run.settled
        self._sift_deleted(outcome)
        if all(change.action in LINKING for change in outcome.changes):
            await views.relink(run.manifest, outcome)
        else:
            await views.read(views.agents, views.skills, own, run.manifest)
        if not (outcome.problems or run.overtaken):
            self._switched = await run_sync(lambda: self._bases(wish, self._owed(wish)))
        deleted = list(dict.fromkeys([*done.deleted, *outcome.deleted]))
        return replace(outcome, changes=done.changes + outcome.changes, deleted=deleted)

    def _sift_deleted(self, outcome: Outcome) -> None:
        """A link that we took away, or whose loss we have counted, is no news of the user."""
        outcome.deleted = [ref for ref in outcome.deleted if ref not in self._unrecorded]
        manifest = str(manifest_path(self._injector.paths))
        if any(problem.path == manifest for problem in outcome.problems):
            changed = (os.path.basename(c.path) for c in outcome.changes if c.action in LINKING)
            self._unrecorded.update(changed, outcome.deleted)
        else:
            self._unrecorded.clear()

    def _owed(self, wish: Wish) -> frozenset[str]:
        """The agents that were left out, unless they lack nothing for it."""
        views = self._views.current
        only_they = replace(wish, skipped=frozenset(views.keys() - wish.skipped))
        lacking = wish.skipped and self._injector.would_switch(views, only_they)
        return wish.skipped if lacking else frozenset()

    def _bases(self, wish: Wish, without: frozenset[str]) -> dict[str, object]:
        views = self._views.current
        return {name: switch_basis(views[name], wish) for name in views.keys() - without}


def _noting(run: Run, order: Order) -> Run:
    run.manifest.steady, run.manifest.projects = order.steady, order.needs
    return run
