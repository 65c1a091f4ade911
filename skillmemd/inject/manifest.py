"""The record of all that we put into other programs' folders and settings.

It is saved before each change, naming both the old and the new, so that whatever a kill leaves
on disk is known to be ours.
"""

import errno
import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from skillmemd.atomic import write_atomic
from skillmemd.core.entries import Claim, Keys, identity
from skillmemd.core.plan import Outcome, Placement
from skillmemd.errors import SkillmemError
from skillmemd.model import Problem
from skillmemd.paths import Paths, parents_of
from skillmemd.store.documents import DamagedFile, read_document

FORMAT_VERSION = 1
#: Nobody reads a larger one by eye, and indenting it slows each change of links.
_MOST_BYTES_INDENTED = 2**20
_CURES: dict[int | None, str] = {
    errno.ENOSPC: "Free some space",
    errno.EDQUOT: "Free some space",
    errno.EROFS: "Mount it read-write, or put a writable copy in its place",
}


class Edit(Struct, frozen=True):
    """The latest change to a file, as 0.2.0 and earlier kept it."""

    withdrawn: list[Claim]
    containers: list[Keys]


class SettingsRecord(Struct, omit_defaults=True):
    claims: list[Claim] = []
    #: The objects and lists that we made to hold them.
    containers: list[Keys] = []
    #: There was no file before us.
    created: bool = False
    #: There were no outer braces before us.
    seeded: bool = False
    last_edit: Edit | None = None
    #: The switches that we have withdrawn. They are ours when they turn up again.
    former: list[Claim] = []
    #: A digest of each set of switches that we have written, to know an older copy by.
    versions: list[str] = []
    #: The entries that look like ours and are the user's. None until we have first looked.
    theirs: list[Claim] | None = None
    #: Entries that the user took out, and that we do not set again.
    waived: list[Claim] = []
    #: Our last write may not have reached the file, so a missing entry means nothing.
    writing: bool = False

    def __post_init__(self) -> None:
        if edit := self.last_edit:
            self.former = [claim for claim in edit.withdrawn if claim.purpose == "hiding"]
            self.containers, self.last_edit = sorted({*self.containers, *edit.containers}), None


class OwnedRecord(Struct, frozen=True):
    agent: str
    digests: tuple[str, ...]


class Move(Struct, frozen=True):
    origin: str
    kept_at: str


class Adoption(Struct):
    #: The first is the one in the library; the rest are equal copies that other agents had.
    moves: list[Move]
    state: Literal["arriving", "held", "leaving"] = "arriving"


class Tidied(Struct, omit_defaults=True):
    """One change that `tidy` made."""

    action: str
    target: str
    #: What it was to save in each request.
    characters: int
    agent: str = ""
    #: The root of the one project in which it holds.
    project: str = ""
    #: The refs of the skills that it takes away.
    skills: list[str] = []
    #: A setting, and the user's value that it took the place of.
    file: str = ""
    entry: Claim | None = None
    displaced: Any = None
    #: A skill's folders, now in the trash, and by path what each link to it said.
    moves: list[Move] = []
    links: dict[str, str] = {}


class Steady(Struct, frozen=True):
    """The one set for settings files that must not follow the project."""

    members: list[str]
    #: A digest of what it was chosen from.
    basis: str


class ProjectNeeds(Struct, frozen=True, omit_defaults=True):
    """What a project needs of the user's settings. It outlasts a visit, so that they hold still."""

    #: When the project was last open, in days since 1970.
    day: int
    #: By `Skill.key`, why the project calls for the skill.
    called_for: dict[str, str] = {}
    #: The agents that list more skills there than the set holds, and fewer elsewhere.
    crowded: list[str] = []


class Manifest(Struct):
    version: int = FORMAT_VERSION
    #: Where the home and our data folder were when this was saved.
    home: str = ""
    data: str = ""
    #: Whether library skills have been placed. Until then, "all visible" places nothing.
    placing: bool = False
    #: The agents that the user had us wire, each with a digest of its wiring, or "" for none.
    wired: dict[str, str] = {}
    settings: dict[str, SettingsRecord] = {}
    files: dict[str, OwnedRecord] = {}
    placements: dict[str, Placement] = {}
    #: Links or copies were being changed when this was saved.
    unfinished: bool = False
    #: The folders that we made.
    folders: list[str] = []
    adoptions: dict[str, Adoption] = {}
    steady: Steady | None = None
    #: The agents that the user asked to show everything while the others follow the set.
    exempt: list[str] = []
    #: By `Project.start`.
    projects: dict[str, ProjectNeeds] = {}
    tidied: list[Tidied] = []


class Settled(Struct, frozen=True):
    """What a pass leaves known of the links, for as long as no skill, folder or setting changes."""

    #: All but the set that decides where links go.
    basis: object
    #: The refs that were wished for, or not placed as wanted. Any other's links are right, and
    #: its copies are compared with their source only in a pass over everything.
    apart_from: frozenset[str]


class _Links(Struct):
    home: str = ""
    data: str = ""
    placements: dict[str, Placement] = {}


class DamagedManifest(SkillmemError):
    code = "damaged_manifest"


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def merged(first: Iterable[Claim], second: Iterable[Claim]) -> list[Claim]:
    return list({(c.agent, identity(c)): c for c in (*first, *second)}.values())


def version_of(claims: Iterable[Claim]) -> str:
    return digest(repr(sorted(set(map(identity, claims)))).encode())[:12]


def manifest_path(paths: Paths) -> Path:
    return paths.state / "manifest.json"


def load_links(paths: Paths) -> Manifest:
    """The manifest with only its links and copies, which spares decoding thousands of claims."""
    links = read_document(manifest_path(paths), _Links, FORMAT_VERSION) or _Links()
    _follow_moves(manifest := Manifest(**asdict(links)), paths)
    return manifest


def load_manifest(paths: Paths) -> Manifest:
    path = manifest_path(paths)
    try:
        manifest = read_document(path, Manifest, FORMAT_VERSION) or Manifest()
    except DamagedFile as damage:
        error = damage.__cause__
        raise DamagedManifest(
            f"Injection has stopped, because the manifest {path} is damaged ({error}) and "
            "skillmem cannot tell its own entries from yours. Repair the file; or move it away "
            "and run `skillmemctl setup`, which offers to take the entries over."
        ) from None
    _follow_moves(manifest, paths)
    return manifest


def _follow_moves(manifest: Manifest, paths: Paths) -> None:
    """Point the manifest at where things are now.

    A link's recorded target stays as it was: that is how the link is known to be ours, and due.
    """
    moves = [
        (old, new)
        for old, new in ((manifest.data, paths.data), (manifest.home, paths.home))
        # With the old folder still there, this is a copy, and the old entries are still ours.
        if old and old != str(new) and not os.path.lexists(old)
    ]
    manifest.data, manifest.home = str(paths.data), str(paths.home)
    if not moves:
        return

    def now(path: str) -> str:
        for old, new in moves:
            if Path(path).is_relative_to(old):
                return str(new / Path(path).relative_to(old))
        return path

    manifest.settings = {now(path): record for path, record in manifest.settings.items()}
    manifest.files = {now(path): record for path, record in manifest.files.items()}
    manifest.placements = {now(path): record for path, record in manifest.placements.items()}
    manifest.folders = list(map(now, manifest.folders))
    for adoption in manifest.adoptions.values():
        adoption.moves = [
            replace(move, origin=now(move.origin), kept_at=now(move.kept_at))
            for move in adoption.moves
        ]


def _encoded(manifest: Manifest) -> bytes:
    return msgspec.json.Encoder().encode_lines([manifest])


def _is_empty(folder: str) -> bool:
    with os.scandir(folder) as entries:
        return not any(entries)


class Run:
    """One pass over the agents' files: the manifest as it changes, and what came of it."""

    def __init__(self, paths: Paths, *, dry: bool = False, saved: Manifest | None = None) -> None:
        """`saved` is what the file is known to hold. Its records are replaced, never changed."""
        self.paths = paths
        self.dry = dry
        self.manifest = (
            replace(saved, settings={**saved.settings}) if saved else load_manifest(paths)
        )
        self.outcome = Outcome()
        self.settled: Settled | None = None
        #: Another program saved a settings file during the pass.
        self.overtaken = False
        self._saved = saved or _encoded(self.manifest)

    def save(self) -> None:
        if self.dry or self._saved == self.manifest:
            return
        if (data := _encoded(self.manifest)) == self._saved:
            return
        path, small = manifest_path(self.paths), len(data) <= _MOST_BYTES_INDENTED
        try:
            write_atomic(path, msgspec.json.format(data, indent=1) + b"\n" if small else data)
        except OSError as error:
            raise SkillmemError(
                f"Cannot write {path}: {error.strerror}. Nothing more is changed until it can be "
                "recorded. Free some space or make the folder writable.",
                code="cannot_write",
            ) from None
        self._saved = data

    def fail(self, path: object, error: OSError | SkillmemError) -> None:
        message = str(error)
        if isinstance(error, OSError):
            cure = _CURES.get(error.errno, "Make it writable")
            message = f"Cannot change {path}: {error.strerror or error}. {cure}, then try again."
        if (problem := Problem(str(path), message)) not in self.outcome.problems:
            self.outcome.problems.append(problem)

    def note(self, path: object, message: str) -> None:
        self.outcome.notes.append(Problem(str(path), message))

    def make_folder(self, folder: Path) -> None:
        missing = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
        if missing:
            self.manifest.folders = sorted({*self.manifest.folders, *map(str, missing)})
            self.save()
            folder.mkdir(parents=True, exist_ok=True)

    def finish(self) -> Outcome:
        """Remove the folders of ours that are empty again, and save."""
        if not self.dry:
            for folder in sorted(self.manifest.folders, reverse=True):
                with suppress(OSError):
                    # Without it, a link that the user deleted would pass for a lost folder.
                    if _is_empty(folder) and folder not in parents_of(self.manifest.placements):
                        os.rmdir(folder)
            self.manifest.folders = list(filter(os.path.isdir, self.manifest.folders))
        try:
            self.save()
        except SkillmemError as error:
            self.fail(manifest_path(self.paths), error)
        return self.outcome
