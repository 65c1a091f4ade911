"""Which folders are watched, and that a change is still noticed wherever a skill may appear."""

import errno
import shutil
import sys
from pathlib import Path

import pytest
from watchdog.observers import Observer

from skillmemd.observe import fsevents, watcher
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
        return self.watcher.watch([str(self.root)], files, reads=True)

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
    watched.watcher.watch([], [], reads=True)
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
    watched.write("group/late/SKILL.md")
    watched.watcher.watch([str(watched.root)], [], reads=True)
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
