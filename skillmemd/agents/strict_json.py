"""Settings that skillmem can read and edit, and that the agent itself rejects."""

import json
import re
from pathlib import Path

from skillmemd.agents.base import saved_text, setting

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


def strict_json_fault(file: Path, *, comments: bool = False) -> str:
    """Why an agent that takes only JSON, perhaps with `comments`, runs no hook of this file."""
    # One that we cannot read either is reported by the injector.
    if not setting(file):
        return ""
    text = saved_text(file)
    if comments:
        text = _STRING_OR_COMMENT.sub(lambda m: m[1] or re.sub(r"[^\n]", " ", m[0]), text)
    try:
        json.loads(text)
    except ValueError as error:
        slip = "trailing comma" if comments else "comment or trailing comma"
        return (
            f"It cannot read {file} ({error}), so runs no hook. Take out the {slip}, and write "
            "keys and text in double quotes."
        )
    return ""
