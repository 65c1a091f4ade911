"""Our own links are taken in without a scan of every skill, and hide nobody else's change."""

import os
import shutil
import sys
import time
from contextlib import closing

import pytest

from skillmemd.engine.watching import Watching
from skillmemd.model import Root
from skillmemd.skills import scanner
from tests.routing.library import stock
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


@only_inotify
def test_a_link_that_comes_and_goes_leaves_the_library_unlisted(home, listed):
    home.setup()
    link = home.path / ".claude/skills/go-tests"

    def without_a_whole_scan():
        listed.clear()
        for operation in ("pin", "unpin"):
            home.call(operation, skill="go-tests")
            assert link.is_symlink() == (operation == "pin")
            scanned_again(home)
        return set(listed) == {"agent"}

    # The file events of `setup` may still be on their way.
    wait_for(without_a_whole_scan)


@pytest.mark.parametrize("mode", ["link", "copy"])
def test_a_skill_that_comes_with_a_link_of_ours_is_found(home, mode):
    home.configure({"agents.claude.mode": mode})
    home.setup()
    for number, operation in enumerate(("pin", "unpin", "pin")):
        home.call(operation, skill="go-tests")
        home.add_skill(f"new-{number}")
        scanned_again(home)
        assert f"new-{number}" in described(home)


def test_a_link_that_an_installer_replaces_becomes_its_skill(home):
    home.setup()
    home.call("pin", skill="go-tests")
    scanned_again(home)
    (home.path / ".claude/skills/go-tests").unlink()
    home.add_skill("go-tests", "The installer's own.")
    wait_for(lambda: "differ" in str(home.call("skills", problems=True)))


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
    assert lister.list_links_again(roots, {str(link)})
    assert [ref for ref, _, _ in lister.build().placed] == ["go-tests"]
    home.add_skill("theirs")
    assert not lister.list_links_again(roots, {str(link)})


def test_a_copy_of_ours_needs_a_watch_where_a_link_does_not(home):
    library, user = Root(home.paths.library, "library"), Root(home.path / ".claude/skills", "agent")
    lister = scanner.Scanner()
    lister.find([library, user], ())
    with closing(Watching(lister, lambda notice: None)) as watching:
        watching.watch_shared([library, user], listed_at=time.time(), reads=False)
        placed = set()
        for name, place in (("go-tests", os.symlink), ("pdf-forms", shutil.copytree)):
            place(library.path / name, user.path / name)
            placed.add(str(user.path / name))
            assert lister.list_links_again([user], placed)
            assert watching.follows([user]) == (place is os.symlink)
