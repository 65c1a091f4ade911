"""Pins and blocks for one project, and in a repository's shared file."""

import json

import pytest

from tests.support import claude
from tests.support.home import Refused

pytestmark = pytest.mark.in_process

REMOTE = "https://git.example/team/shop.git"
SKILLS = ("review", "deploy", "lint", "notes")


def clone(home, name, shared=None):
    root = home.add_project(name, {"go.mod": "module shop\n"})
    home.git(root, "remote", "add", "origin", REMOTE)
    if shared is not None:
        (root / ".skillmem.toml").write_bytes(
            shared.encode() if isinstance(shared, str) else shared
        )
    return root


@pytest.fixture
def home(home):
    for name in SKILLS:
        home.add_skill(name)
    home.configure({"memory.working_memory_max": 2, "memory.fill_spare_slots": False})
    return home.start()


def members(home, folder):
    return set(home.call("working_set", dir=folder))


def test_a_projects_pin_holds_in_its_clones_and_worktrees_alone(home):
    shop, other = clone(home, "shop"), home.add_project("other")
    home.git(shop, "commit", "--allow-empty", "-m", "first")
    home.git(shop, "worktree", "add", "../tree")
    home.ctl("pin", "review", "--dir", shop)
    home.ctl("pin", "lint", cwd=shop)
    home.stop()
    home.start()
    for folder in (shop, shop.with_name("tree"), clone(home, "again")):
        assert members(home, folder) == {"review", "lint"}
    assert members(home, other) == members(home, None) == {"lint"}
    explained = home.call("explain", skill="review", dir=shop)
    assert explained["source"] == "project" and "unpin --dir . review" in explained["why"]
    assert "3 pins" in home.ctl("pin", "deploy", "--dir", shop, status=1).stderr
    assert "still pinned" in home.ctl("unpin", "review", cwd=shop).stdout
    home.ctl("unpin", "review", "--dir", shop)
    assert members(home, shop) == {"lint"}
    assert not (shop / ".skillmem.toml").exists()


@pytest.mark.parametrize("shared", [(), ("--shared",)])
def test_a_projects_block_holds_there_and_changes_no_settings(home, shared):
    shop, other = clone(home, "shop"), home.add_project("other")
    home.setup()
    home.call("emit", skill="deploy")
    settings = (home.path / ".claude/settings.json").read_bytes()
    home.ctl("block", "deploy", "--dir", shop, *shared)
    for folder, allowed in ((shop, False), (other, True)):
        assert ("- deploy" in claude.start_session(home, folder.name, folder)) == allowed
        found = home.call("search", query="deploy", dir=folder, for_model=True)
        assert bool(found) == allowed
        call = {"tool_name": "Skill", "tool_input": {"skill": "deploy"}}
        reply = home.hook("claude", "PreToolUse", {"session_id": folder.name, "cwd": folder} | call)
        assert ("deny" not in reply) == allowed
    with pytest.raises(Refused, match="blocked deploy"):
        home.call("load_skill", name="deploy", dir=shop)
    assert home.call("load_skill", name="deploy", dir=other)
    assert (home.path / ".claude/settings.json").read_bytes() == settings


def test_a_block_of_the_users_outweighs_every_pin(home):
    shop = clone(home, "shop", 'pins = ["review", "deploy"]\nblocks = ["lint"]\n')
    home.ctl("block", "review")
    home.ctl("pin", "lint", "deploy")
    home.ctl("block", "deploy", "--dir", shop)
    assert members(home, shop) == {"lint"}
    assert "unblock review" in home.ctl("pin", "review", "--dir", shop, status=1).stderr
    assert [
        (row["skill"], row["choice"], row["source"]) for row in home.json("pins", cwd=shop)
    ] == [
        ("lint", "pin", "global"),
        ("deploy", "block", "project"),
        ("review", "block", "global"),
    ]


def test_shared_pins_take_only_the_slots_that_are_left_and_name_what_is_lacking(home):
    shop = clone(home, "shop", 'pins = ["review", "deploy", "lint", "absent\\u001b[2J", "../x"]\n')
    warning = " ".join(home.json("status", cwd=shop)["warnings"])
    assert "you lack: absent[2J, ../x" in warning
    home.call("emit", skill="review")
    home.call("emit", skill="deploy")
    home.ctl("pin", "notes")
    assert members(home, shop) == {"notes", "deploy"}
    assert ".skillmem.toml" in home.call("explain", skill="deploy", dir=shop)["why"]
    assert "you lack: absent" in home.ctl("working-set", cwd=shop).stderr
    home.ctl("unpin", "absent\x1b[2J", "../x", "--shared", cwd=shop)
    assert home.call("status")["warnings"] == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_editing_the_shared_file_keeps_its_comments(home, encoding):
    text = '# Ours\r\npins = [\r\n  "review", # always\r\n]\r\n# The end\r\n'
    shop = clone(home, "shop", text.encode(encoding))
    file = shop / ".skillmem.toml"
    home.ctl("pin", "lint", "review", "--dir", shop, "--shared")
    assert members(home, shop) == {"review", "lint"}
    assert "3 pins" in home.ctl("pin", "notes", "--shared", cwd=shop, status=1).stderr
    home.ctl("block", "lint", "--shared", cwd=shop)
    assert members(home, shop) == {"review"}
    home.ctl("unblock", "lint", "--shared", cwd=shop)
    assert file.read_bytes().decode(encoding).replace("blocks = []\r\n", "") == text


def test_a_new_shared_file_names_a_projects_own_skill_for_any_clone(home, make_home):
    shop = clone(home, "shop")
    home.add_skill("release", into=shop / ".claude/skills")
    home.ctl("pin", "release", "review", "--shared", cwd=shop)
    mate = make_home()
    mate.add_skill("review")
    theirs = clone(mate, "theirs", (shop / ".skillmem.toml").read_text())
    mate.add_skill("release", into=theirs / ".claude/skills")
    rows = mate.start().call("scores", dir=theirs)
    assert {r["skill_ref"] for r in rows if r["status"] == "pinned"} == {
        "theirs/release",
        "review",
    }


def test_a_choice_about_a_projects_own_skill_holds_in_a_clone_of_another_name(home):
    shop, copy = clone(home, "shop"), clone(home, "copy")
    for root in (shop, copy):
        home.add_skill("release", into=root / ".claude/skills")
    home.ctl("pin", "release", "--dir", shop)
    assert members(home, copy) == {"copy/release"}
    home.ctl("unpin", "release", "--dir", copy)
    assert members(home, shop) == set()


@pytest.mark.parametrize(
    "text",
    [
        'pins = ["review"',
        'pins = "review"',
        'pins = ["review", 1]',
        'version = 2\npins = ["review"]',
        'pins = ["review"]\n' + "#" * 70_000,
        "pins = " + "[" * 9000,
        None,
    ],
    ids=lambda text: str(text)[:24],
)
def test_a_bad_shared_file_is_named_ignored_and_left_alone(home, text):
    shop = clone(home, "shop", text)
    file = shop / ".skillmem.toml"
    if text is None:
        (home.path / "private.toml").write_text('pins = ["review"]\n')
        file.symlink_to(home.path / "private.toml")
    before = file.read_bytes()
    assert members(home, shop) == set()
    assert str(file) in home.call("status")["problems"][0]
    assert str(file) in home.ctl("pin", "lint", "--shared", cwd=shop, status=1).stderr
    assert file.read_bytes() == before
    file.unlink()
    assert home.call("status")["problems"] == []


def test_a_folder_in_no_project_is_refused(home):
    assert "in no project" in home.ctl("pin", "lint", "--dir", home.path, status=1).stderr
    assert home.call("pins") == []


def test_a_released_client_still_chooses_for_all_projects(home):
    home.call("pin", skill="lint", dir=clone(home, "shop"), client="0.2.0")
    assert members(home, None) == {"lint"}


def test_an_edit_of_the_stored_lists_counts_as_a_choice(home):
    home.ctl("pin", "lint")
    home.stop()
    file = home.paths.state / "choices.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"pins": ["notes"]}))
    assert home.start().call("pin", skill="review")["pinned"] == ["notes", "review"]
