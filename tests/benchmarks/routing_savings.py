"""The characters that skillmem saves over a ten-prompt session, or costs.

    python -m tests.benchmarks.routing_savings [SIZE...]      (needs SKILLMEM_AGENTS)

Real agents give the first request, with and without skillmem, so the listing, the opening text
and the MCP text are all in it. Each later request repeats those and the suggestions made so far,
which come from the daemon's prompt hook.
"""

import json
import random
import sys
from itertools import accumulate
from statistics import mean

from tests.benchmarks.measure import scratch_home
from tests.routing.library import Chat
from tests.support.reference import SHARED, Rig, skill_pool

SIZES = (15, 30, 50, 100, 300)
AGENTS = {
    "Claude Code, 1M window": ("claude", ".claude/skills", ()),
    "Claude Code, 200k window": ("claude", ".claude/skills", ("--model", "claude-haiku-4-5")),
    "Codex": ("codex", ".codex/skills", ("--", "--dangerously-bypass-hook-trust")),
    "Gemini CLI": ("gemini", ".gemini/skills", ("--approve",)),
}
PROMPTS, SESSIONS, WITH_QUERIES = 10, 20, 10


def library(size, queries):
    """Random real skills. Ten at least have prompts written for them."""
    chance = random.Random(1)
    pool = {s["id"]: s["text"] for s in skill_pool() if s["id"] == s["name"]}
    asked_for = sorted(pool.keys() & {name for query in queries for name in query["skills"]})
    some = chance.sample(asked_for, min(WITH_QUERIES, size))
    others = sorted(pool.keys() - set(some))
    chance.shuffle(others)
    return {name: pool[name] for name in [*some, *others][:size]}


def suggestion_lengths(home, agent, project, queries, skills):
    """For each session, what each prompt added. Every other prompt needs a skill."""
    chance = random.Random(2)
    needing = [query for query in queries if skills.keys() & set(query["skills"])]
    chat = [query for query in queries if not query["skills"]]
    session = Chat(home, agent=agent, cwd=project)
    for _ in range(SESSIONS):
        session.start("clear")
        pairs = zip(*(chance.sample(kind, PROMPTS // 2) for kind in (needing, chat)), strict=True)
        yield [len(session.say(query["prompt"])) for pair in pairs for query in pair]


def measure(agent, folder, options, size, queries):
    with scratch_home() as home:
        project = home.add_project("shop")

        def first_request():
            return len(Rig().run(agent, home, project, "hello", *options).first)

        bare = first_request()
        skills = library(size, queries)
        for name, text in skills.items():
            (home.path / folder / name).mkdir(parents=True)
            (home.path / folder / name / "SKILL.md").write_text(text, encoding="utf-8")
        alone = first_request() - bare
        home.setup()
        home.call("focus", dir=project)
        ours = first_request() - bare
        sessions = list(suggestion_lengths(home, agent, project, queries, skills))
    saved = PROMPTS * (alone - ours) - mean(sum(accumulate(added)) for added in sessions)
    return alone, ours, mean(map(sum, sessions)), saved


def main():
    lines = (SHARED / "routing/dev.jsonl").read_bytes().splitlines()
    queries = [json.loads(line) for line in lines]
    print("| Agent | Skills | Alone | With skillmem | Suggestions | Saved in ten requests |")
    print("|---|--:|--:|--:|--:|--:|")
    for title, (agent, folder, options) in AGENTS.items():
        for size in map(int, sys.argv[1:] or SIZES):
            figures = measure(agent, folder, options, size, queries)
            print(
                "|", " | ".join([title, *(f"{n:,.0f}" for n in (size, *figures))]), "|", flush=True
            )


if __name__ == "__main__":
    main()
