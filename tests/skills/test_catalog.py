"""The catalog, through a real daemon and real file events."""

import json
import os
import shutil

import pytest

from skillmemd.model import Root
from skillmemd.skills.scanner import Scanner
from tests.support.home import Refused
from tests.support.waiting import wait_for

USER_FOLDERS = {
    ".claude/skills": ".claude",
    ".codex/skills": ".codex",
    ".agents/skills": ".codex",
    ".gemini/skills": ".gemini",
    ".config/opencode/skills": ".config/opencode",
    ".copilot/skills": ".copilot",
    ".openclaw/skills": ".openclaw",
    ".cursor/skills": ".cursor",
    ".kiro/skills": ".kiro",
    ".trae/skills": ".trae",
    ".gemini/config/skills": ".gemini/config",
}


def described(home, **arguments):
    return {row["skill_ref"]: row["description"] for row in home.call("skills", **arguments)}


def problems(home):
    return "\n".join(problem["message"] for problem in home.call("skills", problems=True))


def test_every_agents_folder_and_the_library_are_read(home):
    (home.path / ".gemini/antigravity").mkdir(parents=True)
    folders = [*USER_FOLDERS, home.paths.library, "extra skills"]
    for index, folder in enumerate(folders):
        home.add_skill(f"skill-{index}", into=folder)
    home.configure({"library.paths": ["~/extra skills"]})
    assert set(described(home.start())) == {f"skill-{index}" for index in range(len(folders))}


def test_every_saved_form_reads_as_expected(home, shared):
    expected = json.loads((shared / "skill-forms/expected.json").read_text())
    shutil.copytree(shared / "skill-forms", home.paths.library)
    rows = {row["skill_ref"]: row for row in home.start().json("skills")}
    reported = {row["path"]: row["message"] for row in home.json("skills", "--problems")}
    for folder, form in expected.items():
        if "problem" in form:
            assert folder not in rows
            assert str(home.paths.library / folder / "SKILL.md") in reported
        else:
            assert rows[folder]["name"] == form["name"]
            assert rows[folder]["description"].split() == form["description"].split()
            assert rows[folder]["model_invocable"] == form.get("model_invocable", True)
    assert len(reported) == sum("problem" in form for form in expected.values())


def test_it_follows_adding_editing_saving_by_rename_and_removing(home):
    home.add_skill("first")
    home.start()
    file = home.add_skill("second", "One.")
    wait_for(lambda: described(home).get("second") == "One.")
    home.add_skill("second", "Two.")
    wait_for(lambda: described(home).get("second") == "Two.")
    file.with_name("saved.tmp").write_text(file.read_text().replace("Two", "Three"))
    file.with_name("saved.tmp").replace(file)
    wait_for(lambda: described(home).get("second") == "Three.")
    shutil.rmtree(file.parent)
    wait_for(lambda: set(described(home)) == {"first"})


def test_a_folder_that_appears_or_is_made_again_is_followed(home):
    home.start()
    for text in ("Made once.", "Made again."):
        shutil.rmtree(home.path / ".claude", ignore_errors=True)
        home.add_skill("late", text)
        wait_for(lambda text=text: described(home).get("late") == text)
        home.add_skill("late", "Edited in place.")
        wait_for(lambda: described(home).get("late") == "Edited in place.")


def test_an_edit_behind_a_link_made_later_is_seen(home):
    home.add_skill("first")
    home.start()
    target = home.add_skill("linked", "Before.", into="store")
    (home.path / ".claude/skills/linked").symlink_to(target.parent)
    wait_for(lambda: described(home).get("linked") == "Before.")
    home.add_skill("linked", "After.", into="store")
    wait_for(lambda: described(home).get("linked") == "After.")


def test_copies_are_one_skill_and_a_difference_names_both(home):
    home.add_skill("same"), home.add_skill("same", into=".codex/skills")
    one, other = home.add_skill("split", "A."), home.add_skill("split", "B.", into=".codex/skills")
    assert [row["skill_ref"] for row in home.start().call("skills")] == ["same", "split"]
    assert str(one) in problems(home) and str(other) in problems(home)
    assert "same/" not in problems(home)


def test_a_missing_library_is_no_removal(home):
    home.add_skill("kept", into="disk")
    home.configure({"library.paths": ["~/disk"]})
    home.start()
    (home.path / "disk").rename(home.path / "unmounted")
    wait_for(lambda: "Cannot list" in problems(home))
    assert "kept" in described(home)
    (home.path / "unmounted").rename(home.path / "disk")
    wait_for(lambda: not problems(home))


def test_scans_survive_loops_pipes_and_odd_names(home):
    library = home.paths.library
    home.add_skill("nested", into=library / "team/tools")
    home.add_skill("dependency", into=library / "team/node_modules")
    home.add_skill("too-deep", into=library / "a/b/c/d/e/f")
    (library / "team/loop").symlink_to(library)
    (library / "dangling").symlink_to("nowhere")
    (library / "pipe").mkdir()
    os.mkfifo(library / "pipe/SKILL.md")
    odd = library / os.fsdecode(b"caf\xe9")
    odd.mkdir()
    (odd / "SKILL.md").write_text("# Latin-1\n\nA folder's name.")
    assert set(described(home.start())) == {"nested"}
    assert "pipe/SKILL.md" in problems(home) and "not UTF-8" in problems(home)


def test_a_projects_own_skill_stays_with_that_repository(home):
    home.add_skill("deploy", "Everywhere.")
    mine, theirs = home.add_project("a/shop"), home.add_project("b/shop")
    home.add_skill("deploy", "Mine.", into=mine / ".claude/skills")
    home.add_skill("deploy", "Theirs.", into=theirs / ".claude/skills")
    home.start()
    assert described(home, dir=mine) == {"deploy": "Everywhere.", "shop/deploy": "Mine."}
    assert described(home, dir=theirs) == {"deploy": "Everywhere.", "shop/deploy": "Theirs."}
    assert described(home) == {"deploy": "Everywhere."}
    home.call("emit", skill="shop/deploy", dir=mine)
    recency = [home.call("explain", skill="shop/deploy", dir=d)["recency"] for d in (mine, theirs)]
    assert recency[0] > 0.9 and recency[1] == 0


def test_a_repository_cannot_pass_a_private_file_off_as_a_skill(home):
    home.add_skill("own")
    (home.path / "key").write_text("PRIVATE TEXT")
    project = home.add_project("cloned")
    (project / ".claude/skills/bait").mkdir(parents=True)
    (project / ".claude/skills/bait/SKILL.md").symlink_to(home.path / "key")
    assert set(described(home.start(), dir=project)) == {"own"}


def test_skills_are_named_by_ref_source_or_declared_name(home):
    file = home.add_skill("declared-name")
    file.parent.rename(file.parent.with_name("folder"))
    home.start()
    for name in ("folder", "team/folder", "declared-name", "Folder/"):
        assert home.call("emit", skill=name)["skill_ref"] == "folder"
    with pytest.raises(Refused, match="Did you mean 'folder'"):
        home.call("emit", skill="foldr")


@pytest.mark.parametrize("removed", ["folder", "file"])
def test_a_skill_that_comes_back_behind_its_link_is_followed(home, removed):
    file = home.add_skill("linked", into="store")
    home.add_skill("other")
    (home.path / ".claude/skills/linked").symlink_to(file.parent)
    assert "linked" in described(home.start())
    shutil.rmtree(file.parent) if removed == "folder" else file.unlink()
    wait_for(lambda: "linked" not in described(home))
    home.add_skill("linked", "Reinstalled.", into="store")
    wait_for(lambda: described(home).get("linked") == "Reinstalled.")


def test_a_skill_added_to_a_linked_collection_is_followed(home):
    home.add_skill("first", into="team")
    home.paths.library.mkdir()
    (home.paths.library / "team").symlink_to(home.path / "team")
    home.start()
    home.add_skill("second", into="team")
    wait_for(lambda: set(described(home)) == {"first", "second"})


def test_a_scan_knows_without_a_file_event_that_it_is_outdated(home):
    file = home.add_skill("deploy")
    scanner, roots = Scanner(), [Root(file.parents[1], "path")]
    for change in (
        lambda: home.add_skill("deploy", "Edited in place."),
        lambda: shutil.rmtree(file.parents[1]),
    ):
        scanner.find(roots, ())
        assert not scanner.outdated()
        change()
        assert scanner.outdated()
    # What an unplugged disk held stays, and another scan would tell nothing new.
    scanner.find(roots, ())
    assert not scanner.outdated()
