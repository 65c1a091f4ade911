"""A daemon with the default settings and nothing to do.

Its scan of the process table is on, so it gets a PID namespace with a desktop's worth of
processes and nobody's real agents.
"""

import json
import os
import subprocess
import sys
import time

import psutil

from skillmemd.config import MemoryConfig
from skillmemd.durations import parse_duration
from tests.benchmarks.measure import Row, megabytes, scratch_home
from tests.support.reference import install_real_skills
from tests.support.relay import Relay

UNSHARE = ["unshare", "--map-root-user", "--pid", "--kill-child", "--mount-proc"]
BYSTANDERS = 400
QUIET_S = 200
RESCORE_S = parse_duration(MemoryConfig().rescore_interval)


def run():
    lines = subprocess.check_output([*UNSHARE, sys.executable, "-m", __name__]).splitlines()
    yield from (Row(*json.loads(line)) for line in lines)
    for model in dict.fromkeys(("", os.environ.get("SKILLMEM_MODEL", ""))):
        yield from _memory(model)


def _memory(model):
    """A daemon at rest after one session's start and first prompt."""
    with scratch_home() as home:
        install_real_skills(home.path / ".claude/skills", 300)
        home.configure({"routing.model": model and os.path.abspath(model)})
        home.setup()
        assert bool(home.call("index", wait=True)["model"]) == bool(model)
        home.call("suggest", prompt="Fill in this PDF form for me")
        kind = "with the model" if model else "words only"
        if model:
            yield Row(f"Idle, {kind}: memory", megabytes(home.pid()), None, "MB")
        home.call("mcp", message="{}")
        with Relay(home) as relay:
            relay.use("search_skills", query="pdf")
        yield Row(f"Idle, {kind}, once it has served MCP", megabytes(home.pid()), None, "MB")


def _written(home):
    files = {path: path.stat().st_mtime_ns for path in home.root.rglob("*") if path.is_file()}
    # Listing the skill folders raised file events, and handling those is not idling.
    time.sleep(5)
    return files


def _cpu_seconds_in(seconds, pid):
    before = psutil.Process(pid).cpu_times()
    time.sleep(seconds)
    after = psutil.Process(pid).cpu_times()
    kinds = ("user", "system", "children_user", "children_system")
    return sum(getattr(after, kind) - getattr(before, kind) for kind in kinds)


def _measure():
    for _ in range(BYSTANDERS):
        # They end with the namespace.
        subprocess.Popen(["sleep", "1h"], stdout=subprocess.DEVNULL)
    with scratch_home() as home:
        install_real_skills(home.path / ".claude/skills", 300)
        home.configure({"observe.processes": True})
        home.setup()
        home.call("index", wait=True)
        home.call("focus", dir=home.add_project("shop", {"go.mod": "module shop\n"}))
        pid = home.pid()
        time.sleep(10)
        files = _written(home)
        quiet = _cpu_seconds_in(QUIET_S, pid)
        written = len(_written(home).items() - files.items())
        # A whole interval, so that the share includes one timed re-score.
        share = (quiet + _cpu_seconds_in(RESCORE_S - QUIET_S, pid)) / RESCORE_S * 100
        yield Row("Idle, 300 skills: share of a core", share, 0.1, "%")
        yield Row("Idle: memory", megabytes(pid), 70, "MB")
        yield Row("Idle: files written between re-scores", written, 0, "files")


if __name__ == "__main__":
    for row in _measure():
        print(json.dumps(row))
