"""Reading a gigabyte of history, beside `grep -c` over the same files."""

import json
import random
import statistics
import subprocess
import sysconfig
import time
from pathlib import Path

from tests.agents.histories import IN_FILES, read_history
from tests.benchmarks.measure import Row, megabytes, peak_megabytes, runner, scratch_home

TOTAL_BYTES = 1_000_000_000
SESSION_BYTES = 2_000_000
USES_PER_SESSION = 4
ROUNDS = 3


def write_history(home):
    """Sessions of the four agents that keep files. The other rows hold Python's own source."""
    chance = random.Random(1)
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    source = "".join(module.read_text(errors="replace") for module in modules)
    starts = (chance.randrange(len(source)) for _ in range(5000))
    texts = (source[start : start + int(chance.lognormvariate(7, 1.3))] for start in starts)
    filler = [json.dumps({"type": "user", "message": {"content": text}}) + "\n" for text in texts]
    between_uses = SESSION_BYTES / USES_PER_SESSION / statistics.mean(map(len, filler))
    projects = [home.add_project(f"project{number}") for number in range(20)]
    skills = [home.add_skill(f"skill{number}") for number in range(100)]
    files, written, at = [], 0, time.time() - 30 * 24 * 3600
    while written < TOTAL_BYTES:
        history = chance.choice(IN_FILES)(home.path, chance.choice(projects), f"s{len(files)}")
        for _ in range(USES_PER_SESSION):
            with history.path.open("a") as file:
                file.writelines(chance.choices(filler, k=round(between_uses)))
            history.use(chance.choice(skills), at := at + 100)
        files.append(history.path)
        written += history.path.stat().st_size
    return files


def fresh_daemon(home):
    home.stop()
    for file in home.paths.memory.glob("*.*"):
        file.unlink()
    home.start()
    return home.pid()


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def run():
    with scratch_home() as home:
        home.configure({"memory.observe_on_sync": False})
        files = write_history(home)
        # With its output thrown away, grep stops at the first match.
        grep = ["grep", "-c", '"name":"Skill"', *files]
        payload = b'{"session_id": "live", "tool_name": "Read"}'
        hook = runner(home.hook_command("claude", "PostToolUse"), home, input=payload)
        ours, theirs, growth, quiet, busy = [], [], [], [], []
        for _ in range(ROUNDS):
            pid = fresh_daemon(home)
            before = megabytes(pid)
            theirs.append(seconds(lambda: subprocess.run(grep, capture_output=True, check=True)))
            ours.append(seconds(lambda: read_history(home)))
            growth.append(peak_megabytes(pid) - before)
            assert sum(home.uses().values()) == USES_PER_SESSION * len(files)

            fresh_daemon(home)
            quiet += [seconds(hook) for _ in range(30)]
            home.call("transcripts", start=True)
            while not home.call("transcripts")["finished"]:
                busy.append(seconds(hook))
        yield Row("Read 1 GB of transcripts, over grep -c", min(ours) / min(theirs), 5)
        yield Row("Memory that the read adds at its peak", max(growth), None, "MB")
        slowdown = statistics.median(busy) / statistics.median(quiet)
        yield Row("Hook call during the read, over one before it", slowdown, 1.25)
