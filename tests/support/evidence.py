"""Skills, uses and ratings for tests of the pure scoring code."""

import msgspec

from skillmemd.core.feedback import rating_of
from skillmemd.core.uses import Totals
from skillmemd.durations import DAY
from skillmemd.model import Event, EventContext, Project, Signal, Skill, new_id, utc

NOW = 1_800_000_000.0


def skill(ref, description="", **more):
    return Skill(ref, ref, description, f"/skills/{ref}/SKILL.md", **more)


def project(name, kind=None, **more):
    return Project(f"/{name}", f"/{name}", f"/{name}", kind, **more)


def used(ref, days, *, times=1, at=None, session="", kind="invoke", agent="claude", now=NOW):
    """Events `days` before `now`, in the project `at`."""
    where = EventContext(at.root, at.id, at.project_type or "") if at else EventContext()
    return [
        Event(
            id=new_id(now),
            timestamp=utc(now - days * DAY),
            skill_ref=ref,
            agent=agent,
            kind=kind,
            context=where,
            fields={"session": session} if session else {},
        )
        for _ in range(times)
    ]


def rating(ref, stars, *, rule="", days=0):
    return Signal(
        id=new_id(NOW),
        timestamp=utc(NOW - days * DAY),
        skill_ref=ref,
        kind="implicit" if rule else "explicit",
        rating=rating_of(stars),
        fields={"rule": rule} if rule else {},
    )


def totals_of(events):
    totals = Totals()
    for event in events:
        totals.add(event)
    return totals


def write_history(home, events):
    """Give a home a past, before its daemon starts."""
    home.paths.memory.mkdir(parents=True, exist_ok=True, mode=0o700)
    (home.paths.memory / "events.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(events))
