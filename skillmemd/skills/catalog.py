"""Every skill that we know of at one moment, and the ways to name one."""

import os
from collections.abc import Iterable
from functools import cached_property

from skillmemd.agents.base import Agent
from skillmemd.errors import SkillmemError, UnknownSkill
from skillmemd.model import Mention, Problem, Project, Root, Skill
from skillmemd.paths import expand


class Catalog:
    """Never changed once made, so any thread may read it."""

    def __init__(
        self,
        skills: Iterable[Skill] = (),
        problems: Iterable[Problem] = (),
        *,
        placed: Iterable[tuple[str, str, Root]] = (),
        unavailable: Iterable[str] = (),
    ) -> None:
        self.skills = {skill.key: skill for skill in skills}
        self.problems = list(problems)
        #: Our own links and copies: the ref, the resolved SKILL.md and where it was met.
        self.placed = list(placed)
        #: Folders that cannot be listed now. Their skills were not removed.
        self.unavailable = frozenset(unavailable)
        self._shared = [skill for skill in self.skills.values() if not skill.owner]
        self._owned = [skill for skill in self.skills.values() if skill.owner]

    def same_as(self, other: "Catalog") -> bool:
        """Whether nothing differs but our own links and copies."""
        return self.skills == other.skills and self.unavailable == other.unavailable

    def offered(self, project: Project | None) -> list[Skill]:
        """All but other projects' own skills."""
        return [*self._shared, *(s for s in self._owned if project and s.owner == project.id)]

    def resolve(self, name: str, project: Project | None = None) -> Skill:
        """The skill that a person means by a ref, `source/name` or a declared name."""
        name = name.strip().rstrip("/")
        for typed in (name, name.lower(), name.rpartition("/")[2]):
            matches = self._named(typed, project)
            exact = [skill for skill in matches if skill.ref == typed]
            if len(exact or matches) == 1:
                return (exact or matches)[0]
            if matches:
                refs = ", ".join(sorted(skill.ref for skill in matches))
                raise SkillmemError(f"{name!r} could mean {refs}. Name one.", code="ambiguous")
        raise UnknownSkill(name, known=[skill.ref for skill in self.offered(project)])

    def mentioned(
        self, mention: Mention, agent: Agent, project: Project | None, cwd: str = ""
    ) -> Skill | None:
        """The skill that an agent means. None for one that is not ours, such as a built-in."""
        if mention.path and "\0" not in mention.path:
            path = os.path.join(cwd, expand(mention.path, agent.user_home))
            if skill := self.at(os.path.realpath(path)):
                return skill
        matches = [
            skill
            for skill in self._named(mention.name, project)
            if skill.origin != "plugin" or mention.name in (skill.ref, agent.own_name(skill))
        ]

        def fit(skill: Skill) -> tuple[bool, ...]:
            meets = any(agent.name in copy.agents for copy in skill.copies)
            return (
                meets or skill.origin in ("library", "path"),
                agent.own_name(skill) == mention.name,
                bool(skill.owner) == agent.prefers_project,
            )

        return max(matches, key=fit, default=None)

    def at(self, real: str) -> Skill | None:
        """The skill with this resolved SKILL.md."""
        return self.files[real][0] if real in self.files else None

    @cached_property
    def files(self) -> dict[str, tuple[Skill, frozenset[str]]]:
        """By resolved SKILL.md: its skill, and the agents that read that very file."""
        met = [(s, copy.real, copy.agents) for s in self.skills.values() for copy in s.copies]
        met += [(self.skills[r], f, root.agents) for r, f, root in self.placed if r in self.skills]
        files: dict[str, tuple[Skill, frozenset[str]]] = {}
        groups: dict[frozenset[str], frozenset[str]] = {}
        for skill, real, agents in met:
            first, known = files.get(real, (skill, frozenset()))
            readers = known.union(agents)
            files[real] = (first, groups.setdefault(readers, readers))
        return files

    def _named(self, name: str, project: Project | None) -> list[Skill]:
        owners = ("", project.id if project else "")
        return [skill for skill in self._names.get(name, ()) if skill.owner in owners]

    @cached_property
    def _names(self) -> dict[str, list[Skill]]:
        names: dict[str, list[Skill]] = {}
        for skill in self.skills.values():
            known_as = {skill.ref, skill.name, skill.ref.rpartition("/")[2]}
            for copy in skill.copies:
                known_as |= {copy.name, os.path.basename(copy.folder), copy.root.prefix + copy.name}
            if skill.owner:
                known_as.add("project/" + skill.ref.rpartition("/")[2])
            for name in known_as:
                names.setdefault(name, []).append(skill)
        return names
