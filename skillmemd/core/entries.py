"""Which entries of a settings file are ours, and which of them to add or withdraw."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct

from skillmemd.core.wants import Entry

Keys = tuple[str, ...]
Purpose = Literal["wiring", "hiding", "tidying"]
Identity = tuple[Keys, bool, str]


class Claim(Struct, frozen=True, omit_defaults=True, gc=False):
    """An entry that we wrote, or want to. It is ours only while the file holds this very value."""

    keys: Keys
    value: Any
    agent: str
    purpose: Purpose = "hiding"
    item: bool = False

    @classmethod
    def of(cls, entry: Entry, agent: str, purpose: Purpose) -> "Claim":
        # The value must compare equal to itself after a trip through a file.
        simple = isinstance(entry.value, str | bool)
        value = entry.value if simple else json.loads(json.dumps(entry.value))
        return cls(entry.keys, value, agent, purpose, entry.item)

    @property
    def container(self) -> Keys:
        return self.keys if self.item else self.keys[:-1]


class EntryPlan(Struct, frozen=True):
    add: list[Claim]
    remove: list[Claim]
    #: What is ours once the plan is applied.
    claims: list[Claim]
    #: Wanted, but the user has a value of their own there.
    overruled: list[Claim]


def identity(entry: Claim | Entry) -> Identity:
    return entry.keys, entry.item, _canonical(entry.value)


def _canonical(value: Any) -> str:
    if isinstance(value, str):
        return "'" + value
    # JavaScript saves 1.0 as 1.
    whole = isinstance(value, float) and value.is_integer()
    return json.dumps(int(value) if whole else value, sort_keys=True, default=str)


def lookup(data: Any, keys: Keys) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from strings(inner)


class Contents:
    """Questions about a file's values, each answered without another pass over a long list."""

    def __init__(self, data: Mapping[str, Any]) -> None:
        self._data = data
        self._lists: dict[Keys, dict[str, int]] = {}

    def holds(self, claim: Claim) -> bool:
        return self.place_of(claim) is not None

    def place_of(self, claim: Claim) -> str | int | None:
        """The key or position at which its container holds exactly this value."""
        container, value = lookup(self._data, claim.container), _canonical(claim.value)
        if claim.item and isinstance(container, list):
            if claim.keys not in self._lists:
                # Of two equal items ours is the later, since we append.
                self._lists[claim.keys] = {_canonical(v): i for i, v in enumerate(container)}
            return self._lists[claim.keys].get(value)
        if not claim.item and isinstance(container, dict) and claim.keys[-1] in container:
            return claim.keys[-1] if _canonical(container[claim.keys[-1]]) == value else None
        return None

    def is_taken(self, claim: Claim, ours: frozenset[Identity]) -> bool:
        """Whether a value that is not one of `ours` stands where this one would go."""
        node: Any = self._data
        for key in claim.keys:
            if not isinstance(node, dict):
                return True
            if key not in node:
                return False
            node = node[key]
        if not claim.item:
            return (claim.keys, False, _canonical(node)) not in ours
        if not isinstance(node, list):
            return True
        if not isinstance(claim.value, dict):
            return False
        # A hook whose timeout the user changed is still that hook, and must not run twice.
        command = max(strings(claim.value), key=len, default="")
        return any(
            command in strings(item) and (claim.keys, True, _canonical(item)) not in ours
            for item in node
        )


def plan_entries(
    data: Mapping[str, Any],
    claims: Sequence[Claim],
    wanted: Iterable[Claim],
    untouched: Iterable[Claim] = (),
) -> EntryPlan:
    """What turns `claims` into `wanted`. `untouched` are ours too, and stay however they are."""
    contents = Contents(data)
    wants = {identity(claim): claim for claim in wanted}
    others = {identity(claim): claim for claim in untouched}
    held = {identity(claim): claim for claim in claims if contents.holds(claim)}
    ours = frozenset(held)
    remove = [claim for key, claim in held.items() if key not in wants and key not in others]
    plan = EntryPlan([], remove, list(others.values()), [])
    for key, claim in wants.items():
        if key in held or (key in others and contents.holds(claim)):
            plan.claims.append(claim)
        elif contents.holds(claim):
            continue
        elif contents.is_taken(claim, ours):
            plan.overruled.append(claim)
        else:
            plan.add.append(claim)
            plan.claims.append(claim)
    return plan


def was_undone(data: Mapping[str, Any], withdrawn: Sequence[Claim], added: Sequence[Claim]) -> bool:
    """Whether our last edit was overwritten by an older copy of the file.

    One entry alone proves nothing. Offered to other programs: skillmem itself knows all that it
    ever wrote, and needs no such guess.
    """
    contents = Contents(data)
    return (
        bool(withdrawn)
        and len(withdrawn) + len(added) > 1
        and all(map(contents.holds, withdrawn))
        and not any(map(contents.holds, added))
    )


def struck_out(
    data: Mapping[str, Any], claims: Sequence[Claim], just_added: Sequence[Claim]
) -> list[Claim]:
    """The names that the user took off a list of ours, which is how such a switch is overruled.

    A list with none of ours left was reset, and one without all that we just added is an older
    copy; neither says anything about a skill.
    """
    contents = Contents(data)
    items = [claim for claim in claims if claim.item and claim.purpose == "hiding"]
    missing = [claim for claim in items if not contents.holds(claim)]
    older_copy = len(just_added) > 1 and not any(map(contents.holds, just_added))
    return [] if older_copy or len(missing) == len(items) > 1 else missing
