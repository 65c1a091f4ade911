"""What the user decided, and the dates that no log could give back."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from skillmemd.atomic import write_atomic
from skillmemd.core.choices import Choice, made, merged, standing
from skillmemd.core.renames import Rename
from skillmemd.errors import SkillmemError
from skillmemd.paths import Paths
from skillmemd.store.documents import encode_document, read_document

FORMAT_VERSION = 1

#: From when to when skillmem was disabled. One that still lasts has no end.
Pause = tuple[float, float | None]


class Choices(Struct, frozen=True):
    """Skills are named by `Skill.key`."""

    version: int = FORMAT_VERSION
    #: For all projects, oldest first.
    pins: tuple[str, ...] = ()
    blocks: frozenset[str] = frozenset()
    first_seen: dict[str, float] = {}
    #: When observing was first turned on. A skill first seen after this gets a trial.
    setup_at: float | None = None
    purged_at: float | None = None
    #: Oldest first.
    renames: tuple[Rename, ...] = ()
    #: Oldest first.
    pauses: tuple[Pause, ...] = ()
    #: When each agent's hooks last reached us.
    heard: dict[str, float] = {}
    #: The dated choices behind `pins` and `blocks`, and those for single projects. Oldest first.
    made: tuple[Choice, ...] = ()


def with_choices(choices: Choices, others: Iterable[Choice]) -> Choices:
    """With more choices, made here or elsewhere. The later one wins."""
    known = merged(choices.made, others)
    pins, blocks = standing(known)
    return replace(choices, made=known, pins=pins, blocks=blocks)


def dated(choices: Choices, now: float) -> Choices:
    """With a choice for whatever was put into `pins` and `blocks`, or taken out, without one."""
    known, pins, blocks = choices.made, choices.pins, choices.blocks
    before = standing(known)
    if before == (pins, blocks):
        return choices
    undated = [
        *made(known, "unpin", sorted(set(before.pins).difference(pins)), "", now),
        *made(known, "unblock", sorted(before.blocks - blocks), "", now),
        *made(known, "pin", [key for key in pins if key not in before.pins], "", now),
        *made(known, "block", sorted(blocks - before.blocks), "", now),
    ]
    return with_choices(choices, undated)


def with_renames(choices: Choices, renames: Sequence[Rename]) -> Choices:
    """With what was chosen and dated for each old name moved to the new one."""
    new = {rename.old: rename.new for rename in renames}
    blocks = frozenset(new.get(key, key) for key in choices.blocks)
    pins = dict.fromkeys(new.get(key, key) for key in choices.pins)
    first_seen = {key: at for key, at in choices.first_seen.items() if key not in new}
    first_seen |= {new[key]: at for key, at in choices.first_seen.items() if key in new}
    return replace(
        choices,
        pins=tuple(key for key in pins if key not in blocks),
        blocks=blocks,
        first_seen=first_seen,
        renames=(*choices.renames, *renames),
    )


def choices_path(paths: Paths) -> Path:
    return paths.state / "choices.json"


def load_choices(paths: Paths) -> Choices:
    return read_choices(choices_path(paths))


def read_choices(path: Path) -> Choices:
    """A choice that was stored with no date yields to any that has one."""
    return dated(read_document(path, Choices, FORMAT_VERSION) or Choices(), 0.0)


def save_choices(paths: Paths, choices: Choices) -> None:
    try:
        write_atomic(choices_path(paths), encode_document(choices))
    except OSError as error:
        raise SkillmemError(
            f"Cannot write {choices_path(paths)}: {error.strerror}. Free some space or make the "
            "folder writable, then try again."
        ) from None
