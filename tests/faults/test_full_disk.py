"""A disk that really is full, under our data and under an agent's settings."""

import json
import os

import pytest

from tests.faults.small_disk import home_with_small_disk
from tests.support import claude
from tests.support.home import Refused
from tests.support.waiting import wait_for

FULL = "No space left on device"


@pytest.fixture
def data_on_disk(tmp_path):
    with home_with_small_disk(tmp_path, ".local/share") as home:
        for name in ("review", "deploy"):
            home.add_skill(name)
        home.configure({"tokens.enabled": True})
        yield home.start()


def restart_on_a_full_disk(home):
    """Filled under a running daemon, the disk would get back the room of a write in progress."""
    home.stop()
    home.disk.fill()
    home.start()


def problems(home):
    return home.call("status")["problems"]


def emit_until_the_disk_is_full(home):
    """The ids that were acknowledged. The log's last page has room for some more lines."""
    acknowledged = [home.call("emit", skill="review")["id"]]
    restart_on_a_full_disk(home)
    with pytest.raises(Refused, match=FULL):
        while True:
            acknowledged.append(home.call("emit", skill="review")["id"])
    return acknowledged


def test_each_write_is_either_kept_or_refused(data_on_disk):
    home = data_on_disk
    home.call("tokens_store", key="kept", type="api_key", value="a-made-up-value")
    home.call("pin", skill="review")
    acknowledged = emit_until_the_disk_is_full(home)
    for op, arguments in {
        "block": {"skill": "deploy"},
        "adopt": {"skill": "deploy"},
        "consolidate": {},
        "tokens_store": {"key": "refused", "type": "api_key", "value": "another"},
    }.items():
        with pytest.raises(Refused, match=f"{FULL}|disk is full"):
            home.call(op, **arguments)
    assert FULL in str(problems(home))

    home.kill()
    home.start()
    assert [event["id"] for event in home.call("events")] == acknowledged
    statuses = {row["skill_ref"]: row["status"] for row in home.call("scores")}
    assert statuses["review"] == "pinned" and statuses["deploy"] != "blocked"
    assert {token["key"] for token in home.call("tokens_list")} & {"kept", "refused"} == {"kept"}
    assert home.call("search", query="deploy")[0]["skill_ref"] == "deploy"
    assert not (home.path / ".claude/skills/deploy").is_symlink()
    assert not list(home.paths.data.rglob("*skillmem-tmp"))


def test_status_names_what_cannot_be_written_and_clears_by_itself(data_on_disk):
    home = data_on_disk
    project = home.add_project("shop", {"README.md": "# Shop\n"})
    home.call("memory_init", dir=project)
    acknowledged = emit_until_the_disk_is_full(home)
    home.configure({"memory.rescore_interval": "300ms"})
    home.add_skill("late")
    claude.start_session(home, cwd=project)
    claude.use_skill(home, "deploy", cwd=project)
    wait_for(lambda: "scores.toml" in str(problems(home)))
    assert all(str(home.root) in problem for problem in problems(home))

    home.disk.free()
    wait_for(lambda: not problems(home))
    assert "late" in json.loads((home.paths.state / "choices.json").read_text())["first_seen"]
    home.call("emit", skill="review")
    assert home.uses()["review"] == len(acknowledged) + 1


def test_the_logs_refusal_stays_in_status_while_the_disk_is_full(data_on_disk):
    home = data_on_disk
    emit_until_the_disk_is_full(home)
    home.configure({"memory.rescore_interval": "300ms"})
    # This shows once a timed checkpoint, which first tries the log again, has failed.
    wait_for(lambda: "The totals were not saved" in str(problems(home)))
    assert any(problem.startswith("Cannot write to") for problem in problems(home))


def test_an_agents_settings_stay_whole_and_are_changed_once_there_is_room(tmp_path):
    with home_with_small_disk(tmp_path, ".claude") as home:
        folder = home.disk.reach(home.path / ".claude")
        for name in "ab":
            home.add_skill(name, into=folder / "skills")
        (settings := folder / "settings.json").write_text(mine := '{"model": "x"}\n')
        home.configure({"memory.working_memory_max": 1})
        home.start().call("block", skill="b")
        home.disk.fill()
        with pytest.raises(Refused, match=f"settings.json: {FULL}"):
            home.call("inject", adaptive=True)
        assert FULL in str(problems(home))
        assert settings.read_text() == mine and not list(folder.rglob("*skillmem-tmp"))
        claude.use_skill(home, "b")
        assert home.uses() == {"b": 1}

        home.disk.free()
        wait_for(lambda: not problems(home), timeout=60)
        assert json.loads(settings.read_text())["skillOverrides"] == {"b": "user-invocable-only"}
        home.call("restore")
        assert settings.read_text() == mine


def fill_with_a_swap_due(home, agent):
    """The agent's folder, the skill linked there, and the one that is to take its place."""
    (links := home.path / f".{agent}/skills").mkdir(parents=True)
    for name in "ab":
        home.add_skill(name, into=home.paths.library)
    home.configure({"memory.working_memory_max": 1})
    home.start().call("wire")
    home.call("inject", adaptive=True)
    # Only a skill that was shown lately can be held to have been removed in haste.
    for event in ("SessionStart", "SessionEnd"):
        home.hook(agent, event, {"session_id": "earlier", "cwd": home.path})
    home.call("inject")
    (first,) = os.listdir(links)
    (second,) = set("ab") - {first}
    home.disk.fill()
    home.call("emit", skill=second)
    return links, first, second


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_link_that_we_withdrew_unrecorded_is_not_held_against_its_skill(tmp_path, agent):
    with home_with_small_disk(tmp_path, ".local/share/skillmem/state") as home:
        links, first, second = fill_with_a_swap_due(home, agent)
        # The retry leaves the folder of a live Codex session as it is.
        project = home.add_project("p", {"go.mod": "module p\n"})
        home.hook(agent, "SessionStart", {"session_id": "s", "cwd": project})
        assert not (links / first).exists()
        assert "manifest.json" in str(home.call("status")["problems"])
        home.disk.free()
        wait_for(lambda: "manifest.json" not in str(home.call("status")["problems"]))
        home.call("inject")
        # A deletion by the user, counted after any that the passes above reported.
        (links / second).unlink()
        home.call("inject")
        wait_for(lambda: second in str(home.call("feedback")))
        assert [row["skill_ref"] for row in home.call("feedback")] == [second]


def test_the_model_is_not_sent_to_a_link_that_could_not_be_made(tmp_path):
    with home_with_small_disk(tmp_path, ".local/share/skillmem/state") as home:
        links, _, second = fill_with_a_swap_due(home, "claude")
        opening = home.hook("claude", "SessionStart", {"session_id": "s", "cwd": home.path})
        assert not (links / second).exists()
        assert f"- {second}: " in opening and "Skill tool" not in opening
