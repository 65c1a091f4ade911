"""Turning folders into a catalog, reading only the files that changed."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec.structs import replace

from skillmemd.model import Copy, Problem, Root, Skill
from skillmemd.skills.catalog import Catalog
from skillmemd.skills.finder import Findings, Found, find_skills
from skillmemd.skills.reader import SkillFile, UnreadableSkill, read_skill


class Scanner:
    """Blocking, and for one thread at a time. `find`, then `build`."""

    def __init__(self) -> None:
        self._findings: dict[Root, Findings] = {}
        self._unavailable: dict[Root, Problem] = {}
        self._skills: dict[tuple[str, str], Skill] = {}
        self._files: dict[str, tuple[tuple[int, ...], SkillFile | str]] = {}

    def find(self, roots: Sequence[Root], placed: Collection[str], *, afresh: bool = True) -> None:
        """List the roots' skills. Unless `afresh`, a root listed before is taken as it was."""
        before, self._findings = self._findings, {}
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
                    "removed. Bring the folder back, or make it readable."
                )
                self._unavailable[root] = Problem(str(root.path), message)
        self._unavailable = {r: p for r, p in self._unavailable.items() if r in self._findings}

    def real_files(self) -> set[str]:
        return {f.real for all_ in self._findings.values() for f in (*all_.skills, *all_.placed)}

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

    def build(self) -> Catalog:
        wanted = self.real_files()
        self._files = {real: known for real, known in self._files.items() if real in wanted}
        problems = list(self._unavailable.values())
        skills: dict[tuple[str, str], Skill] = {}
        for root, findings in self._findings.items():
            problems += findings.problems
            for found in findings.skills:
                file = self._read(found)
                if isinstance(file, str):
                    problems.append(Problem(found.path, file))
                    continue
                ref = root.prefix + os.path.basename(found.folder)
                copy = Copy(found.folder, found.real, root, file.name, file.digest, file.faults)
                skill = skills.get((ref, root.owner)) or _skill(ref, found, root, file)
                # Worktrees of one project differ by design.
                if skill.digest != file.digest and not root.owner:
                    problems.append(_differs(skill, found))
                skill = replace(skill, copies=(*skill.copies, copy))
                # Others hold on to the last catalog for a while, so the two share what they can.
                known = self._skills.get((ref, root.owner))
                skills[ref, root.owner] = known if known and known == skill else skill
        self._skills = skills
        return Catalog(
            skills.values(),
            dict.fromkeys([*problems, *_name_clashes(skills.values())]),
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


def scan(roots: Sequence[Root], placed: Collection[str] = ()) -> Catalog:
    """The catalog of these folders, for a program that needs it once."""
    scanner = Scanner()
    scanner.find(roots, placed)
    return scanner.build()


def _skill(ref: str, found: Found, root: Root, file: SkillFile) -> Skill:
    return Skill(
        ref=ref,
        name=file.name,
        description=file.description,
        path=found.path,
        origin=root.origin,
        triggers=file.triggers,
        model_invocable=file.model_invocable,
        conditional=file.conditional,
        affinity=file.affinity,
        digest=file.digest,
        owner=root.owner,
    )


def _differs(skill: Skill, other: Found) -> Problem:
    return Problem(
        other.path,
        f"Two skills named {skill.ref} differ: {skill.path} and {other.path}. They count as one, "
        "described by the first. Make them the same, or rename one folder.",
    )


def _name_clashes(skills: Iterable[Skill]) -> Iterator[Problem]:
    first: dict[str, Skill] = {}
    for skill in skills:
        if skill.competes and (other := first.setdefault(skill.name, skill)) is not skill:
            yield Problem(
                skill.path,
                f"Two skills declare the name {skill.name}: {other.path} and {skill.path}. Most "
                "agents load only one of them. Change `name` in one.",
            )
