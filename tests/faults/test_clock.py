"""A real daemon whose wall clock is set back, and then put right."""

import sys

from skillmemd.atomic import write_atomic
from skillmemd.durations import DAY
from tests.support import claude
from tests.support.waiting import wait_for

#: Runs the daemon with `time.time` moved by the seconds that a file holds.
SHIFTED = """
import pathlib, sys, time
offset, true_time = pathlib.Path(sys.argv[1]), time.time
time.time = lambda: true_time() + float(offset.read_text())
del sys.argv[1:]
from skillmemd.app import main
main()
"""


def test_it_says_so_goes_on_and_recovers(home):
    offset = home.root / "offset"
    write_atomic(offset, b"0")
    for name in "ab":
        home.add_skill(name)
    home.start(prefix=[sys.executable, "-c", SHIFTED, offset])
    claude.use_skill(home, "a")
    assert home.uses() == {"a": 1} and home.call("status")["sessions"] == 1

    write_atomic(offset, b"%d" % (-30 * DAY))
    assert "ahead of the clock" in home.ctl("status").stdout
    claude.use_skill(home, "b", session="later")
    assert home.uses() == {"a": 1, "b": 1}
    assert all(0.9 < row["recency"] <= 1 for row in home.call("scores"))
    home.configure({"memory.session_idle": "1ms"})
    wait_for(lambda: home.call("status")["sessions"] == 0)

    write_atomic(offset, b"0")
    status = home.call("status")
    assert status["warnings"] == status["problems"] == []
