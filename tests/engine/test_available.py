"""Skills that the user lacks: `search --available`, and what `recommend` names of them."""

import json

import pytest

from tests.support import claude
from tests.support.marketplace import add_marketplace
from tests.support.waiting import wait_for

pytestmark = pytest.mark.in_process

PLUGINS = {
    "gopher": {
        "go-tests": "Write table-driven tests for Go packages.",
        "go-modules": "Upgrade and vendor Go modules.",
    },
    "frontend": {"react-hooks": "Write custom React hooks."},
}


def found(home, query, **options):
    return home.json("search", "--available", query, **options)


def test_marketplaces_and_plugins_that_are_off_are_searched(home):
    remote = {"source": "github", "repo": "example/charts"}
    entry = {"name": "charts", "source": remote, "description": "Draws pie charts."}
    add_marketplace(home, PLUGINS, entries=[entry])
    home.add_plugin("office", {"slides": "Makes slide decks."}, on=False)
    home.add_plugin("mail", {"inbox": "Sorts the inbox."})
    home.start()
    assert not (home.paths.cache / "available").exists()
    row = found(home, "table-driven tests")[0]
    assert (row["name"], row["source"]) == ("go-tests", "gopher@bazaar")
    assert row["command"] == "claude plugin install gopher@bazaar"
    lines = (f"- gopher:{name}: {text}\n" for name, text in PLUGINS["gopher"].items())
    assert row["characters"] == sum(map(len, lines))
    assert found(home, "slide decks")[0]["command"] == "claude plugin enable office@market"
    assert [(row["name"], row["characters"]) for row in found(home, "pie")] == [("charts", None)]
    assert found(home, "inbox") == home.call("search", query="table-driven tests") == []
    text = home.ctl("search", "--available", "write", "--limit", "2").stdout
    assert text.count("  claude plugin install ") == 2
    assert "plugin enable office" in home.ctl("why", "x", "--skill", "slides").stdout


def test_their_text_reaches_no_model(home):
    add_marketplace(home, PLUGINS)
    home.add_skill("own")
    home.setup()
    assert found(home, "table-driven tests for Go packages")
    told = claude.start_session(home) + claude.prompt(home, "table-driven tests for Go packages")
    assert "go-tests" not in told
    assert [row["skill_ref"] for row in home.call("skills")] == ["own"]


def test_an_updated_marketplace_is_seen_at_once(home):
    market = add_marketplace(home, PLUGINS)
    assert found(home.start(), "profiling") == []
    home.add_skill("go-pprof", "Profiling of Go programs.", into=market / "gopher/skills")
    assert [row["name"] for row in found(home, "profiling")] == ["go-pprof"]


def test_a_plugin_that_is_off_in_one_project(home):
    home.add_plugin("office", {"slides": "Makes slide decks."})
    off = json.dumps({"enabledPlugins": {"office@market": False}})
    shop = home.add_project("shop", {".claude/settings.local.json": off})
    assert found(home.start(), "slide") == []
    assert [row["name"] for row in found(home, "slide", cwd=shop)] == ["slides"]


def test_a_careless_or_hostile_marketplace(home):
    outside = home.add_skill("secret", "Write things.", into=home.root / "outside/skills")
    entries = [
        *(None, 7, {}, {"name": "gone", "source": "./gone"}, {"name": "nul", "source": "./\0"}),
        {"name": "up", "source": "../outside"},
        {"name": "absolute", "source": str(outside.parents[2])},
        {"name": "x; touch y", "source": "./gopher"},
        {"name": "--help", "source": "./gopher"},
    ]
    market = add_marketplace(home, {"loud": {"bell": "Write \x1b[2J bells."}}, entries=entries)
    home.add_skill("go-tests", "Write tests.", into=market / "gopher/skills")
    assert [row["source"] for row in found(home.start(), "write")] == ["loud@bazaar"]
    assert "\x1b" not in home.ctl("search", "--available", "write").stdout
    (market / ".claude-plugin/marketplace.json").write_text("{")
    assert "Nothing matches" in home.ctl("search", "--available", "write").stdout


def test_the_command_is_for_the_agents_own_folder(home):
    add_marketplace(home, PLUGINS)
    (home.path / ".claude").rename(home.path / "my work")
    home.configure({"agents.claude.home": "~/my work"})
    command = found(home.start(), "hooks")[0]["command"]
    assert command.startswith(f"CLAUDE_CONFIG_DIR='{home.path}/my work' claude plugin install")


def lacking(home, project):
    return [row for row in home.json("recommend", cwd=project) if "you lack" in row["reason"]]


def test_recommend_names_three_at_most_that_fit_and_that_nothing_covers(home):
    subjects = ("profiling", "fuzzing", "linting", "releasing")
    more = {name: {f"golang-{name}": f"{name.title()} of Go programs."} for name in subjects}
    add_marketplace(home, more | PLUGINS)
    home.add_skill("pprof", "Profiling of Go programs, in golang.")
    shop = home.add_project("shop", {"go.mod": "module shop\n"})
    home.start().call("focus", dir=shop)
    home.call("consolidate")
    assert not (home.paths.cache / "available").exists()
    rows = lacking(home, shop)
    assert len(rows) == 3
    for row in rows:
        assert row["source"] not in ("profiling@bazaar", "frontend@bazaar")
        assert row["command"] == f"claude plugin install {row['source']}"
        assert row["characters"] > 0 and "programs" not in json.dumps(row)
    assert rows[0]["source"] in home.ctl("recommend", cwd=shop).stdout
    assert lacking(home, home.add_project("notes")) == []


def test_what_tidy_turned_off_is_not_recommended_until_a_prompt_wants_it(home):
    for number in range(30):
        home.add_skill(f"own-{number}")
    home.add_plugin("gopher", PLUGINS["gopher"])
    shop = home.add_project("shop", {"go.mod": "module shop\n"})
    home.setup()
    home.call("emit", skill="own-0", agent="claude")
    assert "gopher" in [step["target"] for step in home.json("tidy", "--yes")]
    assert lacking(home, shop) == []
    asked = {"session_id": "s", "cwd": shop, "prompt": "write table-driven tests for Go packages"}
    reply = json.loads(wait_for(lambda: home.hook("claude", "UserPromptSubmit", asked)))
    assert "tidy --undo" in reply.pop("systemMessage") and "go-tests" not in json.dumps(reply)
