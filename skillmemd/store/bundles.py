"""A skill's files as one value, on their way into an export or into the library. It all blocks."""

import os
import shutil
import stat
from pathlib import Path
from typing import NamedTuple

from skillmemd.atomic import TEMPORARY_SUFFIX, private_dir, sync_dir
from skillmemd.errors import SkillmemError
from skillmemd.skills.files import read_quietly
from skillmemd.store.log import flush_to_disk, open_private

MAX_SKILL_BYTES = 32 << 20
_LITTER = frozenset({".git", "__pycache__", ".DS_Store", "node_modules"})


class File(NamedTuple):
    content: bytes
    executable: bool


class Bundle(NamedTuple):
    name: str
    #: By path inside the skill, with `/` between folders.
    files: dict[str, File]


def is_skill(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("SKILL.md", "skill.md"))


def gather(folder: Path, name: str) -> Bundle:
    """Read a skill. A link that leads out of it is left behind: it could name any private file."""
    top, room, files = folder.resolve(), MAX_SKILL_BYTES, {}
    try:
        for parent, folders, names in os.walk(top, onerror=_raise):
            folders[:] = sorted(set(folders) - _LITTER)
            for path in (Path(parent, name) for name in sorted(set(names) - _LITTER)):
                if not (path.is_file() and path.resolve().is_relative_to(top)):
                    continue
                status = path.stat()
                if (room := room - status.st_size) < 0:
                    raise SkillmemError(
                        f"{folder} was left out: it holds over {MAX_SKILL_BYTES >> 20} MB. "
                        "Copy it yourself."
                    )
                content = read_quietly(path, status.st_size)
                executable = bool(status.st_mode & stat.S_IXUSR)
                files[path.relative_to(top).as_posix()] = File(content, executable)
    except OSError as error:
        raise SkillmemError(
            f"{folder} was left out: cannot read {error.filename} ({error.strerror})."
        ) from None
    return _checked(Bundle(name, files))


def place(bundle: Bundle, library: Path) -> bool:
    """Add a skill to the library, whole or not at all. False if the same one is there."""
    target = library / _checked(bundle).name
    if os.path.lexists(target):
        if is_skill(target) and gather(target, bundle.name) == bundle:
            return False
        raise SkillmemError(
            f"The skill {bundle.name} was left out: {target} differs from it, and was kept. "
            "Move that folder away and import again to take the other."
        )
    # Beside the library, because the catalog would find a half-written skill inside it.
    staged = private_dir(library).resolve().with_name(".import" + TEMPORARY_SUFFIX)
    try:
        shutil.rmtree(staged, ignore_errors=True)
        for name, file in bundle.files.items():
            with open_private(staged / name, "w") as copy:
                copy.write(file.content)
                os.fchmod(copy.fileno(), 0o700 if file.executable else 0o600)
                flush_to_disk(copy)
        staged.rename(target)
        sync_dir(library)
    except OSError as error:
        raise SkillmemError(
            f"The skill {bundle.name} was left out: cannot write {target} ({error.strerror})."
        ) from None
    finally:
        shutil.rmtree(staged, ignore_errors=True)
    return True


def _checked(bundle: Bundle) -> Bundle:
    parts = [bundle.name, *(part for name in bundle.files for part in name.split("/"))]
    if any(part in ("", ".", "..") or "/" in part or not part.isprintable() for part in parts):
        reason = "its name, or a file's, cannot be used inside the library"
    elif "skill.md" not in map(str.lower, bundle.files):
        reason = "it has no SKILL.md of its own"
    else:
        return bundle
    raise SkillmemError(f"The skill {bundle.name[:100]!r} was left out: {reason}.")


def _raise(error: OSError) -> None:
    raise error
