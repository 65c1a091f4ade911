"""What the evaluator takes and gives. The daemon imports this, and none of the rules."""

from msgspec import Struct

from skillmemd.tokens.kinds import Category, Source

#: A longer text is cut to this many characters, half from each end.
MAX_TEXT = 2_000_000
SKILL_FOLDER = "skill:folder:"


class Job(Struct, frozen=True):
    text: str
    source: Source

    def __repr__(self) -> str:
        return f"<Job of {len(self.text)} characters>"


class Finding(Struct, frozen=True, kw_only=True):
    category: Category
    type: str
    #: Never holds the value, or any part of a personal one.
    key: str
    value: str
    confidence: float
    #: Whether the text itself gave the name, so that a later value is an update of this one.
    named: bool = False
    binding: str = ""
    tags: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<Finding {self.key}>"


def cut(text: str) -> str:
    """Keep both ends of a long text, in whole words: half a key would be stored as a key."""
    if len(text) <= MAX_TEXT:
        return text
    head, tail = text[: MAX_TEXT // 2], text[-MAX_TEXT // 2 + 1 :]
    # In JSON, lines are parted by a backslash and an n.
    head = head[: max(*(head.rfind(gap) for gap in (" ", "\n", "\\n")), 0)]
    starts = [start for gap in (" ", "\n", "\\n") if (start := tail.find(gap)) >= 0]
    return f"{head}\n{tail[min(starts, default=len(tail)) :]}"
