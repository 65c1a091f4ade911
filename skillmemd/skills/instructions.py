"""The skills that instruction files and subagents call for, which must stay within reach."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from skillmemd.agents.base import Agent
from skillmemd.model import Project
from skillmemd.paths import expand
from skillmemd.skills.catalog import Catalog
from skillmemd.skills.files import read_quietly
from skillmemd.skills.frontmatter import BadFrontMatter, parse_front_matter
from skillmemd.skills.references import names_in
from skillmemd.stamps import Stamp
from skillmemd.text import decode_text, one_line

#: A repository is untrusted, so all of these are bounded. Claude Code follows five imports deep.
MAX_BYTES = 256 * 1024
MAX_FILES = 200
MAX_IMPORT_DEPTH = 5

_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_IMPORT = re.compile(r"(?<![^\s(])@((?:\\ |[^\s\0)])+)")


class _Instructions(NamedTuple):
    names: tuple[str, ...]
    imports: tuple[str, ...]


def called_for(
    catalog: Catalog, agents: Iterable[Agent], project: Project | None
) -> dict[str, str]:
    """By `Skill.key`, why these agents need the skill there, such as "named in ~/AGENTS.md".

    Blocks, but reads again only the files that changed. What these skills call for in their
    turn is `Catalog.calls_for`.
    """
    reasons: dict[str, str] = {}
    for agent in agents:
        for reason, names in (*_named(agent, project), *_preloaded(agent.subagent_dirs(project))):
            for skill in catalog.named_by(names, project):
                reasons.setdefault(skill.key, reason)
    return reasons


def instruction_texts(agent: Agent, project: Project | None) -> Iterator[tuple[str, str]]:
    """Each instruction file in force there, as the user would name it, and its text."""
    for file, real in _in_force(agent, project):
        yield _shown(file, agent.user_home), _read(real)


def _named(agent: Agent, project: Project | None) -> Iterator[tuple[str, tuple[str, ...]]]:
    for file, real in _in_force(agent, project):
        yield f"named in {_shown(file, agent.user_home)}", _instructions(real, Stamp.of(real)).names


def _in_force(agent: Agent, project: Project | None) -> Iterator[tuple[Path, str]]:
    """The instruction files and all that they import, each with its links resolved."""
    files = agent.instruction_files()
    for folder in project.folders if project else ():
        files += agent.project_instruction_files(folder)
    seen: set[str] = set()
    for _ in range(MAX_IMPORT_DEPTH + 1):
        imported = []
        for file in files:
            if not os.path.isfile(file) or (real := os.path.realpath(file)) in seen:
                continue
            if len(seen) >= MAX_FILES:
                return
            seen.add(real)
            yield file, real
            imports = _instructions(real, Stamp.of(real)).imports
            imported += [file.parent / expand(text, agent.user_home) for text in imports]
        files = imported[: MAX_FILES * MAX_IMPORT_DEPTH]


def project_preloads(agent: Agent, project: Project) -> list[str]:
    """The names that the subagents which exist only in this project preload."""
    folders = set(agent.subagent_dirs(project)).difference(agent.subagent_dirs(None))
    return [name for _, names in _preloaded(sorted(folders)) for name in names]


def _preloaded(folders: Iterable[Path]) -> Iterator[tuple[str, tuple[str, ...]]]:
    for folder in folders:
        for file in sorted(islice(folder.rglob("*.md"), MAX_FILES)):
            name, skills = _subagent(str(file))
            if skills:
                yield f"preloaded by the subagent {name}", skills


@lru_cache(maxsize=1024)
def _instructions(path: str, stamp: Stamp) -> _Instructions:
    text = _read(path)
    imports = _IMPORT.findall(_CODE.sub("", text))[:MAX_FILES]
    paths = (written.replace("\\ ", " ").rstrip(".,;:") for written in imports)
    return _Instructions(names_in(text), tuple(filter(None, paths)))


def preloads_of(subagent: str) -> tuple[str, ...]:
    """The names under `skills` in a subagent's file."""
    return _subagent(subagent)[1]


def subagent_fields(path: str) -> Mapping[str, Any]:
    """The front matter of a subagent's file; empty if it has none that can be read."""
    return _fields(path, Stamp.of(path))


@lru_cache(maxsize=4096)
def _fields(path: str, stamp: Stamp) -> Mapping[str, Any]:
    prose, lists = ("name", "description"), ("skills", "tools", "disallowedtools")
    try:
        return parse_front_matter(_read(path), prose=prose, structured=lists).fields
    except BadFrontMatter:
        return {}


def _subagent(path: str) -> tuple[str, tuple[str, ...]]:
    fields = subagent_fields(path)
    listed = fields.get("skills")
    items = listed if isinstance(listed, list) else [listed]
    texts = (item for item in items if isinstance(item, str))
    skills = tuple(name for text in texts for name in re.findall(r"""[^\s,\[\]"'/]+""", text))
    return one_line(str(fields.get("name") or Path(path).stem), 100), skills


def _read(path: str) -> str:
    try:
        return decode_text(read_quietly(path, MAX_BYTES))
    except OSError:
        return ""


def _shown(file: Path, home: Path) -> str:
    file = Path(os.path.normpath(file))
    return one_line(f"~/{file.relative_to(home)}" if file.is_relative_to(home) else str(file), 300)
