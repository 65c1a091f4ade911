"""Pins and blocks as dated choices, which give the same result in any order of arrival."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

#: Of two choices made at one moment, the one that is further right here wins.
Verb = Literal["unpin", "unblock", "pin", "block"]
_VERBS: tuple[Verb, ...] = ("unpin", "unblock", "pin", "block")
#: The user's choice for all projects, the user's for one, or the project's shared file.
Source = Literal["global", "project", "shared"]


class Choice(Struct, frozen=True, omit_defaults=True):
    choice: Verb
    #: A `Skill.key`.
    skill: str
    at: float
    #: One of `Project.keys`, or empty for all projects.
    project: str = ""


class Standing(NamedTuple):
    #: Oldest first.
    pins: tuple[str, ...] = ()
    blocks: frozenset[str] = frozenset()


class InForce(NamedTuple):
    """What holds in one project, by `Skill.key`. No skill is in both."""

    pins: Mapping[str, Source]
    blocks: Mapping[str, Source]

    def source_of(self, key: str) -> Source:
        return self.pins.get(key) or self.blocks[key]


def merged(known: Iterable[Choice], others: Iterable[Choice]) -> tuple[Choice, ...]:
    """The latest of each verb for each skill and project, oldest first."""
    ordered = sorted((*known, *others), key=lambda one: (one.at, _VERBS.index(one.choice)))
    latest = {_subject(one): one for one in ordered}
    return tuple(dict.fromkeys(one for one in ordered if latest[_subject(one)] == one))


def made(
    known: Sequence[Choice], verb: Verb, skills: Iterable[str], project: str, now: float
) -> list[Choice]:
    """New choices. Each comes after all that are known of its skill, whatever the clocks say."""
    last = {one.skill: math.nextafter(one.at, math.inf) for one in known}
    return [Choice(verb, skill, max(now, last.get(skill, 0.0)), project) for skill in skills]


def standing(known: Iterable[Choice], projects: Collection[str] = ("",)) -> Standing:
    """What the choices for these projects come to. A pin lifts a block, and a block a pin."""
    pins: dict[str, None] = {}
    blocks: set[str] = set()
    for one in known:
        if one.project not in projects:
            continue
        if one.choice == "pin":
            pins[one.skill] = None
        elif one.choice != "unblock":
            pins.pop(one.skill, None)
        if one.choice == "block":
            blocks.add(one.skill)
        elif one.choice != "unpin":
            blocks.discard(one.skill)
    return Standing(tuple(pins), frozenset(blocks))


def in_force(everywhere: Standing, here: Standing, shared: Standing) -> InForce:
    """The user's blocks come first, then the user's pins, and only then the shared file."""
    pins: dict[str, Source] = {}
    blocks: dict[str, Source] = {}
    layers: list[tuple[dict[str, Source], Iterable[str], Source]] = [
        (blocks, everywhere.blocks, "global"),
        (blocks, here.blocks, "project"),
        (pins, everywhere.pins, "global"),
        (pins, here.pins, "project"),
        (blocks, shared.blocks, "shared"),
        (pins, shared.pins, "shared"),
    ]
    for chosen, keys, source in layers:
        chosen.update({key: source for key in keys if key not in pins and key not in blocks})
    return InForce(pins, blocks)


def _subject(one: Choice) -> tuple[Verb, str, str]:
    return one.choice, one.skill, one.project
