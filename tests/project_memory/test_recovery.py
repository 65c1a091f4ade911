import errno
import os
import shutil
import subprocess

import pytest

from skillmemd.errors import SkillmemError
from skillmemd.project_memory import reading
from skillmemd.project_memory.approvals import Place
from skillmemd.project_memory.folder import open_folder
from skillmemd.project_memory.open_memory import Paused
from skillmemd.project_memory.start_note import start_note
from tests.project_memory.project import MONOREPO, SHOP, Project
from tests.support.home import GIT

DAMAGE = {
    "empty": lambda data: b"",
    "binary": lambda data: bytes(range(256)) * 3,
    "zeroed": lambda data: data[:40] + b"\0" * 100,
    "cut in a line": lambda data: data[: data.index(b"bicycle")],
    "cut in a character": lambda data: data[: data.index("é".encode()) + 1],
    "cut in the counter": lambda data: data[: data.index(b"Task: 1") + 7],
    "cut between lines": lambda data: data[: data.index(b"## Overview")],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_corrupt_state_is_kept_aside_and_rebuilt_from_the_snapshot(shop, damage):
    shop.update(threads=["Open the café"], decisions=["Prices include tax"])
    shop.run_to(13)
    damaged = DAMAGE[damage](shop.files()["state.md"])
    (shop.memory / "state.md").write_bytes(damaged)
    before = shop.files()
    assert "`state.md` is " in shop.problems()
    assert shop.files() == before

    assert shop.cycle("Carried on.").task == 14
    assert shop.files()["corrupt/state-after-t13.md"] == damaged
    for text in ("\nTask: 14\n", "bicycle", "Open the café", "Prices include tax", "corrupt/state"):
        assert shop.read().count(text) == 1
    assert "corrupt/state-after-t13.md" in shop.logs()

    shutil.rmtree(shop.memory / "corrupt")
    shop.cycle()
    assert "attention" not in shop.read() and shop.problems() == ""


def test_missing_files_are_made_again_and_flagged_for_a_while(home):
    mono = Project(home, MONOREPO).init_whole()
    for name in ("state.md", "project-map.md", "sub/api/knowledge-base.md"):
        (mono.memory / name).unlink()
    mono.cycle("Carried on.")
    assert mono.read().startswith("# Project state\n\nTask: 2\n")
    assert mono.read("sub/api/knowledge-base.md") == "# Knowledge base: api\n"
    assert mono.line_of("build.js")
    assert mono.read().count("was missing") == mono.logs().count("was missing") == 3
    mono.run_to(12)
    assert "was missing" not in mono.read()


def test_other_corrupt_files_are_kept_aside_too(shop):
    shop.know("Orders", approach="They pass through a queue.")
    shop.know("Money", approach="Whole cents.")
    shop.run_to(20)
    knowledge = shop.files()["knowledge-base.md"]
    shop.write(".memory/knowledge-base.md", knowledge[: knowledge.index(b"a queue")])
    for name in ("state-t20.md", "logs/session-log.md", "project-map.md"):
        shop.write(f".memory/{name}", b"\0\0\0\0\0\1")
    assert shop.cycle("Carried on.").task == 21
    assert len([name for name in shop.files() if name.startswith("corrupt/")]) == 4
    assert "## Layout" in shop.read("knowledge-base.md") and shop.line_of("shop/cart.py")


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.rstrip("\n"),
        lambda text: text + "- typed with no final newline",
        lambda text: text[: text.index("## Decisions")],
        lambda text: text.replace("Task: 1\n", ""),
    ],
)
def test_an_ordinary_edit_is_not_corruption(shop, edit):
    shop.write(".memory/state.md", edit(shop.read()))
    shop.cycle("Edited.")
    assert "\nTask: 2\n" in shop.read() and not (shop.memory / "corrupt").exists()


def test_the_counter_never_goes_back(home):
    repository = Project(home, SHOP).init_whole()
    repository.commit()
    repository.run_to(5)
    repository.git("checkout", "--", ".memory")
    assert "should be 5" in repository.problems()
    assert repository.cycle("On an older branch.").task == 6
    shutil.rmtree(repository.paths.state / "notebooks")
    repository.replace("Task: 6", "Task: 2")
    assert repository.cycle("Edited down.").task == 7
    repository.replace("Task: 7", "Task: 30")
    assert repository.cycle("Raised by a teammate.").task == 31


@pytest.mark.parametrize("operation", ["merge", "rebase"])
def test_nothing_is_written_during_a_merge_or_over_conflict_markers(home, operation):
    repository = Project(home, SHOP).init_whole()
    repository.commit()
    for branch in ("other", "main"):
        repository.git("checkout", "-qB", branch, "main")
        repository.replace("## Decisions\n", f"## Decisions\n- Chosen on {branch}\n")
        repository.commit()
    subprocess.run(
        [*GIT, operation, "other"],
        cwd=repository.root,
        env=repository.home.env,
        capture_output=True,
    )
    before = repository.files()
    for write in (
        lambda: repository.cycle("x"),
        lambda: repository.know("A", approach="b"),
        repository.init,
    ):
        with pytest.raises(Paused, match=operation):
            write()
    assert (
        operation in repository.problems() and "conflict markers at line" in repository.problems()
    )

    repository.git(operation, "--abort")
    repository.write(".memory/state.md", before["state.md"])
    with pytest.raises(Paused, match="conflict markers"):
        repository.cycle("x")
    assert repository.files() == before


@pytest.mark.parametrize(
    "name",
    ["state.md", "logs", "logs/session-log.md", "scripts", "sub", "downloads", "resolved.md", ""],
)
def test_no_link_leads_out(shop, tmp_path, name):
    outside = tmp_path / "outside"
    shutil.copytree(shop.memory, outside)
    for folder in ("scripts", "sub/x"):
        (outside / folder).mkdir(parents=True)
    for file in ("state.md", "logs/session-log.md", "scripts/a.md", "sub/x/project-map.md"):
        (outside / file).write_text("Task: 1\n\nprivate words\n")
    before = {path: path.is_file() and path.read_bytes() for path in outside.rglob("*")}
    shop.write(".memory/downloads/b.sh", "echo")
    link = shop.memory / name
    if link.exists():
        link.rename(tmp_path / "moved")
    link.symlink_to(outside / name)

    seen = []
    for work in (
        lambda: shop.cycle("Worked."),
        lambda: reading.search(shop.place, "private words", 10),
        lambda: reading.show(Place(shop.root, shop.root), name),
        lambda: start_note(shop.root),
        shop.init,
    ):
        try:
            seen.append(str(work()))
        except SkillmemError as error:
            seen.append(str(error))
    assert "private words" not in " ".join(seen)
    assert {path: path.is_file() and path.read_bytes() for path in outside.rglob("*")} == before
    assert not name or name.split("/")[0] in shop.problems()


@pytest.mark.parametrize("name", ["../README.md", "logs/../../README.md", "/etc/hostname", "a\0b"])
def test_no_path_leads_out(shop, name):
    with pytest.raises(SkillmemError):
        reading.show(Place(shop.root, shop.root), name)


def test_a_full_disk_loses_nothing(shop, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    shop.write("new.py", "x")
    before = shop.files()
    with monkeypatch.context() as patch, pytest.raises(SkillmemError, match="No space"):
        patch.setattr(os, "fsync", full)
        shop.cycle("Worked.")
    assert shop.files() == before
    assert shop.cycle().entry == "Added `new.py`."


def test_a_fault_in_the_data_folder_is_not_blamed_on_the_project(shop):
    records = shop.paths.state / "notebooks"
    shutil.rmtree(records)
    records.touch()
    with pytest.raises(SkillmemError) as refusal:
        shop.cycle("Worked.")
    assert str(records) in str(refusal.value) and str(shop.memory) not in str(refusal.value)


def test_a_save_during_our_edit_is_not_lost(shop):
    saves = ["## Decisions\n- Typed meanwhile\n"]

    def change(document):
        if saves:
            shop.replace("## Decisions\n", saves.pop())
        document.append(["Ours"])

    with open_folder(shop.root, lock=True) as folder:
        folder.edit("state.md", change)
    assert shop.read().endswith("- Typed meanwhile\n\nOurs\n")


@pytest.mark.parametrize("ending", ["\n\n", "", "\n- None\n"])
def test_a_cut_is_seen_however_the_file_ended(shop, ending):
    text = "Task: 1\n\n## Shifts\n- None\n\n## Overview\nSells parts.\n\n## Mine\n- Last" + ending
    shop.write(".memory/state.md", text)
    shop.cycle()
    assert shop.problems() == ""
    shop.write(".memory/state.md", text[: text.index("parts")])
    assert "cut off" in shop.problems()


def test_noise_that_reads_as_an_old_code_page_is_binary(shop):
    shop.write(".memory/state.md", bytes(range(0x80, 0xC0)) + b"\n")
    assert "binary" in shop.problems()


def test_conflict_markers_in_an_archive_are_reported(shop):
    shop.write(".memory/logs/archive-t1.md", "<<<<<<< HEAD\nOurs\n=======\n>>>>>>> other\n")
    assert "`logs/archive-t1.md` has conflict markers" in shop.problems()


def test_asking_for_a_folder_lists_the_files_and_advises_no_removal(shop):
    with pytest.raises(SkillmemError, match=r"no text file.*logs/session-log\.md"):
        reading.show(Place(shop.root, shop.root), "logs")
