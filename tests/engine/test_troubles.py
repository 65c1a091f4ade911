import pytest

from skillmemd.agents.claude import Claude
from skillmemd.engine.troubles import Troubles
from skillmemd.errors import NewerFormat, SkillmemError
from skillmemd.tokens.feature import Feature
from tests.support import claude

pytestmark = pytest.mark.in_process


def problems(home):
    return home.call("status")["problems"]


def test_a_failure_shows_until_the_same_work_succeeds():
    troubles = Troubles()
    with troubles.catching("saving"):
        raise OSError(28, "No space left on device", "/data/file")
    with troubles.catching("reading"):
        pass
    [message] = troubles.messages()
    assert message.startswith("No space left on device at /data/file.")
    with troubles.catching("saving"):
        pass
    assert troubles.messages() == []


def test_only_a_passing_failure_expires_and_not_while_it_recurs():
    troubles = Troubles()

    def fail(key, error, **options):
        with troubles.catching(key, **options):
            raise error

    troubles.report("reported", "reported")
    fail("start", SkillmemError("start"), expires=False)
    fail("format", newer := NewerFormat("file", 2, 1))
    fail("once", SkillmemError("once"))
    for _ in range(3):
        fail("again", SkillmemError("again"))
        troubles.expire()
    assert troubles.messages() == ["reported", "start", str(newer), "again"]


def test_one_features_success_leaves_anothers_failure_standing(home, monkeypatch):
    async def refuse(*_):
        raise SkillmemError("The tokens are out of order.")

    home.add_skill("review")
    home.configure({"tokens.enabled": True})
    project = home.add_project("shop")
    home.start().call("memory_init", dir=project)
    with monkeypatch.context() as patch:
        patch.setattr(Feature, "on_hook", refuse)
        assert "memory_log" in claude.start_session(home, cwd=project), "memory did succeed"
    assert problems(home) == ["The tokens are out of order."]
    claude.start_session(home, cwd=project)
    assert problems(home) == []


def test_a_bug_in_a_hook_call_shows_until_that_call_succeeds(home, monkeypatch):
    home.add_skill("review")
    home.start()
    with monkeypatch.context() as patch:
        patch.setattr(Claude, "parse_hook", lambda *_: {}["a private prompt"])
        assert claude.prompt(home, "hello") == ""
    claude.use_skill(home, "review")
    [bug] = problems(home)
    assert "KeyError in the hook call claude UserPromptSubmit" in bug
    claude.prompt(home, "hello")
    assert problems(home) == []
    assert "event=bug" in home.log.read_text()
    # The fixture takes any bug in the log for a real one.
    home.log.write_text("")


@pytest.mark.parametrize("command", [("rate", "review", 5), ("pin", "review")], ids=lambda c: c[0])
def test_a_choice_that_the_agents_could_not_follow_fails_and_is_kept(home, command):
    home.add_skill("review")
    home.setup()
    (home.paths.state / "manifest.json").write_text("{ torn")
    refusal = home.ctl(*command, status=1).stderr
    assert "is saved, but not every agent has it yet" in refusal and "manifest.json" in refusal
    assert home.call("feedback") or home.call("scores")[0]["status"] == "pinned"
