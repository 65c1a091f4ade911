"""Several homes that meet through a folder."""

import os
import random
import shutil
import time

import pytest

from skillmemd.durations import DAY
from tests.store.histories import event, write_log
from tests.support.home import Refused
from tests.support.waiting import wait_for

pytestmark = pytest.mark.in_process

SKILLS = ("review", "deploy", "notes", "lint")


@pytest.fixture
def machine(make_home, tmp_path):
    def make(folder=tmp_path / "carried", history=()):
        home = make_home()
        for name in SKILLS:
            home.add_skill(name)
        write_log(home.paths.memory / "events.jsonl", history)
        home.shop = home.add_project("shop", {"go.mod": "module shop\n"})
        home.git(home.shop, "remote", "add", "origin", "https://git.example/team/shop.git")
        home.start().folder = folder
        if folder:
            home.call("sync", folder=folder)
        return home

    return make


def use(home, skill="review", times=1):
    for _ in range(times):
        home.call("emit", skill=skill, dir=home.shop)


def moved(home):
    result = home.call("sync")
    return result["sent"], result["received"]


def told(home):
    status = home.call("status")
    return " ".join(status["problems"] + status["warnings"])


def memory_of(home):
    ratings = {one["id"] for one in home.call("feedback") if one["kind"] == "explicit"}
    choices = {
        (one["skill"], one["choice"], one["source"]) for one in home.call("pins", dir=home.shop)
    }
    scores = {
        row["skill_ref"]: row["activation_level"] for row in home.call("scores", dir=home.shop)
    }
    return home.uses(), ratings, choices, scores


def assert_alike(first, *others):
    *exact, scores = memory_of(first)
    for other in others:
        assert memory_of(other) == (*exact, pytest.approx(scores, abs=1e-3))


def carry(source, target, chance=None):
    """Deliver the files that are longer at the source; with `chance`, only some, and cut short."""
    for file in source.iterdir():
        data, there = file.read_bytes(), target / file.name
        if len(data) > (there.stat().st_size if there.exists() else -1):
            if chance is None or chance.random() < 0.3:
                there.write_bytes(data)
            elif chance.random() < 0.6:
                there.write_bytes(data[: chance.randrange(len(data) + 1)])


@pytest.mark.parametrize("seed", range(4))
def test_three_homes_end_alike_whatever_the_order_and_the_carrier(machine, tmp_path, seed):
    chance, uses = random.Random(seed), {}
    homes = [machine(tmp_path / name) for name in "abc"]
    for _ in range(120):
        (home, other), skill = chance.sample(homes, 2), chance.choice(SKILLS)
        step = chance.choice(("use", "use", "rate", "choose", "sync", "sync", "carry", "carry"))
        if step == "use":
            use(home, skill)
            uses[skill] = uses.get(skill, 0) + 1
        elif step == "rate":
            home.call("rate", skill=skill, rating=chance.randint(1, 5))
        elif step == "choose":
            verb = chance.choice(("pin", "unpin", "block", "unblock"))
            home.ctl(verb, skill, *chance.choice([(), ("--dir", home.shop)]), status=None)
        elif step == "sync":
            home.call("sync")
        else:
            carry(home.folder, other.folder, chance)
        if chance.random() < 0.03:
            home.stop()
            home.start()
    for _ in range(2):
        for home in homes:
            home.call("sync")
            for other in homes:
                carry(home.folder, other.folder)
    assert [moved(home)[0] for home in homes] == [0, 0, 0]
    assert_alike(*homes)
    assert homes[0].uses() == uses and homes[0].call("sync")["machines"] == 3


@pytest.mark.real_daemon
def test_two_daemons_meet_through_git_with_no_conflict(machine, tmp_path):
    one, two = homes = machine(None), machine(None)
    one.git(tmp_path, "init", "-q", "--bare", "-b", "main", "origin.git")
    one.git(tmp_path, "clone", "-q", "origin.git", "one")
    one.git(tmp_path / "one", "commit", "-q", "--allow-empty", "-m", "Start")
    one.git(tmp_path / "one", "push", "-q", "origin", "HEAD:main")
    two.git(tmp_path, "clone", "-q", "origin.git", "two")
    one.folder, two.folder = tmp_path / "one", tmp_path / "two"
    for turn in range(3):
        for home, skill in zip(homes, SKILLS, strict=False):
            use(home, skill)
            home.ctl("rate", skill, turn + 1)
            home.ctl("sync", home.folder)
            home.git(home.folder, "add", "-A")
            home.git(home.folder, "commit", "-q", "-m", "Sync")
        for home in (one, two, one):
            home.git(home.folder, "pull", "-q", "--rebase", "origin", "main")
            home.git(home.folder, "push", "-q", "origin", "HEAD:main")
    assert [moved(home) for home in homes] == [(0, 2), (0, 2)]
    assert one.uses() == {"review": 3, "deploy": 3}
    assert_alike(one, two)


def test_the_first_use_says_what_goes_and_the_timer_does_the_rest(machine, tmp_path):
    one, two = machine(None), machine()
    assert "sync FOLDER" in one.ctl("sync", status=1).stderr
    assert "git remotes" in " ".join(one.ctl("sync", two.folder).stdout.split())
    assert "remotes" not in one.ctl("sync").stdout
    for home in (one, two):
        home.configure({"memory.rescore_interval": "0.1s"})
    use(one)
    wait_for(lambda: two.uses() == {"review": 1})
    assert f"Sync:         {two.folder}, last done" in two.ctl("status").stdout
    two.ctl("sync", "--off")
    assert two.call("status")["sync"] is None


def test_the_later_choice_wins_and_lifting_is_one_even_against_a_fast_clock(machine):
    one, two = machine(), machine()
    one.ctl("pin", "review", "deploy")
    one.ctl("block", "notes", "--dir", one.shop)
    assert (moved(one), moved(two)) == ((3, 0), (0, 3))
    assert memory_of(two)[2] >= {("review", "pin", "global"), ("notes", "block", "project")}
    ahead = {"choice": "pin", "skill": "lint", "at": time.time() + 400 * DAY}
    name = f"skillmem-{'a' * 12}-{'0' * 26}.jsonl"
    write_log(one.folder / name, [{"skillmem_sync": 1}, {"choice": ahead}])
    two.call("sync")
    two.ctl("unpin", "review", "lint")
    two.ctl("block", "deploy")
    two.call("sync")
    one.call("sync")
    assert memory_of(one)[2] == {("deploy", "block", "global"), ("notes", "block", "project")}


def test_a_purge_is_not_undone_and_is_for_that_machine_alone(machine):
    one, two = machine(), machine(history=[event(time.time() + DAY, "lint")])
    use(one, times=2)
    one.call("rate", skill="review", rating=5)
    one.call("sync")
    use(two, "deploy")
    one.call("purge")
    use(two, "notes")
    two.call("sync")
    for file in list(one.folder.iterdir()):
        shutil.copy(file, f"{file}.orig")
    one.call("sync")
    assert one.uses() == {"notes": 1} and not memory_of(one)[1]
    assert two.uses() == {"review": 2, "deploy": 1, "notes": 1, "lint": 1}
    assert "ahead of the clock" in told(two)


def test_only_identifiers_and_the_users_own_reasons_go_there(machine):
    home = machine(history=[event(kind="suggest")])
    home.call("rate_skill", name="review", rating=2, reason="PRIVATE-WORDS")
    home.call("rate", skill="deploy", rating=4, reason="quick")
    assert moved(home) == (2, 0)
    [text] = [file.read_text() for file in home.folder.iterdir()]
    assert "quick" in text and "PRIVATE-WORDS" not in text and "suggest" not in text


def test_the_same_history_on_both_and_an_archive_count_once(machine):
    old = [
        event(time.time() - days * DAY, kind=k) for days in (1, 200) for k in ("invoke", "error")
    ]
    one, two = machine(history=old), machine(history=old)
    use(one)
    one.call("import", path=one.call("export", path=one.root)["path"])
    write_log(one.paths.memory / "events.jsonl", [event(time.time() - 300 * DAY)])
    assert one.call("consolidate")["events_archived"] == 3
    assert (moved(one), moved(two)) == ((2, 0), (0, 2))
    assert len(one.call("events")) == len(two.call("events")) == 6


def test_a_cloned_home_is_another_machine(machine, make_home, tmp_path):
    one = machine()
    use(one)
    one.call("sync")
    use(one)
    one.stop()
    shutil.copytree(one.root, tmp_path / "clone", symlinks=True)
    clone = make_home(tmp_path / "clone")
    clone.shop = clone.root / "projects/shop"
    for home in (one, clone):
        use(home.start(), "deploy")
    for home in (one, clone, one):
        result = home.call("sync")
    assert one.uses() == {"review": 2, "deploy": 2} and result["machines"] == 2
    assert len(clone.call("events")) == 4
    assert_alike(one, clone)


def test_a_folder_that_goes_missing_or_empty_shows_and_loses_nothing(machine, tmp_path):
    one = machine()
    use(one)
    one.call("sync")
    shutil.rmtree(one.folder)
    use(one)
    assert str(one.folder) in one.ctl("sync", status=1).stderr
    assert "Cannot use the sync folder" in told(one) and not one.folder.exists()
    one.folder.mkdir()
    one.stop()
    one.start()
    wait_for(lambda: "lost all its files" in told(one))
    assert moved(one) == (2, 0) and "sync" not in told(one)
    assert machine().uses() == {"review": 2}
    assert "Cannot make" in one.ctl("sync", tmp_path / "no/drive", status=1).stderr
    assert one.call("status")["sync"]["folder"] == str(one.folder)


def test_a_read_only_folder_is_still_read(machine, monkeypatch):
    one, two = machine(), machine()
    use(one)
    use(two)
    one.call("sync")
    with monkeypatch.context() as patch:
        if os.geteuid() == 0:
            # No mode keeps root out.
            patch.setattr(os, "access", lambda path, mode: path != two.folder)
        two.folder.chmod(0o500)
        with pytest.raises(Refused, match="read-only"):
            two.call("sync")
        assert two.uses() == {"review": 2} and "read-only" in told(two)
        two.folder.chmod(0o700)
    assert (moved(two), moved(one)) == ((1, 0), (0, 1))


def test_a_conflicted_copy_counts_once_and_can_be_deleted(machine):
    one, two = machine(), machine()
    use(one)
    one.call("sync")
    [file] = one.folder.iterdir()
    copy = shutil.copy(file, file.with_name(f"{file.stem} (conflicted copy 2026-01-02).jsonl"))
    write_log(copy, [{"event": event(time.time(), "notes")}])
    assert moved(two) == (1, 2) and f"{copy} is a copy" in told(two)
    copy.unlink()
    assert (moved(one), moved(two)) == ((0, 1), (0, 0))
    assert one.uses() == two.uses() == {"review": 1, "notes": 1} and "copy" not in told(two)


@pytest.mark.parametrize(
    ("spoil", "arrive", "said"),
    [
        (lambda data: data[:-20], 2, ""),
        (lambda data: data[:-1], 3, ""),
        (lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"), 3, ""),
        (lambda data: data[:40] + bytes(40) + data[80:], 2, "damaged lines"),
        (lambda data: data.replace(b'sync":1', b'sync":9'), 0, "Upgrade skillmem"),
    ],
)
def test_a_spoilt_file_gives_what_it_can_and_the_rest_later(machine, tmp_path, spoil, arrive, said):
    one, two = machine(), machine(tmp_path / "other")
    use(one, times=3)
    one.call("sync")
    [file] = one.folder.iterdir()
    (two.folder / file.name).write_bytes(spoil(file.read_bytes()))
    (two.folder / "README.md").write_text("Not ours.")
    assert moved(two) == (0, arrive)
    assert said in told(two) and (file.name in told(two)) == bool(said)
    shutil.copy(file, two.folder)
    assert moved(two) == (0, 3 - arrive) and file.name not in told(two)


def test_what_our_own_file_loses_is_sent_again(machine):
    one = machine()
    use(one, times=3)
    one.call("sync")
    [file] = one.folder.iterdir()
    file.write_bytes(file.read_bytes()[:-20])
    assert moved(one) == (1, 0)
    assert machine().uses() == {"review": 3}


def test_a_damaged_index_is_named_and_can_be_deleted(machine):
    one = machine()
    use(one)
    one.call("sync")
    (index := one.paths.state / "sync.sqlite").write_bytes(b"rubbish" * 100)
    assert str(index) in one.ctl("sync", status=1).stderr
    index.unlink()
    assert moved(one) == (0, 0) and one.uses() == {"review": 1}


@pytest.mark.parametrize("whole_home", [False, True])
def test_export_and_import_carry_pins_and_blocks(machine, whole_home):
    one, two = machine(None), machine(None)
    one.ctl("pin", "review")
    one.ctl("block", "notes", "--dir", one.shop)
    file = one.call("export", path=one.root)["path"]
    source = one.paths.data if whole_home else file
    assert [two.json("import", source)["choices"] for _ in range(2)] == [2, 0]
    assert memory_of(two)[2] == {("review", "pin", "global"), ("notes", "block", "project")}
