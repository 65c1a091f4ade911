"""Durations as people type and read them."""

import re
from datetime import UTC, datetime

from skillmemd.errors import BadRequest

MINUTE = 60.0
HOUR = 60 * MINUTE
DAY = 24 * HOUR
_UNITS = {"ms": 0.001, "s": 1.0, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}
_PART = r"(\d{1,9}(?:\.\d+)?)\s*(ms|[smhdw])\s*"


def parse_duration(text: str) -> float:
    """Seconds in `90m`, `24h`, `7d`, `2w` or `1h30m`."""
    typed = text.strip().lower()
    if not re.fullmatch(f"(?:{_PART})+", typed):
        raise BadRequest(f"{text!r} is no duration. Write one like 90m, 24h, 7d or 2w.")
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, typed))


def parse_moment(text: str, *, now: float) -> float:
    """The time meant by `3d` or `3 days ago`, or by an ISO date (UTC unless it says)."""
    said = re.fullmatch(r"(\d+) (second|minute|hour|day)s?(?: ago)?", text.strip())
    try:
        return now - parse_duration(said[1] + said[2][0] if said else text)
    except BadRequest:
        pass
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise BadRequest(
            f"{text!r} is neither a duration nor a date. Write 90m, 24h, 7d, 2w or 2026-03-01."
        ) from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def spoken(seconds: float) -> str:
    """A duration in its largest whole unit, such as `3 days`."""
    units = ((DAY, "day"), (HOUR, "hour"), (MINUTE, "minute"))
    size, name = next((unit for unit in units if seconds >= unit[0]), (1.0, "second"))
    count = int(max(seconds, 0) // size)
    return f"{count} {name}{'' if count == 1 else 's'}"
