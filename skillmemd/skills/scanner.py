"""Turning folders into a catalog, reading only the files that changed."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress

from msgspec.structs import replace

from skillmemd.denials import cure_for
from skillmemd.model import Problem, Root, Skill
from skillmemd.skills.assembly import Assembly
from skillmemd.skills.catalog import Catalog
from skillmemd.skills.finder import Findings, Found, find_skills
from skillmemd.skills.reader import SkillFile, UnreadableSkill, read_skill
from skillmemd.skills.roots import ProjectRoots


class Scanner:
    """Blocking, and for one thread at a time. `find`, then `build`."""

    def __init__(self) -> None:
        self._findings: dict[Root, Findings] = {}
        self._unavailable: dict[Root, Problem] = {}
        self._placed: Collection[str] = ()
        self._skills: Mapping[str, Skill] = {}
        self._files: dict[str, tuple[tuple[int, ...], SkillFile | str]] = {}

    def find(self, roots: Sequence[Root], placed: Collection[str], *, afresh: bool = True) -> None:
        """List the roots' skills. Unless `afresh`, a root listed before is taken as it was."""
        before, self._findings, self._placed = self._findings, {}, placed
        for root in roots:
            self._findings[root] = before.get(root) or Findings()
            if root in before and not afresh:
                continue
            self._unavailable.pop(root, None)
            try:
                self._findings[root] = find_skills(root, placed)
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

    def list_again(self, roots: Iterable[Root]) -> bool:
        """List these roots once more, if `find` had them, and say whether any differs."""
        before = {root: self._findings[root] for root in roots if root in self._findings}
        for root in before:
            with suppress(OSError):
                self._findings[root] = find_skills(root, self._placed)
        return any(self._findings[root] != findings for root, findings in before.items())

    def real_files(self, roots: Iterable[Root]) -> set[str]:
        listed = (self._findings[root] for root in roots if root in self._findings)
        return {found.real for all_ in listed for found in (*all_.skills, *all_.placed)}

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
        wanted = self.real_files(self._findings)
        self._files = {real: known for real, known in self._files.items() if real in wanted}
        problems = list(self._unavailable.values())
        files = []
        for root, findings in self._findings.items():
            problems += findings.problems
            for found in findings.skills:
                if isinstance(file := self._read(found), str):
                    problems.append(Problem(found.path, file))
                    continue
                files.append((root, found, file))
                if "stray-bytes" in file.faults:
                    message = "has bytes that are not UTF-8, which were replaced. Save it as UTF-8."
                    problems.append(Problem(found.path, f"{found.path} {message}"))
        assembly = Assembly(files, self._skills)
        self._skills = assembly.skills
        return Catalog(
            assembly.skills.values(),
            dict.fromkeys([*problems, *assembly.problems()]),
            overlooked=assembly.overlooked(),
            everywhere=assembly.everywhere(),
            projects={start: assembly.at(roots) for start, roots in (projects or {}).items()},
            placed=[
                (os.path.basename(found.folder), found.real, root)
                for root, findings in self._findings.items()
                for found in findings.placed
            ],
            unavailable=(str(root.path) for root in self._unavailable),
        )

    def _read(self, found: Found) -> SkillFile | str:
        stamp, file = self._files.get(found.real, ((), ""))
        if stamp != found.stamp:
            try:
                file = replace(read_skill(found.path), body="")
            except UnreadableSkill as error:
                file = str(error)
            self._files[found.real] = (found.stamp, file)
        return file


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
