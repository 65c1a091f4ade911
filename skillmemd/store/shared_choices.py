"""`.skillmem.toml`: the pins and blocks that a repository shares. It is untrusted input."""

import os
import stat
import tomllib
from collections.abc import Collection, Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from skillmemd.core.choices import InForce, Standing, Verb, in_force, standing
from skillmemd.errors import SkillmemError, check_version
from skillmemd.model import Project
from skillmemd.settings.document import Settings
from skillmemd.settings.files import replace_if_unchanged
from skillmemd.skills.catalog import Catalog
from skillmemd.store.choices import Choices
from skillmemd.text import decode_text, one_line

NAME = ".skillmem.toml"
FORMAT_VERSION = 1
_MAX_BYTES = 64 * 1024
_LISTS = ("pins", "blocks")
_NEW_FILE = b"# Skills that skillmem always describes here (pins), or never offers here (blocks).\n"


class Shared(Struct, frozen=True):
    """Skills are named as they were typed."""

    pins: tuple[str, ...] = ()
    blocks: tuple[str, ...] = ()
    unknown_keys: tuple[str, ...] = ()
    #: Why the file is ignored.
    fault: str = ""


def shared_path(project: Project) -> Path:
    return Path(project.root, NAME)


def read_shared(path: Path) -> Shared:
    """Blocks. A file that is missing or bad chooses nothing."""
    try:
        return _parse(_read(path) or b"", path)
    except SkillmemError as error:
        return Shared(fault=f"{error} Until then, its pins and blocks are ignored.")


def edit_shared(path: Path, verb: Verb, refs: Collection[str], spelt: Collection[str]) -> None:
    """Blocks. `spelt` holds every name by which the file may know these skills."""
    before = _read(path)
    _parse(before or b"", path)
    if before is None and verb in ("unpin", "unblock"):
        return
    file = Settings(path, _NEW_FILE if before is None else before)
    grows = {"pin": "pins", "block": "blocks"}.get(verb)
    shrinks = "pins" if verb in ("unpin", "block") else "blocks"
    if gone := {n for n, name in enumerate(file.data.get(shrinks, ())) if name in spelt}:
        file.remove((shrinks,), gone)
    if grows and refs:
        file.add((grows,), list(refs))
    if (after := file.encode()) == before:
        return
    if len(after) > _MAX_BYTES:
        raise SkillmemError(f"{path} would be over {_MAX_BYTES >> 10} KB. Name fewer skills.")
    try:
        if not replace_if_unchanged(path, before, after):
            raise SkillmemError(f"Another program changed {path}. Try again.")
        if before is None:
            # Unlike our own state it is a project's file, as readable as its folder.
            path.chmod(path.parent.stat().st_mode & 0o666)
    except OSError as error:
        raise SkillmemError(f"Cannot write {path}: {error.strerror}. Make it writable.") from None


def shared_name(ref: str) -> str:
    """The ref of a project's own skill begins with its folder, which each clone may rename."""
    return "project/" + ref.partition("/")[2] if "/" in ref else ref


def key_of(name: str, catalog: Catalog, project: Project) -> str | None:
    """The installed skill that a name in the file means, if there is just one."""
    name = name.strip()
    if skill := catalog.by_ref(_in_this_clone(name, project), project):
        return skill.key
    found = catalog.named_by([name], project) or catalog.named_by([name.lower()], project)
    return found[0].key if len(found) == 1 else None


def choices_in(
    project: Project | None, choices: Choices, shared: Shared, catalog: Catalog
) -> InForce:
    if project is None:
        return in_force(Standing(choices.pins, choices.blocks), Standing(), Standing())
    made = [
        replace(one, skill=_in_this_clone(one.skill, project))
        if one.skill.endswith(f"@{project.id}")
        else one
        for one in choices.made
    ]

    def keys(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(filter(None, (key_of(name, catalog, project) for name in names)))

    theirs = Standing(keys(shared.pins), frozenset(keys(shared.blocks)))
    return in_force(standing(made), standing(made, project.keys), theirs)


def _in_this_clone(ref: str, project: Project) -> str:
    _, own, rest = ref.partition("/")
    return f"{os.path.basename(project.main_root)}/{rest}" if own else ref


def _read(path: Path) -> bytes | None:
    try:
        # A link could have us read, or write to, any file of the user's.
        status = os.lstat(path)
        if not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_BYTES:
            raise SkillmemError(
                f"{path} is a link, a folder or over {_MAX_BYTES >> 10} KB. Make it a small file."
            )
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise SkillmemError(f"Cannot read {path}: {error.strerror}. Make it readable.") from None


def _parse(data: bytes, path: Path) -> Shared:
    try:
        table = tomllib.loads(decode_text(data))
    except (ValueError, RecursionError) as error:
        cause = one_line(str(error), 200)
        raise SkillmemError(f"{path} is not valid TOML: {cause}. Correct that line.") from None
    check_version(path, table.pop("version", None), FORMAT_VERSION)
    pins, blocks = lists = [table.pop(key, []) for key in _LISTS]
    for key, names in zip(_LISTS, lists, strict=True):
        if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
            raise SkillmemError(f'In {path}, {key} is no list of names. Write {key} = ["a", "b"].')
    return Shared(tuple(pins), tuple(blocks), tuple(table))
