"""Routing: the prompt hook's time, memory with a large library, and quality.

The rows with the model need SKILLMEM_MODEL to name its folder.
"""

import itertools
import json
import os
import random
import shutil
import sys
import time

import psutil

from tests.benchmarks import routing_quality
from tests.benchmarks.measure import (
    BARE_PYTHON,
    Row,
    peak_megabytes,
    ratio,
    runner,
    scratch_home,
)
from tests.support.reference import SHARED, skill_pool
from tests.support.waiting import wait_for

DATA = SHARED / "routing"
MODEL = os.environ.get("SKILLMEM_MODEL", "") and os.path.abspath(os.environ["SKILLMEM_MODEL"])
LARGE = 10_000


def run():
    if not MODEL:
        print("  SKILLMEM_MODEL is not set, so only words are measured.", file=sys.stderr)
    models = dict.fromkeys(("", MODEL))
    for model in models:
        yield from hook_times(model)
    for model in models:
        yield from large_library(model)
    for model in models:
        yield from routing_quality.measure(DATA, model)


def _label(model):
    return "with the model" if model else "words only"


def _prompts():
    prompts = [
        json.loads(line)["prompt"] for line in (DATA / "dev.jsonl").read_bytes().splitlines()
    ]
    random.Random(0).shuffle(prompts)
    return itertools.cycle(prompts)


def _payload(home, **fields):
    return json.dumps({"session_id": "s", "cwd": str(home.path), **fields}).encode()


def _copy_pool(folder, count, mark):
    """Real skills, over and over under new names, so that each has to be indexed."""
    for number, skill in zip(range(count), itertools.cycle(skill_pool())):
        (folder / f"{skill['id']}-{mark}{number}").mkdir(parents=True)
        (folder / f"{skill['id']}-{mark}{number}/SKILL.md").write_text(skill["text"], "utf-8")


def hook_times(model):
    with scratch_home() as home:
        routing_quality.write_pool(DATA, home.path / ".claude/skills")
        home.configure({"routing.model": model})
        home.setup()
        home.call("index", wait=True)
        command, prompts = home.hook_command("claude", "UserPromptSubmit"), _prompts()
        bare = runner(BARE_PYTHON, home)

        def prompt():
            runner(command, home, input=_payload(home, prompt=next(prompts)))()

        def hook_ratio(rounds):
            home.hook("claude", "SessionStart", _payload(home, source="clear"))
            return ratio(prompt, bare, rounds=rounds)

        work = f"Prompt hook, 1,087 skills, {_label(model)}"
        yield Row(f"{work} / bare Python", hook_ratio(300), 2.5 if model else 2)
        assert home.call("events", kind="suggest", limit=1)

        text = "".join(skill["text"] for skill in skill_pool()[:200])[:1_000_000]
        junk = random.Random(0).randbytes(1_000_000).decode("latin-1")
        times = []
        for odd in (text, junk, ""):
            started = time.perf_counter()
            home.hook("claude", "UserPromptSubmit", _payload(home, prompt=odd))
            times.append(time.perf_counter() - started)
        yield Row(
            "  the slowest of a 1 MB, a junk and an empty prompt", max(times) * 1e3, 500, "ms"
        )

        # With no stored index, and new skills that keep the child busy for as long as we measure.
        shutil.rmtree(home.paths.cache)
        _copy_pool(home.root / "more", 3000, "new")
        home.configure({"library.paths": [str(home.root / "more")]})
        home.call("index")
        wait_for(psutil.Process(home.pid()).children)
        during = ratio(prompt, bare, rounds=100)
        assert "being updated" in home.call("index")["note"]
        yield Row("  while 3,000 more are indexed / bare Python", during, 3 if model else 2)


def large_library(model):
    with scratch_home() as home:
        _copy_pool(home.path / ".claude/skills", LARGE, "")
        home.configure({"routing.model": model})
        home.start().setup()
        while True:
            state = home.call("index")
            if "being updated" not in state["note"] and state["embedded"] == LARGE * bool(model):
                break
            time.sleep(2)
        home.call("index", wait=True)
        home.hook("claude", "SessionStart", _payload(home))
        for prompt in itertools.islice(_prompts(), 300):
            home.hook("claude", "UserPromptSubmit", _payload(home, prompt=prompt))
        home.add_skill("one-more")
        home.call("index", wait=True)
        work = f"Peak memory, {LARGE:,} skills, {_label(model)}"
        yield Row(work, peak_megabytes(home.pid()), 260 if model else 150, "MB")
