"""What skills add to a real agent's whole first request. `pytest -s` prints the figures."""

import pytest

from tests.support.plugins import add_subagent
from tests.support.stage import HAIKU, Stage


def measure(stage, make_home, *options):
    """The size of a first request with no skills."""
    return len(Stage(stage.rig, make_home(), stage.name, count=0).turn("hello", *options).first)


def check_cost(stage, case, without, added, project=None):
    """`cost` must give the difference that the requests themselves show."""
    agents = stage.home.call("cost", dir=project or stage.project)["agents"]
    [told] = [agent for agent in agents if agent["agent"] == stage.name]
    saved = without - added
    print(
        f"\n{stage.name}, {len(stage.names)} skills, {case}: {without:,} alone, {added:,} with "
        f"skillmem, {saved:,} saved (cost: {told['without']:,} - {told['with']:,})"
    )
    assert abs(told["without"] - told["with"] - saved) <= max(abs(saved) / 10, 600)


@pytest.mark.parametrize("layout", ["own folder", "plugins"])
@pytest.mark.parametrize("count", [20, 100, 300])
def test_claude_code(rig, make_home, layout, count):
    stage = Stage(rig, home := make_home(), "claude", count)
    if layout == "plugins":
        stage.move_into_plugins()
    windows = {"1M": (), "200k": HAIKU}
    alone = {window: stage.turn("hello", *options).first for window, options in windows.items()}
    home.setup()
    members = set(home.call("working_set", dir=stage.project))
    assert len(members) == 12 and any(":" in ref for ref in members) == (layout == "plugins")
    for window, options in windows.items():
        first, bare = stage.turn("hello", *options).first, measure(stage, make_home, *options)
        without, added = len(alone[window]) - bare, len(first) - bare
        check_cost(stage, f"{layout}, {window}", without, added)
        assert stage.named_in(first) >= stage.named_in(alone[window])
        assert members <= stage.described_in(first)
        assert "Use this skill to configure the Claude Code" in first
        if window == "200k":
            assert added - without <= 4500
        else:
            assert added <= (without / 3 if count == 100 else without)


@pytest.mark.parametrize("name", ["gemini", "opencode", "copilot", "codex", "openclaw"])
def test_the_other_agents(rig, make_home, name):
    stage = Stage(rig, home := make_home(), name)
    bare = measure(stage, make_home)
    without = len(stage.turn("hello").first) - bare
    home.setup()
    other = home.add_project("other", {"Cargo.toml": "[package]\n"})
    stage.use(stage.names[50:62], other)
    stage.use(stage.names[:12])
    stage.use(stage.names[:12])
    home.call("consolidate")
    limits = {
        "gemini": (0.25 * without, 0.30 * without),
        "opencode": (0.15 * without,) * 2,
        "copilot": (without,) * 2,
    }.get(name, (without + 3000,) * 2)
    for project, limit in zip((stage.project, other), limits, strict=True):
        first = stage.turn("hello", project=project).first
        check_cost(stage, f"in {project.name}", without, len(first) - bare, project)
        members = set(home.call("working_set", dir=project))
        assert members == set(stage.names[50:62] if project == other else stage.names[:12])
        assert members <= stage.described_in(first)
        assert len(first) - bare <= limit


def test_tidy_takes_off_what_it_promised(rig, home):
    stage = Stage(rig, home, "claude", 75)
    for kit in ("kit0", "kit1", "kit2"):
        for number in range(10):
            add_subagent(home.root / "market" / kit, f"{kit}-helper-{number}")
    stage.move_into_plugins(3)
    home.setup()
    before = stage.turn("hello", "--use-skill", f"kit0:{stage.names[15]}").first
    settings = stage.settings.read_bytes()
    made = home.json("tidy", "--yes")
    after = stage.turn("hello").first
    promised, saved = sum(one["characters"] for one in made), len(before) - len(after)
    print(f"\ntidy: {len(made)} changes, {promised:,} promised, {saved:,} saved")
    assert {one["target"] for one in made if one["action"] == "turn-off"} == {"kit1", "kit2"}
    assert f"kit0:{stage.names[15]}" in after and "kit1:" not in after
    assert abs(saved - promised) <= promised / 10
    home.ctl("tidy", "--undo")
    assert stage.settings.read_bytes() == settings
