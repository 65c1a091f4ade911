"""Our entries as people rewrite them for their dotfiles: with `$HOME` or `~` for the home."""

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from skillmemd.core.entries import strings

_HOME = re.compile(r"""\$HOME\b|\$\{HOME\}|(?<![^\s"'])~(?=/)""")
_QUOTED_OR_NOT = re.compile(r"""'[^']*'|"[^"]*"|[^'"]+""")


def spelled_out(value: object, home: Path) -> str:
    """A value as text, the same whether it has the home's path, `$HOME` or `~`, quoted or not."""
    text = json.dumps(value, sort_keys=True, ensure_ascii=False, default=str)
    return _HOME.sub(lambda _: str(home), text).replace('\\"', "").replace("'", "")


def still_works(text: str, home: Path, expanded: Collection[str] = ()) -> bool:
    """`expanded` are the spellings that the agent itself expands, where no shell does."""
    if " || " not in text:
        return all(mark in expanded for mark in _HOME.findall(text))
    splits = bool(re.search(r"[\s*?\[]", str(home)))
    for part in _QUOTED_OR_NOT.findall(text):
        for mark in _HOME.findall(part):
            if part[0] == "'" or (part[0] == '"' if mark == "~" else splits and part[0] != '"'):
                return False
    return True


def respelled(value: Any, found: Any, home: Path, expanded: Collection[str] = ()) -> Any:
    """`value`, with each text as `found` spells it, wherever that spelling works."""
    spellings = {
        spelled_out(text, home): text
        for text in strings(found)
        if _HOME.search(text) and still_works(text, home, expanded)
    }

    def spell(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: spell(inner) for key, inner in part.items()}
        if isinstance(part, list):
            return list(map(spell, part))
        return spellings.get(spelled_out(part, home), part) if isinstance(part, str) else part

    return spell(value) if spellings else value
