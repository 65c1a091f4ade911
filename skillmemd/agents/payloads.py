"""Picking values out of what agents write, none of which is sure to have the expected shape."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from skillmemd.core.entries import lookup
from skillmemd.model import Mention
from skillmemd.paths import expand

SKILL_FILE = "SKILL.md"
#: Up to a space or punctuation. `\w` would stop at a vowel sign, and at the `+` of `c++`.
_NAME = r"""[^\s/\\$`"'<>()\[\]{},;!?*=|&\u2013-\u2027、。，：；！？（）「」]{1,200}"""
_SLASH = re.compile(rf"\s*/({_NAME})(?:\s|$)")
_DOLLAR = re.compile(rf"(?<![\w$])\$({_NAME})")
_PAGERS = frozenset(("cat", "sed", "head", "tail", "nl", "less", "more", "bat"))
_SHELLS = frozenset(("sh", "bash", "zsh"))
_LONGEST_COMMAND = 8192
#: A command or prompt that takes in more skills than this is a survey of them.
_MOST_AT_ONCE = 5


def dig(value: Any, *keys: str) -> Any:
    return lookup(value, keys)


def text_at(value: Any, *keys: str) -> str:
    found = lookup(value, keys)
    return found if isinstance(found, str) else ""


def first_text(value: Any) -> str:
    """The first item of a list of strings, such as an editor's open folders."""
    first = next(iter(as_list(value)), None)
    return first if isinstance(first, str) else ""


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_table(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def as_text(value: Any) -> str:
    """A tool's input or output as text, whatever its shape."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def named(name: str) -> tuple[Mention, ...]:
    """The use made by a call of the agent's skill tool."""
    return (Mention(name=name.strip().removeprefix("/")),) if name.strip() else ()


def subagent(name: str) -> tuple[Mention, ...]:
    """The call of the subagent with this name."""
    return (Mention(name=name.strip(), is_subagent=True),) if name.strip() else ()


def typed_slash(prompt: str) -> tuple[Mention, ...]:
    """The `/name` that opens a prompt. The catalog tells a skill from a built-in command."""
    match = _SLASH.match(prompt)
    return (Mention(name=match[1], trigger="slash"),) if match else ()


def typed_dollars(prompt: str) -> tuple[Mention, ...]:
    """Each `$name` in a prompt."""
    names = dict.fromkeys(name.rstrip(".:") for name in _DOLLAR.findall(prompt))
    if len(names) > _MOST_AT_ONCE:
        return ()
    return tuple(Mention(name=name, trigger="slash") for name in names)


def file_read(path: str, cwd: str, user_home: Path) -> tuple[Mention, ...]:
    """The use made by reading this file, if it is a skill's."""
    if os.path.basename(path).lower() != SKILL_FILE.lower() or "\0" in path + cwd:
        return ()
    return (Mention(path=os.path.normpath(os.path.join(cwd, expand(path, user_home)))),)


def files_read(paths: Iterable[str], cwd: str, user_home: Path) -> tuple[Mention, ...]:
    """The uses made by one command that reads these files."""
    found = dict.fromkeys(use for path in paths for use in file_read(path, cwd, user_home))
    return tuple(found) if len(found) <= _MOST_AT_ONCE else ()


def loaded_by_us(arguments: Any) -> tuple[Mention, ...]:
    """The use made by a call of our own `load_skill`, which a stopped daemon did not hear of."""
    # With `file`, it fetches one of the skill's other files.
    return () if text_at(arguments, "file") else named(text_at(arguments, "name"))


def shell_reads(command: str, cwd: str, user_home: Path) -> tuple[Mention, ...]:
    """The skills that a shell command prints. Searching, listing or editing one is no use."""
    if SKILL_FILE not in command or len(command) > _LONGEST_COMMAND:
        return ()
    paths = []
    for program, *arguments in _simple_commands(command):
        program = os.path.basename(program)
        if program == "cd" and arguments:
            cwd = os.path.join(cwd, expand(arguments[-1], user_home))
        elif program in _SHELLS and len(arguments) == 2 and arguments[0] in ("-c", "-lc"):
            paths += [use.path for use in shell_reads(arguments[1], cwd, user_home)]
        elif program in _PAGERS and not any(map(_writes, arguments)):
            paths += [os.path.join(cwd, expand(a, user_home)) for a in arguments if "*" not in a]
    return files_read(paths, "", user_home)


def _writes(argument: str) -> bool:
    return argument.startswith((">", "<<", "-i", "--in-place"))


def _simple_commands(command: str) -> list[list[str]]:
    quiet = re.sub(r"\s2>\s*(&1|/dev/null)", " ", command)
    words = shlex.shlex(quiet, posix=True, punctuation_chars="();<>|&\n")
    words.whitespace, words.whitespace_split, words.commenters = " \t\r", True, ""
    commands: list[list[str]] = [[]]
    try:
        for word in words:
            if word and not word.strip("();|&\n"):
                commands.append([])
            else:
                commands[-1].append(word)
    except ValueError:
        return []
    return [words for words in commands if words]


def runs_script(command: Sequence[str], script: str) -> bool:
    """Whether a process is Node.js running the program of this name."""
    words = [os.path.basename(word) for word in command if not word.startswith("-")]
    return words[:1] == [script] or words[:2] in (["node", script], ["node", f"{script}.js"])
