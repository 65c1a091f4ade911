"""Which plugins, subagents and bundled skills a text calls for. In doubt, it does."""

import re
from functools import lru_cache
from typing import NamedTuple

from skillmemd.skills.reader import UnreadableSkill, read_skill
from skillmemd.skills.references import names_in

_WORD = re.compile(r"\w[\w:.-]*\w|\w")
_MARKED = re.compile(
    r"""\b(\w[\w:-]*+)[`*"']*+[ ](?:(?:sub-?)?agent|plugin|skills)\b
      | (?:\b(?:(?:sub-?)?agent(?:_type)?|plugin)[ :=(`*"']++|@(?:agent-)?)(\w[\w:-]*+)""",
    re.VERBOSE | re.IGNORECASE,
)


class Mentions(NamedTuple):
    #: Those that are written as a name, and those that occur at all, perhaps as a common word.
    marked: frozenset[str] = frozenset()
    loose: frozenset[str] = frozenset()


def mentions_in(text: str, names: frozenset[str]) -> Mentions:
    """Of `names`, which are in lower case. `kit:ship` also mentions `kit`."""
    marked = {*names_in(text), *(before or after for before, after in _MARKED.findall(text))}
    marked = {part.lower() for name in marked for part in (name, name.partition(":")[0])}
    found = names.intersection(marked)
    return Mentions(found, found | names.intersection(_WORD.findall(text.lower())))


@lru_cache(maxsize=4096)
def mentions_in_file(path: str, version: object, names: frozenset[str]) -> Mentions:
    """In the body of a skill or a subagent. Reads the file once for each `version`."""
    try:
        return mentions_in(read_skill(path).body, names)
    except UnreadableSkill:
        return Mentions()
