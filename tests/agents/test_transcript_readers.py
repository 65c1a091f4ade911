"""The readers on their own: real rows, odd rows, long rows, and databases in use."""

import json
import os
import random
import shutil
import sqlite3
import time
import tracemalloc
from contextlib import closing

import pytest

from skillmemd.agents.registry import known_agents
from skillmemd.config import Config
from skillmemd.transcripts.base import MAX_ROW_BYTES
from skillmemd.transcripts.reading import Pass
from tests.agents.histories import IN_DATABASES, IN_FILES, Claude, OpenClaw, OpenCode
from tests.agents.mangling import mangle

AT = 1_790_000_000


class Reader:
    """Gives the uses that a history has gained since the last call."""

    def __init__(self, history):
        self.agent = known_agents(Config(), history.user_home)[history.agent]
        self.positions = {}

    def __call__(self):
        scan = Pass([("", found) for found in self.agent.transcripts()], self.positions)
        uses = []
        while not scan.finished:
            uses += [use for _, use in scan.advance()]
        assert not scan.problems
        assert scan.done_bytes == scan.total_bytes
        self.positions = scan.positions
        return uses


def names(uses):
    return [use.mention.name or use.mention.path.split("/")[-2] for use in uses]


def skill(home, name="deploy"):
    return home / "skills" / name / "SKILL.md"


@pytest.mark.parametrize("kind", IN_FILES + IN_DATABASES)
def test_rows_that_the_real_agents_wrote(shared, tmp_path, kind):
    history = kind(tmp_path, "/home/user/proj")
    captured = shared / "agents/captures" / kind.agent / "transcript.jsonl"
    rows = [json.loads(line) for line in captured.read_text().splitlines()]
    if kind is OpenCode:
        history.add(*(json.loads(row["data"]) for row in rows if row["table"] == "part"))
    elif kind is OpenClaw:
        history.add(*(row["event_json"] for row in rows))
    else:
        shutil.copyfile(captured, history.path)
    uses = Reader(history)()
    # Codex's capture has a second session, and OpenClaw's slash command led to no read.
    expected = {"codex": ["alpha", "beta", "alpha"], "openclaw": ["alpha"]}
    assert names(uses) == expected.get(kind.agent, ["alpha", "beta"])
    assert all(use.cwd == "/home/user/proj" and use.session and use.call for use in uses)


@pytest.mark.parametrize("kind", IN_FILES + IN_DATABASES)
def test_mangled_rows_raise_nothing_and_hide_no_later_use(tmp_path, kind):
    chance, history = random.Random(4), kind(tmp_path, tmp_path)
    history.add(*(mangle(history.rows(skill(tmp_path), AT)[-1], chance) for _ in range(300)))
    if kind in IN_FILES:
        line = json.dumps(history.rows(skill(tmp_path), AT)[-1]).encode()
        with history.path.open("ab") as file:
            file.write(b"[" * 100_000 + line + b"\n")
            for _ in range(300):
                cut = chance.randrange(len(line))
                file.write(line[:cut] + chance.randbytes(3) + line[cut + 2 :] + b"\n")
    history.use(skill(tmp_path, "last"), AT)
    assert names(Reader(history)())[-1] == "last"


def test_wherever_writes_and_chunks_end_every_use_is_met(tmp_path):
    chance, history = random.Random(2), Claude(tmp_path, tmp_path)
    for number in range(60):
        [row] = history.rows(skill(tmp_path, f"n{number}"), AT)
        history.add({"filler": "x" * chance.choice([0, 900, 300_000])})
        history.add(row | {"filler": "x" * chance.choice([0, 0, 0, 700_000])})
    whole, read, uses = history.path.read_bytes(), Reader(history), []
    cuts = sorted(chance.sample(range(len(whole)), 25))
    history.path.write_bytes(b"")
    for start, end in zip([0, *cuts], [*cuts, len(whole)], strict=True):
        with history.path.open("ab") as file:
            file.write(whole[start:end])
        uses += read()
    assert names(uses) == [f"n{number}" for number in range(60)]
    assert read() == []


@pytest.mark.parametrize(
    "save",
    [
        lambda line: b"\xef\xbb\xbf" + line + b"\n",
        lambda line: line + b"\r\n",
        lambda line: line,
        lambda line: line[:-1] + b', "cut": "\\ud83d"}\n',
        lambda line: line[:-1] + b', "text": "caf\xe9"}\n',
    ],
    ids=["bom", "crlf", "no-last-newline", "half-a-surrogate", "not-utf-8"],
)
def test_a_row_reads_the_same_however_it_was_saved(tmp_path, save):
    history = Claude(tmp_path, tmp_path)
    history.path.write_bytes(save(json.dumps(history.rows(skill(tmp_path), AT)[0]).encode()))
    assert names(Reader(history)()) == ["deploy"]


@pytest.mark.parametrize("kind", [Claude, OpenCode, OpenClaw])
def test_a_row_past_the_limit_is_skipped_in_bounded_memory(tmp_path, kind):
    history = kind(tmp_path, tmp_path)
    [row] = history.rows(skill(tmp_path, "huge"), AT)
    history.add(row | {"filler": "x" * 5 * MAX_ROW_BYTES})
    history.use(skill(tmp_path), AT)
    tracemalloc.start()
    try:
        uses, (_, peak) = Reader(history)(), tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    history.path.unlink()
    assert names(uses) == ["deploy"]
    assert peak < 4 * MAX_ROW_BYTES


def test_a_pipe_or_a_dangling_link_among_the_transcripts_is_passed_over(tmp_path):
    history = Claude(tmp_path, tmp_path)
    history.use(skill(tmp_path), AT)
    os.mkfifo(history.path.with_name("pipe.jsonl"))
    history.path.with_name("link.jsonl").symlink_to("nowhere")
    assert names(Reader(history)()) == ["deploy"]


@pytest.mark.parametrize("kind", IN_DATABASES)
def test_a_closed_database_is_read_without_a_trace(tmp_path, kind):
    history = kind(tmp_path / "odd ?# é", tmp_path)
    history.use(skill(history.user_home), AT)
    before = history.path.read_bytes()
    assert names(Reader(history)()) == ["deploy"]
    assert list(history.path.parent.iterdir()) == [history.path]
    assert history.path.read_bytes() == before


def test_a_database_is_read_in_the_middle_of_the_agents_write_and_holds_nothing_up(tmp_path):
    history = OpenCode(tmp_path, tmp_path)
    read = Reader(history)
    with closing(sqlite3.connect(history.path, timeout=0, isolation_level=None)) as agent:
        agent.execute("SELECT * FROM part")
        history.use(skill(tmp_path, "saved"), AT)
        agent.execute("BEGIN IMMEDIATE")
        data = json.dumps(history.rows(skill(tmp_path, "pending"), AT)[0])
        agent.execute("INSERT INTO part VALUES ('p', 's1', 1, ?)", (data,))
        assert names(read()) == ["saved"]
        agent.execute("COMMIT")
        assert names(read()) == ["pending"]
        [(blocked, _, _)] = agent.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        assert not blocked


def test_a_call_that_opencode_completes_later_is_not_missed(tmp_path):
    history = OpenCode(tmp_path, tmp_path)
    read, [done] = Reader(history), history.rows(skill(tmp_path, "slow"), time.time())
    history.add(done | {"state": {"status": "pending"}}, at=time.time())
    history.add({"type": "text", "text": "meanwhile"})
    assert read() == []
    history.run("UPDATE part SET data = ? WHERE rowid = 1", json.dumps(done))
    assert names(read()) == ["slow"]


def test_row_numbers_that_are_given_out_again_are_read_again(tmp_path):
    history = OpenCode(tmp_path, tmp_path)
    history.use(skill(tmp_path, "reverted"), AT)
    read = Reader(history)
    assert names(read()) == ["reverted"]
    history.run("DELETE FROM part")
    history.use(skill(tmp_path, "instead"), AT)
    assert names(read()) == ["instead"]


def test_a_read_that_failed_in_openclaw_is_no_use(tmp_path):
    history = OpenClaw(tmp_path, tmp_path)
    [row] = history.rows(skill(tmp_path), AT)
    call = row["message"]["content"][0]["id"]
    history.add(row, {"message": {"role": "toolResult", "toolCallId": call, "isError": True}})
    assert Reader(history)() == []
