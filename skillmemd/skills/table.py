"""Some skills, with the tables that find one by a name or by its file."""

import unicodedata
from collections.abc import Iterable
from functools import cached_property

from skillmemd.model import Skill

#: By resolved SKILL.md: its skill, and the agents that read that very file.
Files = dict[str, tuple[Skill, frozenset[str]]]


class SkillTable:
    """Never changed once made. Each table takes a pass over all the skills, at its first use."""

    def __init__(self, skills: Iterable[Skill] = ()) -> None:
        self.by_key = {skill.key: skill for skill in skills}

    def named(self, name: str) -> list[Skill]:
        return self._names.get(composed(name), [])

    @cached_property
    def files(self) -> Files:
        files: Files = {}
        skills = self.by_key.values()
        add_files(files, ((s, copy.real, copy.agents) for s in skills for copy in s.copies))
        return files

    @cached_property
    def _names(self) -> dict[str, list[Skill]]:
        names: dict[str, list[Skill]] = {}
        for skill in self.by_key.values():
            last = skill.ref.rpartition("/")[2]
            known_as = {skill.ref, skill.name, last}
            for copy in skill.copies:
                known_as |= {copy.name, copy.root.prefix + copy.name}
                if copy.root.plugin:
                    known_as.add(f"{copy.root.plugin}:{copy.name}")
                    known_as.add(last.removeprefix(f"{copy.root.plugin}:"))
            if skill.owner:
                known_as |= {f"project/{last}", f"{skill.ref.partition('/')[0]}/{last}"}
            for name in set(map(composed, known_as)):
                names.setdefault(name, []).append(skill)
        return names


def add_files(files: Files, met: Iterable[tuple[Skill, str, Iterable[str]]]) -> None:
    """`met` has a skill, a file of it and that file's readers. A file stays its first skill's."""
    groups: dict[frozenset[str], frozenset[str]] = {}
    for skill, real, agents in met:
        first, known = files.get(real, (skill, frozenset()))
        readers = known.union(agents)
        files[real] = (
            skill if skill.key == first.key else first,
            groups.setdefault(readers, readers),
        )


def composed(name: str) -> str:
    """A Mac may store `é` as two characters, where a keyboard types one."""
    return unicodedata.normalize("NFC", name)
