"""The daemon's processor time for a session's start and its end, with all that they set off."""

import ctypes
import resource
import statistics
import time

from tests.benchmarks.bench_scoring import library_of
from tests.benchmarks.measure import BARE_PYTHON, Row, runner

SKILLS = 10_000
LIVE = 50
ROUNDS = 9
#: One for each way of placing: names alone, the list as it is, and skills turned off.
AGENTS = ("claude", "codex", "gemini")
_QUIET_S = 0.05


def run():
    with library_of(SKILLS) as (home, _):
        for folder in (*AGENTS, "agents"):
            (home.path / f".{folder}").mkdir(exist_ok=True)
        (home.path / ".agents/skills").symlink_to(home.path / ".claude/skills")
        home.setup()
        home.call("index", wait=True)
        yield from measure(home)


def measure(home):
    clock = _processor_clock(home.pid())

    def ratios(agent, projects):
        """For a start and for an end, over one session in each project."""
        taken, bare = {"SessionStart": [], "SessionEnd": []}, []
        for project in projects:
            for event, times in taken.items():
                before = _at_rest(clock)
                reply = home.hook(agent, event, {"session_id": project.name, "cwd": project})
                times.append(_at_rest(clock) - before)
                assert event == "SessionEnd" or "- skill-" in reply
                bare.append(_processor_time(runner(BARE_PYTHON, home)))
        return [statistics.median(times) / statistics.median(bare) for times in taken.values()]

    projects = [home.add_project(f"p{n}", {"go.mod": "module p\n"}) for n in range(LIVE + ROUNDS)]
    for number, project in enumerate(projects[:LIVE]):
        payload = {"session_id": f"live-{number}", "cwd": project}
        home.hook(AGENTS[number % len(AGENTS)], "SessionStart", payload)
    for agent in AGENTS:
        for work, value in zip(("start", "end"), ratios(agent, projects[LIVE:]), strict=True):
            yield Row(f"{agent}: {work}, {SKILLS:,} skills, {LIVE} live / bare Python", value, 10)

    for agent in AGENTS:
        own = [home.add_project(f"{agent}{n}", {"go.mod": "module p\n"}) for n in range(ROUNDS)]
        for project in own:
            home.add_skill("deploy", into=project / f".{agent}/skills")
        first, _ = ratios(agent, own)
        yield Row(f"{agent}: the first start in a project with a skill of its own", first, 10)
        home.call("index", wait=True)
        for project in own:
            home.call("pin", skill="project/deploy", dir=project)
        yield Row(
            f"{agent}: a later start there, with that skill pinned", ratios(agent, own)[0], 10
        )
    assert home.call("status")["sessions"] == LIVE


def _processor_clock(pid):
    """Finer than the ticks of /proc, which are as long as the baseline."""
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    return clock.value


def _at_rest(clock):
    """The clock's reading once the daemon has finished what it does after a reply."""
    before = -1
    while (now := time.clock_gettime(clock)) - before > _QUIET_S / 1000:
        before = now
        time.sleep(_QUIET_S)
    return now


def _processor_time(run_child):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    run_child()
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
