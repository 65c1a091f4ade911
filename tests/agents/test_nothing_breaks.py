"""With the real agents: a dormant skill keeps its name, and a blocked one does not load."""

import json

import pytest

from tests.support.stage import AGENTS, Stage, end_of


def delete_installation(home):
    """What is left in our own folder once the virtual environment is gone."""
    (home.paths.bin / "installed").unlink()
    (home.paths.bin / "installed").symlink_to(home.root / "deleted")
    (home.paths.bin / "skillmemctl").write_text(f"#!/bin/sh\nexec {home.root}/deleted\n")


@pytest.mark.parametrize("name", AGENTS)
def test_of_300_skills_every_name_stays_with_the_daemon_up_stopped_and_deleted(rig, home, name):
    stage = Stage(rig, home, name, 300)
    alone = stage.named_in(stage.turn("hello").first)
    home.setup()
    assert len(alone) > 100 and stage.named_in(stage.turn("hello").first) >= alone
    home.stop()
    assert stage.named_in(stage.turn("hello").first) >= alone
    delete_installation(home)
    first = stage.turn("hello").first
    assert stage.named_in(first) >= alone and not home.pid()
    if name in ("gemini", "copilot"):
        assert sum(str(stage.file(skill)) in first for skill in alone) >= len(alone) - 30


def test_claude_code_s_subagents_get_the_set_and_blocks_hold(rig, home):
    stage = Stage(rig, home, "claude", 20)
    stage.move_into_plugins(plugins=1)
    own, packaged = stage.names[0], stage.names[-1]
    home.add_skill("local", into=stage.project / ".claude/skills", body=end_of("local"))
    home.setup()
    blocked = (own, f"kit0:{packaged}", "local")
    home.ctl("block", *blocked, cwd=stage.project)
    members = set(home.call("working_set", dir=stage.project))

    task = {"description": "look", "prompt": "SUBAGENT-TASK", "subagent_type": "general-purpose"}
    loads = (word for skill in blocked for word in ("--use-skill", skill))
    run = stage.turn("hello", *loads, "--step", json.dumps({"tool": "Agent", "args": task}))
    everything = run.all_requests
    assert not any(end_of(s) in text for s in (own, packaged, "local") for text in everything)
    of_subagent = next(t for t in everything if "SUBAGENT-TASK" in t and "\nhello\n" not in t)
    assert members <= stage.described_in(of_subagent)
    for skill in blocked[:2]:
        assert end_of(skill.rpartition(":")[2]) in stage.turn(f"/{skill}").first


def test_opencode_starts_with_any_name_and_denies_only_a_blocked_skill(rig, home):
    stage = Stage(rig, home, "opencode", 20)
    home.add_skill("odd", into=stage.folder).write_text(
        '---\nname: "{file:x}"\ndescription: Odd.\n---\nOdd.\n'
    )
    home.setup()
    home.ctl("block", "odd", blocked := stage.names[0])
    members = home.call("working_set", dir=stage.project)
    dormant = next(name for name in stage.ordinary(stage.names[1:]) if name not in members)
    run = stage.turn("hello", "--use-skill", blocked, "--use-skill", dormant)
    assert blocked not in stage.named_in(run.first) and "{file:x}" not in run.first
    assert end_of(dormant) in run.last and end_of(blocked) not in run.last
    lists = {
        text.partition("<available_skills>")[2].partition("</avail")[0] for text in run.requests
    }
    assert len(lists) == 1 and dormant in lists.pop()
