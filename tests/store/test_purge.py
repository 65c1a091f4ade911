import json
import time

import pytest

from skillmemd.durations import DAY
from skillmemd.model import utc
from tests.install.helpers import names_alone
from tests.store.histories import event, files_below, write_log

pytestmark = pytest.mark.in_process


def add_transcript(home, session, at):
    call = {"type": "tool_use", "id": session, "name": "Skill", "input": {"skill": "review"}}
    row = {
        "type": "assistant",
        "uuid": session,
        "sessionId": session,
        "cwd": str(home.path),
        "timestamp": utc(at).isoformat(),
        "message": {"role": "assistant", "content": [call]},
    }
    write_log(home.path / f".claude/projects/-home/{session}.jsonl", [row])


@pytest.fixture
def lived_in(home):
    """A running home with uses, an archive, a rating and a dormant skill."""
    for name in ("review", "deploy"):
        home.add_skill(name)
    (home.path / ".claude/settings.json").write_text('{"theme": "dark"}\n')
    home.configure({"memory.adaptive_inject": True, "memory.working_memory_max": 1})
    write_log(home.paths.memory / "events.jsonl", [event(time.time() - 100 * DAY)])
    add_transcript(home, "before", time.time() - DAY)
    home.start().call("observe")
    home.ctl("rate", "review", 5)
    home.call("consolidate")
    home.setup()
    assert home.uses() == {"review": 2}
    assert names_alone(home)
    return home


def settings(home):
    return json.loads((home.path / ".claude/settings.json").read_text())


@pytest.mark.real_daemon
@pytest.mark.parametrize("running", [True, False])
def test_purge_restores_the_agents_and_forgets_for_good(lived_in, running):
    home = lived_in
    kept = [
        home.add_skill("mine", into=home.paths.library),
        home.add_project("shop", {".memory/decisions.md": "ours"}) / ".memory/decisions.md",
    ]
    if not running:
        home.stop()
    said = home.ctl("purge", input="y\n").stdout
    assert all(word in said for word in ("skills", "vault", ".memory/"))
    assert settings(home).keys() == {"theme", "hooks", "permissions"}
    assert all(path.exists() for path in kept)
    assert not (home.paths.memory / "archive").exists()
    assert not any(b"review" in content for content, _ in files_below(home.paths.memory).values())

    for _ in range(2):
        if not home.pid():
            home.start()
        home.call("observe")
        assert [home.call(op) for op in ("events", "stats", "feedback", "history")] == [[]] * 4
        home.stop()
    assert settings(home).keys() == {"theme", "hooks", "permissions"}
    add_transcript(home, "after", time.time())
    home.start().call("observe")
    assert home.uses() == {"review": 1}


@pytest.mark.parametrize("answer", ["n\n", "\n", ""])
def test_purge_asks_first(lived_in, answer):
    assert "--yes" in lived_in.ctl("purge", input=answer, status=1).stderr
    assert lived_in.uses() == {"review": 2}


def test_nothing_is_deleted_while_the_agents_cannot_be_restored(lived_in):
    (lived_in.path / ".claude/settings.json").write_text("{broken")
    for _ in range(2):
        refusal = lived_in.ctl("purge", "--yes", status=1).stderr
        assert "Nothing was deleted" in refusal and "settings.json" in refusal
        lived_in.stop()
    assert lived_in.start().uses() == {"review": 2}


def test_purge_in_a_home_that_never_ran(home):
    assert home.json("purge", "--yes")["deleted"] == []
