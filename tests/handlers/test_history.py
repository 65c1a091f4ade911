import json
import signal
import subprocess
import time

import pytest

from skillmemd.durations import DAY
from skillmemd.model import utc
from tests.store.histories import event, write_log
from tests.support.home import BIN, Refused

pytestmark = pytest.mark.in_process


@pytest.fixture
def used(home):
    """A running daemon whose log was there before it."""
    now = time.time()
    for name in ("review", "deploy", "idle"):
        home.add_skill(name)
    write_log(
        home.paths.memory / "events.jsonl",
        [
            event(now - DAY, "review", agent="codex", method="hook", session="s"),
            event(now - 10 * DAY, "team/review"),
            event(now - DAY - 9, "review", "suggest", "codex", session="s"),
            event(now - 20 * DAY, "removed"),
            event(now - 3 * DAY, "deploy", "error"),
            event(now - 2 * DAY, "deploy", "access", counted="false", why="a person looked"),
        ],
    )
    return home.start()


def test_events_come_oldest_first_and_can_be_narrowed(used):
    def kinds(*options):
        return [(one["skill_ref"], one["kind"]) for one in used.json("events", *options)]

    everything = kinds()
    assert everything[:3] == [("removed", "invoke"), ("team/review", "invoke"), ("deploy", "error")]
    assert kinds("--limit", 2) == kinds("--agent", "codex") == everything[-2:]
    assert kinds("--since", "2w", "--until", "60h") == everything[1:3]
    assert kinds("--skill", "review", "--kind", "invoke") == [everything[1], everything[-1]]
    assert kinds("--skill", "removed") == everything[:1]


def test_events_says_when_a_read_was_not_counted(used):
    shown = used.ctl("events", "--skill", "deploy").stdout
    assert "access (not counted)" in shown
    assert "Not counted: a person looked." in shown


def test_stats_count_uses_and_suggestions(used):
    review, removed = used.json("stats")
    assert (review["skill_ref"], review["uses"], removed["skill_ref"]) == ("review", 2, "removed")
    assert review["agents"] == {"claude": 1, "codex": 1}
    assert (review["suggested"], review["taken"]) == (1, 1)
    assert review["first_use"] < review["last_use"]
    [recent] = used.json("stats", "--since", "7d")
    assert recent == review | {"uses": 1, "agents": {"codex": 1}, "first_use": review["last_use"]}
    assert used.call("stats", since=utc(time.time() + DAY).date().isoformat()) == []
    assert "claude 1, codex 1" in used.ctl("stats").stdout


def test_mistakes_are_named(used):
    assert "90m, 24h" in used.ctl("stats", "--since", "lately", status=2).stderr
    assert "Did you mean 'review'" in used.ctl("events", "--skill", "reveiw", status=1).stderr
    for arguments in ({"limit": -1}, {"kind": "use"}, {"since": 7}):
        with pytest.raises(Refused, match=next(iter(arguments))):
            used.call("events", **arguments)


def test_text_from_a_log_cannot_steer_the_terminal(home):
    write_log(home.paths.memory / "events.jsonl", [event(skill="a\x1b[2Jb", agent="x\x07")])
    home.start()
    shown = home.ctl("events").stdout + home.ctl("stats").stdout
    assert "a[2Jb" in shown
    assert not {"\x1b", "\x07"} & set(shown)


def test_people_get_the_newest_events_and_programs_all(home):
    write_log(home.paths.memory / "events.jsonl", [event() for _ in range(60)])
    done = home.start().ctl("events")
    assert (len(done.stdout.splitlines()), len(home.json("events"))) == (51, 60)
    assert "newest 50" in done.stderr


@pytest.mark.real_daemon
@pytest.mark.parametrize("ending", ["interrupt", "daemon stops"])
def test_follow_prints_each_matching_event_once_as_it_happens(used, ending):
    command = [BIN / "skillmemctl", "events", "--follow", "--json", "--skill=review", "--limit=1"]
    with subprocess.Popen(
        command,
        env=used.env,
        cwd=used.path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A test run in the background would pass on an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as follower:
        try:
            assert json.loads(follower.stdout.readline())["agent"] == "codex"
            for _ in range(3):
                used.call("emit", skill="deploy")
                emitted = used.call("emit", skill="review")
                assert json.loads(follower.stdout.readline()) == emitted
            follower.send_signal(signal.SIGINT) if ending == "interrupt" else used.stop()
            assert follower.wait(60) == (0 if ending == "interrupt" else 3)
            assert follower.stdout.read() == b""
        finally:
            follower.kill()


@pytest.mark.real_daemon
def test_a_torn_line_shows_in_status(home):
    home.add_skill("review")
    home.start().call("emit", skill="review")
    home.kill()
    with (home.paths.memory / "events.jsonl").open("ab") as log:
        log.write(b'{"id":"01J')
    home.start().call("emit", skill="review")
    assert home.uses() == {"review": 2}
    assert "events.damaged" in home.ctl("status").stdout


def test_an_at_sign_in_a_name_is_kept(home):
    home.add_skill("idle")
    shop = home.add_project("shop@2")
    home.add_skill("own@1", into=shop / ".claude/skills")
    gone = [event(skill="gone@1"), event(skill="shop@2/gone", owner="/work/shop@2")]
    write_log(home.paths.memory / "events.jsonl", gone)
    home.start().call("emit", skill="shop@2/own@1", dir=shop)
    refs = {"shop@2/own@1", "shop@2/gone", "gone@1"}
    assert home.uses().keys() == refs
    assert {ref for agent in home.call("report")["agents"] for ref in agent["skills"]} == refs


def test_status_warns_of_uses_that_lie_in_the_future(used, tmp_path):
    assert used.call("status")["warnings"] == []
    write_log(tmp_path / "events.jsonl", [event(time.time() + 3.5 * DAY)])
    used.call("import", path=tmp_path / "events.jsonl")
    assert "3 days ahead of the clock" in used.ctl("status").stdout
