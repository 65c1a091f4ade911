import time
import tomllib

import pytest

from tests.support.evidence import used, write_history
from tests.support.home import Refused
from tests.support.waiting import wait_for

pytestmark = pytest.mark.in_process


@pytest.fixture
def five(home):
    """Five skills for two slots."""
    for name in ("alpha", "bravo", "charlie", "delta", "echo"):
        home.add_skill(name)
    home.configure({"memory.working_memory_max": 2})
    return home


def test_each_project_gets_the_set_of_its_own_history(five):
    shop = five.add_project(
        "shop", {"go.mod": "require github.com/spf13/cobra v1.8.0\n", "a.go": ""}
    )
    blog = five.add_project("blog", {"go.mod": ""})
    five.start()
    for name, where in (("alpha", shop), ("bravo", shop), ("charlie", blog), ("delta", blog)):
        five.call("emit", skill=name, agent="claude", dir=where)
    assert set(five.json("working-set", cwd=shop)) == {"alpha", "bravo"}
    assert set(five.ctl("working-set", "--dir", blog).stdout.split()) == {"charlie", "delta"}
    assert {row["context_match"] for row in five.call("scores")} == {0.5}

    profile = five.json("context", cwd=shop)
    assert (profile["project_root"], profile["frameworks"]) == (str(shop), ["cobra"])
    assert five.json("scores", "--context", cwd=shop)[0]["context"] == profile
    table = five.ctl("scores", "--context", cwd=shop).stdout
    assert "cobra" in table and "2 of 5 in the working set" in table
    assert five.json("context")["project_root"] is None
    assert "Not in a project" in five.ctl("context").stdout

    inside = five.json("explain", "alpha", cwd=shop)
    assert inside["in_working_memory"] and inside["agents"] == {"claude": 1}
    assert inside["evidence"]["context"] == "1 use in this project"
    outside = five.ctl("explain", "charlie", cwd=shop).stdout
    assert "Out of the set" in outside and "1 use in other go projects" in outside


@pytest.mark.real_daemon
def test_pins_and_blocks_decide_and_outlive_a_kill(five):
    five.start().call("emit", skill="alpha")
    assert five.ctl("pin", "delta", "echo").stdout == "Pinned: delta, echo\n"
    assert set(five.call("working_set")) == {"delta", "echo"}
    assert "3 pins" in five.ctl("pin", "alpha", status=1).stderr
    five.ctl("block", "alpha", "delta")
    five.kill()
    rows = {row["skill_ref"]: row["status"] for row in five.start().call("scores")}
    assert (rows["alpha"], rows["delta"], rows["echo"]) == ("blocked", "blocked", "pinned")
    five.ctl("unblock", "alpha")
    assert five.call("working_set") == ["alpha", "echo"]
    chosen = five.call("pin", skill="delta")
    assert (chosen["pinned"], chosen["blocked"]) == (["echo", "delta"], [])
    (five.path / ".claude/skills/echo/SKILL.md").unlink()
    wait_for(lambda: len(five.call("scores")) == 4)
    assert five.json("unpin", "echo")["pinned"] == ["delta"]


def test_a_pin_reaches_the_agent_at_once(home):
    home.add_skill("kept", into=home.paths.library)
    home.add_skill("other")
    home.configure({"memory.working_memory_max": 1, "memory.adaptive_inject": True})
    home.setup()
    link = home.path / ".claude/skills/kept"
    home.ctl("pin", "kept")
    assert link.is_symlink()
    home.ctl("block", "kept")
    assert not link.is_symlink()


def test_bad_requests_change_nothing_and_name_the_cure(five):
    five.add_skill("deploy", extra="disable-model-invocation: true\n")
    five.start()
    assert "Did you mean 'bravo'" in five.ctl("pin", "alpha", "brav", status=1).stderr
    assert "disable-model-invocation" in five.ctl("pin", "alpha", "deploy", status=1).stderr
    assert "pinned" not in {row["status"] for row in five.call("scores")}
    five.ctl("rate", "alpha", "6", status=2)
    assert "7d" in five.ctl("feedback", "--since", "soon", status=2).stderr
    for op, arguments in (("rate", {"skill": "alpha", "stars": 0}), ("pin", {})):
        with pytest.raises(Refused) as refusal:
            five.call(op, **arguments)
        assert refusal.value.code == "bad_request"
    assert five.call("feedback") == []


@pytest.mark.real_daemon
def test_ratings_are_logged_and_move_the_score(five):
    five.start()
    assert five.ctl("rate", "alpha", "5").stdout == "Recorded: alpha = 5/5 (+1.0)\n"
    signal = five.json("rate", "alpha", "2", "--reason", "slow\x1b[31m")
    assert (signal["kind"], signal["rating"], signal["reason"]) == ("explicit", -0.5, "slow[31m")
    by_agent = five.call("rate_skill", name="bravo", rating=5, reason="apt", agent="codex")
    assert (by_agent["kind"], by_agent["agent"]) == ("implicit", "codex")
    five.kill()
    boosts = {row["skill_ref"]: row["feedback_boost"] for row in five.start().call("scores")}
    assert (boosts["alpha"], boosts["bravo"], boosts["echo"]) == (0.625, 1.0, 0.5)
    assert [s["skill_ref"] for s in five.json("feedback", "--since", "1h")] == ["alpha"] * 2 + [
        "bravo"
    ]
    assert "apt" in five.ctl("feedback").stdout
    assert five.call("feedback", since="2999-01-01") == []


def test_purge_forgets_what_was_inferred(five):
    five.start()
    for _ in range(5):
        five.call("emit", skill="alpha")
    assert [s["fields"]["rule"] for s in five.call("feedback")] == ["frequent-use-positive"]
    five.ctl("purge", "--yes")
    assert five.call("feedback") == []
    assert {row["activation_level"] for row in five.call("scores")} == {0.2}


def test_the_timer_writes_the_scoreboard_and_leaves_a_newer_one_alone(five):
    shop = five.add_project("shop", {"Cargo.toml": ""})
    five.configure({"memory.rescore_interval": "100ms"})
    five.start().call("focus", dir=shop)
    board, context = (five.paths.memory / name for name in ("scores.toml", "context.toml"))
    wait_for(lambda: context.exists() and "rust" in context.read_text())
    stored = tomllib.loads(board.read_text())
    assert (stored["version"], stored["working_memory_max"], len(stored["scores"])) == (1, 2, 5)
    five.stop()
    board.write_text("version = 2\n")
    five.start()
    wait_for(lambda: any("format version 2" in text for text in five.call("status")["problems"]))
    assert board.read_text() == "version = 2\n"


def test_each_recommendation_comes_with_a_command_that_works(home):
    now = time.time()
    twin = "Write clear release notes from the merged pull requests of a repository."
    for name in ("rising", "stale", "hated", "plan", "build", "solo"):
        home.add_skill(name)
    home.add_skill("notes", twin)
    home.add_skill("notes-copy", twin)
    home.add_skill("pdf-export", twin + " Saves them as pdf, with a cover page and an index.")
    home.add_skill("csv-export", twin + " Saves them as csv, with a cover page and an index.")
    home.add_skill("orm", "Tune django queries.", into=home.paths.library)
    (home.path / ".gemini").mkdir()
    site = home.add_project("site", {"requirements.txt": "django"})
    events = [*used("rising", 1, times=4, now=now), *used("stale", 45, now=now)]
    events += [*used("notes", 25, now=now), *used("solo", 1, now=now)]
    for day in (26, 27, 28):
        events += [
            e for ref in ("plan", "build") for e in used(ref, day, session=str(day), now=now)
        ]
    write_history(home, events)
    home.configure({"memory.adaptive_inject": True})
    home.start().call("rate", skill="hated", stars=1)

    advice = home.json("recommend", cwd=site)
    found = {(item["kind"], item["skill"]): item for item in advice}
    assert found.keys() - {("install", "plan"), ("install", "build")} == {
        ("install", "orm"),
        ("install", "solo"),
        ("promote", "rising"),
        ("together", "build"),
        ("remove", "hated"),
        ("remove", "notes-copy"),
        ("archive", "stale"),
    }
    assert "missing from gemini" in found["install", "solo"]["reason"]
    assert found["archive", "stale"]["reason"] == "unused for 45 days"
    assert "skillmemctl pin build plan rising" in home.ctl("recommend", cwd=site).stdout
    for command in dict.fromkeys(item["command"] for item in advice):
        home.ctl(*command.split()[1:])
    assert {(i["kind"], i["skill"]) for i in home.json("recommend", cwd=site)}.isdisjoint(found)
    assert len(home.call("skills")) == 11


def test_a_library_skill_that_no_agent_has_is_recommended_until_it_is_injected(home):
    home.add_skill("own")
    go = "context:\n  project_types: [go]\n"
    home.add_skill("fitting", into=home.paths.library, extra=go)
    for name in ("used", "idle"):
        home.add_skill(name, into=home.paths.library)
    shop = home.add_project("shop", {"go.mod": "module shop\n"})
    home.start().call("emit", skill="used")
    advice = home.call("recommend", dir=shop)
    assert [(item["kind"], item["skill"], item["command"]) for item in advice] == [
        ("install", name, "skillmemctl inject") for name in ("used", "fitting")
    ]
    assert all("missing from claude" in item["reason"] for item in advice)
    assert home.call("report")["listings"]["claude"]["saved"] == 0
    home.ctl("inject")
    assert home.call("recommend", dir=shop) == []


def test_an_agents_lifelong_count_is_not_taken_for_this_weeks_uses(home):
    home.add_skill("veteran")
    [last] = used("veteran", 1, now=time.time())
    last.fields.update(method="usage_count", count="200")
    write_history(home, [last])
    assert home.start().uses() == {"veteran": 200}
    assert (home.call("feedback"), home.call("recommend")) == ([], [])


def test_an_answer_covers_an_edit_made_just_before_it(home):
    home.add_skill("a")
    home.start()
    for number in range(30):
        home.add_skill("a", f"Version {number}.")
        assert home.call("skills")[0]["description"] == f"Version {number}."
        home.add_skill("a", extra="disable-model-invocation: true\n")
        assert home.call("working_set") == []
