"""A usage trace: one use a line, as `{"t": ..., "skill": ..., "project": ..., "session": ...}`."""

from datetime import UTC, datetime

import msgspec

from skillmemd.core.replay import Use
from skillmemd.errors import SkillmemError
from skillmemd.json_text import decode_json

_EXAMPLE = '{"t": "2026-01-05T10:00:00Z", "skill": "review", "project": null, "session": null}'


class _Line(msgspec.Struct):
    t: datetime
    skill: str
    project: str | int | None = None
    session: str | int | None = None


def parse_trace(text: str, name: str) -> list[Use]:
    """A damaged line refuses the whole trace: skipping it would quietly change the result."""
    uses = []
    for number, line in enumerate(text.rstrip("\x1a\0").split("\n"), start=1):
        if not line.strip():
            continue
        try:
            read = decode_json(line, _Line)
            moment = read.t.astimezone(UTC) if read.t.tzinfo else read.t.replace(tzinfo=UTC)
        except (ValueError, OverflowError) as error:
            raise SkillmemError(
                f"Line {number} of {name} is no use of a skill: {error}. Write it as {_EXAMPLE}"
            ) from None
        uses.append(Use(moment.timestamp(), read.skill, _text(read.session), _text(read.project)))
    return uses


def _text(identifier: str | int | None) -> str:
    return "" if identifier is None else str(identifier)
