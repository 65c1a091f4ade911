import random
import time
import tomllib

import anyio
import pytest

from skillmemd.core.movement import movement
from skillmemd.durations import DAY, HOUR
from skillmemd.model import utc
from skillmemd.store.runs import read_history
from skillmemd.wiring import running_daemon
from tests.store.histories import START, event, files_below, ids, opened, summary, write_log
from tests.support.waiting import wait_for

pytestmark = pytest.mark.in_process


@pytest.fixture
def aged(home):
    """A home with one skill in use, one last used long ago, and one never."""
    now = time.time()
    for name in ("review", "deploy", "idle"):
        home.add_skill(name)
    old = [event(now - days * DAY, "deploy") for days in (200, 120, 91)]
    write_log(home.paths.memory / "events.jsonl", [*old, event(now - HOUR, "review")])
    return home


def test_movement_between_two_runs():
    before = {"up": 0.2, "far up": 0.3, "down": 0.3, "still": 0.5}
    moved = movement(before, {"up": 0.3, "far up": 0.9, "down": 0.29, "still": 0.501}, 0.3)
    assert moved == (["far up", "up"], ["down"], ["up"], ["down"])


@pytest.mark.real_daemon
def test_a_run_archives_and_is_remembered(aged):
    aged.start()
    events, stats, scores = aged.call("events"), aged.call("stats"), aged.call("scores")
    run = aged.json("consolidate")
    assert (run["skills_evaluated"], run["events_archived"]) == (3, 3)
    assert run["promoted"] == run["strengthened"] == ["review"]
    assert run["recommendations"] == [f"{r['kind']} {r['skill']}" for r in aged.call("recommend")]
    assert (aged.paths.memory / "events.jsonl").read_text().count("\n") == 1
    schedule = tomllib.loads((aged.paths.memory / "consolidation.toml").read_text())
    assert (schedule["next_scheduled"] - schedule["last_run"]).days == 1
    assert (schedule["interval"], schedule["stats"]["promoted"]) == ("24h", ["review"])
    aged.kill()
    aged.start()
    assert (aged.call("events"), aged.call("stats")) == (events, stats)
    assert [row["frequency"] for row in aged.call("scores")] == [r["frequency"] for r in scores]
    assert "Rose above the threshold: none" in aged.ctl("consolidate").stdout
    assert aged.json("history", "--since", "1h")[0] == run
    assert len(aged.ctl("history").stdout.splitlines()) == 3
    assert aged.call("history", since="2199-01-01") == []


def test_a_dry_run_writes_nothing_and_foretells_the_run(aged):
    aged.start().call("observe")
    before = files_below(aged.paths.memory)
    foretold = aged.json("consolidate", "--dry-run")
    assert files_below(aged.paths.memory) == before
    run = aged.call("consolidate")
    assert foretold == run | {"dry_run": True, "timestamp": foretold["timestamp"]}


def test_the_timer_runs_it_again_and_again(aged):
    aged.configure({"memory.consolidate_interval": "100ms", "memory.rescore_interval": "200ms"})
    aged.start()
    wait_for(lambda: len(aged.call("history")) >= 2)


@pytest.mark.parametrize("days_ago", [3, -3], ids=["overdue", "clock set back"])
def test_it_runs_by_itself_after_a_gap(aged, days_ago):
    last_run = utc(time.time() - days_ago * DAY).isoformat()
    (aged.paths.memory / "consolidation.toml").write_text(f"version = 1\nlast_run = {last_run}\n")
    aged.configure({"memory.rescore_interval": "200ms"})
    aged.start()
    [run] = wait_for(lambda: aged.call("history"))
    assert run["events_archived"] == 3


@pytest.mark.parametrize(
    ("name", "newer"), [("consolidation.toml", "version = 2\n"), ("history.json", '{"version":2}')]
)
def test_a_newer_format_stops_a_run_before_it_changes_anything(aged, name, newer):
    (aged.paths.memory / name).write_text(newer)
    assert "Upgrade skillmem" in aged.start().ctl("consolidate", status=1).stderr
    assert (aged.paths.memory / name).read_text() == newer
    assert not (aged.paths.memory / "archive").exists()


def test_damaged_records_of_earlier_runs_do_not_stop_the_next(aged):
    for name in ("consolidation.toml", "history.json"):
        (aged.paths.memory / name).write_bytes(b"\xff[{")
    assert aged.start().call("consolidate")["events_archived"] == 3
    assert len(aged.call("history")) == 1


def habits_on(day):
    return {
        "constant": True,
        "seasonal": day < 60 or day >= 300,
        "abandoned": day < 120,
        "adopted": day >= 180,
    }


@pytest.mark.anyio
async def test_a_year_of_use(home):
    for name in (*habits_on(0), "never"):
        home.add_skill(name, into=home.paths.library)
    (home.path / ".claude").mkdir()
    home.configure({"memory.adaptive_inject": True, "memory.working_memory_max": 3})
    home.configure({"memory.fill_spare_slots": False})
    now, chance, recorded, linked, live = START, random.Random(0), [], {}, {}
    asleep = range(200, 210)

    async with running_daemon(home.paths, lambda: now) as daemon:
        consolidation = daemon.consolidation
        await daemon.placing.apply("command", asked=True)
        for day in (day for day in range(365) if day not in asleep):
            now = START + day * DAY
            used = [name for name, wanted in habits_on(day).items() if wanted]
            events = [
                daemon.recorder.new_event(
                    daemon.catalog.current.resolve(name),
                    "invoke",
                    method=method,
                    session=str(day),
                    at=at,
                )
                for name in used
                for at in (now - chance.uniform(0, HOUR),)
                for method in ("hook", "transcript")
            ]
            await daemon.recorder.record(events)
            recorded += events
            if day % 5 == 0:
                await daemon.timers.tick()
            await consolidation.poll()
            # One turn of the loop lets the run that `poll` spawned take its lock.
            await anyio.lowlevel.checkpoint()
            async with consolidation.running:
                linked[day] = {link.name for link in home.path.glob(".claude/skills/*")}
                live[day] = (home.paths.memory / "events.jsonl").read_text().count("\n")
        assert daemon.troubles.messages() == []
        assert daemon.ranking.board(None).rows[-1].skill_ref == "never"
        totals = summary(daemon.ledger.totals)

    assert linked[50] == {"constant", "seasonal", "abandoned"}
    assert linked[175] == {"constant", "abandoned"}
    assert linked[290] == {"constant", "adopted"}
    assert linked[364] == {"constant", "adopted", "seasonal"}
    runs = read_history(home.paths.memory).runs
    assert len(runs) == 364 - len(asleep)
    crossings = [
        way for run in runs for way in ("promoted", "archived") if "seasonal" in getattr(run, way)
    ]
    assert crossings == ["promoted", "archived", "promoted"]
    assert sum("abandoned" in run.decayed for run in runs) > 10

    assert max(live.values()) <= 91 * 3 * 2 < len(recorded) / 2
    assert sum(run.events_archived for run in runs) + live[364] == len(recorded)
    (home.paths.memory / "checkpoint.bin").unlink()
    ledger = opened(home.paths)
    assert ids(ledger.scan()) == ids(recorded)
    assert summary(ledger.totals) == totals
    assert sum(usage.uses for usage in ledger.totals.usage.values()) == len(recorded) / 2
