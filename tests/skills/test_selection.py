"""Patterns and plugins' names, for `pin`, `block` and their opposites."""

import shutil

import pytest

pytestmark = pytest.mark.in_process


@pytest.fixture
def stocked(home):
    for name in ("go-tests", "go-lint", "odd[1]", "odd1"):
        home.add_skill(name)
    home.add_skill("go-release", extra="disable-model-invocation: true\n")
    home.add_plugin("office", dict.fromkeys(("docx", "xlsx", "go-slides")))
    home.add_plugin("design", dict.fromkeys(("design", "colours")))
    return home.start()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("office", "office:docx office:go-slides office:xlsx"),
        ("office@market", "office:docx office:go-slides office:xlsx"),
        ("OFFICE:?LSX", "office:xlsx"),
        ("go-*", "go-lint go-release go-tests office:go-slides"),
        ("design", "design:design"),
        ("design:*", "design:colours design:design"),
        ("odd[1]", "odd[1]"),
    ],
)
def test_what_an_argument_stands_for(stocked, typed, meant):
    assert stocked.json("block", typed)["blocked"] == meant.split()
    assert stocked.json("unblock", typed)["blocked"] == []


def test_pin_passes_over_what_no_model_may_load(stocked):
    assert stocked.json("pin", "go-*")["pinned"] == ["go-lint", "go-tests", "office:go-slides"]
    assert "disable-model-invocation" in stocked.ctl("pin", "go-rel*", status=1).stderr
    assert stocked.json("unpin", "office")["skills"] == ["office:go-slides"]


def test_a_pattern_with_more_skills_than_slots_pins_none(stocked):
    stocked.configure({"memory.working_memory_max": 2})
    assert "Nothing was pinned" in stocked.ctl("pin", "office", status=1).stderr
    assert stocked.json("unpin", "*")["pinned"] == []


def test_blocks_that_outlived_their_plugin_are_lifted_by_its_name(stocked):
    stocked.call("block", skills=["office", "go-lint"])
    shutil.rmtree(stocked.path / ".claude/plugins/cache/market/office")
    assert "office:docx" not in {row["skill_ref"] for row in stocked.call("skills")}
    assert stocked.json("unblock", "office")["blocked"] == ["go-lint"]


def test_no_match_changes_nothing_and_says_so(stocked):
    assert "No skill matches 'rust-*'" in stocked.ctl("block", "go-*", "rust-*", status=1).stderr
    assert "Did you mean 'office'" in stocked.ctl("block", "ofice", status=1).stderr
    assert "500 characters" in stocked.ctl("block", "*a" * 300, status=2).stderr
    assert stocked.json("unblock", "*")["blocked"] == []
