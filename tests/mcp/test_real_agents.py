"""Real agents talk through the relay, judged by what the model received."""

import json

import pytest

#: The tool's name, what the agent's model adds to the arguments, and the rig's options.
AGENTS = {
    "claude": ("mcp__skillmem__load_skill", {}, ()),
    "gemini": ("mcp_skillmem_load_skill", {"wait_for_previous": True}, ("--approve",)),
}


@pytest.mark.parametrize("agent", AGENTS)
def test_a_skill_loads_through_the_daemon_and_without_it(rig, home, agent):
    tool, extra, options = AGENTS[agent]
    step = ("--step", json.dumps({"tool": tool, "args": {"name": "shelved", **extra}}))
    project = home.add_project("shop")
    home.add_skill("shelved", into=home.paths.library)
    (home.path / f".{agent}").mkdir()
    if agent == "gemini":
        settings = {"security": {"auth": {"selectedType": "vertex-ai"}}}
        (home.path / ".gemini/settings.json").write_text(json.dumps(settings))
    home.setup()
    assert "BODY-OF-shelved" in rig.run(agent, home, project, "hello", *step, *options).last
    assert "mcp" in [event["fields"]["method"] for event in home.call("events", agent=agent)]
    home.kill()
    assert "BODY-OF-shelved" in rig.run(agent, home, project, "hello", *step, *options).last
