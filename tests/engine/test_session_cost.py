"""Sessions that come and go set off no work that would change nothing."""

import pytest

from skillmemd.core.renames import Likeness
from skillmemd.engine import saved_briefings
from skillmemd.engine.ranking import Ranking
from skillmemd.inject.injector import Injector
from skillmemd.inject.views import View
from skillmemd.routing import indexer
from skillmemd.routing.last_catalog import read_catalog
from skillmemd.skills import assembly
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


def test_opening_a_project_works_only_on_its_own_skills(home, monkeypatch):
    Chat(home, "elsewhere", cwd=home.add_project("blog")).start()
    home.call("index", wait=True)
    shop = home.add_project("shop")
    home.add_skill("ship-crates", "Sends crates by barge.", into=shop / ".claude/skills")
    worked_on, ranked_in = set(), []

    def watch(owner, name, note):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: note(*a) or original(*a, **k))

    watch(assembly, "_skill", lambda sources: worked_on.add(sources[0].ref))
    watch(indexer, "content_id", lambda ref, _: worked_on.add(ref))
    watch(Likeness, "of", lambda skill: worked_on.add(skill.ref))
    watch(Ranking, "leaders", lambda _, project, *more: ranked_in.append(project and project.root))
    chat = Chat(home, cwd=shop)
    chat.start()
    home.call("index", wait=True)
    assert worked_on == {"shop/ship-crates"}
    assert ranked_in == [str(shop)]
    found = home.call("search", query="barge", dir=shop)
    assert [row["skill_ref"] for row in found] == ["shop/ship-crates"]
    assert {"shop/ship-crates", "go-tests"} < {s.ref for s in read_catalog(home.paths).skills()}


def test_an_agent_with_few_skills_is_not_asked_about_each_of_the_others(home, monkeypatch):
    Chat(home, "first").start()
    asked, standing = [], View.standing
    monkeypatch.setattr(View, "standing", lambda *a: asked.append(a[0].agent.name) or standing(*a))
    Chat(home, cwd=home.add_project("shop")).start()
    assert "codex" not in asked
    home.call("pin", skill="go-tests")
    assert "codex" in asked
