"""Every skill that we know of at one moment, and the ways to name one."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property

from skillmemd.agents.base import Agent
from skillmemd.errors import SkillmemError, UnknownSkill
from skillmemd.model import Copy, Mention, Problem, Project, Root, Skill
from skillmemd.paths import expand
from skillmemd.skills.references import names_in_skill
from skillmemd.skills.table import Files, SkillTable, add_files, composed


class Catalog:
    """Never changed once made, so any thread may read it."""

    def __init__(
        self,
        skills: Collection[Skill] = (),
        problems: Iterable[Problem] = (),
        *,
        placed: Iterable[tuple[str, str, Root]] = (),
        unavailable: Iterable[str] = (),
        overlooked: Callable[[], Iterable[tuple[Copy, str]]] = tuple,
        shared: SkillTable | None = None,
        projects: Mapping[str, Mapping[str, Skill | None]] | None = None,
    ) -> None:
        """With `shared`, `skills` are only those that projects add. `projects` says, by
        `Project.start`, what differs there; None is a skill that is off. Without the two, a
        skill's owner alone decides.
        """
        if shared is None:
            shared = SkillTable(skill for skill in skills if not skill.owner)
            skills = [skill for skill in skills if skill.owner]
        #: What is on offer outside any project. The next catalog has this very table unless one
        #: of its skills changed, so what is worked out from it outlasts the opening of a project.
        self.shared = shared
        #: The skills that some project adds, or adds a copy to.
        self.local = SkillTable(skills)
        #: By key, wherever they are on offer, each with all its copies.
        self.skills = shared.by_key | self.local.by_key
        self.problems = list(problems)
        self._placed = placed
        #: Folders that cannot be listed now. Their skills were not removed.
        self.unavailable = frozenset(unavailable)
        #: Gives the skills too deep in an agent's folder for it to find, with that agent's name.
        self.overlooked = overlooked
        self._everywhere = shared.by_key
        self._projects = projects

    @cached_property
    def placed(self) -> list[tuple[str, str, Root]]:
        """Our own links and copies: the ref, the resolved SKILL.md and where it was met."""
        return list(self._placed)

    def same_as(self, other: "Catalog") -> bool:
        """Whether nothing differs but our own links and copies."""
        mine = (self.skills, self.unavailable, self._projects)
        return mine == (other.skills, other.unavailable, other._projects)

    def covers(self, project: Project) -> bool:
        """Whether this project's own folders were scanned."""
        return project.start in (self._projects or ())

    def offered(self, project: Project | None) -> list[Skill]:
        """What is on offer there, each skill with only the copies that are read there."""
        if not (differing := self.differences(project)):
            return list(self._everywhere.values())
        return list(filter(None, {**self._everywhere, **differing}.values()))

    def get(self, key: str, project: Project | None) -> Skill | None:
        """The skill as `offered` gives it, or None if it is not on offer there."""
        return self.differences(project).get(key, self._everywhere.get(key))

    def among(self, keys: Iterable[str], project: Project | None) -> list[Skill]:
        """`get` for many, without those that are not on offer."""
        differing, usual = self.differences(project), self._everywhere
        found = [differing[key] if key in differing else usual.get(key) for key in keys]
        return list(filter(None, found))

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
            exact = [skill for skill in matches if composed(skill.ref) == composed(typed)]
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
        name = composed(mention.name)
        # Also one that is off there now: the session may be older than that.
        known = (self.get(skill.key, project) or skill for skill in self._named(name, project))
        matches = [
            skill
            for skill in known
            if not skill.plugin or ":" in name or name == composed(agent.own_name(skill))
        ]

        def fit(skill: Skill) -> tuple[int, ...]:
            return (
                agent.name in skill.agents or skill.origin in ("library", "path"),
                self.get(skill.key, project) is not None,
                composed(agent.own_name(skill)) == name,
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
    def files(self) -> Files:
        files = self.shared.files.copy()
        local = self.local.by_key.values()
        met = [(skill, copy.real, copy.agents) for skill in local for copy in skill.copies]
        met += [(self.skills[r], f, root.agents) for r, f, root in self.placed if r in self.skills]
        add_files(files, met)
        return files

    def only_in_projects(self) -> list[Skill]:
        return [skill for key, skill in self.local.by_key.items() if key not in self._everywhere]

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
        shared = [skill for skill in self.shared.named(name) if skill.key not in self.local.by_key]
        return shared + [skill for skill in self.local.named(name) if skill.owner in owners]
