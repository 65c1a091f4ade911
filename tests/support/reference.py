"""The reference data and the agent rig, which live beside the checkout and not in it."""

import gzip
import json
import os
import random
import subprocess
import sys
from functools import cache
from pathlib import Path

SHARED = Path(os.environ.get("SKILLMEM_SHARED") or Path(__file__).parents[3] / "shared")
AGENTS = os.environ.get("SKILLMEM_AGENTS", "")


@cache
def skill_pool(folder=SHARED / "routing"):
    """Real skills, each as {id, name, source, text}."""
    with gzip.open(Path(folder) / "skills.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def install_real_skills(folder, count=100, *, seed=1):
    """Write a seeded sample of the skills that every agent lists by folder name. Gives the ids."""
    usable = [
        skill
        for skill in skill_pool()
        if skill["id"] == skill["name"] and "disable-model-invocation" not in skill["text"]
    ]
    sample = random.Random(seed).sample(usable, count)
    for skill in sample:
        (folder / skill["id"]).mkdir(parents=True, exist_ok=True)
        (folder / skill["id"] / "SKILL.md").write_text(skill["text"], encoding="utf-8")
    return [skill["id"] for skill in sample]


def strings_in(value):
    """Every string of a JSON value, so that a test need not know a provider's request format."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from strings_in(inner)


class Run:
    """What the model received in one run of an agent."""

    def __init__(self, done, rows):
        self.done = done
        self.rows = [row for row in rows if row["main"]]
        #: The text of each request.
        self.requests = ["\n".join(strings_in(row["body"])) for row in self.rows]
        #: With those of subagents, and of the agent's small jobs.
        self.all_requests = ["\n".join(strings_in(row["body"])) for row in rows]

    @property
    def first(self):
        return self.requests[0]

    @property
    def last(self):
        return self.requests[-1]


class Rig:
    def command(self, agent, home, cwd, requests, *options):
        return [
            *(sys.executable, str(SHARED / "agents/rig/run_agent.py"), agent, "--prefix", AGENTS),
            *("--home", str(home.path), "--cwd", str(cwd), "--requests", str(requests)),
            *("--timeout", "300", *map(str, options)),
        ]

    def run(self, agent, home, cwd, prompt, *options):
        """One headless turn of a real agent against the mock model."""
        requests = home.root / f"requests-{agent}.jsonl"
        command = self.command(agent, home, cwd, requests, "--prompt", prompt, *options)
        done = subprocess.run(command, env=home.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        run = Run(done, [json.loads(line) for line in requests.read_bytes().splitlines()])
        assert run.requests, done.stdout + done.stderr
        return run
