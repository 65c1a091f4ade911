"""Transcripts, through a real daemon."""

import json
import shutil
import time
from datetime import datetime

import pytest

from tests.agents.histories import IN_DATABASES, IN_FILES, Claude, Codex, OpenCode, read_history
from tests.support import claude
from tests.support.waiting import wait_for

DAY = 24 * 3600
LAST_WEEK = int(time.time()) - 7 * DAY


def seconds(event):
    return datetime.fromisoformat(event["timestamp"]).timestamp()


@pytest.mark.parametrize("kind", IN_FILES + IN_DATABASES)
def test_each_use_is_read_once_with_its_own_time_and_project(home, kind):
    skill, shop = home.add_skill("deploy", into=kind.skills), home.add_project("shop")
    history = kind(home.path, shop)
    history.add({"type": "unheard-of", "about": ["Skill", "activate_skill", "SKILL.md"]}, [1], 7)
    history.use(skill, LAST_WEEK)
    history.use(skill.parent.with_name("uninstalled") / "SKILL.md", LAST_WEEK)
    home.start()
    assert read_history(home)["uses"] == 1
    [event] = home.call("events", kind="invoke")
    assert (event["agent"], seconds(event)) == (kind.agent, LAST_WEEK)
    assert event["context"]["project_root"] == str(shop)
    assert (event["fields"]["session"], event["fields"]["method"]) == ("s1", "transcript")

    home.kill()
    history.use(skill, LAST_WEEK + DAY)
    home.start()
    wait_for(lambda: home.uses() == {"deploy": 2})
    assert home.call("events", kind="invoke")[-1]["context"]["project_root"] == str(shop)

    home.stop()
    (home.paths.memory / "transcripts.json").write_text("{damaged")
    home.start()
    assert read_history(home)["uses"] == 0
    assert len(home.call("events", kind="invoke")) == 2


@pytest.mark.parametrize("kind", IN_FILES)
def test_copied_truncated_and_half_written_transcripts_count_nothing_twice(home, kind):
    skill = home.add_skill("deploy", into=kind.skills)
    history = kind(home.path, home.path)
    history.use(skill, LAST_WEEK)
    one_use = history.path.read_bytes()
    history.use(skill, LAST_WEEK + DAY)
    two_uses = history.path.read_bytes()
    history.path.write_bytes(two_uses[: len(one_use) + 60])
    home.start()
    assert read_history(home)["uses"] == 1

    history.path.write_bytes(two_uses)
    assert read_history(home)["uses"] == 2

    resumed = kind(home.path, home.path, "s2")
    resumed.path.write_bytes(two_uses.replace(b'"s1"', b'"s2"'))
    history.path.write_bytes(one_use)
    assert read_history(home)["uses"] == 2

    # Rewritten to more than its old length, with a new use where the old offset would skip it.
    resumed.path.write_bytes(one_use)
    resumed.use(skill, LAST_WEEK + 2 * DAY)
    resumed.add({"padding": "x" * 2000})
    assert read_history(home)["uses"] == 3
    assert home.uses() == {"deploy": 3}


def test_a_forked_codex_session_dates_its_rows_anew_and_adds_nothing(home):
    skill = home.add_skill("deploy", into=Codex.skills)
    original = Codex(home.path, home.path)
    [row] = original.rows(skill, LAST_WEEK)
    original.add(row)
    Codex(home.path, home.path, "fork").add(row | {"timestamp": "2030-01-01T00:00:00Z"})
    assert read_history(home.start())["uses"] == 1


def test_tails_are_followed_on_the_timer_and_a_hooked_use_counts_once(home):
    skill, other = home.add_skill("deploy"), home.add_skill("review")
    home.configure({"memory.rescore_interval": "1s"})
    history = Claude(home.path, home.path)
    home.start()
    claude.use_skill(home, "deploy")
    history.use(skill, time.time())
    history.use(other, time.time())
    wait_for(lambda: len(home.call("events", kind="invoke")) == 3)
    assert home.uses() == {"deploy": 1, "review": 1}


def test_a_forked_skill_whose_hook_fires_long_after_its_call_counts_once(home):
    Claude(home.path, home.path).use(home.add_skill("audit"), time.time() - 600)
    read_history(home.start())
    call = {"tool_name": "Skill", "tool_input": {"skill": "audit"}, "duration_ms": 600_000}
    home.hook("claude", "PostToolUse", {"session_id": "s1", **call})
    wait_for(lambda: len(home.call("events", kind="invoke")) == 2)
    assert home.uses() == {"audit": 1}


def test_slash_commands_count_but_built_ins_failures_and_quotes_do_not(home):
    skills = {name: home.add_skill(name) for name in ("typed", "refused", "quoted", "served")}
    history = Claude(home.path, home.path)
    [refused] = history.rows(skills["refused"], LAST_WEEK)
    call = refused["message"]["content"][0]
    error = {"type": "tool_result", "tool_use_id": call["id"], "is_error": True}
    load = {"type": "tool_use", "name": "mcp__skillmem__load_skill", "input": {"name": "served"}}
    one_file = load | {"input": {"name": "quoted", "file": "notes.md"}}
    history.add(
        history.row("user", "<command-name>/typed</command-name>", LAST_WEEK),
        history.row("user", "<command-name>/clear</command-name>", LAST_WEEK),
        history.row("user", "what is <command-name>/quoted</command-name>?", LAST_WEEK),
        history.rows(skills["quoted"], LAST_WEEK)[0] | {"type": "api-request-blob"},
        refused,
        history.row("user", [error], LAST_WEEK),
        history.row("assistant", [load, one_file], LAST_WEEK),
    )
    read_history(home.start())
    assert home.uses() == {"typed": 1, "served": 1}


def test_claudes_counter_adds_only_what_the_transcripts_no_longer_hold(home):
    skills = {name: home.add_skill(name) for name in ("partly", "wholly", "forgotten")}
    history = Claude(home.path, home.path)
    history.use(skills["partly"], LAST_WEEK - DAY)
    history.use(skills["partly"], LAST_WEEK)
    history.use(skills["wholly"], LAST_WEEK)
    counts = {"partly": 10, "wholly": 1, "forgotten": 4, "uninstalled": 3, "odd": "many"}
    usage = {name: {"usageCount": n, "lastUsedAt": LAST_WEEK * 1000} for name, n in counts.items()}
    (home.path / ".claude.json").write_text(json.dumps({"skillUsage": usage}))
    home.start()
    for _ in range(2):
        assert read_history(home)["uses"] == 15
        assert home.uses() == {"partly": 10, "wholly": 1, "forgotten": 4}
    assert {seconds({"timestamp": row["last_use"]}) for row in home.call("stats")} == {LAST_WEEK}


def test_a_purge_is_not_undone_by_transcripts_or_counters(home):
    skill, history = home.add_skill("deploy"), Claude(home.path, home.path)
    history.use(skill, LAST_WEEK)
    usage = {"deploy": {"usageCount": 5, "lastUsedAt": LAST_WEEK * 1000}}
    (home.path / ".claude.json").write_text(json.dumps({"skillUsage": usage}))
    read_history(home.start())
    assert home.uses() == {"deploy": 5}
    home.ctl("purge", "--yes")
    home.stop()
    read_history(home.start())
    assert home.uses() == {}
    history.use(skill, time.time())
    read_history(home)
    assert home.uses() == {"deploy": 1}


def test_what_was_done_while_disabled_stays_unrecorded(home):
    before, during, after = map(home.add_skill, ("before", "during", "after"))
    history = Claude(home.path, home.path)
    home.start()
    history.use(before, time.time())
    home.call("disable")
    history.use(during, time.time() + 0.001)
    read_history(home)
    home.stop()
    home.start().call("enable")
    history.use(after, time.time() + 1)
    read_history(home)
    assert home.uses() == {"before": 1, "after": 1}


def test_transcripts_can_be_turned_off(home):
    Claude(home.path, home.path).use(home.add_skill("deploy"), LAST_WEEK)
    home.configure({"observe.transcripts": False})
    assert read_history(home.start())["uses"] == 0
    assert not (home.paths.memory / "transcripts.json").exists()


def test_a_projects_own_skill_and_a_deleted_project_keep_their_project(home):
    shop, gone = home.add_project("shop"), home.add_project("gone")
    Claude(home.path, shop).use(home.add_skill("own", into=shop / ".claude/skills"), LAST_WEEK)
    Claude(home.path, gone, "s2").use(home.add_skill("deploy"), LAST_WEEK)
    shutil.rmtree(gone)
    read_history(home.start())
    found = {e["skill_ref"]: e["context"]["project_root"] for e in home.call("events")}
    assert found == {"shop/own": str(shop), "deploy": str(gone)}


def test_an_unreadable_database_is_named_in_status_and_stops_no_other(home):
    Claude(home.path, home.path).use(home.add_skill("deploy"), LAST_WEEK)
    skill = home.add_skill("review", into=OpenCode.skills)
    broken = OpenCode(home.path, home.path).path
    broken.write_bytes(b"not a database" * 100)
    assert read_history(home.start())["uses"] == 1
    assert str(broken) in json.dumps(home.call("status"))
    broken.unlink()
    OpenCode(home.path, home.path).use(skill, LAST_WEEK)
    assert read_history(home)["uses"] == 2
    assert str(broken) not in json.dumps(home.call("status"))


def test_positions_of_a_newer_format_are_left_untouched(home):
    Claude(home.path, home.path).use(home.add_skill("deploy"), LAST_WEEK)
    home.paths.memory.mkdir()
    (file := home.paths.memory / "transcripts.json").write_text('{"version": 99}')
    assert read_history(home.start())["uses"] == 0
    assert "Upgrade skillmem" in json.dumps(home.call("status"))
    assert file.read_text() == '{"version": 99}'
