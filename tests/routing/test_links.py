"""After a skill loads, the model hears of those that it calls for."""

import json

import pytest

from skillmemd.routing.wording import LINKED
from tests.routing.library import PROMPTS, SKILLS, Chat, offered, stock
from tests.support.waiting import wait_for

pytestmark = pytest.mark.in_process

CALLED = ["go-tests", "car-repair", "pdf-forms", "helm-charts", "css-layout", "bread-baking"]
#: `go-tests` is the set, and `car-repair` is blocked.
NEWS = ["pdf-forms", "helm-charts", "css-layout"]


@pytest.fixture
def ready(home):
    def start(agent="claude", **routing):
        folder = f".{agent}/skills"
        stock(home, folder)
        home.add_skill("ship-it", body=" ".join(f"Use `{name}`." for name in CALLED), into=folder)
        home.configure({"memory.working_memory_max": 1, "memory.adaptive_inject": True})
        home.configure({f"routing.{key}": value for key, value in routing.items()})
        home.start().ctl("pin", "go-tests")
        home.ctl("block", "car-repair")
        home.setup()
        chat = Chat(home, agent=agent)
        chat.start()
        return chat

    return start


def test_three_that_are_news_are_offered_once_and_logged(ready, home):
    chat = ready()
    said = chat.load("ship-it")
    assert said.startswith(LINKED) and offered(said) == NEWS and SKILLS["pdf-forms"] in said
    assert chat.load("ship-it") == chat.say(PROMPTS["pdf-forms"]) == ""
    wait_for(lambda: len(home.call("events", kind="suggest")) == len(NEWS))


def test_a_loaded_skill_is_offered_neither_as_a_link_nor_for_a_prompt(ready):
    chat = ready()
    assert chat.load("pdf-forms") == chat.say(PROMPTS["pdf-forms"]) == ""
    assert offered(chat.load("ship-it")) == CALLED[3:]


def test_a_typed_skill_brings_its_links_and_no_other(ready):
    assert offered(ready().say(f"/ship-it {PROMPTS['sql-migrations']}")) == NEWS


def test_a_subagents_load_tells_the_main_model_nothing(ready):
    chat = ready()
    load = {"tool_name": "Skill", "tool_input": {"skill": "ship-it"}, "agent_id": "a1"}
    assert offered(chat.event("PostToolUse", **load)) == NEWS
    assert offered(chat.load("ship-it")) == NEWS


def test_a_load_through_mcp_ends_with_the_links(ready, home):
    ready("gemini")
    load = {"name": "ship-it", "agent": "gemini", "dir": home.path}
    assert home.call("load_skill", file="SKILL.md", **load)["calls_for"] == ""
    assert offered(home.call("load_skill", **load)["calls_for"]) == NEWS


def test_nothing_counts_as_told_where_the_agent_drops_the_reply(ready, home):
    chat = ready("openclaw")
    path = home.path / ".openclaw/skills/ship-it/SKILL.md"
    read = {**chat.common, "tool_name": "read", "tool_input": {"path": str(path)}}
    assert home.hook("openclaw", "after_tool", json.dumps(read).encode()) == ""
    wait_for(lambda: home.uses() == {"ship-it": 1})


def test_no_links_with_routing_off(ready):
    assert ready(enabled=False).load("ship-it") == ""


def test_a_skill_named_only_as_an_example_is_not_offered(ready, home):
    body = "Name a skill (e.g. `pdf-forms`). Then use `helm-charts`."
    home.add_skill("ask-around", body=body)
    assert offered(ready().load("ask-around")) == ["helm-charts"]
