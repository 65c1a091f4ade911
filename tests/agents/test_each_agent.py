"""Each of the six real agents with 100 real skills, judged by what the model received."""

import json
import tomllib
from contextlib import ExitStack

import pytest

from skillmemd.settings.document import read_settings
from tests.support.stage import AGENTS, Stage, end_of
from tests.support.waiting import wait_for


@pytest.mark.parametrize("name", AGENTS)
def test_from_setup_to_uninstall(rig, make_home, name):
    stage = Stage(rig, home := make_home(), name)
    # Copilot and OpenClaw describe only the start of the alphabet when left to themselves.
    earlier = min(stage.ordinary(stage.names))
    alone = stage.turn("hello", "--use-skill", earlier)
    assert end_of(earlier) in alone.last
    settings_before = stage.settings.read_text()
    files_before = {file: file.read_bytes() for file in stage.folder.glob("*/*")}

    home.setup()
    assert home.uses() == {earlier: 1}
    assert ("mine" in stage.settings.read_text()) == ("mine" in settings_before)

    first = stage.turn("hello").first
    assert stage.uses() == {earlier: 1}
    members = set(home.call("working_set", dir=stage.project))
    # These two describe only the members that earned their place.
    expected = {earlier} if name in ("codex", "openclaw") else members
    assert len(members) == 12 and expected <= stage.described_in(first)

    member = next(skill for skill in stage.ordinary(sorted(members)) if skill != earlier)
    dormant, offline = stage.ordinary([n for n in stage.names if n not in members])[:2]
    step, hint = stage.loading(dormant)
    run = stage.turn(f"Help me with {dormant.replace('-', ' ')}", "--use-skill", member, *step)
    assert dormant in stage.named_in(run.first) and hint in run.first
    assert end_of(member) in run.last and end_of(dormant) in run.last
    assert stage.uses() == {earlier: 1, member: 1, dormant: 1}
    seen = home.call("events", skill=member, kind="invoke")
    assert {event["fields"]["method"] for event in seen} == {"hook", "transcript"}
    assert (
        len({(e["agent"], e["fields"]["session"], e["context"]["project_root"]) for e in seen}) == 1
    )
    assert (seen[0]["agent"], seen[0]["context"]["project_root"]) == (name, str(stage.project))

    home.kill()
    run = stage.turn("hello", *stage.loading(offline)[0])
    assert end_of(offline) in run.last
    home.start()
    assert name in ("codex", "openclaw") or offline not in stage.described_in(run.first)
    assert stage.uses() == {earlier: 1, member: 1, dormant: 1, offline: 1}

    home.ctl("uninstall", "--yes")
    assert stage.settings.read_text() == settings_before
    assert {file: file.read_bytes() for file in stage.folder.glob("*/*")} == files_before
    own = stage.settings.parent
    assert [*own.glob("skillmem*"), *own.glob("*/skillmem*")] == []
    for file in (".claude.json", ".codex/hooks.json", ".copilot/mcp-config.json"):
        assert "hook.py" not in (text := json.dumps(read_settings(home.path / file)))
        assert "skillmemctl" not in text


@pytest.mark.parametrize(
    ("name", "typed"),
    [("codex", ("${} now",)), ("opencode", ("now", "--", "--command", "{}"))],
)
def test_a_typed_use_counts_once(rig, home, name, typed):
    """Claude Code's is tested with its whole loop. The other three have no headless way."""
    stage = Stage(rig, home, name, count=20)
    home.setup()
    members = home.call("working_set", dir=stage.project)
    skill = next(name for name in stage.names if name not in members)
    assert end_of(skill) in stage.turn(*(word.format(skill) for word in typed)).first
    assert stage.uses() == {skill: 1}
    seen = {
        (e["fields"]["method"], e["fields"]["trigger"]) for e in home.call("events", kind="invoke")
    }
    assert seen == {("hook", "slash"), ("transcript", "slash")}


def test_codexs_trust_is_asked_of_the_user_and_never_granted(rig, home):
    stage = Stage(rig, home, "codex", count=20)
    assert "Hooks need review" in " ".join(home.setup().stdout.split())
    hooks = (home.path / ".codex/hooks.json").read_bytes()
    rig.run("codex", home, stage.project, "hello", "--use-skill", stage.names[0])
    assert stage.uses() == {stage.names[0]: 1}
    assert "hook" not in {event["fields"]["method"] for event in home.call("events")}
    home.setup()
    assert "hooks" not in tomllib.loads(stage.settings.read_text())
    assert (home.path / ".codex/hooks.json").read_bytes() == hooks


@pytest.mark.parametrize(
    "pair", [("claude", "opencode"), ("gemini", "codex"), ("copilot", "openclaw")], ids="+".join
)
def test_two_agents_in_two_projects_cause_no_writes_once_both_have_started(rig, home, pair):
    stages = [Stage(rig, home, name) for name in pair]
    home.configure({"memory.rescore_interval": "1s"})
    home.setup()
    habits = [stages[0].ordinary(stages[0].names)[start : start + 12] for start in (0, 12)]
    for stage, skills in zip(stages, habits, strict=True):
        for skill in skills * 3:
            home.call("emit", skill=skill, dir=stage.project)
        assert set(home.call("working_set", dir=stage.project)) == set(skills)

    def written():
        paths = [path for stage in stages for path in (stage.settings, stage.folder)]
        return [(path.stat().st_ino, path.stat().st_mtime_ns) for path in paths]

    with ExitStack() as running:
        for stage, skills in zip(stages, habits, strict=True):
            count = running.enter_context(stage.open_session(*stage.loading(skills[0])[0]))
            wait_for(count, timeout=240)
        before = written()
        wait_for(lambda: count() == 2, timeout=240)
        scores = home.paths.memory / "scores.toml"
        for stage, skills in [*zip(stages, habits, strict=True)] * 2:
            assert wait_for(lambda s=stage, n=skills[0]: home.call("events", skill=n, agent=s.name))
            home.call("focus", dir=stage.project)
            home.call("emit", skill=skills[1], dir=stage.project)
            scored = scores.stat().st_mtime_ns
            wait_for(lambda scored=scored: scores.stat().st_mtime_ns != scored)
        assert written() == before
