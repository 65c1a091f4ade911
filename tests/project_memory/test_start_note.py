import pytest

from skillmemd.project_memory.start_note import LIMIT, start_note
from tests.project_memory.project import SECRET

BASE = "knowledge-base.md"


def test_a_fresh_memory_says_only_what_the_repository_does(repository):
    notes = start_note(repository.root).split("repository-notes>")[1]
    assert notes == "\nOverview:\n- Shop sells bicycle parts online. It runs on one server.\n</"


def test_after_many_tasks_the_newest_come_first(shop):
    shop.update(active=["The first day's work"], threads=["Pick a queue"])
    for number in range(2, 27):
        shop.update(decisions=[f"Rule {number} holds, {'since it must ' * 20}"])
        shop.cycle(f"Finished part {number}.")
    note = start_note(shop.root)
    wanted = ("part 26.", "part 24.", "Pick a queue", "Rule 26 ", "Rule 20 ", "bicycle")
    assert [note.index(text) for text in wanted] == sorted(map(note.index, wanted))
    assert len(note) <= LIMIT and "cut short" in note and "first day" not in note
    assert "## Active work\n- Last task (26): Finished part 26.\n\n" in shop.read()
    assert "first day" in shop.read("resolved.md")


def test_notes_in_a_layout_of_ones_own_are_given_too(shop):
    shop.write(".memory/state.md", "Task: 1\n\nLoose words.\n\n## Gotchas\n- Never on Fridays\n")
    assert "Notes:\n- Loose words.\nGotchas:\n- Never on Fridays\n" in start_note(shop.root)


def test_the_last_tasks_are_found_in_every_sub_project(mono):
    for name in ("api", "web", "."):
        mono.cycle(f"Worked on {name}", sub_project=name)
    tasks = [
        line.rpartition(" ")[2] for line in start_note(mono.root).split("\n") if "Worked" in line
    ]
    assert tasks == [".", "web", "api"]


def test_a_state_that_stays_too_long_loses_its_oldest_decisions_to_the_knowledge_base(repository):
    shop = repository
    shop.know("Money", approach="Whole cents.")
    shop.update(decisions=[f"Rule {number} holds" for number in range(20)])
    shop.run_to(10)
    shop.update(decisions=[f"Rule {number} holds" for number in range(20, 30)])
    shop.commit()
    shop.write("tax.py", "1")
    assert "compress" in shop.end_turn().notes[0] and shop.status() == "?? tax.py\n"

    assert "Moved" in shop.cycle("Did not compress.").notes[0]
    shop.run_to(21)
    assert len(shop.read().splitlines()) <= 40 and "Rule 29 " in shop.read()
    assert "- Rule 0 holds\n" in shop.read(BASE) and shop.problems() == ""
    both = shop.read() + shop.read(BASE)
    assert all(both.count(text) == 1 for text in ("cents", *(f"- Rule {n} " for n in range(30))))


def test_an_agent_that_compresses_the_state_has_nothing_filed(shop):
    shop.update(decisions=[f"Rule {number} holds" for number in range(30)])
    shop.update(resolve=[f"Rule {number} holds" for number in range(20, 30)])
    assert "Rule 0 " in shop.read() and "Rule" not in shop.read(BASE)


@pytest.mark.parametrize("filler", ["", "I changed some lines. " * 200])
def test_an_excerpt_keeps_the_decision_and_the_next_step(shop, filler):
    reply = (
        f"## Done\nI chose **JSON**.\n\n```\nprint('code')\n```\n{filler}\n"
        f"- It uses {SECRET}\n- Next step: test it on Windows"
    )
    assert not shop.end_turn(reply=reply).counted
    shop.write("tax.py", "1")
    entry = shop.end_turn(reply=reply).entry
    assert "I chose JSON." in entry and entry.endswith("Next step: test it on Windows.")
    assert len(entry) < 520 and "print" not in entry and SECRET[4:] not in entry
    assert "Next step" in start_note(shop.root)


def test_a_later_commit_of_logged_work_is_told_with_its_task(repository):
    repository.write("tax.py", "1")
    repository.end_turn()
    repository.commit("Add sales tax")
    assert not repository.end_turn().counted
    assert "Added `tax.py`. Committed: Add sales tax.\n" in start_note(repository.root)
