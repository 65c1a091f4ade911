"""The texts that hooks give a model. They stay in its history, so every character counts."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Offer(NamedTuple):
    name: str
    #: How this agent loads it.
    hint: str
    description: str = ""

    def generic(self) -> "Offer":
        """With NAME in its path, so that the skills of one folder share a hint."""
        return self._replace(hint=self.hint.replace(f"/{self.name}/SKILL.md", "/NAME/SKILL.md"))


def listing(heading: str, offers: Sequence[Offer]) -> str:
    """A line for each skill. A way to load that they all share is said once."""
    if not offers:
        return ""
    shared = all(offer.hint == offers[0].hint for offer in offers)
    lines = [f"{heading} To load one, {offers[0].hint}" if shared else heading]
    for name, hint, description in offers:
        line = f"- {name}: {description}" if description else f"- {name}"
        lines.append(line if shared else f"{line} (to load it, {hint})")
    return "\n".join(lines)


def fitting(heading: str, offers: Sequence[Offer], room: int) -> int:
    """How many offers, from the first, make a listing of at most `room` characters."""
    count = 0
    while count < len(offers) and len(listing(heading, offers[: count + 1])) <= room:
        count += 1
    return count


def whole_skill(name: str, folder: str, body: str) -> str:
    return f"The skill {name} may fit this request. Its files are in {folder}. It says:\n{body}"


def directory(offers: Iterable[Offer], total: int, room: int) -> str:
    """As many of `total` names as `room` characters hold, under the way to load them."""
    heading = "More skills, by name only."

    def ending(left: int) -> str:
        return f"{left} more are not named; skillmem's search_skills tool finds them."

    groups: dict[str, list[str]] = {}
    used, named = len(heading) + 1 + len(ending(total)), 0
    for name, hint, _ in map(Offer.generic, offers):
        label = f"To load one, {hint}: "
        cost = len(name) + (2 if label in groups else len(label) + 1)
        if used + cost > room:
            break
        groups.setdefault(label, []).append(name)
        used, named = used + cost, named + 1
    if not named:
        return ""
    lines = [heading, *(label + ", ".join(names) for label, names in groups.items())]
    return "\n".join(lines + [ending(total - named)] * (named < total))
