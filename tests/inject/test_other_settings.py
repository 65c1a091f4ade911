"""Our entries in files that belong to other programs and their users."""

import json
import os

import pytest

from skillmemd.errors import NewerFormat
from skillmemd.inject.editing import backup_path
from skillmemd.inject.launch import launch_for
from skillmemd.inject.manifest import DamagedManifest, manifest_path
from skillmemd.settings.document import read_settings
from tests.inject.scene import Scene

BLOCKED = "user-invocable-only"
MINE = """{
    // why I like it
    "zebra": 1,
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]},
    "skillOverrides": {
        "c": "on", /* always */
    },
    "apple": [],
}"""


@pytest.fixture(autouse=True)
def _skills(scene):
    scene.add("a b c")


@pytest.mark.parametrize("text", [MINE, MINE.replace("\n", "\r\n"), "", "{}", "// empty", "{\n}\n"])
def test_uninstall_gives_back_the_same_bytes(scene, text):
    scene.claude.write_bytes(text.encode())
    before = scene.snapshot()
    scene.allow("a")
    scene.wire()
    scene.allow("b")
    assert scene.overrides()["a"] == BLOCKED
    assert scene.injector.uninstall().problems == []
    assert scene.snapshot() == before


def test_a_file_that_does_not_parse_is_left_on_install_and_on_uninstall(scene):
    scene.claude.write_text('{"model": ')
    for outcome in (scene.wire(), scene.allow("a")):
        assert f"{scene.claude} does not parse" in outcome.problems[0].message
    assert scene.claude.read_text() == '{"model": '

    scene.claude.write_text("{}")
    scene.wire()
    sound = scene.claude.read_text()
    scene.claude.write_text(sound + "oops")
    assert scene.injector.uninstall().problems[0].path == str(scene.claude)
    assert scene.claude.read_text() == sound + "oops"
    scene.claude.write_text(sound)
    assert scene.injector.uninstall().problems == []
    assert scene.claude.read_text() == "{}"


def test_unknown_keys_their_order_and_the_mode_are_kept(scene):
    scene.claude.write_text(MINE)
    scene.claude.chmod(0o664)
    scene.wire()
    scene.allow("a")
    data = read_settings(scene.claude)
    assert list(data)[:4] == ["zebra", "hooks", "skillOverrides", "apple"]
    assert data["hooks"]["Stop"][0]["hooks"][0]["command"] == "say done"
    assert "// why I like it" in scene.claude.read_text()
    assert scene.claude.stat().st_mode & 0o777 == 0o664


def test_a_chain_of_links_is_followed_and_left_standing(scene, tmp_path):
    (tmp_path / "real.json").write_text(MINE)
    (tmp_path / "middle.json").symlink_to("real.json")
    scene.claude.symlink_to(tmp_path / "middle.json")
    scene.allow("a")
    assert scene.claude.is_symlink() and (tmp_path / "middle.json").is_symlink()
    assert BLOCKED in (tmp_path / "real.json").read_text()
    assert sorted(os.listdir(tmp_path)) == ["middle.json", "real.json"]


def test_a_second_install_changes_nothing_and_the_first_backup_stays(scene):
    scene.claude.write_text(MINE)
    scene.wire()
    scene.allow("a")
    files = (scene.claude, manifest_path(scene.home.paths))
    stamps = [file.stat().st_ctime_ns for file in files]
    assert scene.wire().changes == scene.allow("a").changes == []
    assert [file.stat().st_ctime_ns for file in files] == stamps
    scene.injector.uninstall()
    scene.claude.write_text('{"later": 1}')
    scene.wire()
    backup = backup_path(scene.home.paths, scene.claude)
    assert backup.read_text() == MINE and backup.stat().st_mode & 0o777 == 0o600


def test_edits_made_since_are_kept_in_a_file_and_containers_that_we_made(scene):
    scene.wire()
    scene.allow("a")

    def edit(data):
        data["model"] = "mine"
        data["skillOverrides"]["b"] = "off"
        data["hooks"]["Stop"].insert(0, {"hooks": []})

    scene.edit(edit)
    scene.allow("b")
    scene.injector.uninstall()
    assert json.loads(scene.claude.read_text()) == {
        "model": "mine",
        "skillOverrides": {"b": "off"},
        "hooks": {"Stop": [{"hooks": []}]},
    }


def test_a_value_that_the_user_set_first_stays_even_if_it_equals_ours(scene):
    mine = {"skillOverrides": {"b": BLOCKED, "c": "on"}, "skillListingBudgetFraction": 0.5}
    scene.claude.write_text(json.dumps(mine))
    scene.wire()
    scene.allow("a")
    scene.show(None)
    assert mine.items() <= read_settings(scene.claude).items()
    scene.injector.uninstall()
    assert read_settings(scene.claude) == mine


@pytest.mark.parametrize("value", ["allow", None, ["x"]])
def test_a_value_where_we_would_need_a_container_stays(scene, value):
    scene.claude.write_text(json.dumps({"skillOverrides": value, "hooks": value}))
    assert scene.wire().notes and not scene.allow("a").problems
    assert scene.overrides() == read_settings(scene.claude)["hooks"] == value


def test_a_hook_of_ours_that_the_user_changed_is_not_added_again(scene):
    scene.wire()
    scene.edit(lambda data: data["hooks"]["Stop"][0]["hooks"][0].update(timeout=5))
    outcome = scene.wire()
    assert outcome.changes == [] and "hooks.Stop" in outcome.notes[0].message


def test_a_read_only_file_is_not_replaced(scene):
    scene.claude.write_text("{}")
    scene.claude.chmod(0o444)
    assert "read-only" in scene.allow("a").problems[0].message
    assert scene.claude.read_text() == "{}"


def test_a_plugin_file_that_the_user_changed_is_kept(scene):
    scene.install(".config/opencode")
    scene.wire()
    (plugin,) = scene.home.path.glob(".config/opencode/plugins/*")
    plugin.write_text("mine now")
    assert scene.wire(capture=True).notes and scene.injector.uninstall().notes
    assert plugin.read_text() == "mine now"


def test_a_switch_that_would_also_hide_a_member_is_not_set(scene):
    scene.install(".gemini")
    for folder in scene.add("one two three", ".gemini/skills")[:2]:
        (folder / "SKILL.md").write_text("---\nname: same\ndescription: Twins.\n---\n")
    scene.wire()
    scene.show("one")
    settings = read_settings(scene.home.path / ".gemini/settings.json")
    assert settings["skills"]["disabled"] == ["three"]


@pytest.mark.parametrize(
    ("text", "error"), [('{"version": 1, "sett', DamagedManifest), ('{"version": 9}', NewerFormat)]
)
def test_a_manifest_that_cannot_be_read_stops_everything(scene, text, error):
    scene.allow("a")
    manifest_path(scene.home.paths).write_text(text)
    before = scene.snapshot()
    for work in (lambda: scene.show("b"), scene.wire, scene.injector.uninstall):
        with pytest.raises(error, match=r"manifest\.json"):
            work()
    assert scene.snapshot() == before and manifest_path(scene.home.paths).read_text() == text


def test_entries_from_another_machine_are_taken_over_on_request(scene, make_home):
    scene.claude.write_text('{"skillOverrides": {"c": "off"}}')
    scene.wire(capture=True)
    scene.show("a")
    other = Scene(make_home())
    other.add("a b c")
    other.claude.write_bytes(scene.claude.read_bytes())
    launch = launch_for(other.home.paths)
    assert other.injector.foreign(other.survey()[0], launch) == [str(other.claude)]
    other.wire(take_over=True)
    other.show("b")
    assert other.injector.foreign(other.survey()[0], launch) == []
    assert other.overrides() == {"c": "off"} and other.views()["claude"].shortened
    assert str(scene.home.root) + "/" not in other.claude.read_text()
    other.injector.uninstall()
    assert read_settings(other.claude) == {"skillOverrides": {"c": "off"}}


def test_an_agent_that_saves_while_we_write_loses_nothing(scene, monkeypatch):
    scene.claude.write_text("{}")
    saves, sync = iter(range(3)), os.fsync

    def sync_and_be_overtaken(descriptor):
        sync(descriptor)
        ours_is_ready = list(scene.claude.parent.glob(".settings.json*"))
        if ours_is_ready and (number := next(saves, None)) is not None:
            scene.edit(lambda data: data.update({f"theirs{number}": True}))

    monkeypatch.setattr(os, "fsync", sync_and_be_overtaken)
    assert scene.allow("a").problems == []
    assert scene.overrides() == {"b": BLOCKED, "c": BLOCKED}
    scene.injector.uninstall()
    assert list(read_settings(scene.claude)) == ["theirs0", "theirs1", "theirs2"]


@pytest.mark.parametrize("then", ["b", "a b c"])
def test_entries_that_an_older_copy_brings_back_are_still_ours(scene, then):
    scene.claude.write_text("{}")
    scene.wire()
    scene.allow("a")
    older = read_settings(scene.claude)
    scene.allow(then)
    scene.claude.write_text(json.dumps(older | {"theirs": 1}))
    scene.injector.uninstall()
    assert read_settings(scene.claude) == {"theirs": 1}


def test_a_name_that_the_user_takes_off_a_list_stays_off_but_a_reset_list_is_filled(scene):
    scene.add("p q r s", ".gemini/skills")
    file = scene.home.path / ".gemini/settings.json"
    scene.wire()

    def disabled_after(members):
        scene.show(members)
        return sorted(read_settings(file).get("skills", {}).get("disabled", []))

    assert disabled_after("p") == ["q", "r", "s"]
    scene.edit(lambda data: data["skills"]["disabled"].remove("r"), file)
    assert disabled_after("p") == ["q", "s"]
    older = file.read_text()
    assert disabled_after("q") == ["p", "s"]
    file.write_text(older)
    assert disabled_after("q") == ["p", "s"]
    scene.edit(lambda data: data.pop("skills"), file)
    assert disabled_after("q") == ["p", "s"]
    assert disabled_after(None) == []
    assert disabled_after("p") == ["q", "r", "s"]


@pytest.mark.parametrize(
    ("agent", "file", "text"),
    [
        ("codex", "config.toml", '[[skills.config]]\npath = "SKILL"\nenabled = false\n'),
        ("gemini", "settings.json", '{"skills": {"disabled": ["Pdf-Tools"]}}'),
    ],
)
def test_a_switch_is_matched_to_its_skill_as_the_agent_does(scene, agent, file, text):
    skill = scene.add("pdf other", f".{agent}/skills")[0] / "SKILL.md"
    skill.write_text(skill.read_text().replace("name: pdf", "name: PDF-tools"))
    (scene.home.path / f".{agent}" / file).write_text(text.replace("SKILL", str(skill)))
    assert [hidden.ref for hidden in scene.views()[agent].groups["hidden"]] == ["pdf"]


@pytest.mark.parametrize(
    ("rule", "hidden"),
    [
        ('path = "HOME/src/foo/skill/SKILL.md"', ["foo"]),
        ('path = "HOME/.codex/skills/bar/SKILL.md"', ["bar"]),
        ('path = "HOME/.codex/skills/shelved/SKILL.md"', ["shelved"]),
        ('path = "HOME/elsewhere/foo/SKILL.md"', []),
        ('name = "foo"', []),
        ('name = "team-foo"', ["foo"]),
    ],
)
def test_a_codex_rule_turns_off_no_other_skill(scene, rule, hidden):
    home = scene.home.path
    scene.install(".codex/skills")
    scene.add("shelved", scene.library)
    for name in ("foo", "bar"):
        file = scene.home.add_skill("skill", into=f"src/{name}")
        file.write_text(file.read_text().replace("name: skill", f"name: team-{name}"))
        (home / ".codex/skills" / name).symlink_to(file.parent)
    rule = rule.replace("HOME", str(home))
    (home / ".codex/config.toml").write_text(f"[[skills.config]]\n{rule}\nenabled = false\n")
    assert [skill.ref for skill in scene.views()["codex"].groups["hidden"]] == hidden


def test_gemini_keeps_a_skill_whose_name_differs_from_a_members_only_in_case(scene):
    skill = scene.add("old-pdf pdf other", ".gemini/skills")[0] / "SKILL.md"
    skill.write_text(skill.read_text().replace("name: old-pdf", "name: PDF"))
    scene.wire()
    scene.show("pdf")
    settings = read_settings(scene.home.path / ".gemini/settings.json")
    assert settings["skills"]["disabled"] == ["other"]
