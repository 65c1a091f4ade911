"""Random edits, cycles and kills lose no hand-written line and no acknowledged entry."""

import os
import random
import threading
from contextlib import suppress

import pytest

from tests.project_memory.project import MONOREPO, Project
from tests.support.waiting import wait_for

KILLS = int(os.environ.get("SKILLMEM_KILLS", "6"))


class Person:
    """Edits the project and its memory by hand, and remembers each thing written."""

    def __init__(self, project, seed):
        self.project, self.random, self.written = project, random.Random(seed), []
        self.sources = []

    def words(self):
        self.written.append(f"note{len(self.written)}x{self.random.getrandbits(40):x}")
        return self.written[-1]

    def edit(self):
        edits = (self.add_line, self.add_thread, self.tick, self.add_file, self.move_file)
        self.random.choice([*edits, self.describe_again, self.delete_file, self.download])()

    def append(self, name, text):
        with (self.project.memory / name).open("ab") as file:
            file.write(text.encode())

    def add_line(self):
        kept = [name for name in self.project.files() if name.endswith(".md")]
        name = self.random.choice(sorted(name for name in kept if not name.startswith("state-")))
        self.append(
            name, self.random.choice(["\n{}\r\n", "\n## {}\n", "- {}\n"]).format(self.words())
        )

    def add_thread(self):
        self.project.replace("## Open threads\n", f"## Open threads\n- {self.words()}\n")

    def tick(self):
        if "\n- note" in self.project.read():
            self.project.replace("\n- note", "\n- [x] note")

    def place(self):
        folder = self.random.choice(["", "lib/", "packages/api/", "packages/web/"])
        return f"{folder}f{self.random.getrandbits(30)}.js"

    def add_file(self):
        self.sources.append(path := self.place())
        self.project.write(path, path)
        level = f"sub/{path.split('/')[1]}/" if path.startswith("packages") else ""
        self.append(f"{level}project-map.md", f"- `{path}` — {self.words()}\n")

    def describe_again(self):
        if self.sources:
            self.append("project-map.md", f"- `{self.sources[0]}` — {self.words()}\n")

    def move_file(self):
        if self.sources:
            self.sources.append(path := self.place())
            os.renames(self.project.root / self.sources.pop(0), self.project.root / path)

    def delete_file(self):
        if self.sources:
            (self.project.root / self.sources.pop(0)).unlink()

    def download(self):
        if not (self.project.memory / "downloads/tool.sh").exists():
            self.project.write(".memory/downloads/tool.sh", self.words())


def assert_whole(project, person, acknowledged):
    files = project.files()
    kept = b"".join(data for name, data in files.items() if not name.startswith("state-"))
    assert [words for words in person.written if words.encode() not in kept] == []
    tasks, logs = project.logged_tasks(), project.logs()
    assert tasks == list(range(1, len(tasks) + 1))
    assert all(logs.count(f"\n{summary}\n") == 1 for summary in acknowledged)
    assert f"\nTask: {tasks[-1]}\n" in project.read()
    due = list(range(10, tasks[-1] + 1, 10))
    assert set(project.snapshots()) == {*due[-3:], *[task for task in due if task % 50 == 0][-1:]}
    assert not [name for name in files if "corrupt" in name or "skillmem-tmp" in name]


class Killed(BaseException):
    pass


@pytest.mark.parametrize("seed", range(max(KILLS // 25, 2)))
def test_a_stop_at_any_write(home, monkeypatch, seed):
    """A real kill seldom lands between two chosen writes; this one always does."""
    project = Project(home, MONOREPO, git=False).init()
    person, acknowledged, fuse = Person(project, seed), [], [-1]

    def fused(function):
        def call(*args, **options):
            fuse[0] -= 1
            if fuse[0] == 0:
                raise Killed
            return function(*args, **options)

        return call

    for name in ("rename", "replace", "link", "unlink"):
        monkeypatch.setattr(os, name, fused(getattr(os, name)))
    project.run_to(45)
    for round_ in range(90):
        for _ in range(person.random.randrange(4)):
            person.edit()
        fuse[0] = person.random.randint(1, 16)
        with suppress(Killed):
            project.cycle(f"Round {round_}.")
            acknowledged.append(f"Round {round_}.")
        fuse[0] = -1
    project.cycle()
    assert 5 < len(acknowledged) < 85
    assert_whole(project, person, acknowledged)


def test_kill_9_of_the_daemon_during_cycles(home):
    project = Project(home, MONOREPO).init()
    person, acknowledged = Person(project, seed=9), []

    def cycle_until_killed(round_, started):
        with suppress(OSError, ValueError):
            for number in range(10**6):
                home.call("memory_cycle", dir=project.root, summary=f"Work {round_}.{number}.")
                acknowledged.append(f"Work {round_}.{number}.")
                started.set()

    home.start()
    for round_ in range(KILLS):
        for _ in range(4):
            person.edit()
        started = threading.Event()
        worker = threading.Thread(target=cycle_until_killed, args=(round_, started))
        worker.start()
        # Half of the kills aim at the first cycle, which has the edits to take up.
        if round_ % 2:
            assert started.wait(60)
        worker.join(person.random.uniform(0, 0.15))
        home.kill()
        worker.join()
        home.start()
        # The new daemon finishes the job unasked.
        wait_for(lambda: not list(home.paths.state.glob("notebooks/*/unfinished")))
        assert_whole(project, person, acknowledged)
    assert acknowledged
