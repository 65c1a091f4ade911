"""Every skill that we know of at one moment, and the ways to name one."""

import os
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cached_property

from skillmemd.agents.base import Agent
from skillmemd.errors import SkillmemError, UnknownSkill
from skillmemd.model import Copy, Mention, Problem, Project, Root, Skill
from skillmemd.paths import expand
from skillmemd.skills.references import names_in_skill


class Catalog:
    """Never changed once made, so any thread may read it."""

    def __init__(
        self,
        skills: Iterable[Skill] = (),
        problems: Iterable[Problem] = (),
        *,
        placed: Iterable[tuple[str, str, Root]] = (),
        unavailable: Iterable[str] = (),
        overlooked: Iterable[tuple[Copy, str]] = (),
        everywhere: Mapping[str, Skill] | None = None,
        projects: Mapping[str, Mapping[str, Skill | None]] | None = None,
    ) -> None:
        """`everywhere` is what is on offer outside any project, by key. `projects` says, by
        `Project.start`, what differs there; None is a skill that is off. Without the two, a
        skill's owner alone decides.
        """
        #: By key, wherever they are on offer, each with all its copies.
        self.skills = {skill.key: skill for skill in skills}
        self.problems = list(problems)
        #: Our own links and copies: the ref, the resolved SKILL.md and where it was met.
        self.placed = list(placed)
        #: Folders that cannot be listed now. Their skills were not removed.
        self.unavailable = frozenset(unavailable)
        #: Skills too deep in an agent's folder for it to find, each with that agent's name.
        self.overlooked = list(overlooked)
        if everywhere is None:
            everywhere = {key: skill for key, skill in self.skills.items() if not skill.owner}
        self._everywhere = everywhere
        self._projects = projects

    def same_as(self, other: "Catalog") -> bool:
        """Whether nothing differs but our own links and copies."""
        mine = (self.skills, self.unavailable, self._projects)
        return mine == (other.skills, other.unavailable, other._projects)

    def covers(self, project: Project) -> bool:
        """Whether this project's own folders were scanned."""
        return project.start in (self._projects or ())

    def offered(self, project: Project | None) -> list[Skill]:
        """What is on offer there, each skill with only the copies that are read there."""
        return list(filter(None, {**self._everywhere, **self.differences(project)}.values()))

    def get(self, key: str, project: Project | None) -> Skill | None:
        """The skill as `offered` gives it, or None if it is not on offer there."""
        return self.differences(project).get(key, self._everywhere.get(key))

    def by_ref(self, ref: str, project: Project | None) -> Skill | None:
        """`get`, for a ref, such as a member of the working set."""
        own = self.get(f"{ref}@{project.id}", project) if project else None
        return own or self.get(ref, project)

    def calls_for(
        self, skill: Skill, project: Project | None = None, *, examples: bool = True
    ) -> list[Skill]:
        """The other skills on offer that this one's body names, in its order.

        One that it names only as an example must keep working, but is not worth an offer.
        The first call for each version of a skill reads its file.
        """
        names = names_in_skill(skill.path, skill.digest, examples)
        named = self.named_by(names, project, skill.plugin)
        return [other for other in named if other.key != skill.key]

    def named_by(
        self, names: Iterable[str], project: Project | None, plugin: str = ""
    ) -> list[Skill]:
        """The skills that a text means by these names. A plugin's text means its own first."""
        found: dict[str, Skill] = {}
        for name in names:
            matches = self._offered_as(name, project)
            if not matches and ":" in name:
                # Copied out of its plugin, a skill still calls its siblings `plugin:name`.
                bare = self._offered_as(name.rpartition(":")[2], project)
                matches = [skill for skill in bare if not skill.plugin and "-" in skill.name]
            siblings = [skill for skill in matches if plugin and skill.plugin == plugin]
            plain = [skill for skill in matches if not skill.plugin]
            for skill in siblings or plain or (matches if len(matches) == 1 else ()):
                found.setdefault(skill.key, skill)
        return list(found.values())

    def resolve(self, name: str, project: Project | None = None) -> Skill:
        """The skill that a person means by a ref, `source/name` or a declared name."""
        name = name.strip().rstrip("/")
        for typed in (name, name.lower(), name.rpartition("/")[2]):
            matches = self._offered_as(typed, project)
            exact = [skill for skill in matches if _composed(skill.ref) == _composed(typed)]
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
        if mention.is_subagent:
            return None
        if mention.path and "\0" not in mention.path:
            path = os.path.join(cwd, expand(mention.path, agent.user_home))
            if skill := self.at(os.path.realpath(path)):
                return self.get(skill.key, project) or skill
        name = _composed(mention.name)
        # Also one that is off there now: the session may be older than that.
        known = (self.get(skill.key, project) or skill for skill in self._named(name, project))
        matches = [
            skill
            for skill in known
            if not skill.plugin or ":" in name or name == _composed(agent.own_name(skill))
        ]

        def fit(skill: Skill) -> tuple[int, ...]:
            return (
                agent.name in skill.agents or skill.origin in ("library", "path"),
                self.get(skill.key, project) is not None,
                _composed(agent.own_name(skill)) == name,
                not skill.is_command,
                bool(skill.owner) == agent.prefers_project,
                # A package's skill comes before one of the project's root.
                skill.ref.count("/"),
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

    def added_by(self, project: Project | None) -> list[Skill]:
        """The project's own skills, and those of the plugins that only it turns on."""
        differing = self.differences(project)
        return [s for key, s in differing.items() if s and key not in self._everywhere]

    def differences(self, project: Project | None) -> Mapping[str, Skill | None]:
        """By key, what is not as it is outside any project. None is a skill that is off there."""
        if project is None:
            return {}
        if self._projects is None:
            return {key: skill for key, skill in self.skills.items() if skill.owner == project.id}
        return self._projects.get(project.start, {})

    def _offered_as(self, name: str, project: Project | None) -> list[Skill]:
        return list(filter(None, (self.get(s.key, project) for s in self._named(name, project))))

    def _named(self, name: str, project: Project | None) -> list[Skill]:
        owners = ("", project.id if project else "")
        return [skill for skill in self._names.get(_composed(name), ()) if skill.owner in owners]

    @cached_property
    def _names(self) -> dict[str, list[Skill]]:
        names: dict[str, list[Skill]] = {}
        for skill in self.skills.values():
            last = skill.ref.rpartition("/")[2]
            known_as = {skill.ref, skill.name, last}
            for copy in skill.copies:
                known_as |= {copy.name, copy.root.prefix + copy.name}
                if copy.root.plugin:
                    known_as.add(f"{copy.root.plugin}:{copy.name}")
                    known_as.add(last.removeprefix(f"{copy.root.plugin}:"))
            if skill.owner:
                known_as |= {f"project/{last}", f"{skill.ref.partition('/')[0]}/{last}"}
            for name in set(map(_composed, known_as)):
                names.setdefault(name, []).append(skill)
        return names


def _composed(name: str) -> str:
    """A Mac may store `é` as two characters, where a keyboard types one."""
    return unicodedata.normalize("NFC", name)
