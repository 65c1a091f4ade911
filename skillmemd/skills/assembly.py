"""Putting the files that were found together into skills, for everywhere and for a project."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from skillmemd.model import Copy, Problem, Root, Skill
from skillmemd.skills.finder import Found
from skillmemd.skills.reader import SkillFile
from skillmemd.skills.roots import ProjectRoots


class _Source(NamedTuple):
    ref: str
    copy: Copy
    path: str
    file: SkillFile


#: By SKILL.md as an agent sees it.
_InPlugins = dict[str, tuple[Root, Found, SkillFile]]


class Assembly:
    """Never changed once made."""

    def __init__(
        self,
        files: Sequence[tuple[Root, Found, SkillFile]],
        before: Mapping[str, Skill],
        onto: "Assembly | None" = None,
    ) -> None:
        """`before` are the last catalog's skills. It is still in use, so the two share them.

        The files are added to those of `onto`, which are not worked on again.
        """
        self._keys: dict[Root, list[str]] = dict(onto._keys) if onto else {}
        self._in_categories: list[tuple[str, Copy]] = list(onto._in_categories) if onto else []
        # One agent takes a folder for a plugin, where another just finds the skills in it.
        in_plugins = {found.path: (root, found, f) for root, found, f in files if root.plugin}
        self._in_plugins: _InPlugins = onto._in_plugins | in_plugins if onto else in_plugins
        added = self._sources_of(files)
        #: By key, the skills that have a copy among these files.
        self.skills: dict[str, Skill] = {}
        for key, sources in added.items():
            if onto:
                sources[:0] = onto._sources.get(key, ())
            if len(sources) > 1:
                sources.sort(key=_precedence)
            skill = _skill(sources)
            self.skills[key] = before[key] if before.get(key) == skill else skill
        self._sources: dict[str, list[_Source]] = onto._sources | added if onto else added
        self._whole: dict[str, Skill] = onto._whole | self.skills if onto else self.skills

    def _sources_of(
        self, files: Sequence[tuple[Root, Found, SkillFile]]
    ) -> dict[str, list[_Source]]:
        sources: dict[str, list[_Source]] = {}
        in_plugins = self._in_plugins
        for root, found, file in files:
            copy = _copy(root, found, file)
            ref = _ref(root, found, file)
            if not root.plugin and (plugin := in_plugins.get(found.path)):
                others = tuple(name for name in copy.agents if name not in plugin[0].agents)
                copy, ref = _copy(root, found, file, others), _ref(*plugin)
            key, agents = f"{ref}@{root.owner}" if root.owner else ref, copy.agents
            if agents != root.agents and not found.inside and found.path not in in_plugins:
                self._in_categories.append((key, copy))
            if agents or not root.agents:
                sources.setdefault(key, []).append(_Source(ref, copy, found.path, file))
                if root.local or root.plugin:
                    self._keys.setdefault(root, []).append(key)
        return sources

    def at(self, here: ProjectRoots) -> dict[str, Skill | None]:
        """By key, what differs in a project. None is a skill that is turned off there."""
        roots = [*here.added, *filter(here.turns_off, self._keys if here.off else ())]

        def is_read(root: Root) -> bool:
            return root in here.added if root.local else not here.turns_off(root)

        skills: dict[str, Skill | None] = {}
        for key in (key for root in roots for key in self._keys.get(root, ())):
            read = [source for source in self._sources[key] if is_read(source.copy.root)]
            whole = len(read) == len(self._sources[key])
            skills[key] = self._whole[key] if whole else _skill(read) if read else None
        return skills

    def overlooked(self) -> Iterator[tuple[Copy, str]]:
        """Each skill in a category folder, with each agent that looks no deeper than the top."""
        copies = (s.copy for sources in self._sources.values() for s in sources)
        found = {(c.real, a) for c in copies for a in c.agents} if self._in_categories else set()
        for key, copy in self._in_categories:
            listed_by = self._whole[key].agents if key in self._whole else ()
            for agent in copy.root.agents:
                if agent not in listed_by and (copy.real, agent) not in found:
                    yield copy, agent

    def problems(self) -> Iterator[Problem]:
        declared: dict[str, Skill] = {}
        for key, skill in self.skills.items():
            # Worktrees of one project differ by design, and so do two versions of a plugin.
            if not skill.user_level or skill.is_command:
                continue
            for other in self._sources[key][1:]:
                if other.file.digest != skill.digest and other.copy.folder != other.path:
                    yield Problem(
                        other.path,
                        f"Two skills named {skill.ref} differ: {skill.path} and {other.path}. They "
                        "count as one, described by the first. Make them the same, or rename one "
                        "folder.",
                    )
            if (first := declared.setdefault(skill.name, skill)) is not skill:
                yield Problem(
                    skill.path,
                    f"Two skills declare the name {skill.name}: {first.path} and {skill.path}. "
                    "Most agents load only one of them. Change `name` in one.",
                )


def _precedence(source: _Source) -> tuple[bool, bool]:
    """A skill speaks for a command of its name, and a plugin for a skill that is in it."""
    return source.copy.folder == source.path, not source.copy.root.plugin


def _ref(root: Root, found: Found, file: SkillFile) -> str:
    if root.layout == "commands":
        return root.prefix + _command_name(root, found)
    # A plugin that is one skill lies in a folder named after its version.
    if root.layout == "skill" and os.path.basename(os.path.dirname(found.folder)) == root.plugin:
        return root.prefix + (root.plugin if "no-name" in file.faults else file.name)
    return root.prefix + os.path.basename(found.folder)


def _command_name(root: Root, found: Found) -> str:
    """`git/commit.md` is `git:commit`, whatever its front matter says."""
    below = found.folder.removeprefix(f"{root.path}/")
    name = os.path.basename(below) if found.folder == str(root.path) else below
    return name.removesuffix(".md").replace("/", ":")


def _copy(root: Root, found: Found, file: SkillFile, agents: tuple[str, ...] | None = None) -> Copy:
    if agents is None and found.inside:
        agents = root.inside_for
    elif agents is None and found.folder == str(root.path):
        agents = root.agents
    name, faults = file.name, file.faults + ("linked-file",) * found.linked
    if root.layout == "commands":
        # A command needs no front matter, and may have any file name.
        name, faults = _command_name(root, found), ()
    return Copy(found.folder, found.real, root, name, file.digest, faults, agents)


def _skill(sources: Sequence[_Source]) -> Skill:
    ref, copy, path, file = sources[0]
    root = copy.root
    # Without a description of its own, a plugin's command is kept from the model.
    silent = root.layout == "commands" and root.plugin and "no-description" in file.faults
    return Skill(
        ref=ref,
        name=copy.name,
        description=file.description,
        path=path,
        origin=root.origin,
        triggers=file.triggers,
        model_invocable=file.model_invocable and not (silent and not file.triggers),
        conditional=file.conditional,
        settings_key=file.settings_key,
        affinity=file.affinity,
        digest=file.digest,
        body_checksum=file.body_checksum,
        body_length=file.body_length,
        owner=root.owner,
        copies=tuple(source.copy for source in sources),
    )
