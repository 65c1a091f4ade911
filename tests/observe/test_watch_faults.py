"""The watcher under the kernel's limits, and timers under a clock that jumps."""

import shutil
import signal
import subprocess
import time
from pathlib import Path

import anyio
import pytest

from skillmemd.engine.part import Part
from skillmemd.wiring import running_daemon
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


def test_the_timer_fires_after_a_sleep_and_after_the_clock_is_set_back(home):
    now, ticks = [time.time()], []

    class Counter(Part):
        async def tick(self):
            ticks.append(now[0])

    async def scenario():
        async with running_daemon(home.paths, lambda: now[0]) as daemon:
            daemon.parts.add(counter=Counter())
            daemon.tasks.spawn("timers", daemon.timers.run)
            await anyio.wait_all_tasks_blocked()
            for jump in (86_400, -30 * 86_400):
                now[0] += jump
                with anyio.fail_after(60):
                    while now[0] not in ticks:
                        await anyio.sleep(0.05)
            assert daemon.troubles.messages() == []

    home.add_skill("a")
    anyio.run(scenario)
    assert len(ticks) == 2


def test_left_alone_it_polls_less_and_still_follows_the_config(home):
    now, calls = [time.time()], []

    class Counter(Part):
        async def quick_poll(self):
            calls.append("quick_poll")

        async def poll(self):
            calls.append("poll")

    async def polls_in(quick_polls):
        calls.clear()
        with anyio.fail_after(60):
            while calls.count("quick_poll") < quick_polls:
                await anyio.sleep(0.01)
        return calls.count("poll")

    async def scenario():
        async with running_daemon(home.paths, lambda: now[0]) as daemon:
            daemon.parts.add(counter=Counter())
            daemon.tasks.spawn("timers", daemon.timers.run)
            assert await polls_in(4) >= 3
            now[0] += 61
            await polls_in(3)
            home.configure({"memory.working_memory_max": 3})
            assert await polls_in(4) == 0
            assert daemon.config.memory.working_memory_max == 3
            now[0] += 10
            assert await polls_in(4) == 1

    home.configure({"memory.rescore_interval": "50ms"})
    anyio.run(scenario)
