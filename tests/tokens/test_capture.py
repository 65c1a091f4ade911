"""Capture, skill tracking and recovery, through a real daemon's hooks."""

import json
import shutil

import anyio
import msgspec
import psutil
import pytest

from skillmemd.errors import SkillmemError
from skillmemd.tokens import capture as capturing
from skillmemd.tokens.capturing import Capturing
from skillmemd.tokens.feature import Feature
from skillmemd.tokens.project_tokens import ProjectTokens
from skillmemd.tokens.record import Provenance
from skillmemd.tokens.recovery import recall
from skillmemd.tokens.tracking import track
from tests.support import claude
from tests.support.waiting import wait_for
from tests.tokens.fakes import fake
from tests.tokens.vaults import files_holding, keys, put, revealed, store, with_tokens

SECRET, OTHER = fake("anthropic", 1), fake("anthropic", 2)


@pytest.fixture
def shop(home):
    return home.add_project("shop")


@pytest.fixture
def on(home, scanner_cache):
    shutil.copytree(scanner_cache, home.paths.cache / "scanner")
    return with_tokens(home, capture=True).start()


@pytest.fixture
def see(tokens, evaluate):
    def see(text, source="tool_output"):
        capturing.capture(tokens, evaluate(text, source), Provenance(source, "discovered"))
        return {token.key: token.value for token in tokens.select({})}

    return see


def tool(home, cwd, *, command="env", output=None, name="Bash"):
    payload = {
        "session_id": "s1",
        "cwd": cwd,
        "tool_name": name,
        "tool_input": {"command": command},
    }
    if output is None:
        return home.hook("claude", "PreToolUse", payload)
    return home.hook("claude", "PostToolUse", payload | {"tool_response": {"stdout": output}})


def test_two_keys_of_one_vendor_are_both_kept_once(see):
    see(f"{SECRET} {OTHER} {SECRET}")
    assert sorted(see(f"{OTHER}\nKEY={SECRET}").values()) == sorted([SECRET, OTHER])


@pytest.mark.parametrize("source", ["prompt", "tool_output"])
@pytest.mark.parametrize("everywhere", [False, True])
def test_a_captured_token_never_replaces_or_hides_a_stored_one(tokens, see, source, everywhere):
    put(tokens, "env:API_KEY", SECRET, everywhere=everywhere)
    assert OTHER in see(f"API_KEY={OTHER}", source).values()
    assert tokens.find("env:API_KEY").value == SECRET


def test_a_token_stored_later_as_global_beats_a_captured_one(tokens, see):
    see(f"API_KEY={OTHER}")
    put(tokens, "env:API_KEY", SECRET, everywhere=True)
    assert tokens.find("env:API_KEY").value == SECRET


def test_only_the_users_own_words_update_a_captured_token(tokens, see):
    see(f"API_KEY={SECRET}")
    assert see(f"API_KEY={OTHER}")["env:API_KEY"] == SECRET
    for value in ("30s", "45s", "30s", "30s"):
        assert see(f"set the timeout to {value}", "prompt")["config:timeout"] == value
    assert [token.value for token in tokens.lineage("config:timeout")] == ["30s", "45s", "30s"]


@pytest.mark.parametrize("text", [SECRET, "my address is ops@acme.test"], ids=["key", "email"])
def test_what_was_revoked_or_erased_is_not_captured_again(tokens, see, text):
    (key,) = see(text, "prompt")
    tokens.revoke(key, by="user")
    assert see(text, "prompt") == {}
    tokens.erase(key)
    assert see(text, "prompt") == {}


def test_a_stored_password_is_not_kept_again_unmasked(tokens, see):
    put(tokens, "door", "sesame", "password")
    assert see("set the greeting to sesame", "prompt") == {"door": "sesame"}


def test_a_flood_is_bounded(see, monkeypatch):
    monkeypatch.setattr(capturing, "MAX_CAPTURED", 200)
    assert len(see("\n".join(fake("github", number) for number in range(300)))) == 200
    with pytest.raises(SkillmemError, match="erase"):
        see(SECRET)


def test_prompts_and_both_sides_of_a_tool_call_are_captured(on, shop):
    claude.prompt(on, "my email is ops@acme.test", cwd=shop)
    tool(on, shop, command=f"export LLM_KEY={SECRET}")
    tool(on, shop, output=f"PATH=/usr/local/bin\nANTHROPIC_API_KEY={OTHER}\n")
    tool(on, shop, command=fake("github"), name="mcp__skillmem__verify_control_token")
    found = {t["provenance"]["source"]: t for t in on.call("tokens_list", dir=shop)}
    assert {source: revealed(on, t["key"], dir=shop) for source, t in found.items()} == {
        "prompt": "ops@acme.test",
        "tool_input": SECRET,
        "tool_output": OTHER,
    }
    assert len(keys(on, dir=shop)) == 3
    told = found["tool_output"]["provenance"]
    assert (told["agent"], told["tool"], told["session"]) == ("claude", "Bash", "s1")
    assert keys(on, dir=on.add_project("blog")) == keys(on) == []
    on.stop()
    assert [files_holding(text, on.root) for text in (SECRET, OTHER, "ops@acme")] == [[]] * 3


def test_each_switch_stops_its_part(on, shop):
    def sources_after(changes, seed):
        on.configure(changes)
        before = keys(on, dir=shop)
        claude.prompt(on, fake("github", seed), cwd=shop)
        tool(on, shop, output=fake("gitlab", seed))
        listed = on.call("tokens_list", dir=shop)
        return {t["provenance"]["source"] for t in listed if t["key"] not in before}

    assert sources_after({"tokens.auto_persist_enabled": False}, 1) == set()
    assert psutil.Process(on.pid()).children() == []
    assert sources_after({"tokens.auto_persist_enabled": True, "memory.enabled": False}, 2) == set()
    assert sources_after({"memory.enabled": True, "tokens.persist_on_message": False}, 3) == {
        "tool_output"
    }
    changes = {"tokens.persist_on_message": True, "tokens.persist_on_tool_use": False}
    assert sources_after(changes, 4) == {"prompt"}
    assert sources_after({"tokens.min_confidence_threshold": 0.99}, 5) == set()


def test_outside_a_project_a_captured_token_stays_with_its_folder(on, shop):
    claude.prompt(on, SECRET, cwd=on.path)
    assert (keys(on, dir=on.path), keys(on, dir=shop)) == (["anthropic:api_key"], [])


def test_a_ten_megabyte_result_is_read_at_both_ends(on, shop):
    filler = "a line of a long build log\n" * 200_000
    tool(on, shop, output=f"{SECRET}\n{filler}{fake('github')}\n{filler}{OTHER}")
    found = wait_for(lambda: keys(on, dir=shop), timeout=120)
    assert {revealed(on, key, dir=shop) for key in found} == {SECRET, OTHER}


def test_the_scanner_restarts_and_ends_with_its_daemon(on, shop):
    def scanner_after(secret, count):
        claude.prompt(on, secret, cwd=shop)
        assert len(keys(on, dir=shop)) == count
        (scanner,) = psutil.Process(on.pid()).children()
        return scanner

    def ended(process):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE

    first = scanner_after(SECRET, 1)
    first.kill()
    wait_for(lambda: not first.is_running())
    second = scanner_after(OTHER, 2)
    on.kill()
    wait_for(lambda: ended(second))


def test_a_sessions_repeat_sightings_are_consolidated_at_its_end(on, shop):
    def metadata():
        return on.call("tokens_list", dir=shop)[0]["metadata"]

    for _ in range(3):
        tool(on, shop, output=SECRET)
    assert metadata() == {}
    claude.end_session(on, cwd=shop)
    assert wait_for(metadata)["times_seen"] == 3


def note_at_start(home, *args, **options):
    """On a busy machine, the note may miss the start and come with the first prompt."""
    home.call("tokens_stats")
    return wait_for(lambda: claude.start_session(home, *args, **options))


def test_skills_are_tracked_and_recalled_without_values(home, shop):
    with_tokens(home).configure({"routing.enabled": False})
    files = {name: home.add_skill(name) for name in ("alpha", "beta", "gamma")}
    home.start()
    store(home, "stripe", SECRET, dir=shop)
    store(home, "docs", "/srv/handbook", "file_path")
    claude.use_skill(home, "alpha", "s1", shop)
    claude.use_skill(home, "beta", "s2", shop)
    claude.use_skill(home, "no-such-skill", "s2", shop)
    home.call("emit", skill="gamma", dir=shop)
    wanted = [f"skill:{kind}:{name}" for kind in ("activated", "folder") for name in files]
    assert keys(home, dir=shop, category="capability") == wanted
    folder = home.call("tokens_get", key="skill:folder:alpha", dir=shop)
    assert (folder["value"], folder["token_type"]) == (str(files["alpha"].parent), "skill_id")
    assert folder["tags"] == ["skill", "dynamic_import", "alpha"]

    home.kill()
    home.start()
    home.call("block", skills=["gamma"])
    fresh = note_at_start(home, "s3", shop)
    assert all(word in fresh for word in ("alpha", "beta", "stripe (api_key)", "docs"))
    assert not any(word in fresh for word in (SECRET, "/srv/handbook", "gamma"))
    assert "stripe" not in claude.prompt(home, "hello", "s3", shop)
    compacted = note_at_start(home, "s1", shop, source="compact")
    assert "alpha" in compacted and "beta" not in compacted
    other = note_at_start(home, "s4", home.add_project("blog"))
    assert "docs" in other and "stripe" not in other and "alpha" not in other


@pytest.mark.in_process
def test_an_answer_about_tokens_waits_for_a_skill_that_is_being_tracked(home, monkeypatch):
    track, caught_up, asked = Feature._track, Capturing.caught_up, anyio.Event()

    async def track_once_asked(*args):
        await asked.wait()
        await anyio.wait_all_tasks_blocked()
        await track(*args)

    monkeypatch.setattr(Feature, "_track", track_once_asked)
    with_tokens(home).add_skill("alpha")
    store(home.start(), "docs", "/srv/handbook", "file_path")
    home.call("emit", skill="alpha")
    monkeypatch.setattr(Capturing, "caught_up", lambda self: asked.set() or caught_up(self))
    assert keys(home, category="capability") == ["skill:activated:alpha", "skill:folder:alpha"]


def test_the_note_names_each_skill_once_and_no_key_that_is_hidden(tokens):
    for where in (ProjectTokens(tokens.vault, [], tokens.now), tokens):
        track(where, "deploy", f"/skills/{where.project}/deploy", Provenance())
        put(where, "stripe", f"made-up-for-{where.project}")
        put(where, "docs", f"/srv/{where.project}", "file_path")
    tokens.revoke("docs", by="user")
    assert recall(tokens, "s1") == (["deploy"], ["stripe (api_key)"], 1)


def test_the_note_gives_its_places_to_credentials_first(tokens, see):
    see(f"LLM_KEY={SECRET}", "prompt")
    see(f"CI_KEY={OTHER}")
    put(tokens, "stripe", fake("stripe"))
    for number in range(25):
        put(tokens, f"folder{number}", f"/srv/{number}", "file_path")
    put(tokens, "alerts", "#ops", "channel_binding")
    named = [key.split()[0] for key in recall(tokens, "s1").keys]
    assert (named[:4], len(named)) == (["stripe", "env:LLM_KEY", "env:CI_KEY", "alerts"], 20)


def test_only_a_password_said_to_be_new_replaces_a_services(tokens, see):
    old, first, second, third = (fake("password", seed) for seed in range(4))
    put(tokens, "secret:password", old, "password", origin="captured")
    assert see(f"The Jenkins password is {old}", "prompt") == {"secret:password": old}
    key = "secret:grafana_password"
    see(f"The Grafana password is {first}", "prompt")
    assert see(f"The Grafana password is {second}", "prompt")[key] == first
    assert see(f"The new Grafana password is {third}", "prompt")[key] == third


def test_hooks_around_every_tool_exist_only_while_capture_is_on(home):
    def hooked():
        hooks = json.loads((home.path / ".claude/settings.json").read_text())["hooks"]
        return any(not group.get("matcher") for group in hooks["PreToolUse"])

    with_tokens(home).setup()
    assert not hooked()
    assert home.json("tokens", "enable", "--capture") == {"enabled": True, "capture": True}
    wait_for(hooked)
    home.ctl("tokens", "disable")
    wait_for(lambda: not hooked())


def test_the_vaults_own_ids_and_keys_are_no_credentials(tokens, see):
    see(f"mail ops@acme.test {SECRET} {OTHER} DB_PASSWORD={fake('weak')}", "prompt")
    see(f"DB_PASSWORD={fake('password')} S3_V2_API_KEY={fake('hex32')} token={fake('alnum32')}")
    before = see(f"token={fake('alnum32', 1)}")
    listing = msgspec.json.encode([tokens.view(token) for token in tokens.select({})]).decode()
    for text in (listing, json.dumps({"stdout": listing}), "\n".join(before)):
        assert see(text) == before
    for key in (*before, "prod-db-2", tokens.find("env:DB_PASSWORD").id):
        for source in ("prompt", "tool_input"):
            assert see(f"skillmemctl tokens run A=b DB_PASSWORD={key} -- make", source) == before
    assert fake("github") in see(f"skillmemctl tokens run A=b -- x {fake('github')}").values()


def test_a_setting_beside_a_stored_one_is_kept_once_and_stays_revoked(tokens, see):
    put(tokens, "config:timeout", "30s", "manifest")
    for _ in range(2):
        (beside,) = see("set the timeout to 45s", "prompt").keys() - {"config:timeout"}
    for end in (lambda: tokens.revoke(beside, by="user"), lambda: tokens.erase(beside)):
        end()
        assert see("set the timeout to 45s", "prompt") == {"config:timeout": "30s"}


def test_erasing_a_setting_spares_others_with_its_value(tokens, see):
    see("set debug to true", "prompt")
    tokens.erase("config:debug")
    assert see("set debug to true", "prompt") == {}
    assert see("set colour to true", "prompt") == {"config:colour": "true"}
    assert put(tokens, "verbose", "true", "manifest", origin="agent").value == "true"
