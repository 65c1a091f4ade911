"""Sessions that come and go set off no work that would change nothing."""

import pytest

from skillmemd.engine import saved_briefings
from skillmemd.inject.injector import Injector
from tests.routing.library import Chat, stock

pytestmark = pytest.mark.in_process


@pytest.fixture
def home(home):
    for folder in (".claude", ".codex"):
        (home.path / folder).mkdir()
    stock(home, into=".claude/skills")
    home.configure({"memory.working_memory_max": 1})
    home.setup()
    return home


def test_a_live_session_that_pays_for_changes_causes_no_passes(home, monkeypatch):
    Chat(home, "stays", agent="codex").start()
    passes, apply = [], Injector.apply
    monkeypatch.setattr(Injector, "apply", lambda *a, **k: passes.append(a) or apply(*a, **k))
    for name in "abc":
        Chat(home, name).start()
        Chat(home, name).event("SessionEnd")
    Chat(home, "last").start()
    assert passes == []
    home.call("pin", skill="go-tests")
    assert passes


def test_a_large_library_still_saves_the_briefing_after_a_command(home, monkeypatch):
    monkeypatch.setattr(saved_briefings, "_MOST_SKILLS_FOLLOWED", 1)
    for name in ("go-tests", "pdf-forms"):
        home.call("pin", skill=name)
        assert f"- {name}" in (home.paths.briefings / "claude-SessionStart").read_text()
        home.call("unpin", skill=name)
