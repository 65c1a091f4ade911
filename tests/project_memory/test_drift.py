import pytest

from skillmemd.errors import BadRequest
from skillmemd.project_memory.updates import Rewording
from skillmemd.project_memory.words import likeness, wording

LOGIN, UPLOAD = "Fix the flaky login test", "Fix the flaky upload test"
REDIS = "Should we move sessions to Redis?"
MONEY = "Money is stored in whole cents"


@pytest.fixture
def shop(shop):
    shop.update(threads=[LOGIN, UPLOAD, REDIS], decisions=[MONEY], active=["Painting the shed"])
    shop.run_to(10)
    return shop


def test_what_vanished_unresolved_comes_back_once(shop):
    for line in (LOGIN, MONEY, "Painting the shed"):
        shop.replace(f"- {line}\n", "")
    assert LOGIN in shop.problems()
    assert shop.cycle("Tidied.").restored == [LOGIN, MONEY]
    shop.run_to(21)
    threads, decisions = shop.read().split("## Decisions")
    assert threads.count(LOGIN) == 1 and f"- {LOGIN} (restored from t10)\n" in threads
    assert decisions.count(MONEY) == 1 and "shed" not in shop.read()
    assert shop.logs().count(f"Restored from a snapshot: {LOGIN}") == 1


def test_a_reworded_thread_is_not_doubled_nor_back_after_it_is_resolved(shop):
    shop.replace(REDIS, "Decide on Redis for session storage")
    shop.replace(f"- {LOGIN}\n- {UPLOAD}\n", "- Flaky tests: login and upload\n")
    assert shop.cycle("Compressed.").restored == []
    shop.update(resolve=["session storage"], reword=[Rewording(MONEY, "No floats for prices")])
    shop.run_to(21)
    assert not any(word in shop.read() for word in ("Redis", "cents", "restored"))


@pytest.mark.parametrize(
    "closed",
    ["[x] {}", "[X] {} - it was the clock", "~~{}~~", "{} (resolved)", "RESOLVED: {}", "✅ {}"],
)
def test_a_thread_resolved_by_hand_never_returns(shop, closed):
    shop.replace(LOGIN, closed.format(LOGIN))
    shop.replace(f"- {UPLOAD}\n", "")
    assert shop.cycle("Fixed.").restored == [UPLOAD]
    assert f"- {closed.format(LOGIN)}\n" in shop.read("resolved.md")
    (shop.memory / "state.md").unlink()
    shop.cycle("After a loss.")
    assert "login" not in shop.read() and UPLOAD in shop.read()


def test_a_line_added_to_resolved_md_or_moved_under_a_resolved_heading_closes_it(shop):
    shop.write(".memory/resolved.md", f"- {LOGIN}\n")
    shop.replace(f"- {LOGIN}\n", "")
    shop.replace(f"- {REDIS}\n", f"\n## Resolved\n- {REDIS}\n")
    assert shop.cycle("Closed two.").restored == []
    shop.replace(f"## Resolved\n- {REDIS}\n", "")
    assert shop.cycle("Tidied.").restored == []


def test_threads_and_decisions_in_a_models_own_layout_are_protected(shop):
    lines = [
        "**Open threads:** Which database for orders?",
        "- Pick an auth provider",
        "\n**Active:** Painting the fence\n\n## Recent shifts in direction",
        "- Decided to bill monthly",
        "- More focus on speed",
    ]
    shop.write(".memory/state-t10.md", "\n".join(["Task: 10\n", *lines, ""]))
    restored = shop.cycle("Carried on.").restored
    assert restored == [lines[0], "Pick an auth provider", "Decided to bill monthly"]
    assert shop.cycle("Again.").restored == []


def test_a_reopened_thread_is_protected_again(shop):
    shop.update(resolve=[LOGIN])
    shop.update(threads=[LOGIN])
    shop.run_to(20)
    shop.replace(f"- {LOGIN}\n", "")
    assert shop.cycle("Oops.").restored == [LOGIN]


def test_an_unclear_quote_changes_nothing(shop):
    before = shop.files()
    with pytest.raises(BadRequest, match="matches 2 lines"):
        shop.update(resolve=[REDIS, "flaky"], threads=["New"])
    assert shop.files() == before


def test_past_forty_lines_the_agent_is_asked_and_nothing_is_cut(shop):
    assert shop.cycle("Short.").notes == []
    shop.update(threads=[f"Thread number {number}" for number in range(40)])
    assert "compress" in shop.cycle("Long.").notes[0]
    assert shop.read().count("Thread number") == 40


def test_replaced_lines_are_kept_and_close_no_thread(shop):
    shop.update(active=[LOGIN], overview="A new overview.")
    shop.update(active=[])
    assert "Painting the shed" in shop.read("resolved.md")
    assert "## Overview\nA new overview.\n" in shop.read()
    shop.replace(f"- {LOGIN}\n", "")
    assert shop.cycle("Oops.").restored == [LOGIN]


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        (LOGIN, "The login test is still flaky on CI", True),
        ("Migrate the invoices table", "Invoice table migration (blocked on review)", True),
        ("Need to decide whether caching is worth it", "Is caching worth it?", True),
        ("决定是否使用缓存", "是否使用缓存还没有决定", True),
        (LOGIN, UPLOAD, False),
        ("Does JSON export need a test on Windows?", "Does Fuzzing need a test on Windows?", False),
        ("Review pull request 12", "Pull request 31 needs review", False),
        ("Migrate the invoices table", "Add an index to the users table", False),
    ],
)
def test_likeness(old, new, same):
    assert bool(likeness(wording(old), wording(new))) == same


@pytest.mark.parametrize("inner", ["### Resolved", "**Done:**"])
def test_a_new_or_restored_thread_is_not_put_among_the_resolved(shop, inner):
    shop.replace(f"- {REDIS}\n", f"\n{inner}\n- Buy paint\n")
    shop.update(threads=["Name the product"])
    shop.cycle("Carried on.")
    assert REDIS in shop.read() and "Name the product" in shop.read()


@pytest.mark.parametrize(
    "title", ["### Open questions\n", "**Open questions:**\n", "## Active decisions\n", "Shifts:\n"]
)
@pytest.mark.parametrize("below", ["- Painting the shed\n", "## Overview\n"])
def test_replacing_a_section_leaves_the_notes_of_another_kind_in_it(shop, title, below):
    shop.replace(below, f"{below}\n{title}- Mine alone\n")
    shop.update(active=["Mowing"], overview="New.")
    assert f"{title}- Mine alone\n" in shop.read() and "shed" not in shop.read()
    assert "## Overview\nNew.\n" in shop.read() and "- Mowing\n" in shop.read()


def test_replacing_a_section_leaves_a_thread_that_is_labelled_in_its_line(shop):
    shop.replace("- Painting the shed\n", "- **Open question:** Which colour?\n")
    shop.update(active=["Mowing"])
    assert "Which colour?" in shop.read()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Does JSON export need a test on Windows?", "Does Fuzzing need a test on Windows?"),
        ("Migrate the invoices table", "Invoice table migration (blocked on review)"),
    ],
)
def test_lines_that_once_stood_together_are_never_each_others_rewording(shop, first, second):
    shop.update(threads=[first])
    shop.run_to(20)
    shop.update(threads=[second])
    shop.replace(f"- {first}\n", "")
    assert first in shop.problems()
    assert shop.cycle(f"Thought about this: {first}").restored == [first]
