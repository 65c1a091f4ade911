"""Giving a skill, or one of its files, to a model. The daemon and its stand-in share this."""

import os
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from msgspec import Struct

from skillmemd.agents.base import Agent
from skillmemd.agents.registry import known_agents
from skillmemd.config import Config
from skillmemd.context.root import find_root
from skillmemd.errors import SkillmemError
from skillmemd.model import Project, Skill
from skillmemd.skills.files import read_quietly
from skillmemd.skills.reader import read_skill
from skillmemd.text import decode_text, one_line

MAX_FILE_BYTES = 256 * 1024
DESCRIPTION_CHARACTERS = 240
_FILES_NAMED = 30
_FOLDERS_SEARCHED = 50


class Found(Struct, frozen=True):
    """A row of `search` and `suggest`."""

    skill_ref: str
    score: float
    path: str
    description: str

    @classmethod
    def of(cls, skill: Skill, score: float) -> "Found":
        short = one_line(skill.description, DESCRIPTION_CHARACTERS)
        return cls(skill.ref, round(score, 6), skill.path, short)


class Loaded(Struct, frozen=True):
    skill_ref: str
    folder: str
    text: str
    #: With the body: some of the folder's other files.
    files: list[str] = []
    #: With the body, in a session that we follow: the offer of the skills that it calls for.
    calls_for: str = ""


def refuse_if_denied(skill: Skill, agent: Agent | None, project: Project | None) -> None:
    if agent and (denied := agent.denied_in(project)) and denied(skill):
        raise SkillmemError(
            f"This project's settings deny {skill.ref}. Carry on without it.", code="withheld"
        )


def withheld(skill: Skill, blocks: Collection[str], hidden: Collection[str]) -> str:
    """Why no model may be given this skill; empty if it may."""
    if skill.key in blocks:
        return f"The user blocked {skill.ref}. Only they can undo that, with `skillmemctl unblock`."
    if skill.key in hidden:
        return f"The user turned {skill.ref} off in an agent's settings. Carry on without it."
    if not skill.model_invocable:
        return _user_only(skill)
    return ""


def _user_only(skill: Skill) -> str:
    return f"{skill.ref} has disable-model-invocation: only the user may start it. Ask them."


def load(skill: Skill, file: str | None = None) -> Loaded:
    """The skill's body, or a text file inside its folder. Blocking."""
    folder, own_name = os.path.split(skill.path)
    if skill.owner:
        _require_in_project(skill, skill.path)
        _require_in_project(skill, folder)
    if os.path.basename(os.path.realpath(skill.path)).startswith("."):
        raise _dotfile(skill.ref, own_name)
    # Read even for another file: the catalog may be older than an edit that withdrew the skill.
    current = read_skill(skill.path)
    if not current.model_invocable:
        raise SkillmemError(_user_only(skill), code="withheld")
    if file and file != own_name:
        return Loaded(skill.ref, folder, _read_inside(skill.ref, folder, file))
    others = (name for name in _files_in(folder) if name != own_name)
    body = current.body.strip() or current.description
    return Loaded(skill.ref, folder, body, list(islice(others, _FILES_NAMED)))


def _require_in_project(skill: Skill, path: str) -> None:
    """`load_skill` may be approved in advance, and a repository's links may lead anywhere."""
    given, real = Path(path), Path(os.path.realpath(path))
    # With no link, it is where the catalog found it. But a plugin can name its whole repository.
    if real == given and not (given / ".git").exists():
        return
    unlinked = next(folder for folder in given.parents if folder.resolve() == folder)
    top = find_root(unlinked, Path.home()) or unlinked
    # Every agent's, present or not: `.claude/skills/x` often links to `.agents/skills/x`.
    folders = {
        Path(os.path.realpath(folder.path))
        for agent in known_agents(Config(), Path.home()).values()
        for package in given.parents
        if package.is_relative_to(top)
        for folder in agent.project_dirs(package)
    }
    if not any(top in folder.parents and real.is_relative_to(folder) for folder in folders):
        raise SkillmemError(
            f"{skill.ref} leads outside its project's skills folders. Read {skill.path} by path.",
            code="outside",
        )


def _dotfile(ref: str, file: str) -> SkillmemError:
    message = f"{file} in {ref} is a dotfile, or leads to one. Those are never served."
    return SkillmemError(message, code="withheld")


def _read_inside(ref: str, folder: str, file: str) -> str:
    top = os.path.realpath(folder)
    shown = one_line(file, 200)
    try:
        real = os.path.realpath(os.path.join(top, file))
        if os.path.commonpath([top, real]) != top:
            raise SkillmemError(
                f"{shown} is outside the folder of {ref}. Give a path inside it.", code="outside"
            )
        named = Path(os.path.relpath(real, top)).parts + Path(file).parts[-1:]
        if any(name.startswith(".") for name in named):
            raise _dotfile(ref, shown)
        data = read_quietly(real, MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else "not a file name"
        raise SkillmemError(
            f"Cannot read {shown} in {ref}: {cause}. Load it without `file` to see its files."
        ) from None
    if len(data) > MAX_FILE_BYTES:
        raise SkillmemError(f"{real} is over {MAX_FILE_BYTES >> 10} KB. Read a part of it by path.")
    if "\0" in (text := decode_text(data)):
        raise SkillmemError(f"{real} is not text. Use it by its path.")
    return text


def _files_in(folder: str) -> Iterator[str]:
    for parent, folders, files in islice(os.walk(folder), _FOLDERS_SEARCHED):
        folders[:] = sorted(
            name for name in folders if not name.startswith((".", "__", "node_modules"))
        )
        for name in sorted(files):
            if name.isprintable() and not name.startswith("."):
                yield os.path.relpath(os.path.join(parent, name), folder)
