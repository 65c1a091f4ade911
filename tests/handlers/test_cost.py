import json
import os
import random

import pytest

from skillmemd.agents.claude_requests import first_request
from skillmemd.durations import DAY
from tests.support.plugins import ABOUT, add_kit, add_subagent, call_tool, record_session

pytestmark = pytest.mark.in_process

NAMES = [f"skill-{number:02}" for number in range(40)]


@pytest.fixture
def shop(home):
    for name in NAMES:
        home.add_skill(name, ABOUT)
    return home.add_project("shop")


def claude(home, project):
    return next(a for a in home.call("cost", dir=project)["agents"] if a["agent"] == "claude")


def test_with_no_agent_and_with_no_history(home):
    assert "No coding agent was found" in home.start().ctl("cost").stdout
    assert home.json("cost")["agents"] == home.json("cost")["sources"] == []
    home.add_skill("review")
    assert "No agent has been run lately" in home.ctl("cost").stdout
    cost = home.json("cost")
    assert cost["net"] is None and cost["agents"][0]["sessions"] == 0
    assert cost["agents"][0]["with"] == cost["agents"][0]["without"] > 0


def test_what_the_agent_recorded_goes_before_an_estimate_while_the_list_is_the_same(home, shop):
    record_session(home, shop, dict.fromkeys(NAMES, "As it was sent.\n- with a list in it"))
    home.setup()
    before = claude(home, shop)
    assert before["without"] == 40 * len("- skill-00: As it was sent.\n- with a list in it\n")
    assert before["measured"] and before["estimated"] == ["with"]
    assert f"~{before['with']:,}" in home.ctl("cost", cwd=shop).stdout

    record_session(home, shop, dict.fromkeys(NAMES, ""), ours="x" * 7000, ago=0)
    after = claude(home, shop)
    assert (after["without"], after["estimated"], after["sessions"]) == (before["without"], [], 2)
    assert 0 < after["with"] - 7000 - 40 * len("- skill-00\n") < 500

    home.add_skill("another", ABOUT)
    changed = claude(home, shop)
    assert not changed["measured"] and changed["without"] > 41 * len(ABOUT)


def test_a_loss_is_shown_as_a_loss_and_an_agent_that_is_never_run_has_no_weight(home, shop):
    for name in NAMES:
        home.add_skill(name, ABOUT, into=".gemini/skills")
    for _ in range(3):
        record_session(home, shop, dict.fromkeys(NAMES, ""), model="claude-haiku-4-5")
    record_session(home, shop, dict.fromkeys(NAMES, ABOUT), ago=40 * DAY)
    assert "would add" in home.setup().stdout
    cost = home.call("cost", dir=shop)
    used, idle = cost["agents"]
    assert (used["agent"], used["sessions"], idle["sessions"]) == ("claude", 3, 0)
    assert used["saved"] == used["without"] - used["with"] < -1000 and idle["saved"] > 5000
    assert cost["net"]["saved"] == used["saved"]
    for command in ("cost", "status", "report"):
        said = home.ctl(command, cwd=shop).stdout
        assert "skillmem adds about" in said and "skillmem saves" not in said, command
    assert "small context window" in home.ctl("cost", cwd=shop).stdout
    assert "added to an average request" in page_of(home, shop)

    home.hook("gemini", "SessionStart", {"session_id": "g", "cwd": shop})
    mixed = home.call("cost", dir=shop)
    first, second = mixed["agents"]
    assert mixed["net"]["saved"] == round((3 * first["saved"] + second["saved"]) / 4)


def page_of(home, project):
    home.call("report", dir=project, html=home.path / "page.html")
    return (home.path / "page.html").read_text()


def test_while_only_observing_our_tools_are_a_loss_and_a_library_is_no_saving(home, shop):
    home.add_skill("shelved", ABOUT, into=home.paths.library)
    home.setup("--observe-only")
    usual = claude(home, shop)["saved"]
    assert -500 < usual < 0
    home.configure({"tokens.enabled": True})
    assert claude(home, shop)["saved"] < usual


def test_transcripts_are_not_read_when_the_user_said_so(home, shop):
    record_session(home, shop, dict.fromkeys(NAMES, "Short."))
    home.configure({"observe.transcripts": False})
    home.setup()
    assert not claude(home, shop)["measured"]


def test_each_source_has_its_cost_with_its_subagents_and_its_uses(home, shop):
    add_kit(home, "busy"), add_kit(home, "a-plugin-with-a-name-that-goes-on-and-on", subagents=6)
    add_subagent(shop / ".claude", "tester")
    home.setup()
    call_tool(home, shop, "Skill", skill="busy:busy-skill-1")
    call_tool(home, shop, "Agent", subagent_type="busy:busy-helper-0")
    call_tool(home, shop, "Skill", skill="simplify")
    rows = {row["source"]: row for row in home.call("cost", dir=shop)["sources"]}
    assert list(rows)[:2] == ["bundled", "a-plugin-with-a-name-that-goes-on-and-on"]
    line = len(f"- busy:busy-helper-0: {ABOUT.strip()} (Tools: All tools)\n")
    assert rows["busy"]["characters"] == 5 * len("- busy:busy-skill-0\n") + 2 * line
    assert [rows[name]["uses"] for name in ("busy", "bundled", "user", "project")] == [2, 1, 0, 0]
    assert rows["busy"]["last_use"] and not rows["user"]["last_use"]
    assert (rows["busy"]["kind"], rows["project"]["subagents"]) == ("plugin", 1)
    assert max(map(len, home.ctl("cost", cwd=shop).stdout.splitlines())) <= 80
    unused = [row["source"] for row in home.call("report", dir=shop)["unused_sources"]]
    assert set(unused) == rows.keys() - {"busy", "bundled"}


def test_a_damaged_record_gives_no_figure_and_no_error(home, shop):
    file = record_session(home, shop, dict.fromkeys(NAMES, "Short."), ours="text")
    whole, rng = file.read_bytes(), random.Random(5)
    rows = [json.loads(line) for line in whole.splitlines()]
    assert first_request(str(file)).our_text == 4
    for number in range(200):
        if number % 2:
            file.write_bytes(whole[: rng.randrange(len(whole))] + rng.randbytes(9))
        else:
            odd = rng.choice([None, 7, [], [1], {}, "", "\ud800"])
            row = rng.choice(rows)
            part = {**row["attachment"], rng.choice(list(row["attachment"])): odd}
            changed = [{**row, "attachment": part} if other is row else other for other in rows]
            file.write_text("\n".join(map(json.dumps, changed)))
        request = first_request(str(file))
        assert request is None or request.skills["skill-00"] == len("- skill-00: Short.\n")
    os.mkfifo(file.with_name("pipe.jsonl"))
    home.start()
    assert claude(home, shop)["sessions"] == 1
