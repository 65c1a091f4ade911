"""The texts that hooks give a model. They stay in its history, so every character counts."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby
from operator import attrgetter
from typing import NamedTuple

# A model that is told to decide loads the right skill far more often than one that gets a hint.
# We can be wrong, so none of these is an order to load.
#: For a session's opening text.
DECIDE_FIRST = "Before you begin a task, decide whether a skill fits it, and load one that does."
#: Above the skills for a prompt, and above those that a loaded skill calls for.
SUGGESTED = "First decide whether a skill below fits."
LINKED = "That skill calls for these. Decide whether you need them."

_BREAKS = re.compile(r"[\t-\r\x1c-\x1f\x85\u2028\u2029]+")
# Controls, marks of direction, invisible characters and halves of one. The two joiners stay:
# Persian and the Indic scripts are spelt with them.
_UNSEEN = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\ufeff"
    r"\ud800-\udfff\U000e0000-\U000e007f]"
)
_TAG_START = re.compile(r"<(?=\s*/|[^\W\d]|[!?|])")
# Agents' wrappers have names of several words, such as `system-reminder`. HTML's have one.
_WRAPPER_START = re.compile(r"<(?=\s*/?\s*[a-z]+[-_][a-z]|\|)", re.IGNORECASE)


def inert(text: str, limit: int | None = None) -> str:
    """A name, description or path as one line that cannot pass for the agent's own markup.

    With a `limit`, it is prose: runs of spaces shrink, and it is cut to that many characters.
    """
    line = text
    if "<" in text or not (text.isascii() and text.isprintable()):
        line = _TAG_START.sub("&lt;", _UNSEEN.sub("", _BREAKS.sub(" ", text)))
    if limit is None:
        return line
    line = " ".join(line.split())
    return line if len(line) <= limit else line[: max(limit - 1, 0)].rstrip() + "…"


class Offer(NamedTuple):
    name: str
    #: How this agent loads it.
    hint: str
    description: str = ""

    def generic(self) -> "Offer":
        """With NAME in its path, so that the skills of one folder share a hint."""
        if "/SKILL.md" not in self.hint:
            return self
        hint = self.hint.replace(f"/{self.name}/SKILL.md", "/NAME/SKILL.md")
        return Offer(self.name, hint, self.description)


def listing(heading: str, offers: Sequence[Offer]) -> str:
    """A line for each skill. A way to load that they all share is said once."""
    if not offers:
        return ""
    shared = all(offer.hint == offers[0].hint for offer in offers)
    lines = [f"{heading} To load one, {offers[0].hint}" if shared else heading]
    for name, hint, description in offers:
        line = f"- {name}: {description}" if description else f"- {name}"
        lines.append(line if shared else f"{line} (to load it, {hint})")
    return "\n".join(map(inert, lines))


def fitting(heading: str, offers: Sequence[Offer], room: int) -> int:
    """How many offers, from the first, make a listing of at most `room` characters."""
    count = 0
    while count < len(offers) and len(listing(heading, offers[: count + 1])) <= room:
        count += 1
    return count


def whole_skill(name: str, folder: str, body: str) -> str:
    """The body keeps its lines and its HTML, which may be code to copy."""
    heading = f"First decide whether the skill {name} fits. Its files are in {folder}."
    text = _WRAPPER_START.sub("&lt;", _UNSEEN.sub("", body))
    return f"{inert(heading)} It says:\n{text}"


def directory(offers: Iterable[Offer], total: int, room: int) -> str:
    """As many of `total` names as `room` characters hold, under the way to load them."""
    return counted_directory(offers, total, room)[0]


def counted_directory(offers: Iterable[Offer], total: int, room: int) -> tuple[str, int]:
    """With how many of the offers, from the first, it names."""
    heading = "More skills, by name only."

    def ending(left: int) -> str:
        return f"{left} more are not named; skillmem's search_skills tool finds them."

    groups: dict[str, list[str]] = {}
    used, named = len(heading) + 1 + len(ending(total)), 0
    # There may be thousands, so those that follow each other under one hint go together.
    for hint, run in groupby(offers, attrgetter("hint")):
        label, names = inert(f"To load one, {hint}: "), list(map(attrgetter("name"), run))
        if inert(joined := ", ".join(names)) != joined:
            names = list(map(inert, names))
        count, used = len(names), used + (label not in groups) * (len(label) - 1)
        if used + (size := len(", ".join(names)) + 2) > room:
            count = bisect_right(list(accumulate(len(name) + 2 for name in names)), room - used)
        if count:
            groups.setdefault(label, []).extend(names[:count])
        used, named = used + size, named + count
        if count < len(names):
            break
    if not named:
        return "", 0
    lines = [heading, *(label + ", ".join(names) for label, names in groups.items())]
    return "\n".join(lines + [ending(total - named)] * (named < total)), named
