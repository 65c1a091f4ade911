"""Events to test the store with."""

import random
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from skillmemd.core.uses import Totals
from skillmemd.model import Event, EventContext, Signal, new_id, utc
from skillmemd.paths import Paths
from skillmemd.store.ledger import Ledger

START = 1_780_000_000.0


def event(at=START, skill="review", kind="invoke", agent="claude", project="", **fields) -> Event:
    return Event(
        id=new_id(at),
        timestamp=utc(at),
        skill_ref=skill,
        agent=agent,
        kind=kind,
        context=EventContext(project_root=project, project_type="go" if project else ""),
        fields={"method": "emit", **fields},
    )


def history(count: int, *, end: float, days: float, skills: int = 100) -> Iterator[Event]:
    """A log as agents leave it: most uses seen by a hook and a transcript, some only as a read."""
    chance = random.Random(count)
    for number in range(count):
        step = number % 8
        if step == 0:
            at = end - days * 86400 * (1 - number / count)
            skill = f"skill-{int(skills * chance.random() ** 2):03}"
            project = f"/home/user/project-{number // 40 % 12}"
            agent = ("claude", "codex", "gemini")[number // 40 % 3]
            session = f"{number // 40:08x}-5c1e-4b7a-9d3f-2e8a61c07b44"
        elif step in (3, 5, 7):
            skill = f"skill-{int(skills * chance.random() ** 2):03}"
        if step in (0, 3, 5):
            fields = {"method": "hook", "session": session, "trigger": "model"}
            yield event(at + step, skill, "invoke", agent, project, **fields)
        elif step in (1, 4, 6):
            fields = {"method": "transcript", "session": session}
            yield event(at + step - 1.5, skill, "invoke", agent, project, **fields)
        else:
            yield event(at + step, skill, "access", "unknown", method="watcher")


def write_log(path: Path, records: Iterable[object]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        for record in records:
            file.write(msgspec.json.encode(record) + b"\n")


def totals_of(events: Iterable[Event]) -> Totals:
    totals = Totals()
    for one in events:
        totals.add(one)
    return totals


def summary(totals: Totals) -> dict[str, tuple]:
    """All that the totals tell, in a form that can be compared."""
    return {
        key: (
            usage.uses,
            usage.first_use,
            usage.last_use,
            usage.agents,
            usage.projects,
            usage.project_types,
            usage.session_count,
            usage.suggested,
            usage.taken,
            usage.completes,
            usage.errors,
            usage.uses_since(START + 100),
            totals.agents_since(key, START + 100),
        )
        for key, usage in totals.usage.items()
    }


def signal(at=START, skill="review", rating=1.0, kind="explicit") -> Signal:
    return Signal(id=new_id(at), timestamp=utc(at), skill_ref=skill, kind=kind, rating=rating)


def opened(paths: Paths) -> Ledger:
    ledger = Ledger(paths)
    ledger.open()
    return ledger


def ids(events: Iterable[Event]) -> list[str]:
    return sorted(one.id for one in events)


def files_below(folder: Path) -> dict[Path, tuple[bytes, int]]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}
