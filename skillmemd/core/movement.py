"""How scores moved between two consolidations."""

from collections.abc import Mapping
from typing import NamedTuple

#: A smaller change would not show in a score printed with two decimals.
_NOTICEABLE = 0.005


class Movement(NamedTuple):
    """Each list has the greatest change first."""

    strengthened: list[str]
    decayed: list[str]
    promoted: list[str]
    demoted: list[str]


def movement(before: Mapping[str, float], now: Mapping[str, float], threshold: float) -> Movement:
    """`before` has a score for every skill of `now`."""
    skills = sorted(now, key=lambda skill: -abs(now[skill] - before[skill]))
    return Movement(
        strengthened=[skill for skill in skills if now[skill] - before[skill] >= _NOTICEABLE],
        decayed=[skill for skill in skills if before[skill] - now[skill] >= _NOTICEABLE],
        promoted=[skill for skill in skills if before[skill] < threshold <= now[skill]],
        demoted=[skill for skill in skills if now[skill] < threshold <= before[skill]],
    )
