"""Far past each limit, a real daemon says why it refuses, goes on, and stays small."""

import json
import re
import socket
import sys
import time
from pathlib import Path

import pytest

from tests.agents.histories import IN_DATABASES, Claude, iso, read_history

MIB = 2**20
HUGE_MIB = 128
#: A daemon with nothing to do takes about 50. One that held the input would pass this.
PEAK_MIB = 100

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory in /proc")


def peak_mib(home):
    status = Path(f"/proc/{home.daemon.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def append_huge_line(path, start, end):
    """Its middle is a hole in the file, which costs no disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(start)
        file.truncate(file.tell() + HUGE_MIB * MIB)
        file.write(end + b"\n")


def test_a_request(home):
    with home.start().connect() as connection, connection.makefile("rb") as replies:
        for _ in range(HUGE_MIB):
            connection.sendall(b"x" * MIB)
        error = json.loads(replies.read())["error"]
    assert error == {"code": "too_large", "message": "A request is limited to 16 MiB."}
    assert peak_mib(home) < PEAK_MIB


def test_many_unfinished_requests(home):
    home.start()
    connections = [home.connect() for _ in range(HUGE_MIB // 8)]
    for connection in connections:
        connection.sendall(b"x" * 8 * MIB)
    assert home.call("status")["problems"] == []
    # The daemon may hold 48 MiB of them.
    assert peak_mib(home) < PEAK_MIB + 25
    codes = set()
    for connection in connections:
        with connection, connection.makefile("rb") as replies:
            connection.shutdown(socket.SHUT_WR)
            codes.add(json.loads(replies.readline())["error"]["code"])
    assert codes == {"busy", "bad_request"}


def test_a_skill_and_its_front_matter(home):
    append_huge_line(home.add_skill("huge"), b"", b"")
    home.add_skill("wide", extra="a: " + "x" * MIB + "\n")
    home.add_skill("deep", extra="a: " + "[" * 60_000 + "]" * 60_000 + "\n")
    levels = (f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]\n" for n in range(1, 60))
    home.add_skill("bomb", extra="l0: &l0 [a, a]\n" + "".join(levels) + "triggers: *l59\n")
    home.start().call("index", wait=True)
    said = {Path(p["path"]).parent.name: p["message"] for p in home.json("skills", "--problems")}
    assert "larger than 2 MB" in said["huge"] and "longer than 128 KB" in said["wide"]
    assert "deeper than 64 levels" in said["deep"]
    assert [skill["skill_ref"] for skill in home.call("skills")] == ["bomb"]
    assert peak_mib(home) < PEAK_MIB


def test_a_transcript_row(home):
    skill, history = home.add_skill("review"), Claude(home.path, home.path)
    append_huge_line(history.path, b'{"name": "Skill", "text": "', b'"}')
    history.use(skill, time.time() - 500)
    read_history(home.start())
    assert home.uses() == {"review": 1}
    assert peak_mib(home) < PEAK_MIB


@pytest.mark.parametrize("kind", IN_DATABASES)
def test_a_transcript_row_in_a_database(home, kind):
    history = kind(home.path, home.path)
    skill = home.add_skill("review", into=history.skills)
    # Two, since OpenClaw compresses every other row.
    history.add(*[{"text": "x" * (HUGE_MIB // 2 * MIB)}] * 2)
    history.use(skill, time.time() - 500)
    read_history(home.start())
    history.path.unlink()
    assert home.uses() == {"review": 1}
    assert peak_mib(home) < PEAK_MIB


def test_a_log_line(home):
    home.add_skill("review")
    event = {"id": "1", "timestamp": iso(time.time()), "skill_ref": "review", "kind": "invoke"}
    log = home.paths.memory / "events.jsonl"
    append_huge_line(log, b'{"id": "', b'"}\n' + json.dumps(event).encode())
    (problem,) = home.start().call("status")["problems"]
    log.with_suffix(".damaged").unlink()
    assert problem.startswith("1 damaged line ") and "events.damaged" in problem
    assert home.uses() == {"review": 1}
    assert peak_mib(home) < PEAK_MIB
