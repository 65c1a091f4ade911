"""Which folders are watched, and that a change is still noticed wherever a skill may appear."""

import errno
import shutil
import sys
import time
from pathlib import Path

import pytest
from watchdog.observers import Observer

from skillmemd.observe import fsevents, watcher
from tests.support import claude
from tests.support.waiting import wait_for

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="inotify is Linux's")


class Watched:
    def __init__(self, root):
        self.root, self.notices = root, []
        self.watcher = watcher.Watcher(self.notices.append)
        root.mkdir()

    def write(self, name):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text("text")

    def rescan(self):
        files = {str(file) for file in self.root.rglob("*.md")}
        return self.watcher.watch([str(self.root)], files, listed_at=time.time(), reads=True)

    def expect(self, name):
        wait_for(lambda: str(self.root / name) in [notice.path for notice in self.notices])
        self.notices.clear()


@pytest.fixture(params=["this system's", "whole trees"])
def watched(request, tmp_path, monkeypatch):
    if request.param == "whole trees":
        monkeypatch.setattr(watcher, "Watches", fsevents.TreeWatches)
    watched = Watched(tmp_path / "skills")
    yield watched
    watched.watcher.close()


def watches(pid="self"):
    count = 0
    for descriptor in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            count += descriptor.read_text().count("inotify wd:")
        except FileNotFoundError:
            continue
    return count


@on_linux
@pytest.mark.parametrize("watched", ["this system's"], indirect=True)
def test_watches_grow_with_skills_and_not_with_folders(watched):
    from skillmemd.observe.inotify import MAX_VACANT

    before = watches()
    for name in ("a", "b", "group/c"):
        watched.write(f"{name}/SKILL.md")
    for number in range(100):
        (watched.root / f"a/node_modules/{number}/lib").mkdir(parents=True)
    watched.rescan()
    assert watches() - before == 5
    for number in range(100):
        (watched.root / f"no-skill/{number}").mkdir(parents=True)
    watched.rescan()
    assert watches() - before == 5 + MAX_VACANT
    watched.watcher.watch([], [], listed_at=0, reads=True)
    assert watches() == before


def test_changes_are_noticed_wherever_a_skill_or_command_may_appear(watched):
    watched.write("a/SKILL.md")
    (watched.root / "group/later").mkdir(parents=True)
    (watched.root / "commands").mkdir()
    watched.rescan()
    for name in ("a/SKILL.md", "group/later/SKILL.md", "commands/ship.md"):
        watched.write(name)
        watched.expect(name)
    (watched.root / "a").rename(watched.root / "b")
    watched.expect("b")
    for _ in range(2):
        watched.rescan()
        watched.write("b/SKILL.md")
        watched.expect("b/SKILL.md")
        shutil.rmtree(watched.root / "b")
        watched.expect("b")
        watched.write("b/SKILL.md")
        watched.expect("b")


@on_linux
@pytest.mark.parametrize("watched", ["this system's"], indirect=True)
def test_a_skill_written_between_the_scan_and_its_watch_is_not_missed(watched):
    watched.rescan()
    listed_at = time.time()
    watched.write("group/late/SKILL.md")
    watched.watcher.watch([str(watched.root)], [], listed_at=listed_at, reads=True)
    watched.expect("group/late")


@pytest.mark.parametrize("watched", ["whole trees"], indirect=True)
@pytest.mark.parametrize(
    ("error", "cure"),
    [
        (SystemError(), "maxfiles"),
        (RuntimeError(), "maxfiles"),
        (OSError(errno.EPERM, "Operation not permitted"), "Full Disk Access"),
    ],
)
def test_a_refusal_by_macos_is_named_and_tried_again(watched, monkeypatch, error, cure):
    def refuse(*arguments, **options):
        raise error

    with monkeypatch.context() as patch:
        patch.setattr(Observer, "schedule", refuse)
        patch.setattr("skillmemd.denials.sys", type("sys", (), {"platform": "darwin"}))
        assert cure in watched.rescan()
    assert watched.rescan() == ""
    watched.write("a/SKILL.md")
    watched.expect("a")


@on_linux
def test_a_projects_watches_go_when_it_closes_and_its_changes_are_still_found(home):
    def described():
        return {row["name"]: row["description"] for row in home.call("skills", dir=shop)}

    shop, other = home.add_project("shop"), home.add_project("other")
    files = [home.add_skill(name, into=shop / ".claude/skills") for name in "abc"]
    home.add_skill("mine")
    home.configure({"memory.rescore_interval": "1h"})
    at_rest = watches(home.start().pid())
    claude.start_session(home, cwd=shop)
    home.call("focus", dir=other)
    assert watches(home.pid()) == at_rest + 4
    claude.end_session(home, cwd=shop)
    wait_for(lambda: watches(home.pid()) == at_rest)
    home.add_skill("b", "Edited.", into=shop / ".claude/skills")
    home.add_skill("d", "New.", into=shop / ".claude/skills")
    assert described().items() >= {"b": "Edited.", "d": "New."}.items()
    home.call("focus", dir=shop)
    files[0].read_bytes()
    assert wait_for(lambda: home.call("events", kind="access"))[0]["skill_ref"] == "shop/a"


def test_a_new_command_is_noticed_in_a_new_folder_too(home):
    def listed():
        return [row["path"] for row in home.call("skills")]

    (commands := home.path / ".claude/commands").mkdir(parents=True)
    home.start()
    for file in (commands / "ship.md", commands / "git/tidy.md", commands / "git/undo.md"):
        file.parent.mkdir(exist_ok=True)
        listed()
        file.write_text("---\ndescription: A command.\n---\nDo it.\n")
        wait_for(lambda file=file: str(file) in listed())
