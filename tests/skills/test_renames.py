"""A renamed skill keeps its uses, ratings, pin and block, and no other skill gets them."""

import shutil

import pytest

from skillmemd.core.renames import Likeness, find_renames
from tests.skills.test_lost_skills import check

pytestmark = pytest.mark.in_process


def rename(file, name):
    return file.parent.rename(file.parent.with_name(name)) / file.name


def statuses(home, **request):
    return {row["skill_ref"]: row["status"] for row in home.call("scores", **request)}


@pytest.mark.parametrize("running", [True, False])
def test_uses_ratings_pin_and_block_follow(home, running):
    mail, noisy = home.add_skill("mail-sequence"), home.add_skill("noisy")
    home.start()
    for _ in range(2):
        home.call("emit", skill="mail-sequence")
    home.call("rate", skill="mail-sequence", rating=5)
    home.call("pin", skill="mail-sequence")
    home.call("block", skill="noisy")
    if not running:
        home.stop()
    mail = rename(mail, "mails")
    mail.write_text(mail.read_text().replace("name: mail-sequence", "name: mails"))
    rename(noisy, "loud")
    for _ in range(2):
        if not home.pid():
            home.start()
        home.call("skills")
        assert home.uses() == {"mails": 2}
        assert statuses(home) == {"mails": "pinned", "loud": "blocked"}
        assert len(home.call("events", skill="mails")) == 2
        assert home.call("explain", skill="mails")["feedback_boost"] == 1
        assert check(home, "orphaned choices") == ""
        home.stop()
    assert "mails" not in (home.paths.memory / "events.jsonl").read_text()


def test_a_chain_of_renames_and_a_new_skill_under_the_old_name(home):
    file = home.add_skill("first")
    home.start()
    for number, name in enumerate(("second", "first", "third"), 1):
        home.call("emit", skill=file.parent.name)
        file = rename(file, name)
        home.call("skills")
        assert home.uses() == {name: number}
    home.add_skill("first", "Something else.", body="Another body.")
    home.call("skills")
    home.call("emit", skill="first")
    home.stop()
    (home.paths.memory / "checkpoint.bin").unlink()
    assert home.start().uses() == {"third": 3, "first": 1}


def test_a_projects_own_skill_follows_within_its_project(home):
    shop = home.add_project("shop")
    (home.path / ".claude").mkdir()
    file = home.add_skill("ship", into=shop / ".claude/skills")
    home.start().call("emit", skill="ship", dir=shop)
    rename(file, "release")
    home.call("skills", dir=shop)
    assert home.uses() == {"shop/release": 1}


def test_another_skill_inherits_nothing_and_doctor_names_the_orphaned_pin(home):
    file = home.add_skill("old", body="Body.")
    home.start().call("emit", skill="old")
    home.call("pin", skill="old")
    shutil.rmtree(file.parent)
    home.add_skill("new", body="Body.")
    home.call("skills")
    assert home.uses() == {"old": 1}
    assert "`skillmemctl unpin old`" in check(home, "orphaned choices")
    home.ctl("unpin", "old")
    assert check(home, "orphaned choices") == ""


def test_only_a_lone_newcomer_in_the_same_place_is_an_heir():
    same = Likeness("", 1, 2, 3, True)

    def found(arrivals, like=same):
        known = {"old": same} | dict.fromkeys(arrivals, like)
        return find_renames(known, arrivals, {"old": 10} | arrivals, now=100_000)

    assert found({"new": 99_999}) == {"old": "new"}
    assert found({"new": 99_999}, Likeness("", 4, 5, 3, True)) == {"old": "new"}
    assert found({"new": 99_999}, Likeness("kit:", 1, 2, 3, True)) == {}
    assert found({"new": 99_999, "twin": 99_999}) == {}
    assert found({"copy": 20}) == {}
