"""Counts and lists as the notes word them."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Sequence[str], most: int, joint: str = ", ") -> str:
    """The first few, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return joint.join(names[:most]) + more


def listed_as_code(names: Sequence[str], most: int) -> str:
    return listed([f"`{name}`" for name in names], most)
