"""Where library skills go, and the steps from the present links and copies to the wanted ones."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from skillmemd.errors import SkillmemError
from skillmemd.model import Problem

Action = Literal[
    "link", "unlink", "copy", "refresh", "trash", "add", "remove", "write", "delete", "move", "keep"
]
#: Those that change only our links and copies.
LINKING: frozenset[Action] = frozenset({"link", "unlink", "copy", "refresh", "trash"})


class Change(Struct, frozen=True):
    action: Action
    path: str
    agent: str = ""
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.action} {self.path}" + (f": {self.detail}" if self.detail else "")


class Outcome(Struct):
    changes: list[Change] = []
    #: What could not be done, each with its cure.
    problems: list[Problem] = []
    #: What was left alone because the user had changed it.
    notes: list[Problem] = []
    #: The library skills whose link or copy the user had deleted.
    deleted: list[str] = []

    def settled(self) -> list[Change]:
        """The changes, or an error if something could not be done."""
        if not self.problems:
            return self.changes
        messages = list(dict.fromkeys(problem.message for problem in self.problems))
        if self.changes:
            messages.append(f"Other changes, which did go through: {len(self.changes)}.")
        raise SkillmemError("\n".join(messages), code="incomplete")


class Folder(Struct, frozen=True):
    """An agent's first folder of skills."""

    path: str
    agent: str
    #: Every agent that reads it, that one included.
    readers: frozenset[str]
    copies: bool = False


class Placement(Struct, frozen=True, omit_defaults=True):
    """A link to a library skill, or a copy of it."""

    ref: str
    source: str
    #: The library folder that holds `source`.
    root: str
    agent: str
    #: The content of a copy; empty for a link.
    digest: str = ""


class Found(Struct, frozen=True):
    """What is at a path: a link and its target, a folder and its digest, or something else."""

    kind: Literal["link", "folder", "other"]
    mark: str = ""


class PlacementPlan(Struct, frozen=True):
    withdraw: list[str]
    place: list[str]
    #: What is ours once the plan is applied.
    placements: dict[str, Placement]
    #: Copies of ours that the user has changed, and that should have been replaced or withdrawn.
    edited: list[str]
    #: Wanted, but somebody else's file is there.
    occupied: list[str]


def choose_folders(
    folders: Sequence[Folder], wanting: Collection[str], meeting: Collection[str]
) -> list[Folder]:
    """Where to put a skill so that each agent in `wanting` meets it, and only once if that can be.

    `meeting` are the agents that already find it somewhere.
    """
    met, chosen = set(meeting), []
    # A folder that several agents read goes first, and spares the others their own.
    for folder in sorted(folders, key=lambda folder: -len(folder.readers)):
        if folder.agent in wanting and folder.agent not in met:
            chosen.append(folder)
            met |= folder.readers
    return chosen


def is_intact(placement: Placement, found: Found | None) -> bool:
    if placement.digest:
        return found == Found("folder", placement.digest)
    return found == Found("link", placement.source)


def plan_placements(
    wanted: Mapping[str, Placement],
    placed: Mapping[str, Placement],
    found: Mapping[str, Found | None],
    untouched: Iterable[str] = (),
) -> PlacementPlan:
    """Only what `placed` lists, and is still as we made it, is ever withdrawn."""
    frozen = set(untouched)
    plan = PlacementPlan([], [], {p: placed[p] for p in placed if p in frozen}, [], [])
    for path in sorted((wanted.keys() | placed.keys()) - frozen):
        want, have, there = wanted.get(path), placed.get(path), found.get(path)
        if have and is_intact(have, there):
            if want and is_intact(want, there):
                plan.placements[path] = want
                continue
            plan.withdraw.append(path)
        elif have and have.digest and there and there.kind == "folder":
            plan.placements[path] = have
            plan.edited.append(path)
            continue
        elif there:
            if want and not is_intact(want, there):
                plan.occupied.append(path)
            continue
        if want:
            plan.place.append(path)
            plan.placements[path] = want
    return plan
