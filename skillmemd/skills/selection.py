"""The skills that one argument of `pin`, `block` or their opposites stands for."""

import unicodedata
from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import NamedTuple

from skillmemd.errors import BadRequest, SkillmemError, UnknownSkill
from skillmemd.model import Project, Skill
from skillmemd.skills.catalog import Catalog

_WILDCARDS = frozenset("*?[")
_LONGEST = 500


class Selection(NamedTuple):
    skills: list[Skill]
    #: Whether it was a pattern or a plugin, of which the skills that do not apply are passed over.
    group: bool


def select(catalog: Catalog, typed: str, project: Project | None) -> Selection:
    """A skill's name, else a plugin's, else a shell pattern. Never empty."""
    try:
        return Selection([catalog.resolve(typed, project)], group=False)
    except UnknownSkill:
        offered = catalog.offered(project)
        if skills := [skill for skill in offered if _in_group(typed, skill)]:
            return Selection(sorted(skills, key=lambda skill: skill.ref), group=True)
        if _WILDCARDS.isdisjoint(typed):
            plugins = {skill.plugin for skill in offered if skill.plugin}
            raise UnknownSkill(typed, known=[*(s.ref for s in offered), *plugins]) from None
        raise SkillmemError(
            f"No skill matches {typed[:200]!r}. `skillmemctl skills` lists them.",
            code=UnknownSkill.code,
        ) from None


def select_listed(
    catalog: Catalog, typed: str, project: Project | None, listed: Collection[str]
) -> list[str]:
    """The keys to take off a list of pins or blocks, which outlive their skills' removal."""
    if typed in listed:
        return [typed]
    owners = ("", project.id if project else "")
    gone = [
        key
        for key in sorted(listed)
        if not catalog.get(key, project) and key.partition("@")[2] in owners
        if _matches(typed, key.partition("@")[0])
    ]
    try:
        skills, group = select(catalog, typed, project)
    except SkillmemError as error:
        if gone and error.code == UnknownSkill.code:
            return gone
        raise
    if not group:
        return [skills[0].key]
    # Lifting what was never chosen changes nothing, as for one skill.
    return [s.key for s in skills if s.key in listed] + gone or [s.key for s in skills]


def _in_group(typed: str, skill: Skill) -> bool:
    switches = (copy.root.switch for copy in skill.copies if copy.root.plugin)
    return typed.strip() in switches or _matches(typed, skill.ref)


def _matches(typed: str, ref: str) -> bool:
    if len(typed) > _LONGEST:
        raise BadRequest(f"A name or pattern can have {_LONGEST} characters at most.")
    typed, ref = (unicodedata.normalize("NFC", text.strip()).lower() for text in (typed, ref))
    plugin, colon, _ = ref.rpartition("/")[2].partition(":")
    if _WILDCARDS.isdisjoint(typed):
        return bool(colon) and typed.removesuffix(":") == plugin
    # As with a name, `pdf-*` needs no `plugin:` or `project/` before it.
    return fnmatchcase(ref, typed) or fnmatchcase(ref.rpartition("/")[2].rpartition(":")[2], typed)
