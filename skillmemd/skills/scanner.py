"""Turning folders into a catalog, reading only the files that changed."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from skillmemd.denials import cure_for
from skillmemd.model import Problem, Root
from skillmemd.paths import directly_in, parents_of
from skillmemd.skills.assembly import Assembly
from skillmemd.skills.catalog import Catalog
from skillmemd.skills.finder import Findings, Found, find_skills, names_in, with_links_anew
from skillmemd.skills.reader import SkillFile, UnreadableSkill, read_skill
from skillmemd.skills.roots import ProjectRoots
from skillmemd.skills.table import SkillTable

#: By resolved path: a file's stamp, and what it holds or why it cannot be read.
_Files = dict[str, tuple[tuple[int, ...], SkillFile | str]]


class _Reading(NamedTuple):
    """What was made of some roots."""

    listed: Mapping[Root, Findings]
    files: _Files
    assembly: Assembly
    problems: list[Problem]


@dataclass(frozen=True)
class _Placed:
    """For `Catalog.placed`, which most catalogs are never asked for."""

    by_root: Mapping[Root, Mapping[str, Found]]

    def __iter__(self) -> Iterator[tuple[str, str, Root]]:
        for root, placed in self.by_root.items():
            yield from ((os.path.basename(path), one.real, root) for path, one in placed.items())


class Scanner:
    """Blocking, and for one thread at a time. `find`, then `build`."""

    def __init__(self) -> None:
        self._findings: dict[Root, Findings] = {}
        self._unavailable: dict[Root, Problem] = {}
        #: Our links and copies, by every path that leads to them.
        self._placed: set[str] = set()
        #: Of the roots that are read in every project, and of those that projects add.
        self._shared = self._local = _Reading({}, {}, Assembly((), {}), [])
        self._table = SkillTable()

    def find(self, roots: Sequence[Root], placed: Collection[str], *, afresh: bool = True) -> None:
        """List the roots' skills. Unless `afresh`, known roots and links stay as they were."""
        before, self._findings = self._findings, {}
        if afresh:
            self._placed = _with_aliases(placed, roots)
        for root in roots:
            self._findings[root] = before.get(root) or Findings()
            if root in before and not afresh:
                continue
            self._unavailable.pop(root, None)
            try:
                self._findings[root] = find_skills(root, self._placed)
            except OSError as error:
                absent = isinstance(error, FileNotFoundError | NotADirectoryError)
                if absent and root.origin not in ("library", "path"):
                    self._findings[root] = Findings()
                    continue
                # An unmounted disk is no removal: what it held stays in the catalog.
                message = (
                    f"Cannot list {root.path}: {error.strerror}. Its skills are not taken as "
                    f"removed. {cure_for(error, 'Bring the folder back, or make it readable.')}"
                )
                self._unavailable[root] = Problem(str(root.path), message)
        self._unavailable = {r: p for r, p in self._unavailable.items() if r in self._findings}

    @property
    def roots(self) -> Collection[Root]:
        """Those that `find` was last given."""
        return self._findings.keys()

    def list_again(self, roots: Iterable[Root]) -> bool:
        """List these roots once more, if `find` had them, and say whether any differs."""
        before = {root: self._findings[root] for root in roots if root in self._findings}
        for root in before:
            with suppress(OSError):
                self._findings[root] = find_skills(root, self._placed)
        return any(self._findings[root] != findings for root, findings in before.items())

    def list_links_again(
        self, roots: Iterable[Root], *, were: Collection[str] = (), are: Collection[str] = ()
    ) -> bool:
        """Take in the paths that `were` and `are` ours. Says whether nothing else came or went."""
        touched = _with_aliases((*were, *are), self.roots)
        self._placed -= touched
        self._placed |= _with_aliases(are, self.roots)
        listed = cache(names_in)
        for root in roots:
            try:
                names = listed(os.path.realpath(root.path))
                now = with_links_anew(self._findings[root], root, names, self._placed, touched)
            except OSError:
                return False
            if root in self._unavailable or now is None:
                return False
            self._findings[root] = now
        return True

    def real_files(self, roots: Iterable[Root]) -> set[str]:
        listed = (self._findings[root] for root in roots if root in self._findings)
        return {found.real for all_ in listed for found in (*all_.skills, *all_.placed.values())}

    def copied_files(self, roots: Iterable[Root], names: Collection[str]) -> set[str]:
        """The files of our copies by these names. Those of our links lie elsewhere."""
        files = set[str]()
        for root in roots:
            placed, below = self._findings[root].placed, os.path.realpath(root.path) + os.sep
            found = ((name, placed[name].real) for name in names if name in placed)
            files.update(real for name, real in found if os.path.dirname(real) == below + name)
        return files

    def has_read_below(self, folders: Iterable[str]) -> bool:
        """Whether the last catalog took a skill from within one of these resolved folders."""
        below = tuple(folder + os.sep for folder in folders)
        files = chain(self._shared.files, self._local.files) if below else ()
        return any(file.startswith(below) for file in files)

    def awaited(self) -> list[str]:
        return [path for findings in self._findings.values() for path in findings.awaited]

    def outdated(self) -> bool:
        """Whether a skill's file was written, replaced or removed since it was listed."""
        return any(
            found.has_changed()
            for root, findings in self._findings.items()
            if root not in self._unavailable
            for found in findings.skills
        )

    def build(self, projects: Mapping[str, ProjectRoots] | None = None) -> Catalog:
        """`projects` are by `Project.start`; `find` must have been given their added roots."""
        shared = {root: found for root, found in self._findings.items() if not root.local}
        local = {root: found for root, found in self._findings.items() if root.local}
        if _basis(shared) != _basis(self._shared.listed):
            self._shared = _read(shared, self._shared)
            skills = list(self._shared.assembly.skills.values())
            if skills != list(self._table.by_key.values()):
                self._table = SkillTable(skills)
        # An equal listing takes the place of the old one, or both would be held.
        self._shared = self._shared._replace(listed=shared)
        self._local = _read(local, self._local, onto=self._shared.assembly)
        assembly = self._local.assembly
        problems = [*self._unavailable.values(), *self._shared.problems, *self._local.problems]
        return Catalog(
            assembly.skills.values(),
            dict.fromkeys(problems),
            overlooked=assembly.overlooked,
            shared=self._table,
            projects={start: assembly.at(roots) for start, roots in (projects or {}).items()},
            placed=_Placed({root: findings.placed for root, findings in self._findings.items()}),
            unavailable=(str(root.path) for root in self._unavailable),
        )


def _with_aliases(placed: Collection[str], roots: Iterable[Root]) -> set[str]:
    """Where one agent's folder is a link to another's, each link of ours has two paths."""
    real = cache(os.path.realpath)
    folders = [str(root.path) for root in roots if root.origin == "agent"]
    return set(placed).union(
        folder + path.removeprefix(parent)
        for parent in parents_of(placed)
        for folder in folders
        if folder != parent and real(folder) == real(parent)
        for path in directly_in(parent, placed)
    )


def _basis(listed: Mapping[Root, Findings]) -> list[object]:
    """All that `_read` goes by. The first root speaks for a skill, so their order counts."""
    return [(root, findings.skills, findings.problems) for root, findings in listed.items()]


def _read(
    listed: Mapping[Root, Findings], before: _Reading, onto: Assembly | None = None
) -> _Reading:
    files: _Files = {}
    problems, readable = list[Problem](), []
    for root, findings in listed.items():
        problems += findings.problems
        for found in findings.skills:
            stamp, file = files.get(found.real) or before.files.get(found.real, ((), ""))
            if stamp != found.stamp:
                file = _file_or_fault(found)
            files[found.real] = (found.stamp, file)
            if isinstance(file, str):
                problems.append(Problem(found.path, file))
                continue
            readable.append((root, found, file))
            if "stray-bytes" in file.faults:
                message = "has bytes that are not UTF-8, which were replaced. Save it as UTF-8."
                problems.append(Problem(found.path, f"{found.path} {message}"))
    assembly = Assembly(readable, before.assembly.skills, onto)
    return _Reading(listed, files, assembly, [*problems, *assembly.problems()])


def _file_or_fault(found: Found) -> SkillFile | str:
    try:
        return replace(read_skill(found.path), body="")
    except UnreadableSkill as error:
        return str(error)


def scan(
    roots: Sequence[Root],
    placed: Collection[str] = (),
    projects: Mapping[str, ProjectRoots] | None = None,
) -> Catalog:
    """The catalog of these folders and projects, for a program that needs it once."""
    scanner = Scanner()
    added = (root for here in (projects or {}).values() for root in here.added)
    scanner.find(list(dict.fromkeys([*roots, *added])), placed)
    return scanner.build(projects)
