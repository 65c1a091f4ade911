"""Routing with real Claude Code and 100 real skills, judged by what the model received."""

import json
import re

import pytest

from skillmemd.routing.wording import SUGGESTED
from tests.routing.library import refs
from tests.support.reference import install_real_skills, skill_pool


def call(tool, **arguments):
    return "--step", json.dumps({"tool": f"mcp__skillmem__{tool}", "args": arguments})


def dormant_case(home, shared, project, folder):
    """Sets up 100 skills. Gives a dormant one, a prompt written for it, and a line of its body."""
    (home.path / ".claude").mkdir(exist_ok=True)
    names = install_real_skills(folder)
    home.setup()
    home.call("index", wait=True)
    dormant = set(names) - set(home.call("working_set", dir=project))
    queries = map(json.loads, (shared / "routing/dev.jsonl").read_bytes().splitlines())
    # How often the router is right is the benchmark's question. Here we need a case where it is.
    query = next(
        query
        for query in queries
        if dormant.intersection(query["skills"])
        and refs(home.call("suggest", prompt=query["prompt"]))[:1] == query["skills"]
    )
    (name,) = query["skills"]
    text = next(skill["text"] for skill in skill_pool() if skill["id"] == name)
    return name, query["prompt"], re.findall(r"[A-Za-z ,]{50,}", text.split("\n---", 1)[1])[-1]


@pytest.mark.parametrize("place", ["in place", "library"])
def test_a_dormant_skill_is_suggested_and_loads(rig, home, shared, place):
    project = home.add_project("shop")
    folder = home.paths.library if place == "library" else home.path / ".claude/skills"
    name, prompt, line = dormant_case(home, shared, project, folder)

    assert SUGGESTED not in rig.run("claude", home, project, "yes, go ahead").first

    load = call("load_skill", name=name) if place == "library" else ("--use-skill", name)
    run = rig.run("claude", home, project, prompt, *load)
    suggestion = run.first.partition(SUGGESTED)[2]
    assert f"\n- {name}: " in suggestion
    assert ("mcp__skillmem__load_skill" if place == "library" else "Skill tool") in suggestion
    assert line not in run.first and line in run.last
    home.call("observe")
    (row,) = (row for row in home.call("stats") if row["uses"])
    assert (row["skill_ref"], row["uses"], row["taken"]) == (name, 1, 1)


def test_the_way_back_is_approved_and_survives_the_daemon(rig, home, shared):
    project = home.add_project("shop")
    name, prompt, line = dormant_case(home, shared, project, home.paths.library)
    steps = (*call("search_skills", query=prompt), *call("load_skill", name=name))
    default_mode = ("--", "--permission-mode", "default")

    rating = call("rate_skill", name=name, rating=5)
    run = rig.run("claude", home, project, "hello", *rating, *default_mode)
    assert name in run.first and "Noted for" not in run.last and home.call("feedback") == []

    home.kill()
    run = rig.run("claude", home, project, "hello", *steps, *default_mode)
    assert f"- {name}: " in run.requests[-2].partition("Best first.")[2]
    assert line in run.last
