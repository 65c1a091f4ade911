"""Which of the uses in transcripts reach the log."""

import json
import time

import pytest

from skillmemd.durations import DAY
from tests.agents.histories import Claude, Codex, iso, read_history

pytestmark = pytest.mark.in_process


@pytest.mark.parametrize("loss", ["deleted", "purged"])
def test_a_pause_outlives_the_memory_folder_s_files(home, loss):
    history, during = Claude(home.path, home.path), home.add_skill("during")
    home.start().call("disable")
    home.stop()
    if loss == "purged":
        home.ctl("purge", "--yes")
    (home.paths.memory / "transcripts.json").unlink(missing_ok=True)
    history.use(during, time.time())
    home.start().call("enable")
    history.use(home.add_skill("after"), time.time() + 1)
    read_history(home)
    assert home.uses() == {"after": 1}


def test_the_pauses_that_the_first_release_stored_still_hold(home):
    history, file, now = Claude(home.path, home.path), home.paths.memory / "transcripts.json", 1.7e9
    history.use(home.add_skill("during"), now)
    history.use(home.add_skill("after"), now + 100)
    file.parent.mkdir(parents=True)
    file.write_text(json.dumps({"version": 1, "positions": {}, "pauses": [[now - 9, now + 9]]}))
    for _ in range(2):
        read_history(home.start())
        assert home.uses() == {"after": 1}
        home.stop()
        file.unlink()


def test_turning_transcripts_off_ends_the_complaint_about_one(home):
    history = Claude(home.path, home.path)
    history.path.symlink_to(history.path)
    read_history(home.start())
    [problem] = home.call("status")["problems"]
    assert "transcripts = false" in problem
    home.configure({"observe.transcripts": False})
    assert home.call("status")["problems"] == []


def test_an_archived_use_is_known_again_in_a_copy_with_a_later_date(home):
    long_ago, original = time.time() - 200 * DAY, Codex(home.path, home.path)
    [row] = original.rows(home.add_skill("deploy", into=Codex.skills), long_ago)
    original.add(row)
    read_history(home.start())
    assert home.call("consolidate")["events_archived"] == 1
    Codex(home.path, home.path, "fork").add(row | {"timestamp": iso(time.time())})
    read_history(home)
    assert len(home.call("events", kind="invoke")) == 1
