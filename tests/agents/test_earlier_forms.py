"""History as years leave it: older, compressed and forked transcripts, and removed folders."""

import gzip
import hashlib
import json
import shutil
import time

import pytest
import zstandard

from tests.agents.histories import (
    IN_FILES,
    Claude,
    Codex,
    Copilot,
    Gemini,
    OpenClaw,
    OpenCode,
    iso,
    new_call,
    read_history,
)
from tests.agents.test_transcript_readers import Reader, names, skill

pytestmark = pytest.mark.in_process

DAY = 24 * 3600
AT = int(time.time()) - 20 * DAY
PACKERS = {".zst": zstandard.compress, ".gz": gzip.compress}


def item(at, **payload):
    return {"timestamp": iso(at), "type": "response_item", "payload": payload}


def function(name, call="c1", at=AT, **arguments):
    return item(at, type="function_call", name=name, call_id=call, arguments=json.dumps(arguments))


def output(text, call="c1"):
    return item(AT, type="function_call_output", call_id=call, output=text)


def typed(file, at):
    text = f"<skill>\n<name>{file.parent.name}</name>\n<path>{file}</path>\nBody.\n</skill>"
    return item(at, type="message", role="user", content=[{"text": text}])


def header(session, at, **more):
    return {"timestamp": iso(at), "type": "session_meta", "payload": {"id": session, **more}}


def rollout(home, session, *rows):
    history = Codex(home.path, home.path, session)
    history.path.write_text("")
    history.add(*rows)
    return history


def timed_id(at):
    digits = f"{int(at * 1000):012x}"
    return f"{digits[:8]}-{digits[8:]}-7000-8000-{new_call()[:12]}"


def turn(at, begun):
    return {"timestamp": iso(at), "type": "turn_context", "payload": {"turn_id": timed_id(begun)}}


def pack(path, suffix):
    packed = path.with_name(path.name + suffix)
    packed.write_bytes(PACKERS[suffix](path.read_bytes()))
    path.unlink()
    return packed


def context_in(home, project):
    return {row["skill_ref"]: row["context_match"] for row in home.call("scores", dir=project)}


FILE = "/s/deploy/SKILL.md"
READ = function("exec_command", cmd=f"cat {FILE}")


@pytest.mark.parametrize(
    "rows",
    [
        [READ, output("Process exited with code 0\nOutput:\nExit code: 1 means failure")],
        [function("exec_command", cmd="sed -n '1,200p' SKILL.md && pwd", workdir="/s/deploy")],
        [function("shell", command=["bash", "-lc", f"cat {FILE}"])],
        [function("shell", command=["cat", FILE])],
        [function("shell_command", command=f"nl -ba {FILE} | head")],
        [function("read_file", file_path=FILE)],
        [item(AT, type="local_shell_call", call_id="c1", action={"command": ["cat", FILE]})],
        [item(AT, type="custom_tool_call", name="exec", input=f'run({{cmd: "cat {FILE}"}})')],
    ],
)
def test_each_way_in_which_codex_has_recorded_a_read(tmp_path, rows):
    history = Codex(tmp_path, tmp_path)
    history.add(*rows)
    assert [use.mention.path for use in Reader(history)()] == [FILE]


@pytest.mark.parametrize(
    "rows",
    [
        [READ, output("Chunk ID: 1f\nWall time: 0.0 seconds\nProcess exited with code 1\nOutput:")],
        [READ, output("Exit code: 2\nWall time: 0 seconds")],
        [READ, output(json.dumps({"output": "No such file", "metadata": {"exit_code": 1}}))],
        [READ, output("exec command rejected by user")],
        [function("exec_command", cmd=f"rg name {FILE}")],
        [function("exec_command", cmd=f"sed -i s/a/b/ {FILE}")],
        [output(f"cat {FILE}")],
    ],
)
def test_a_failed_read_a_search_and_an_edit_are_no_uses(tmp_path, rows):
    history = Codex(tmp_path, tmp_path)
    history.add(*rows)
    assert Reader(history)() == []


def test_codexs_calls_of_subagents_and_of_our_tool(tmp_path):
    history = Codex(tmp_path, tmp_path)
    load = item(AT, type="function_call", namespace="mcp__skillmem", name="load_skill")
    load["payload"]["arguments"] = '{"name": "deploy"}'
    history.add(function("spawn_agent", agent_type="explorer"), load)
    found = [(use.mention.name, use.mention.is_subagent) for use in Reader(history)()]
    assert found == [("explorer", True), ("deploy", False)]


@pytest.mark.parametrize("suffix", PACKERS)
@pytest.mark.parametrize("kind", IN_FILES)
def test_a_compressed_transcript_reads_as_the_plain_one(tmp_path, kind, suffix):
    history = kind(tmp_path, tmp_path)
    for number, filler in enumerate((0, 500_000, 9_000_000, 20_000)):
        history.add({"filler": "x" * filler})
        history.use(skill(tmp_path, f"n{number}"), AT)
    plain = Reader(history)()
    pack(history.path, suffix)
    read = Reader(history)
    assert read() == plain and len(set(names(plain))) == 4
    assert read() == []


def test_compressing_adds_nothing_and_a_damaged_file_is_named(home):
    history = Codex(home.path, home.path)
    history.add(typed(home.add_skill("deploy", into=Codex.skills), AT))
    read_history(home.start())
    packed = pack(history.path, ".zst")
    read_history(home)
    assert len(home.call("events")) == 1
    packed.write_bytes(b"no such format")
    read_history(home)
    assert f"{packed} (it is damaged)" in json.dumps(home.call("status"))


@pytest.mark.parametrize("parent", ["kept", "removed after reading", "removed before"])
def test_forks_add_only_their_own_uses(home, parent):
    file = home.add_skill("deploy", into=Codex.skills)

    def copy(at):
        return [header("z", at), typed(file, at)]

    original = rollout(home, "z", *copy(AT))
    if parent == "removed after reading":
        read_history(home.start())
        home.stop()
    if parent != "kept":
        original.path.unlink()
    second, third = AT + DAY, AT + 2 * DAY
    rollout(home, "b", header("b", second, forked_from_id="z"), *copy(second)).add(
        function("exec_command", at=second + 90, cmd=f"cat {file}")
    )
    rollout(
        home, "c", header("c", third, forked_from_id="b"), header("b", third), *copy(third)
    ).add(function("exec_command", at=third + 1, cmd=f"cat {file}"))
    read_history(home.start())
    assert sorted(event["fields"]["session"] for event in home.call("events")) == ["b", "z"]


def test_a_forks_own_turn_is_told_by_its_id_however_slow_the_copy_or_quick_the_turn(home):
    old, new = (home.add_skill(name, into=Codex.skills) for name in ("old", "new"))
    parent, at = timed_id(AT), AT + DAY
    rollout(home, parent, header(parent, AT), typed(old, AT))
    fork = header(timed_id(at), at, forked_from_id=parent)
    copied = [header(parent, at), turn(at + 5, AT + 1), typed(old, at + 5)]
    rollout(home, "fork", fork, *copied, turn(at + 5, at + 5), typed(new, at + 5))
    read_history(home.start())
    assert home.uses() == {"old": 1, "new": 1}


def test_a_forked_opencode_session_does_not_repeat_a_typed_command(tmp_path):
    history = OpenCode(tmp_path, tmp_path)
    history.run("INSERT INTO session VALUES ('fork', '/', ?)", (AT + DAY) * 1000)
    history.run("CREATE TABLE message (id, data)")
    history.run("INSERT INTO message VALUES ('m', ?)", json.dumps({"time": {"created": AT * 1000}}))
    for history.session in ("s1", "fork"):
        history.add({"type": "text", "text": "Base directory for this skill: /s/deploy"})
    history.run("ALTER TABLE part ADD message_id DEFAULT 'm'")
    assert [use.session for use in Reader(history)()] == ["s1"]


def test_the_files_of_earlier_geminis_copilots_and_openclaws(tmp_path):
    file = skill(tmp_path)
    gemini = Gemini(tmp_path, "/work/shop")
    chats = tmp_path / ".gemini/tmp" / hashlib.sha256(b"/work/shop").hexdigest() / "chats"
    chats.mkdir(parents=True)
    chat = {"sessionId": "s1", "messages": gemini.rows(file, AT)[:2]}
    (chats / "session-1.json").write_text(json.dumps(chat, indent=2))

    copilot = Copilot(tmp_path, "/work/shop")
    copilot.use(file, AT)
    copilot.path.rename(copilot.path.parent.with_suffix(".jsonl"))

    openclaw = OpenClaw(tmp_path, "/work/shop")
    rows = [{"type": "session", "id": "s1", "cwd": "/work/shop"}, *openclaw.rows(file, AT)]
    (sessions := tmp_path / ".openclaw/agents/main/sessions").mkdir()
    (sessions / "s1.jsonl.reset.2026-01-02T10-00-00.000Z").write_text(
        "".join(json.dumps(row) + "\n" for row in rows)
    )
    for history in (gemini, copilot, openclaw):
        uses = Reader(history)()
        assert names(uses) == ["deploy"]
        assert (uses[0].session, uses[0].cwd, uses[0].at) == ("s1", "/work/shop", AT)


def in_progress(history, row):
    return history.row("progress", None, AT) | {"data": {"type": "agent_progress", "message": row}}


def test_a_subagents_use_counts_once_wherever_claude_wrote_it(home):
    history = Claude(home.path, home.path)
    [twice], [once], [refused] = (history.rows(home.add_skill(n), AT) for n in ("a", "b", "c"))
    call = refused["message"]["content"][0]["id"]
    error = history.row("user", [{"tool_use_id": call, "is_error": True}], AT)
    history.add(*(in_progress(history, row) for row in (twice, once, refused, error)))
    Claude(home.path, home.path, "s1/subagents/agent-1").add(twice)
    assert read_history(home.start())["uses"] == 2
    assert home.uses() == {"a": 1, "b": 1}


def test_what_an_earlier_release_read_is_read_once_more_and_nothing_counts_twice(home):
    files = {name: home.add_skill(name) for name in ("seen", "missed", "tallied")}
    history = Claude(home.path, home.path)
    history.use(files["seen"], AT)
    history.add(*(in_progress(history, *history.rows(files[n], AT)) for n in ("missed", "tallied")))
    counter = {"tallied": {"usageCount": 1, "lastUsedAt": AT * 1000}}
    (home.path / ".claude.json").write_text(json.dumps({"skillUsage": counter}))
    # To the earlier release, these rows meant nothing.
    whole = history.path.read_text()
    history.path.write_text(whole.replace('"progress"', '"unheard!"'))
    read_history(home.start())
    home.stop()
    history.path.write_text(whole)
    status, positions = history.path.stat(), home.paths.memory / "transcripts.json"
    saved = json.loads(positions.read_text())
    [position] = saved["positions"].values()
    assert position["offset"] == status.st_size
    position["stamp"] = Reader(history).agent.transcripts()[0].stamp()
    positions.write_text(json.dumps(saved))
    read_history(home.start())
    assert home.uses() == {"seen": 1, "tallied": 1}

    home.stop()
    del position["edition"]
    positions.write_text(json.dumps(saved))
    read_history(home.start())
    assert home.uses() == {"seen": 1, "missed": 1, "tallied": 1}


def test_uses_in_removed_folders_never_count_against_their_project(home):
    shop = home.add_project("shop", {"go.mod": "module shop\n"})
    home.git(shop, "remote", "add", "origin", "git@git.example:team/shop.git")
    Claude(home.path, shop / ".claude/worktrees/fix", "a").use(home.add_skill("inside"), AT)
    Claude(home.path, shop.with_name("shop-fix"), "b").use(home.add_skill("beside"), AT)
    git = {"repository_url": "https://me:secret@git.example/team/shop.git"}
    noted = home.add_skill("noted", into=Codex.skills)
    rollout(home, "c", header("c", AT, cwd="/no/more/shop", git=git), typed(noted, AT))
    own = home.add_skill("own", into=shop / ".agents/skills")
    shutil.copytree(shop / ".agents", worktree := shop / "trees/old/.agents")
    Codex(home.path, worktree.parent, "d").use(worktree / own.relative_to(shop / ".agents"), AT)
    shutil.rmtree(shop / "trees")
    read_history(home.start())
    values = context_in(home, shop)
    assert values["beside"] == 0.5 < min(values["inside"], values["noted"], values["shop/own"])
    assert "secret" not in "".join(file.read_text() for file in home.paths.memory.glob("*.json*"))


def test_a_removed_worktree_that_an_earlier_release_logged_counts_for_its_project(home):
    shop = home.add_project("shop")
    home.add_skill("deploy")
    event = {"id": "1", "timestamp": iso(AT), "skill_ref": "deploy", "kind": "invoke"}
    event["context"] = {"project_root": f"{shop}/.claude/worktrees/fix"}
    home.paths.memory.mkdir()
    (home.paths.memory / "events.jsonl").write_text(json.dumps(event) + "\n")
    assert context_in(home.start(), shop)["deploy"] > 0.5
