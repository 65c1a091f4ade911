"""From advice on single skills to a few groups, each with one command."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from skillmemd.command_lines import ctl_command
from skillmemd.core.recommend import Recommendation, shortlist

#: Of the groups that drop skills, and as many of the others.
MOST_GROUPS = 5
#: The skills that one command names singly.
MOST_NAMED = 10


class Facts(NamedTuple):
    """Skills are named by their refs."""

    #: The kind and name of a skill's source.
    source_of: Callable[[str], tuple[str, str]]
    #: Whether these skills are just what the plugin's name stands for in a command.
    are_all_of: Callable[[str, Sequence[str]], bool]
    saving_by_block: Callable[[Sequence[str]], int]
    #: By plugin, the characters that turning it off saves, where that breaks nothing.
    can_go: Mapping[str, int]
    free_pins: int


def grouped(advice: Sequence[Recommendation], facts: Facts) -> list[Recommendation]:
    """The largest gain first. The rows of one group follow each other."""
    groups = defaultdict(list)
    for one in _within(facts.free_pins, shortlist(advice, per_kind=len(advice))):
        groups[facts.source_of(one.skill), one.verb].append(one)
    dropping: list[list[Recommendation]] = []
    adding: list[list[Recommendation]] = []
    for (source, verb), members in groups.items():
        (dropping if verb == "block" else adding).append(_group(source, verb, members, facts))
    dropping.sort(key=lambda rows: (-rows[0].saves, -len(rows)))
    chosen = (*adding[:MOST_GROUPS], *dropping[:MOST_GROUPS])
    return [row for rows in sorted(chosen, key=lambda rows: -rows[0].saves) for row in rows]


def _within(free_pins: int, advice: Iterable[Recommendation]) -> Iterable[Recommendation]:
    """`pin` refuses more skills than the set holds."""
    pinned: set[str] = set()
    for one in advice:
        if one.verb == "pin":
            if len(pinned.union(one.names)) > free_pins:
                continue
            pinned.update(one.names)
        yield one


def _group(
    source: tuple[str, str], verb: str, members: Sequence[Recommendation], facts: Facts
) -> list[Recommendation]:
    (kind, name), refs = source, _names(members)
    whole = kind == "plugin" and verb != "adopt" and facts.are_all_of(name, refs)
    if not whole:
        members = members[:MOST_NAMED]
        refs = _names(members)
    if whole and verb == "block" and name in facts.can_go:
        command, characters = ctl_command("tidy --yes", only=name), facts.can_go[name]
    else:
        command = ctl_command(verb, *(() if verb == "inject" else (name,) if whole else refs))
        characters = facts.saving_by_block(refs) if verb == "block" else 0
    return [replace(one, command=command, group=name, saves=characters) for one in members]


def _names(members: Sequence[Recommendation]) -> list[str]:
    return sorted({name for one in members for name in one.names})
