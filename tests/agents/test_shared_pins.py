"""With real Claude Code: a team's pins hold from the first request in a fresh clone."""

from tests.support.stage import Stage


def test_a_fresh_clones_shared_pins_are_described(rig, home):
    stage = Stage(rig, home, "claude")
    home.setup()
    usual = stage.described_in(stage.turn("hello").first)
    pins = stage.ordinary([name for name in stage.names if name not in usual])[:2]
    origin = home.add_project("origin", {".skillmem.toml": f"pins = {pins}\n"})
    home.git(origin, "add", "-A")
    home.git(origin, "commit", "-q", "--allow-empty", "-m", "Pin skills")
    home.git(origin, "clone", "-q", ".", clone := origin.with_name("clone"))

    described = stage.described_in(rig.run("claude", home, clone, "hello").first)
    assert set(pins) <= described and len(described) == len(usual)
