"""The daemon's processor time for a session's start and its end, with all that they set off."""

import ctypes
import os
import resource
import statistics
import time
from itertools import islice

from skillmemd.inject.manifest import load_manifest
from tests.benchmarks.bench_scoring import library_of
from tests.benchmarks.measure import BARE_PYTHON, Row, runner

SKILLS = 10_000
LIVE = 50
ROUNDS = 9
#: One for each way of placing: names alone, the list as it is, and skills turned off.
AGENTS = ("claude", "codex", "gemini")
#: Longer than the daemon waits for file events to settle, so the scan that follows is counted.
_QUIET_S = 0.15


def run():
    with library_of(SKILLS) as (home, _):
        _share_claudes_folder(home)
        _make_busy(home)
        yield from _in_agents_folders(home)
        assert home.call("status")["sessions"] == LIVE
    with library_of(SKILLS, linked=range(SKILLS)) as (home, used_in):
        _make_busy(home)
        yield from _in_our_library(home, used_in)
        assert home.call("status")["sessions"] == LIVE
        yield from _with_every_skill_linked(home, used_in, "codex")
    with library_of(SKILLS, linked=range(SKILLS)) as (home, used_in):
        # It also reads Claude Code's folder, so each change moves links in and out of its own.
        (home.path / ".config/opencode").mkdir(parents=True)
        _make_busy(home)
        yield from _with_every_skill_linked(home, used_in, "opencode")
    with library_of(SKILLS, linked=range(SKILLS)) as (home, used_in):
        (home.path / ".kiro").mkdir()
        _make_busy(home)
        yield _changing_copies(home, used_in)
        yield from _with_every_skill_linked(home, used_in, "kiro")
    with library_of(SKILLS, linked=range(0, SKILLS, 10)) as (home, used_in):
        _make_busy(home)
        yield from _changing_links(home, used_in, "among 9,000 of Claude Code's own")
    with library_of(SKILLS, linked=range(0, SKILLS, 10)) as (home, used_in):
        _share_claudes_folder(home)
        _make_busy(home)
        yield from _changing_links(home, used_in, "among 9,000 that all three agents read")
    with library_of(SKILLS) as (home, used_in):
        _share_claudes_folder(home)
        _make_busy(home)
        yield _after_a_save(home)
        yield _writing_settings(home, used_in)


def _changing_copies(home, used_in):
    copied = set(os.listdir(home.path / ".kiro/skills"))
    start, _ = _ratios(home, "claude", list(islice(used_in, ROUNDS)))
    assert copied != set(os.listdir(home.path / ".kiro/skills"))
    return Row("claude: a start that changes links, and Kiro's copies", start, 10)


def _after_a_save(home):
    def saving():
        for project in _projects(home, "saved", ROUNDS):
            (home.path / ".claude/settings.json").touch()
            yield project

    start, _ = _ratios(home, "claude", saving())
    # No bound: this is the pass that every save sets off, whether or not a session starts.
    return Row("claude: a save of its settings, and a start right after it", start, None)


def _writing_settings(home, used_in):
    home.configure({"agents.gemini.settings": "follow"})
    home.call("inject")
    before = (settings := home.path / ".gemini/settings.json").read_bytes()
    start, _ = _ratios(home, "gemini", list(islice(used_in, ROUNDS)))
    assert settings.read_bytes() != before
    return Row("gemini: a start that writes settings, which follow the project", start, 10)


def _share_claudes_folder(home):
    (home.path / ".agents").mkdir()
    (home.path / ".agents/skills").symlink_to(home.path / ".claude/skills")


def _changing_links(home, used_in, where):
    for agent in AGENTS:
        linked = set(os.listdir(home.path / ".claude/skills"))
        start, _ = _ratios(home, agent, list(islice(used_in, ROUNDS)))
        assert linked != set(os.listdir(home.path / ".claude/skills"))
        yield Row(f"{agent}: a start that changes links {where}", start, 10)


def _with_every_skill_linked(home, used_in, agent):
    home.call("inject", all=True, agent=agent)
    assert len(load_manifest(home.paths).placements) >= SKILLS
    home.call("index", wait=True)
    start, _ = _ratios(home, "claude", _projects(home, f"beside-{agent}", ROUNDS))
    yield Row(f"claude: start, while {agent} has every skill", start, 10)
    start, _ = _ratios(home, "claude", list(islice(used_in, ROUNDS)))
    yield Row("claude: a start then that changes links", start, 10)


def _in_agents_folders(home):
    projects = _projects(home, "new", ROUNDS)
    for agent in AGENTS:
        for work, value in zip(("start", "end"), _ratios(home, agent, projects), strict=True):
            yield Row(f"{agent}: {work}, {SKILLS:,} skills, {LIVE} live / bare Python", value, 10)
    for agent in AGENTS:
        own = _projects(home, agent, ROUNDS)
        for project in own:
            home.add_skill("deploy", into=project / f".{agent}/skills")
        first, _ = _ratios(home, agent, own)
        yield Row(f"{agent}: the first start in a project with a skill of its own", first, 10)
        home.call("index", wait=True)
        for project in own:
            home.call("pin", skill="project/deploy", dir=project)
        later, _ = _ratios(home, agent, own)
        yield Row(f"{agent}: a later start there, with that skill pinned", later, 10)


def _in_our_library(home, used_in):
    start, _ = _ratios(home, "claude", _projects(home, "new", ROUNDS))
    yield Row("claude: start, with the skills in our library", start, 10)
    linked = set(os.listdir(home.path / ".claude/skills"))
    start, end = _ratios(home, "claude", list(islice(used_in, ROUNDS)))
    assert linked != set(os.listdir(home.path / ".claude/skills"))
    yield Row("claude: a start there that changes the links", start, 10)
    yield Row("claude: its end", end, 10)


def _make_busy(home):
    for agent in AGENTS:
        (home.path / f".{agent}").mkdir(exist_ok=True)
    home.setup()
    home.call("index", wait=True)
    for number, project in enumerate(_projects(home, "live", LIVE)):
        payload = {"session_id": project.name, "cwd": project}
        home.hook(AGENTS[number % len(AGENTS)], "SessionStart", payload)


def _projects(home, name, count):
    return [home.add_project(f"{name}{n}", {"go.mod": "module p\n"}) for n in range(count)]


def _ratios(home, agent, projects):
    """For a start and for an end, over one session in each project."""
    clock = _processor_clock(home.pid())
    taken, bare = {"SessionStart": [], "SessionEnd": []}, []
    for project in projects:
        for event, times in taken.items():
            before = _at_rest(clock)
            reply = home.hook(agent, event, {"session_id": project.name, "cwd": project})
            times.append(_at_rest(clock) - before)
            assert event == "SessionEnd" or "- skill-" in reply
            bare.append(_processor_time(runner(BARE_PYTHON, home)))
    return [statistics.median(times) / statistics.median(bare) for times in taken.values()]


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
