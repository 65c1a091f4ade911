"""Links and copies of library skills, and adoption."""

import os
import shutil
import tempfile
from functools import partial
from pathlib import Path

import pytest

from skillmemd.errors import SkillmemError
from skillmemd.inject import trees
from tests.inject.scene import snapshot


def test_the_folder_is_linked_and_never_the_file(scene):
    a, _ = scene.add("a b", scene.library)
    scene.show("a")
    link = scene.home.path / ".claude/skills/a"
    assert scene.listed() == "a"
    assert link.readlink() == a and not (link / "SKILL.md").is_symlink()
    assert scene.show("a").changes == []


def test_a_link_is_removed_without_following_it(scene):
    scene.add("a b", scene.library)
    before = snapshot(scene.library)
    scene.show("a")
    scene.show("b")
    assert scene.listed() == "b" and snapshot(scene.library) == before


def test_a_dry_run_lists_the_real_changes_and_writes_nothing(scene):
    scene.add("a b", scene.library)
    scene.add("c d")
    for work in (scene.wire, partial(scene.show, "a c", blocked="d")):
        before = snapshot(scene.home.root)
        planned = work(dry_run=True).changes
        assert snapshot(scene.home.root) == before
        assert planned == work().changes != []


def test_a_stale_copy_is_refreshed_and_an_edited_one_is_kept(scene):
    scene.home.configure({"agents.claude.mode": "copy"})
    (source,) = scene.add("a", scene.library)
    copy = scene.home.path / ".claude/skills/a"
    scene.show("a")
    assert not copy.is_symlink() and snapshot(copy) == snapshot(source)

    (source / "notes.md").write_text("new")
    (copy / "__pycache__").mkdir()
    assert [change.action for change in scene.show("a").changes] == ["refresh"]
    assert (copy / "notes.md").read_text() == "new"

    (copy / "notes.md").write_text("mine")
    (source / "notes.md").write_text("newer")
    for outcome in (scene.show("a"), scene.show(""), scene.injector.uninstall()):
        assert f"The copy {copy} has been edited" in outcome.notes[0].message
        assert (copy / "notes.md").read_text() == "mine"


def test_a_copy_makes_a_linked_skill_file_real(scene, tmp_path):
    scene.home.configure({"agents.claude.mode": "copy"})
    (source,) = scene.add("a", scene.library)
    (source / "SKILL.md").rename(tmp_path / "real.md")
    (source / "SKILL.md").symlink_to(tmp_path / "real.md")
    assert scene.show("a").problems == []
    assert not (scene.home.path / ".claude/skills/a/SKILL.md").is_symlink()
    assert scene.show("a").changes == []


def test_a_withdrawn_copy_goes_to_the_trash_once_and_can_be_moved_back(scene):
    scene.home.configure({"agents.claude.mode": "copy"})
    (source,) = scene.add("a", scene.library)
    content = snapshot(source)
    for _ in range(2):
        scene.show("a")
        (change,) = [c for c in scene.show("").changes if c.action == "trash"]
    assert scene.listed() == ""
    assert list(scene.home.paths.data.glob("trash/*/*")) == [Path(change.detail)]
    shutil.rmtree(source)
    Path(change.detail).rename(source)
    assert snapshot(source) == content


def test_changing_the_mode_swaps_links_and_copies(scene):
    scene.add("a", scene.library)
    for mode in ("link", "copy", "link"):
        scene.home.configure({"agents.claude.mode": mode})
        assert scene.show("a").problems == []
        assert (scene.home.path / ".claude/skills/a").is_symlink() == (mode == "link")


def test_a_link_into_the_library_that_we_did_not_make_is_never_removed(scene):
    a, _ = scene.add("a b", scene.library)
    scene.install(".claude/skills")
    (scene.home.path / ".claude/skills/a").symlink_to(a)
    scene.show("a")
    scene.show("b")
    assert scene.listed() == "a b"
    scene.injector.uninstall()
    assert scene.listed() == "a"


def test_what_an_installer_put_in_place_of_our_link_is_its_own(scene):
    scene.add("a", scene.library)
    scene.show("a")
    (scene.home.path / ".claude/skills/a").unlink()
    (theirs,) = scene.add("a")
    scene.show("")
    assert scene.views()["claude"].listed_keys == {"a"}
    scene.injector.uninstall()
    assert (theirs / "SKILL.md").is_file()


@pytest.mark.parametrize("target", [".claude/skills", ".claude/skills/inner", ".claude"])
def test_a_library_that_overlaps_an_agent_s_folder_is_refused(scene, target):
    scene.install(target)
    scene.library.rmdir()
    scene.library.symlink_to(scene.home.path / target)
    scene.add("a", scene.library)
    before = snapshot(scene.home.path / ".claude/skills")
    assert "Keep the two apart" in scene.show("a").problems[0].message
    assert snapshot(scene.home.path / ".claude/skills") == before


def test_a_missing_library_is_no_removal_but_a_missing_skill_is(scene, tmp_path):
    a, _ = scene.add("a b", scene.library)
    scene.show("a b")
    scene.library.rename(tmp_path / "unplugged")
    assert "Cannot read the library" in scene.show("").notes[0].message
    assert scene.listed() == "a b"
    (tmp_path / "unplugged").rename(scene.library)
    shutil.rmtree(a)
    scene.show("a b")
    assert scene.listed() == "b"


def test_agents_that_share_folders_each_meet_a_skill_once(scene):
    scene.install(".codex", ".gemini", ".config/opencode", ".copilot")
    scene.add("a b", scene.library)
    scene.add("b", ".agents/skills")
    scene.wire()
    scene.show("a b")
    agents, _ = scene.survey()
    assert len(agents) >= 5
    for agent in agents.values():
        met = [folder.path for folder in agent.skill_dirs() if (folder.path / "a").exists()]
        assert len(met) == 1, agent.name
    assert scene.listed(".gemini/skills") == "a" and scene.listed() == "a b"


def test_a_folder_that_is_a_link_to_the_shared_one_gets_one_link(scene):
    scene.install(".gemini", ".agents/skills")
    (scene.home.path / ".claude/skills").symlink_to("../.agents/skills")
    scene.add("a", scene.library)
    scene.show("a")
    assert scene.listed(".agents/skills") == "a" and scene.listed(".gemini/skills") == ""


def test_nothing_is_made_for_absent_agents_and_uninstall_leaves_no_trace(scene):
    scene.install(".codex", ".gemini", ".config/opencode", ".copilot", ".openclaw")
    scene.add("a b", scene.library)
    scene.add("c d", ".agents/skills")
    before = scene.snapshot()
    outcomes = [scene.wire(), scene.show("a c"), scene.wire(capture=True), scene.show("b d")]
    assert all(outcome.changes and not outcome.problems for outcome in outcomes)
    assert set(os.listdir(scene.home.path)) - before.keys() == {".claude.json"}
    assert scene.injector.uninstall().problems == []
    assert scene.snapshot() == before


def test_a_skill_that_only_the_user_may_call_stays_in_view(scene):
    for name, into in (("a", scene.library), ("b", ".claude/skills")):
        scene.home.add_skill(name, into=into, extra="disable-model-invocation: true\n")
    scene.show("")
    assert scene.listed() == "a b" and scene.overrides() == {}


def test_adopt_and_release_move_every_equal_copy_and_give_it_back(scene):
    scene.install(".gemini")
    scene.add("a b")
    scene.add("a", ".gemini/skills")
    before = scene.snapshot()
    scene.adopt("a")
    assert scene.listed() == "b" and (scene.library / "a/SKILL.md").is_file()
    scene.show(None)
    assert scene.listed() == "a b"
    assert scene.injector.release(["a"]).problems == []
    assert scene.snapshot() == before and os.listdir(scene.library) == []


def test_an_adopted_skill_is_withdrawn_only_from_a_wired_agent(scene):
    scene.add("a")
    scene.adopt("a")
    scene.show("")
    assert scene.listed() == "a"
    scene.wire()
    scene.show("")
    assert scene.listed() == ""


def linked_by_an_installer(scene):
    scene.install(".codex")
    scene.add("a", ".agents/skills")
    (scene.home.path / ".claude/skills/a").symlink_to("../../.agents/skills/a")
    return f"links lead to it: {scene.home.path}/.claude/skills/a"


def linked_under_another_name(scene):
    (scene.home.path / ".claude/skills/alias").symlink_to(scene.add("a")[0])
    return "skills/alias"


def differing(scene):
    scene.add("a")
    (scene.add("a", ".gemini/skills")[0] / "extra").write_text("only here")
    return "differ"


def reaching_out(scene):
    (scene.add("a")[0] / "shared").symlink_to("../fine")
    return "shared would break"


def name_taken(scene):
    scene.add("a")
    (scene.library / "a").write_text("a file")
    return "the library has"


@pytest.mark.parametrize(
    "arrange",
    [linked_by_an_installer, linked_under_another_name, differing, reaching_out, name_taken],
)
def test_a_refused_adoption_names_the_cause_and_moves_nothing(scene, arrange):
    scene.add("fine")
    cause = arrange(scene)
    before = scene.snapshot()
    with pytest.raises(SkillmemError, match=cause):
        scene.adopt("fine", "a")
    assert scene.snapshot() == before


def test_uninstall_gives_back_adopted_skills_and_overwrites_nothing(scene):
    scene.add("a b")
    scene.adopt("a", "b")
    (scene.library / "a/notes").write_text("edited in the library")
    reinstalled = scene.home.add_skill("b", "A newer one.")
    (problem,) = scene.injector.uninstall().problems
    assert "exists again" in problem.message
    assert (scene.home.path / ".claude/skills/a/notes").is_file()
    assert "newer" in reinstalled.read_text() and (scene.library / "b/SKILL.md").is_file()


def test_a_move_to_another_file_system_keeps_modes_and_links(scene):
    if not os.path.isdir("/dev/shm") or os.stat("/dev/shm").st_dev == scene.library.stat().st_dev:
        pytest.skip("there is no second file system")
    (folder,) = scene.add("a")
    (folder / "run.sh").write_text("#!/bin/sh\n")
    (folder / "run.sh").chmod(0o750)
    (folder / "alias").symlink_to("run.sh")
    content = snapshot(folder)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other:
        trees.move(folder, Path(other, "a"))
        assert snapshot(Path(other, "a")) == content and scene.listed() == ""


def test_a_move_never_takes_a_view_of_the_folder_for_a_copy_of_it(scene, tmp_path):
    (folder,) = scene.add("a")
    (tmp_path / "same").symlink_to(folder.parent)
    (tmp_path / "a").mkdir()
    (tmp_path / "a/SKILL.md").symlink_to(folder / "SKILL.md")
    for target in (tmp_path / "same/a", tmp_path / "a"):
        with pytest.raises(FileExistsError):
            trees.move(folder, target)
    assert (folder / "SKILL.md").is_file()


@pytest.mark.parametrize("marked", [".claude", ".codex"])
def test_an_agent_refuses_a_skill_only_for_a_fault_of_its_own_copy(scene, marked):
    for folder in (".claude", ".codex"):
        file = scene.home.add_skill("a", into=f"{folder}/skills")
        file.write_text(file.read_text(), "utf-8-sig" if folder == marked else "utf-8")
    agents, [skill] = scene.survey()
    assert agents["codex"].withholds(skill) == (marked == ".codex")
