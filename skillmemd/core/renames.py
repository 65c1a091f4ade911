"""Telling that a skill which is gone lives on under another name, and filing its past there."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TypeVar
from zlib import crc32

from msgspec import Struct
from msgspec.structs import replace

from skillmemd.durations import HOUR
from skillmemd.model import Event, Signal, Skill

_Record = TypeVar("_Record", Event, Signal)
#: A shorter body may be a template's, and alone does not tell one skill from another.
TELLING_BODY = 200
#: A copy that has lived beside its original for longer is a skill in its own right.
_NEW_FOR = HOUR


class Rename(Struct, frozen=True):
    #: Each a `Skill.key`, and the new one's ref.
    old: str
    new: str
    ref: str
    #: A skill that takes the old name after this is another skill.
    at: float


class Likeness(Struct, frozen=True, array_like=True, gc=False):
    """What a skill is known by when its folder has another name."""

    #: Its owner, and its ref's project or plugin. A skill is followed only within these.
    place: str
    name: int
    description: int
    body: int
    body_tells: bool

    @classmethod
    def of(cls, skill: Skill) -> "Likeness":
        prefix = skill.ref[: max(skill.ref.rfind("/"), skill.ref.rfind(":")) + 1]
        name, description = (crc32(text.encode()) for text in (skill.name, skill.description))
        tells = skill.body_length >= TELLING_BODY
        return cls(skill.owner + prefix, name, description, skill.body_checksum, tells)

    def marks(self) -> Iterator[tuple[object, ...]]:
        """Two skills that share one of these are the same."""
        yield self.place, None, self.description, self.body
        yield self.place, self.name, None, self.body
        yield self.place, self.name, self.description, None
        if self.body_tells:
            yield self.place, None, None, self.body


def find_renames(
    known: Mapping[str, Likeness],
    present: Collection[str],
    first_seen: Mapping[str, float],
    now: float,
) -> dict[str, str]:
    """By old key, the one newcomer that is like it, and like no other that is gone."""
    gone = defaultdict(list)
    for key in known.keys() - present:
        for mark in known[key].marks():
            gone[mark].append(key)
    heirs, forebears = defaultdict(set), defaultdict(set)
    places = {mark[0] for mark in gone}
    nearby = [key for key, like in known.items() if like.place in places] if gone else []
    for new in (k for k in nearby if k in present and first_seen.get(k, 0) > now - _NEW_FOR):
        for old in (old for mark in known[new].marks() for old in gone.get(mark, ())):
            if first_seen.get(new, 0) > first_seen.get(old, 0):
                heirs[old].add(new)
                forebears[new].add(old)
    return {
        old: new for old, (new, *others) in heirs.items() if not others and len(forebears[new]) == 1
    }


def renamed(records: list[_Record], renames: Sequence[Rename]) -> list[_Record]:
    """Each under its skill's present name. The logs keep the name that it had."""
    if not renames:
        return records
    old_keys = {rename.old for rename in renames}
    return [_followed(record, renames) if record.key in old_keys else record for record in records]


def _followed(record: _Record, renames: Sequence[Rename]) -> _Record:
    for rename in renames:
        if record.key == rename.old and record.timestamp.timestamp() <= rename.at:
            record = replace(record, skill_ref=rename.ref)
    return record
