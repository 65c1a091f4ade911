"""What the user decided, and the dates that no log could give back."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from skillmemd.atomic import write_atomic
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
    #: Oldest first.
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
    return read_document(choices_path(paths), Choices, FORMAT_VERSION) or Choices()


def save_choices(paths: Paths, choices: Choices) -> None:
    try:
        write_atomic(choices_path(paths), encode_document(choices))
    except OSError as error:
        raise SkillmemError(
            f"Cannot write {choices_path(paths)}: {error.strerror}. Free some space or make the "
            "folder writable, then try again."
        ) from None
