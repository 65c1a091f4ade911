"""Control tokens with real Claude Code, judged by what the model and the server received."""

import json
import shlex

from tests.support.home import BIN
from tests.support.waiting import wait_for
from tests.tokens.fakes import fake
from tests.tokens.postgres import running_postgres
from tests.tokens.stand_in import running_stand_in
from tests.tokens.vaults import files_holding, keys, with_tokens

SECRET = fake("anthropic")
KEY = "env:ANTHROPIC_API_KEY"
ALLOWED = ("--", "--allowedTools", "Bash", "mcp__skillmem")


def mcp(tool, **arguments):
    return "--step", json.dumps({"tool": f"mcp__skillmem__{tool}", "args": arguments})


def test_a_key_seen_once_outlives_the_session_and_the_daemon(rig, home):
    with running_postgres() as postgres, running_stand_in(postgres.new_database()) as server:
        with_tokens(home, capture=True, server=server).add_skill("deploy")
        shop = home.add_project("shop", {"notes.txt": f"ANTHROPIC_API_KEY={SECRET}\n"})
        home.start().setup()

        steps = ("--use-skill", "deploy", "--shell", "cat notes.txt")
        first = rig.run("claude", home, shop, "look around", *steps, *ALLOWED)
        assert SECRET in first.last
        wait_for(lambda: KEY in keys(home, dir=shop), timeout=120)
        (shop / "notes.txt").unlink()
        home.stop()
        home.start()
        home.call("tokens_stats")

        ctl = shlex.join(["env", f"SKILLMEM_HOME={home.paths.data}", str(BIN / "skillmemctl")])
        steps = (
            *mcp("list_tokens_by_type", token_type="api_key"),
            *mcp("get_control_token", key=KEY),
            *("--shell", f"{ctl} tokens run K={KEY} -- sh -c 'printenv K > received.txt'"),
        )
        second = rig.run("claude", home, shop, "carry on", *steps, *ALLOWED)
        assert f"{KEY} (api_key, from tool output)" in second.first
        assert "if you need it): deploy." in second.first
        assert f"- {KEY} (active)" in second.last and "The value is masked" in second.last
        assert SECRET not in second.last
        assert (shop / "received.txt").read_text() == f"{SECRET}\n"

        home.ctl("tokens", "verify", KEY, cwd=shop, input=SECRET)
        steps = (
            *mcp(
                "revoke_control_token",
                token_id=home.json("tokens", "get", KEY, cwd=shop)["token_id"],
            ),
            *("--shell", "cat received.txt"),
            *mcp("verify_control_token", key=KEY, value=SECRET),
        )
        assert "Verification failed" in rig.run("claude", home, shop, "end", *steps, *ALLOWED).last
        home.ctl("tokens", "verify", KEY, cwd=shop, input=SECRET, status=1)
        assert keys(home, dir=shop, category="credential") == []
        home.ctl("tokens", "sync")
        home.stop()

        standing = "select standing from skillmem_tokens where category = 'credential'"
        assert server.sql(standing) == [(1,)]
        assert not any(SECRET in request for request in server.requests)
    # Claude Code's own transcripts hold the key, since a tool printed it.
    holders = files_holding(SECRET, home.paths.data, home.path)
    assert holders and all(home.path / ".claude/projects" in path.parents for path in holders)
    assert SECRET not in home.log.read_text()


def test_a_key_shown_by_a_command_that_fails(rig, home):
    shop = home.add_project("shop", {"notes.txt": f"ANTHROPIC_API_KEY={SECRET}\n"})
    with_tokens(home, capture=True).start().setup()
    rig.run("claude", home, shop, "look around", "--shell", "cat notes.txt missing", *ALLOWED)
    assert wait_for(lambda: keys(home, dir=shop)) == [KEY]
