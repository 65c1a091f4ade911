"""Scores and working sets from the engine's state, and the files that show the latest."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from heapq import merge
from pathlib import Path
from typing import Any

import anyio
import msgspec
from anyio.to_thread import run_sync

from skillmemd.atomic import write_atomic
from skillmemd.context.stacks import stack_named
from skillmemd.core.scoring import Stack
from skillmemd.core.shortlist import Field, Shelf, rank_leaders
from skillmemd.core.working_set import Board, Evidence, Row, lot, rank, score
from skillmemd.engine.agent_views import AgentViews
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.choices import StoredChoices
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.feedback import Feedback
from skillmemd.engine.opening import most_names
from skillmemd.engine.part import Clock, Part
from skillmemd.engine.project_choices import ProjectChoices
from skillmemd.engine.projects import Projects
from skillmemd.engine.troubles import Troubles
from skillmemd.errors import check_version
from skillmemd.model import Project, Skill, utc
from skillmemd.paths import Paths
from skillmemd.skills.table import SkillTable
from skillmemd.store.ledger import Ledger

FORMAT_VERSION = 1
_SCORES, _CONTEXT = "scores.toml", "context.toml"

#: By ref and digest, so that an edited skill is read again.
_Stacks = dict[tuple[str, str], Stack]


@dataclass
class Ranking(Part):
    _paths: Paths
    _now: Clock
    _troubles: Troubles
    _config: Configuring
    _choices: StoredChoices
    _chosen: ProjectChoices
    _ledger: Ledger
    _catalog: Cataloguing
    _projects: Projects
    _views: AgentViews
    _feedback: Feedback

    def __post_init__(self) -> None:
        #: Of the catalog's shared skills, and of its local ones.
        self._stacks: _Stacks = {}
        self._local_stacks: _Stacks = {}
        self._stacked = SkillTable()
        self._shelf = self._shelve(self._stacked)
        self._optional: dict[SkillTable, Shelf] = {}
        self._writing = anyio.Lock()

    def board(self, project: Project | None) -> Board:
        """The ranking now, with a row for every skill."""
        catalog = self._catalog.current
        calls_for = partial(catalog.calls_for, project=project)
        return rank(catalog.offered(project), project, self.evidence(project), (), calls_for)

    def leaders(
        self,
        project: Project | None,
        previous: Collection[str] = (),
        *,
        without: Callable[[Skill], bool] | None = None,
        scored: dict[str, Row] | None = None,
    ) -> Board:
        """The same set from only the rows that could lead, which is quicker in a large library.

        The refs in `previous` yield only to a clearly better skill.
        """
        catalog = self._catalog.current
        if self._shelf.skills is not catalog.shared.by_key:
            self._shelf = self._shelve(catalog.shared)
        field = Field(self._shelf, catalog.differences(project), without)
        calls_for = partial(catalog.calls_for, project=project)
        evidence = self.evidence(project)
        return rank_leaders(field, project, evidence, previous, calls_for, scored=scored)

    def best_optional(self, project: Project | None, scored: dict[str, Row]) -> list[str]:
        """The refs of the best skills in each group of `AgentViews.optional`, best first."""
        known, views, evidence = self._optional, self._views, self.evidence(project)
        self._optional = {t: known.get(t) or self._shelve(t) for t in views.optional}
        # Those that are linked, or about to be, rank high and need no naming. An agent that has
        # them all linked is told of none.
        linked = (len(view.linked) for view in views.current.values() if view.unlinked)
        config = self._config.current
        count = most_names(config.routing.directory_budget)
        count += max([config.memory.working_memory_max, *linked])
        boards = (
            rank_leaders(Field(shelf, {}), project, evidence, depth=count, scored=scored)
            for shelf in self._optional.values()
        )
        rows = merge(*(board.rows[:count] for board in boards), key=_order)
        return list(dict.fromkeys(row.skill_ref for row in rows))

    def score_of(self, skill: Skill, project: Project | None) -> float:
        return score(skill, project, self.evidence(project)).activation_level

    def available(self, skill: Skill, project: Project | None = None) -> bool:
        """Whether the model may be offered this skill."""
        return self.evidence(project).barred(skill) is None

    def evidence(self, project: Project | None = None) -> Evidence:
        """A view of live state, so it is for use on the loop and before the next `await`."""
        choices, chosen = self._choices.current, self._chosen.of(project)
        return Evidence(
            config=self._config.memory,
            now=self._now(),
            usage=self._ledger.totals.usage,
            signals=self._ledger.signals,
            visible_since=self._feedback.visible_since,
            first_seen=choices.first_seen,
            setup_at=choices.setup_at,
            purged_at=choices.purged_at,
            pins=chosen.pins,
            blocks=chosen.blocks,
            source_of=chosen.source_of,
            hidden=self._views.user_hidden,
            stack_of=self._stack_of,
        )

    async def start(self) -> None:
        await self.catalog_changed()

    async def catalog_changed(self) -> None:
        # Left to the first ranking, a large library would keep the loop busy for a while.
        shared, local = self._catalog.current.shared, self._catalog.current.local
        self._local_stacks = await run_sync(_read_stacks, local, self._local_stacks)
        if shared is not self._stacked:
            self._stacked, self._stacks = shared, await run_sync(_read_stacks, shared, self._stacks)
            self._shelf = await run_sync(self._shelve, shared)

    async def tick(self) -> None:
        if self._config.enabled:
            await self.save()

    async def save(self) -> None:
        """Write the current project's scoreboard and profile. We never read them back."""
        async with self._writing:
            config, project = self._config.memory, self._projects.current
            rows, moment = self.board(project).rows, utc(self._now())
            profile = {
                key: value for key, value in profile_of(project).items() if value is not None
            }

            def write() -> None:
                scoreboard = {
                    "working_memory_max": config.working_memory_max,
                    "threshold": config.threshold,
                    "computed_at": moment,
                    "scores": [
                        msgspec.structs.asdict(row) | {"last_computed": moment} for row in rows
                    ],
                }
                _write_toml(self._paths.memory / _SCORES, scoreboard)
                _write_toml(self._paths.memory / _CONTEXT, {"detected_at": moment, **profile})

            with self._troubles.catching("scores.toml"):
                await run_sync(write)

    async def purge(self) -> None:
        async with self._writing:
            for name in (_SCORES, _CONTEXT):
                await anyio.Path(self._paths.memory / name).unlink(missing_ok=True)

    def _stack_of(self, skill: Skill) -> Stack:
        version = (skill.ref, skill.digest)
        return self._stacks.get(version) or self._local_stacks.get(version) or _stack(skill)

    def _shelve(self, table: SkillTable) -> Shelf:
        return Shelf(table.by_key, self._stack_of)


def profile_of(project: Project | None) -> dict[str, Any]:
    known = project or Project("", "", "")
    return {
        "project_root": known.root or None,
        "project_id": known.id or None,
        "project_type": known.project_type,
        "frameworks": known.frameworks,
        "task_signals": known.task_signals,
        "build_system": known.build_system,
        "languages": known.languages,
    }


def _order(row: Row) -> tuple[float, float, bytes]:
    """That of `rank`, among skills that are no project's own."""
    return -row.activation_level, -row.recency, lot(row.skill_ref)


def _stack(skill: Skill) -> Stack:
    return stack_named(skill.ref, f"{skill.description}. {skill.triggers}")


def _read_stacks(table: SkillTable, known: _Stacks) -> _Stacks:
    skills = table.by_key.values()
    return {(s.ref, s.digest): known.get((s.ref, s.digest)) or _stack(s) for s in skills}


def _write_toml(path: Path, table: dict[str, Any]) -> None:
    with suppress(FileNotFoundError), path.open("rb") as file:
        found = re.search(rb"(?m)^version\s*=\s*(\d{1,9})", file.read(1024))
        check_version(path, found and int(found[1]), FORMAT_VERSION)
    write_atomic(path, msgspec.toml.encode({"version": FORMAT_VERSION, **table}))
