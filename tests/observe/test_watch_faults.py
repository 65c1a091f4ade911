"""The watcher under the kernel's limits."""

import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.waiting import wait_for

LIMIT = "/proc/sys/user/max_inotify_watches"
OWN_NAMESPACE = ["unshare", "--user", "--map-root-user"]


def description(home, name):
    return next(row["description"] for row in home.call("skills") if row["skill_ref"] == name)


def reads_are_seen(home, file):
    def seen():
        file.read_bytes()
        # Reads in quick succession would keep a sweep going.
        time.sleep(0.5)
        return home.uses()

    return wait_for(seen) == {file.parent.name: 1}


def test_at_the_inotify_limit_it_says_so_polls_and_recovers(home):
    if not shutil.which("unshare") or subprocess.run([*OWN_NAMESPACE, "true"]).returncode:
        pytest.skip("needs a user namespace, to have an inotify limit of its own")
    files = [home.add_skill(f"s{number}") for number in range(10)]
    home.start(prefix=[*OWN_NAMESPACE, "sh", "-c", f'echo 3 > {LIMIT} && exec "$0"'])
    assert "max_user_watches" in home.call("status")["problems"][0]
    home.add_skill("s1", "Edited unwatched.")
    wait_for(lambda: description(home, "s1") == "Edited unwatched.")
    enter = ["nsenter", "--user", "--preserve-credentials", f"--target={home.pid()}"]
    subprocess.run([*enter, "sh", "-c", f"echo 1000 > {LIMIT}"], check=True)
    wait_for(lambda: not home.call("status")["problems"])
    assert reads_are_seen(home, files[5])


def test_after_the_event_queue_overflows_it_says_so_and_rescans(home):
    queue = Path("/proc/sys/fs/inotify/max_queued_events")
    if not queue.exists() or int(queue.read_text()) > 100_000:
        pytest.skip("needs an inotify queue that is quick to fill")
    files = [home.add_skill(name) for name in "abcd"]
    home.start().daemon.send_signal(signal.SIGSTOP)
    try:
        for number in range(int(queue.read_text())):
            files[number % 4].open("rb").close()
        home.add_skill("a", "Edited while events were lost.")
    finally:
        home.daemon.send_signal(signal.SIGCONT)
    wait_for(lambda: description(home, "a") == "Edited while events were lost.")
    wait_for(lambda: "max_queued_events" in "".join(home.call("status")["problems"]))
    assert reads_are_seen(home, files[2])
    home.configure({"memory.rescore_interval": "2s"})
    wait_for(lambda: not home.call("status")["problems"])
