"""How sure we are that a find is worth keeping: its category's priority, and the words near it."""

import re

from skillmemd.tokens.kinds import Category, Source

PRIORITY: dict[Category, float] = {
    "credential": 0.9,
    "binding": 0.85,
    "identity": 0.7,
    "capability": 0.7,
    "path": 0.6,
    "configuration": 0.5,
}
#: How far context reaches to each side, within the line.
REACH = 60

_CUES = (
    (0.15, r"store|save|remember|persist|keep|kept|note that|from now on|always|never"),
    (0.1, r"important|critical|needed|required|must|has to"),
    (0.1, r"my|our|we|default|prefer|set|setting|configure|export|flag|lives?"),
    (-0.35, r"for example|for instance|e\.g|such as|placeholder|dummy|hypothetical|imagine"),
)
_PATTERNS = [(weight, re.compile(rf"(?<![\w/.-])(?:{words})\b(?!/)")) for weight, words in _CUES]
#: Tags come from this list alone, since any other word beside a secret may be a secret too.
_TOPICS = re.compile(
    r"\b(?:prod|production|staging|dev|test|local|admin|api|database|db|deploy|docs|backups?|logs?"
    r"|billing|support|on-call|webhook|bot|ci|config|dashboard|server|work|personal)\b"
)


def nearby(text: str, start: int, end: int) -> str:
    before = text[max(start - REACH, 0) : start].rpartition("\n")[2]
    after = text[end : end + REACH].partition("\n")[0]
    return f"{before}{text[start:end]}{after}".lower()


def confidence(category: Category, context: str, source: Source, bonus: float = 0.0) -> float:
    total = PRIORITY[category] + bonus
    total += sum(weight for weight, pattern in _PATTERNS if pattern.search(context))
    # Nearly every tool call names a path or a setting, which says nothing of its worth.
    if source == "tool_input" and category in ("path", "configuration"):
        total -= 0.15
    return round(min(max(total, 0.0), 1.0), 2)


def topics(context: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_TOPICS.findall(context)))
