"""Our own links are taken in without a scan of every skill, and hide nobody else's change."""

import shutil
import sys
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from skillmemd.model import Root
from skillmemd.skills import finder, scanner
from tests.routing.library import refs, stock
from tests.support.waiting import wait_for

pytestmark = pytest.mark.in_process
only_inotify = pytest.mark.skipif(sys.platform != "linux", reason="rests on inotify's events")


@pytest.fixture
def home(home):
    home.add_skill("mine")
    stock(home)
    home.configure({"memory.working_memory_max": 2, "memory.fill_spare_slots": False})
    return home


@pytest.fixture
def listed(monkeypatch):
    """The origin of each folder that was listed."""
    origins, find = [], scanner.find_skills
    monkeypatch.setattr(
        scanner, "find_skills", lambda root, *more: origins.append(root.origin) or find(root, *more)
    )
    return origins


def described(home):
    return {row["skill_ref"]: row["description"] for row in home.call("skills")}


def scanned_again(home):
    """A request that waits for the changes known so far, and sets off no scan of its own."""
    home.call("working_set")


def relinks_quietly(home, listed):
    """Whether a link goes and comes with no whole scan. Not while `setup`'s events still arrive."""
    listed.clear()
    for operation in ("pin", "unpin", "pin"):
        home.call(operation, skill="go-tests")
        assert (home.path / ".claude/skills/go-tests").exists() == (operation == "pin")
        scanned_again(home)
    return not listed


@only_inotify
@pytest.mark.parametrize("mode", ["link", "copy"])
def test_a_link_that_comes_and_goes_has_no_other_skill_looked_at(home, listed, mode):
    home.configure({"agents.claude.mode": mode})
    (home.paths.library / "go-tests/scripts").mkdir()
    home.setup()
    wait_for(lambda: relinks_quietly(home, listed))
    home.add_skill("theirs")
    scanned_again(home)
    assert "library" in listed


@pytest.mark.parametrize("mode", ["link", "copy"])
def test_a_skill_that_comes_with_a_link_of_ours_is_found(home, mode):
    home.configure({"agents.claude.mode": mode})
    home.setup()
    for number, operation in enumerate(("pin", "unpin", "pin")):
        home.call(operation, skill="go-tests")
        home.add_skill(f"new-{number}")
        scanned_again(home)
        assert f"new-{number}" in described(home)


@only_inotify
def test_a_folder_that_our_first_link_made_is_watched(home):
    (home.path / ".gemini").mkdir()
    home.setup()
    home.call("pin", skill="go-tests")
    scanned_again(home)
    (folder,) = [link.parent for link in home.path.glob(".[ag]*/skills/go-tests")]
    (folder / "later").mkdir()
    scanned_again(home)
    # This changes nothing in the root itself, so only a watch can tell of it.
    home.add_skill("later", into=folder)
    wait_for(lambda: "later" in {row["skill_ref"] for row in home.call("scores")})


def test_a_listing_for_our_links_notices_any_other_newcomer(home):
    roots = [Root(home.path / ".claude/skills", "agent", ("claude",))]
    link, lister = roots[0].path / "go-tests", scanner.Scanner()
    lister.find(roots, ())
    link.symlink_to(home.paths.library / "go-tests")
    assert lister.list_links_again(roots, are={str(link)})
    assert [ref for ref, _, _ in lister.build().placed] == ["go-tests"]
    home.add_skill("theirs")
    assert not lister.list_links_again(roots, are={str(link)})


def test_a_link_that_a_search_took_for_the_users_calls_for_another_search(home, monkeypatch):
    roots = [Root(home.path / ".claude/skills", "agent", ("claude",))]
    link, lister, search = roots[0].path / "go-tests", scanner.Scanner(), finder._search
    monkeypatch.setattr(
        finder, "_search", lambda *a: link.symlink_to(home.paths.library / "go-tests") or search(*a)
    )
    lister.find(roots, ())
    assert "go-tests" in lister.build().skills
    assert not lister.list_links_again(roots, are={str(link)})


def test_of_the_known_links_only_a_touched_one_is_followed_again(home):
    roots = [Root(home.path / ".claude/skills", "agent", ("claude",))]
    links, lister = [roots[0].path / name for name in ("one", "two")], scanner.Scanner()
    for link in links:
        link.symlink_to(home.paths.library / "go-tests")
    lister.find(roots, set(map(str, links)))
    home.add_skill("moved", into=home.path / "elsewhere")
    for link in links:
        link.unlink()
        link.symlink_to(home.path / "elsewhere/moved")
    assert lister.list_links_again(roots, were={str(links[1])}, are={str(links[1])})
    led_to = {ref: Path(real).parent.name for ref, real, _ in lister.build().placed}
    assert led_to == {"one": "go-tests", "two": "moved"}
    links[0].unlink()
    assert lister.list_links_again(roots)
    assert [ref for ref, _, _ in lister.build().placed] == ["two"]


@only_inotify
def test_a_folder_in_place_of_our_link_is_watched_until_it_has_its_skill(home):
    home.setup()
    home.call("pin", skill="go-tests")
    # A scan that is still due for the pin would do the watching.
    home.stop()
    pid = home.start().pid()
    (link := home.path / ".claude/skills/go-tests").unlink()
    link.mkdir()
    wait_for(lambda: f"ino:{link.stat().st_ino:x} " in watches_of(pid))
    home.add_skill("go-tests", "The installer's own.")
    wait_for(lambda: "differ" in str(home.call("skills", problems=True)))


@only_inotify
@pytest.mark.parametrize("mode", ["link", "copy"])
def test_watches_come_and_go_with_our_copies_and_not_with_our_links(home, listed, mode):
    home.configure({"agents.claude.mode": mode})
    home.setup()
    wait_for(lambda: relinks_quietly(home, listed))
    folder = home.path / ".claude/skills/go-tests"
    watch, pid = f"ino:{folder.stat().st_ino:x} ", home.pid()
    wait_for(lambda: watch in watches_of(pid))
    (folder / "SKILL.md").read_text()
    (event,) = wait_for(lambda: [row for row in home.call("events") if row["kind"] == "access"])
    assert event["skill_ref"] == "go-tests"
    # With none in the trash, the copy is moved there, and the kernel would keep its watch.
    shutil.rmtree(home.paths.data / "trash", ignore_errors=True)
    home.call("block", skill="go-tests")
    scanned_again(home)
    assert not folder.exists()
    wait_for(lambda: (watch in watches_of(pid)) == (mode == "link"))


@only_inotify
@pytest.mark.parametrize("inner", ["", "parts/inner"])
def test_a_users_link_into_our_copy_follows_its_edits(home, inner):
    home.add_skill("inner", into=home.paths.library / "go-tests/parts")
    home.configure({"agents.claude.mode": "copy"})
    home.setup()
    home.call("pin", skill="go-tests")
    copy = home.path / ".claude/skills/go-tests" / inner
    (home.path / ".claude/skills/alias").symlink_to(copy)
    home.stop()
    assert "alias" in described(home.start())
    home.call("pin", skill="alias")
    # Unlike a command, a hook does not look at each file for edits.
    starts = ({"session_id": f"s{number}", "cwd": home.path} for number in count())
    (copy / "SKILL.md").write_text("---\nname: alias\ndescription: Edited.\n---\n")
    wait_for(lambda: "- alias: Edited." in home.hook("claude", "SessionStart", next(starts)))


def test_a_link_of_ours_that_held_no_skill_calls_for_a_search_once_it_is_replaced(home):
    roots = [Root(home.path / ".claude/skills", "agent", ("claude",))]
    link, lister = roots[0].path / "go-tests", scanner.Scanner()
    link.symlink_to(home.path / "nowhere")
    lister.find(roots, {str(link)})
    link.unlink()
    home.add_skill("go-tests", "The installer's own.")
    assert not lister.list_links_again(roots, were={str(link)})


def watches_of(pid):
    text = ""
    for file in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(OSError):
            text += file.read_text()
    return text


def test_a_project_that_leads_to_an_agents_folder_follows_our_links(home):
    shop = home.add_project("shop")
    (shop / ".claude").mkdir()
    (shop / ".claude/skills").symlink_to(home.path / ".claude/skills")
    home.setup()
    for operation in ("pin", "unpin", "pin"):
        home.call("skills", dir=shop)
        home.call(operation, skill="go-tests")
        there = "shop/go-tests" in refs(home.call("skills", dir=shop))
        assert there == (operation == "pin")


@pytest.mark.parametrize(
    ("link", "target"), [(".agents/skills", ".claude/skills"), (".gemini/skills", ".claude/skills")]
)
def test_our_link_is_ours_in_a_folder_that_leads_to_its_own(home, link, target):
    for folder in (".agents", ".gemini", ".codex"):
        (home.path / folder).mkdir()
    (home.path / link).symlink_to(home.path / target)
    manifest = home.paths.library / "go-tests/.claude-plugin/plugin.json"
    manifest.parent.mkdir()
    manifest.write_text('{"name": "go"}')
    home.add_skill("vet", into=manifest.parents[1] / "skills")
    home.setup()
    before = found_in_place(home)
    home.call("pin", skill="go-tests")
    assert (home.path / link / "go-tests").is_symlink()
    assert found_in_place(home) == before
    home.stop()
    assert found_in_place(home.start()) == before


def found_in_place(home):
    return {row["skill_ref"]: row["agents"] for row in home.call("skills")}
