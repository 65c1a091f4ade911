"""Transcripts in each agent's format, cut down to the fields that it always writes."""

import json
import sqlite3
import uuid
from contextlib import closing
from datetime import UTC, datetime

import zstandard

from tests.support.waiting import wait_for


def iso(at):
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")


def new_call():
    return uuid.uuid4().hex


class History:
    """One session of one agent. `use(file, at)` adds a use of the skill with that SKILL.md."""

    agent = skills = place = ""

    def __init__(self, user_home, cwd, session="s1"):
        self.user_home, self.cwd, self.session = user_home, str(cwd), session
        self.path = user_home / self.place.format(session=session)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.begin()

    def begin(self):
        pass

    def use(self, file, at):
        self.add(*self.rows(file, at))

    def add(self, *rows):
        with self.path.open("a") as file:
            file.writelines(json.dumps(row, separators=(",", ":")) + "\n" for row in rows)


class Claude(History):
    agent, skills, place = "claude", ".claude/skills", ".claude/projects/p/{session}.jsonl"

    def row(self, kind, content, at):
        where = {"cwd": self.cwd, "sessionId": self.session, "timestamp": iso(at)}
        return {"type": kind, "uuid": new_call(), "message": {"content": content}, **where}

    def rows(self, file, at):
        call = {"type": "tool_use", "id": new_call(), "name": "Skill"}
        return [self.row("assistant", [call | {"input": {"skill": file.parent.name}}], at)]


class Codex(History):
    agent, skills = "codex", ".codex/skills"
    place = ".codex/sessions/2026/01/02/rollout-{session}.jsonl"

    def begin(self):
        self.add({"type": "session_meta", "payload": {"id": self.session, "cwd": self.cwd}})

    def rows(self, file, at):
        item = {"id": new_call(), "parsed_cmd": [{"type": "read", "path": str(file)}]}
        payload = {"type": "item_completed", "item": item, "completed_at_ms": int(at * 1000)}
        return [{"timestamp": iso(at), "type": "event_msg", "payload": payload}]


class Gemini(History):
    agent, skills = "gemini", ".gemini/skills"
    place = ".gemini/tmp/p/chats/session-{session}.jsonl"

    def begin(self):
        projects = {"projects": {self.cwd: "p"}}
        (self.user_home / ".gemini/projects.json").write_text(json.dumps(projects))
        self.add({"sessionId": self.session})

    def rows(self, file, at):
        call = {"id": new_call(), "name": "activate_skill", "args": {"name": file.parent.name}}
        return [
            {"type": "gemini", "toolCalls": [call | {"status": status, "timestamp": iso(when)}]}
            for status, when in (("scheduled", at - 100), ("success", at), ("success", at))
        ]


class Copilot(History):
    agent, skills = "copilot", ".copilot/skills"
    place = ".copilot/session-state/{session}/events.jsonl"

    def begin(self):
        data = {"sessionId": self.session, "context": {"cwd": self.cwd}}
        self.add({"type": "session.start", "data": data})

    def rows(self, file, at):
        data = {"name": file.parent.name, "path": str(file), "trigger": "agent-invoked"}
        return [{"type": "skill.invoked", "data": data, "id": new_call(), "timestamp": iso(at)}]


class Database(History):
    def run(self, statement, *values):
        with closing(sqlite3.connect(self.path, timeout=30)) as database, database:
            database.execute("PRAGMA journal_mode = WAL")
            database.execute("PRAGMA synchronous = OFF")
            return database.execute(statement, values).fetchall()


class OpenCode(Database):
    agent, skills = "opencode", ".config/opencode/skills"
    place = ".local/share/opencode/opencode.db"

    def begin(self):
        self.run("CREATE TABLE IF NOT EXISTS session (id PRIMARY KEY, directory, time_created)")
        self.run("CREATE TABLE IF NOT EXISTS part (id PRIMARY KEY, session_id, time_created, data)")
        self.run("INSERT INTO session VALUES (?, ?, 0)", self.session, self.cwd)

    def rows(self, file, at):
        state = {"status": "completed", "input": {"name": file.parent.name}}
        state["time"] = {"end": int(at * 1000)}
        return [{"type": "tool", "tool": "skill", "callID": new_call(), "state": state}]

    def add(self, *rows, at=1.7e9):
        for row in rows:
            values = (new_call(), self.session, int(at * 1000), json.dumps(row))
            self.run("INSERT INTO part VALUES (?, ?, ?, ?)", *values)


class OpenClaw(Database):
    agent, skills = "openclaw", ".openclaw/skills"
    place = ".openclaw/agents/main/agent/openclaw-agent.sqlite"

    def begin(self):
        self.run(
            "CREATE TABLE IF NOT EXISTS transcript_events "
            "(session_id, seq, event_json, event_zstd, PRIMARY KEY (session_id, seq))"
        )
        self.count = 0
        self.add({"type": "session", "cwd": self.cwd})

    def rows(self, file, at):
        path = f"~/{file.relative_to(self.user_home)}"
        call = {"type": "toolCall", "id": new_call(), "name": "read", "arguments": {"path": path}}
        return [{"timestamp": iso(at), "message": {"role": "assistant", "content": [call]}}]

    def add(self, *rows):
        """Every other row is compressed, as its larger ones are."""
        for text in map(json.dumps, rows):
            stored = (None, zstandard.compress(text.encode())) if self.count % 2 else (text, None)
            values = (self.session, self.count, *stored)
            self.run("INSERT INTO transcript_events VALUES (?, ?, ?, ?)", *values)
            self.count += 1


IN_FILES = [Claude, Codex, Gemini, Copilot]
IN_DATABASES = [OpenCode, OpenClaw]


def read_history(home):
    """Have the daemon read all transcripts as `setup` does, and return its last progress."""
    home.call("transcripts", start=True)
    return wait_for(lambda: (now := home.call("transcripts"))["finished"] and now, timeout=600)
