"""Injection through a real daemon: projects, sessions, commands and the timer."""

import resource
import shutil
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from skillmemd.atomic import daemon_lock
from skillmemd.config import load_config
from skillmemd.inject.manifest import manifest_path
from skillmemd.settings.document import read_settings
from tests.inject.live import ALL, FRACTION, described_in
from tests.support.home import Refused
from tests.support.waiting import wait_for


@pytest.mark.parametrize("where", ["library", "following switches"])
def test_the_set_follows_the_project_and_keeps_what_live_sessions_have(live, scene, where):
    live = live(
        scene.library if where == "library" else ".gemini/skills",
        memory__rescore_interval="0.2s",
        agents__gemini__settings="follow",
    )

    def shown():
        return live.linked() if where == "library" else ALL - scene.disabled()

    scene.install(".claude/skills")
    assert shown() == {"a", "b"}
    assert set(live.home.json("focus", live.two)["working_set"]) == shown() == {"c", "d"}

    live.begin("s1", live.one)
    live.begin("s2", live.two)
    wait_for(lambda: shown() == set("abcd"))
    live.ticks()
    stamps = live.stamps()
    for project in (live.one, live.two, live.one, live.two):
        assert live.home.call("focus", dir=project)["changes"] == []
    live.ticks()
    assert live.stamps() == stamps

    live.home.kill()
    live.home.start()
    assert shown() == set("abcd")
    live.end("s1")
    wait_for(lambda: shown() == {"c", "d"})


def test_new_links_are_announced_to_an_agent_that_can_reload_them(live, scene):
    live = live(scene.library)
    reply = live.begin("s", live.two)
    assert reply["reloadSkills"] and described_in(reply["additionalContext"]) == {"c", "d"}
    assert "Skill tool" in reply["additionalContext"].splitlines()[0]


def test_timed_changes_wait_for_an_agent_that_would_pay_for_them(live, scene):
    scene.install(".codex")
    live = live(scene.library, memory__rescore_interval="0.2s")
    live.begin("s", live.one, "codex")
    folder = next(f for f in (".codex/skills", ".agents/skills") if scene.listed(f))
    for session in range(6):
        live.home.call("emit", skill="e", dir=live.one, session=f"{session}")
    wait_for(lambda: "e" in scene.listed())
    live.ticks()
    assert scene.listed(folder) == "a b"
    live.end("s", "codex")
    wait_for(lambda: "e" in scene.listed(folder))


def test_steady_entries_ignore_projects_and_the_hook_supplies_the_difference(live, scene):
    live = live(".gemini/skills", memory__rescore_interval="0.2s")
    text, steady = scene.gemini.read_text(), ALL - scene.disabled()
    assert len(steady) == 2
    for session, project, members in (("1", live.one, "ab"), ("2", live.two, "cd")):
        context = live.told("SessionStart", session, project, "gemini")
        assert described_in(context) == set(members) - steady
        live.end(session, "gemini")
    live.use("e", None, times=6)
    live.ticks()
    live.home.stop()
    live.home.start()
    assert scene.gemini.read_text() == text
    live.home.call("consolidate")
    wait_for(lambda: "e" not in scene.disabled())
    scene.add("g", ".gemini/skills")
    shutil.rmtree(scene.home.path / ".gemini/skills/f")
    wait_for(lambda: "f" not in scene.disabled())
    live.home.call("pin", skills=["a", "c"])
    assert scene.disabled() == set("bdeg")


@pytest.mark.parametrize(
    "command", ["disable", "set-adaptive off", "inject --all", "restore", "stop, restore"]
)
def test_every_skill_becomes_visible_and_the_timer_leaves_it_so(live, scene, command):
    scene.add("x", scene.library)
    live = live(memory__rescore_interval="0.2s")
    if command.startswith("stop"):
        live.home.kill()
    live.home.ctl(*command.split(", ")[-1].split())
    assert live.described() == ALL | {"x"}
    assert FRACTION not in read_settings(scene.claude)
    if command.startswith("stop"):
        live.home.start()
    if command != "disable":
        assert not load_config(live.home.paths.config)[0].memory.adaptive_inject
        live.ticks()
    live.home.call("focus", dir=live.two)
    assert live.described() == ALL | {"x"}


def test_restore_with_no_daemon_and_a_broken_config_still_shows_the_skills(live):
    live = live()
    live.home.stop()
    live.home.paths.config.write_text("[memory")
    assert "not valid TOML" in live.home.ctl("restore", status=1).stderr
    assert live.described() == ALL


def test_inject_reports_its_changes_and_can_single_out_an_agent(live, scene):
    scene.install(".gemini")
    scene.add("a e", ".gemini/skills")
    live, gemini = live(agents__gemini__settings="follow"), scene.gemini
    assert live.home.json("inject") == []
    planned = live.home.json("inject", "--all", "--agent", "gemini", "--dry-run")
    assert read_settings(gemini)["skills"]["disabled"] == ["e"]
    assert live.home.json("inject", "--all", "--agent", "gemini") == planned != []
    live.home.call("focus", dir=live.two)
    assert "skills" not in read_settings(gemini) and live.described() == {"c", "d"}
    assert "gemini" in live.home.ctl("inject", "--adaptive").stdout
    assert read_settings(gemini)["skills"]["disabled"] == ["a", "e"]
    assert "These are: claude, gemini" in live.home.ctl("inject", "--agent", "x", status=1).stderr
    live.home.ctl("inject", "--all", "--adaptive", status=2)


def test_an_agent_that_loses_our_server_gets_its_skills_back(live, scene):
    scene.install(".gemini")
    scene.add("e", ".gemini/skills")
    live, gemini = live(), scene.home.path / ".gemini/settings.json"
    assert read_settings(gemini)["skills"]["disabled"] == ["e"]
    scene.edit(lambda data: data.pop("mcpServers"), gemini)
    wait_for(lambda: "skills" not in read_settings(gemini))
    live.home.call("inject")
    (row,) = [row for row in live.home.call("status")["agents"] if row["agent"] == "gemini"]
    assert "skillmemctl setup" in row["note"] and row["dormant"] == 0
    assert "mcpServers" not in read_settings(gemini)


def test_a_skill_that_the_user_hid_gives_up_its_slot_and_stays_loadable_elsewhere(live, scene):
    scene.install(".gemini")
    scene.add("a", ".gemini/skills")
    live = live()
    scene.edit(lambda data: data.update(skillOverrides={"a": "off"}))
    wait_for(lambda: "a" not in live.described() and len(live.described()) == 2)
    assert "a" not in live.home.call("working_set", dir=live.one)
    assert scene.overrides()["a"] == "off"
    assert "skills" not in read_settings(scene.home.path / ".gemini/settings.json")


def test_an_installer_s_layout_is_left_standing_through_a_reinstall(live, scene):
    scene.install(".claude/skills")

    def link(name):
        (scene.home.path / ".claude/skills" / name).symlink_to(f"../../.agents/skills/{name}")

    for name in ALL:
        link(name)
    live = live(".agents/skills")
    for name in "ae":
        (scene.home.path / ".claude/skills" / name).unlink()
        shutil.rmtree(scene.home.path / ".agents/skills" / name)
        live.home.call("inject")
        scene.add(name, ".agents/skills")
        link(name)
    wait_for(lambda: live.described() == {"a", "b"})
    assert ".claude/skills/a" in live.home.ctl("adopt", "a", status=1).stderr
    live.home.call("unwire")
    assert scene.snapshot() == live.before


def test_adopted_skills_rotate_as_links_and_go_home_again(live, scene):
    live = live()
    live.home.ctl("adopt", "a", "c")
    assert scene.listed() == "a b d e f" and (scene.home.path / ".claude/skills/a").is_symlink()
    assert "c" not in scene.overrides() and live.home.uses()["a"] == 1
    assert "move" in live.home.ctl("release", "c").stdout
    assert scene.listed() == "a b c d e f"
    assert "was not adopted" in live.home.ctl("release", "c", status=1).stderr
    assert "Did you mean" in live.home.ctl("adopt", "aa", status=1).stderr
    live.home.call("unwire")
    assert scene.snapshot() == live.before


def test_placing_and_copying_are_no_uses(live, scene):
    live = live(scene.library, agents__claude__mode="copy", memory__rescore_interval="0.2s")
    live.home.call("pin", skills=["e"])
    live.ticks(8)
    assert "e" in scene.listed()
    assert {event["fields"]["method"] for event in live.home.call("events")} == {"emit"}


def test_wiring_follows_the_config(live, scene):
    live = live()

    def after(changes):
        live.home.configure(changes)
        live.home.call("status")
        return read_settings(scene.claude)

    plain = read_settings(scene.claude)
    capture = {"tokens.enabled": True, "tokens.auto_persist_enabled": True}
    assert "PostToolUseFailure" in after(capture)["hooks"].keys() - plain["hooks"].keys()
    assert after({"tokens.auto_persist_enabled": False}) == plain
    assert after({"agents.claude.enabled": False}) == {}
    assert after({"agents.claude.enabled": True})["hooks"] == plain["hooks"]


def test_a_damaged_manifest_stops_injection_and_is_reported(live, scene):
    live = live()
    file = manifest_path(live.home.paths)
    sound, before = file.read_bytes(), scene.snapshot()
    file.write_bytes(sound[:50])
    with pytest.raises(Refused, match="is damaged"):
        live.home.call("focus", dir=live.two)
    assert "Injection has stopped" in str(live.home.call("status")["problems"])
    assert scene.snapshot() == before
    file.write_bytes(sound)
    wait_for(lambda: live.described() == {"c", "d"} and not live.home.call("status")["problems"])


@pytest.mark.parametrize("command", [("disable",), ("set-adaptive", "off")])
def test_switching_off_fails_aloud_while_skills_stay_hidden(live, scene, command):
    live = live()
    good = scene.claude.read_text()
    scene.claude.write_text(good + "oops")
    assert str(scene.claude) in scene.home.ctl(*command, status=1).stderr
    scene.claude.write_text(good)
    scene.home.ctl(*command)
    assert live.described() == ALL


def test_library_skills_that_were_never_placed_are_not_called_dormant(scene):
    scene.add("a b", scene.library)
    (agent,) = scene.home.start().call("status")["agents"]
    assert agent["dormant"] == 0 and "inject --all" in agent["note"]
    scene.home.call("inject", all=True)
    (agent,) = scene.home.call("status")["agents"]
    assert (agent["visible"], agent["note"]) == (2, "")


def test_focus_leaves_the_project_s_profile_and_scores_on_disk(live, scene):
    live, memory = live(), scene.home.paths.memory
    assert read_settings(memory / "context.toml")["project_root"] == str(live.one)
    assert len(read_settings(memory / "scores.toml")["scores"]) == len(ALL)


def test_restore_waits_for_a_daemon_that_is_still_stopping(live, scene):
    live, home = live(), scene.home
    home.stop()
    with ThreadPoolExecutor() as pool, daemon_lock(home.paths.lock):
        restoring = pool.submit(home.ctl, "restore")
        assert not wait([restoring], timeout=2).done
    assert restoring.result() and live.described() == ALL


def test_a_choice_that_cannot_be_saved_is_refused_and_not_half_made(live, scene):
    live, home = live(), scene.home
    resource.prlimit(home.daemon.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    for command in (("pin", "e"), ("block", "a"), ("rate", "a", "1")):
        assert "File too large" in home.ctl(*command, status=1).stderr
    resource.prlimit(home.daemon.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert set(home.call("working_set", dir=live.one)) == {"a", "b"}
    assert home.call("feedback") == []


@pytest.mark.parametrize("where", ["in place", "library"])
def test_a_dormant_skill_that_the_user_turns_off_stays_off_through_a_typo(live, scene, where):
    live(".claude/skills" if where == "in place" else scene.library)
    scene.edit(lambda data: data.setdefault("skillOverrides", {}).update(e="off"))
    good = scene.claude.read_text()

    def status_with(text):
        scene.claude.write_text(text)
        scene.home.call("pin", skill="a")
        return scene.home.call("explain", skill="e")["status"]

    assert status_with(good) == status_with(good + "oops") == "hidden"
    assert status_with(good.replace('"off"', '"on"')) == "dormant"


def test_what_an_agent_would_cut_by_itself_is_not_counted_as_saved(home):
    for number in range(50):
        home.add_skill(f"skill-{number}", "word " * 200)
    home.setup()
    (agent,) = home.call("status")["agents"]
    assert 3600 < agent["listing_size"] < agent["listing_size_without"] < 30_000


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".codex/config.toml", '[[skills.config]]\nname = "a"\nenabled = false\n'),
        (".config/opencode/opencode.jsonc", '{"permission": {"skill": {"a": "deny"}}}'),
    ],
)
def test_a_switch_in_a_file_that_we_hide_nothing_in_is_followed_too(live, scene, file, text):
    file = scene.home.path / file
    scene.add("a", file.parent / "skills")
    live = live()
    file.write_text(text)
    wait_for(lambda: "a" not in live.home.call("working_set", dir=live.one))
    # By rename: on a busy disk, a save in place leaves the file empty, and so valid, for long.
    file.with_name("saving").write_text(text + "[a slip")
    file.with_name("saving").replace(file)
    live.home.call("focus", dir=live.one)
    assert "a" not in live.home.call("working_set", dir=live.one)
