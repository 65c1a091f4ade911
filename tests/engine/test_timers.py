import time

import anyio

from skillmemd.engine.part import Part
from skillmemd.wiring import running_daemon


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
