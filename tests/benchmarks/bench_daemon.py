"""What skillmem costs while it merely runs: hook calls, status and a long life."""

import json
import os
import time

import psutil

from tests.benchmarks.measure import (
    BARE_PYTHON,
    CTL,
    IMPORT_CLICK,
    Row,
    megabytes,
    ratio,
    runner,
    scratch_home,
)
from tests.support.reference import install_real_skills

CALLS = int(os.environ.get("SKILLMEM_CALLS", "1000000"))


def run():
    with scratch_home() as home:
        names = install_real_skills(home.path / ".claude/skills", 300)
        project = home.add_project("shop", {"go.mod": "module shop\n"})
        home.setup()
        home.call("index", wait=True)
        yield from _calls(home, names, project)
        yield from _long_life(home, names, project)


def _payload(project, session="s", **fields):
    return json.dumps({"session_id": session, "cwd": str(project), **fields}).encode()


def _calls(home, names, project):
    home.hook("claude", "SessionStart", _payload(project))
    use = _payload(project, tool_name="Skill", tool_input={"skill": names[0]})
    hook = runner(home.hook_command("claude", "PostToolUse"), home, input=use)
    yield Row(
        "Hook call reporting a use / bare Python",
        ratio(hook, runner(BARE_PYTHON, home, input=use), rounds=200),
        1.3,
    )
    click = runner(IMPORT_CLICK, home)
    for command, target in (("status --json", 2), ("status", 3), ("scores --json", 2.5)):
        client = runner([CTL, *command.split()], home, cwd=project)
        yield Row(f"{command}, 300 skills / import click", ratio(client, click), target)


def _long_life(home, names, project):
    daemon = psutil.Process(home.pid())
    files = [home.path / ".claude/skills" / name / "SKILL.md" for name in names]

    def work(count):
        for number in range(count):
            payload = _payload(
                project,
                f"s{number // 5000}",
                prompt="yes, go ahead",
                tool_name="Skill" if number % 100 == 0 else "Bash",
                tool_input={"skill": names[number // 100 % len(names)]},
            )
            event = "UserPromptSubmit" if number % 10 == 5 else "PostToolUse"
            home.hook("claude", "SessionEnd" if number % 5000 == 4999 else event, payload)
            files[number % len(files)].open("rb").close()
        # Worker threads retire after ten idle seconds, at the next use of the pool.
        time.sleep(12)
        home.call("scores", dir=project)
        return megabytes(daemon.pid), daemon.num_fds(), daemon.num_threads()

    before, after = work(CALLS // 20), work(CALLS)
    limits = (("memory", 5, "MB"), ("descriptors", 0, ""), ("threads", 0, ""))
    for (what, limit, unit), old, new in zip(limits, before, after, strict=True):
        yield Row(f"Growth over {CALLS:,} hook calls and reads: {what}", new - old, limit, unit)
