"""The names in a text that are written as one would write a skill's."""

import re
import unicodedata
from functools import lru_cache

from skillmemd.skills.reader import UnreadableSkill, read_skill

#: A text with more is a catalog of its own, and only its beginning counts.
MAX_NAMES = 2000

# `\w` leaves out the marks that most scripts of India and South-East Asia are written with.
_LETTER = r"[^\x00-\x2f\x3a-\x40\x5b-\x5e\x60\x7b-\xbf\u2000-\u2bff\u3000-\u3004\u3008-\u3020\uff00-\uff0f\uff1a-\uff1f]"  # noqa: E501
_NAME = rf"{_LETTER}++(?:[-:.]{_LETTER}++)*+\+*+"
_REFERENCE = re.compile(
    rf"""
      (?P<fence>^[ \t]*+(?:```|~~~))
    | \b(?:GET|POST|PUT|PATCH|DELETE|cd)[ ]+/\S*+           # a route or a folder, not a command
    | /(?P<folder>{_NAME})/SKILL\.md
    | (?<![^\s(\[`*"'|>“‘（「、。：，])/(?P<slash>{_NAME})(?![/=?])
    | (?<![\w$])\$(?P<dollar>{_NAME})(?![/=])
    | `(?P<code>{_NAME})`
    | \*\*(?P<bold>{_NAME}):?\*\*
    | \b[Ss]kill(?:\(|:[ ]*)(?:skill[:=][ ]*)?["']?(?P<called>{_NAME})
    | \b(?:[Tt]he|[Yy]our|[Oo]ur|[Mm]y)[ ]["'“]?(?P<prose>{_NAME})["'”]?\s[Ss]kill\b
    | (?<![\w/.:@-])(?:(?P<top>{_NAME})/SKILL\.md | (?P<word>{_NAME})(?!/))
    """,
    re.MULTILINE | re.VERBOSE,
)
_EXAMPLE = re.compile(r"\b(?:e\.g\.|for example|such as|example:)[^\n)]{0,80}", re.IGNORECASE)


def names_in(text: str) -> tuple[str, ...]:
    """In order, each once. A plain word counts only where it is marked as a name."""
    names: dict[str, None] = {}
    fenced = False
    for match in _REFERENCE.finditer(unicodedata.normalize("NFC", text)):
        if (form := match.lastgroup) is None:
            continue
        name = match[form]
        if form == "fence":
            fenced = not fenced
        elif "-" in name or ":" in name:
            names[name] = None
        # In a block of code, `$name` is a variable.
        elif form != "word" and not (fenced and form == "dollar"):
            names[name] = None
            if form == "prose":
                names[name.lower()] = None
        if len(names) >= MAX_NAMES:
            break
    return tuple(names)


@lru_cache(maxsize=512)
def names_in_skill(path: str, digest: str, examples: bool) -> tuple[str, ...]:
    """Reads the file once for each `digest`, so only skills that are asked about cost anything."""
    try:
        body = read_skill(path).body
    except UnreadableSkill:
        return ()
    return names_in(body if examples else _EXAMPLE.sub("", body))
