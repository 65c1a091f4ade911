"""Real Claude Code sessions, played through a real daemon's hooks."""

import gzip
import json
import random
import re
import sys
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from skillmemd.routing.vectors import FOLDER
from tests.benchmarks.measure import scratch_home
from tests.routing.library import Chat, offered
from tests.support.reference import skill_pool

_RESUMED_AFTER_S = 2 * 3600
#: Starts the daemon with its clock ahead by the seconds in a file.
_SHIFTED = """
import os, runpy, sys, time
shift, real = os.open(sys.argv[1], os.O_RDONLY), time.time
time.time = lambda: real() + float(os.pread(shift, 20, 0))
sys.argv = sys.argv[2:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@dataclass
class History:
    """What one session's model has been given, by the agent's names for skills."""

    at_hand: set = field(default_factory=set)
    loaded: set = field(default_factory=set)
    last_turn: float = 0.0


def share_vectors(home, folder):
    """Most skills are in every library, and embedding them again would take most of the time."""
    home.paths.cache.mkdir(parents=True, exist_ok=True)
    (home.paths.cache / FOLDER).symlink_to(folder)


def install(home, project, library, size):
    """Put each skill where it really was, and public ones up to `size`. Gives the agent's names."""
    called, plugins = {}, {}
    for skill in library:
        plugin, _, inner = skill["called"].partition(":")
        name, into = skill["name"], home.path / ".claude/skills"
        called[name] = name
        if skill["origin"] == "project":
            into = project / ".claude/skills"
        elif skill["origin"] == "plugin" and inner:
            folder = home.path / ".claude/plugins/cache/market" / plugin / "1"
            plugins[f"{plugin}@market"] = [{"scope": "user", "installPath": str(folder)}]
            name, into = inner.replace(":", "-"), folder / "skills"
            called[skill["name"]] = f"{plugin}:{name}"
        extra = "disable-model-invocation: true\n" if skill["manual"] else ""
        home.add_skill(
            name, skill["description"], into=into, body=skill["body"] or " ", extra=extra
        )
    for file, content in (
        ("plugins/installed_plugins.json", {"version": 2, "plugins": plugins}),
        ("settings.json", {"enabledPlugins": dict.fromkeys(plugins, True)}),
    ):
        (home.path / ".claude" / file).parent.mkdir(parents=True, exist_ok=True)
        (home.path / ".claude" / file).write_text(json.dumps(content))

    taken = {*called, *(skill["called"].rpartition(":")[2] for skill in library)}
    special = re.compile("disable-model-invocation|\npaths:")
    public = [s for s in skill_pool() if s["id"] == s["name"] and not special.search(s["text"])]
    random.Random(7).shuffle(public)
    for skill in [s for s in public if s["id"] not in taken][: max(size - len(library), 0)]:
        (folder := home.path / ".claude/skills" / skill["id"]).mkdir(parents=True)
        (folder / "SKILL.md").write_text(skill["text"], encoding="utf-8")
    return called


class Replay:
    """One repository's sessions. `counts` holds the totals, and `firings` each suggestion."""

    def __init__(self, file, size, model, vectors):
        self.counts, self.firings = Counter(), []
        source = json.loads(gzip.decompress(file.read_bytes()))
        with scratch_home() as self._home:
            self._project = self._home.add_project("project")
            self._called = install(self._home, self._project, source["library"], size)
            share_vectors(self._home, vectors)
            self._start(model)
            turns = defaultdict(list)
            for session in source["sessions"]:
                turns[session["person"]] += [
                    (datetime.fromisoformat(turn["t"]).timestamp(), number, session)
                    for number, turn in enumerate(session["turns"])
                ]
            for own in turns.values():
                self._one_person(sorted(own, key=lambda turn: turn[0]))

    def _start(self, model):
        home = self._home
        self._shift = home.root / "shift"
        self._shift.touch()
        self._set_clock(time.time())
        home.configure(
            {"routing.model": model, "observe.files": False, "observe.transcripts": False}
        )
        home.start(prefix=(sys.executable, "-c", _SHIFTED, self._shift)).setup()
        home.call("focus", dir=self._project)
        state = home.call("index", wait=True)
        assert state["embedded"] == (state["skills"] if model else 0), state

    def _set_clock(self, now):
        self._now = now
        with self._shift.open("r+") as file:
            file.write(f"{now - time.time():20.3f}")

    def _one_person(self, turns):
        """Each begins with no history, an hour after the last one ended."""
        self._home.call("purge")
        self._home.configure({"memory.enabled": True, "memory.adaptive_inject": True})
        self._home.call("reload")
        later, histories = self._now + 3600 - turns[0][0], defaultdict(History)
        for at, number, session in turns:
            self._set_clock(at + later)
            turn, history = session["turns"][number], histories[session["id"]]
            chat = Chat(self._home, session["id"], cwd=self._project)
            if not number or turn.get("compacted") or at - history.last_turn > _RESUMED_AFTER_S:
                source = "compact" if turn.get("compacted") else "resume"
                self._open(chat, history, source if number else "startup")
            history.last_turn = at
            self._turn(chat, history, turn)
            if number == len(session["turns"]) - 1:
                chat.event("SessionEnd")

    def _open(self, chat, history, source):
        self.counts["sessions"] += source == "startup"
        chat.event("SessionStart", source=source)
        if source != "resume":
            history.at_hand.clear()
        members = self._home.call("working_set", dir=self._project)
        history.at_hand.update(ref.removeprefix("project/") for ref in members)

    def _turn(self, chat, history, turn):
        counts, prompt = self.counts, turn["prompt"]
        if turn["before"]:
            chat.event("Stop", last_assistant_message=turn["before"])
        if turn["kind"] == "slash":
            prompt = re.sub(r"^/(\S+)", lambda m: "/" + self._called.get(m[1], m[1]), prompt)
        replies = [chat.say(prompt)]
        if fired := offered(replies[0]):
            self.firings.append({"kind": turn["kind"], "prompt": prompt, "said": replies[0]})
        if turn["kind"] == "auto" or (turn["kind"] == "human" and not turn["uses"]):
            counts[turn["kind"]] += 1
            counts[f"{turn['kind']} fired"] += bool(fired)
        for use in turn["uses"]:
            history.at_hand.update(offered(replies[-1]))
            name = self._called[use["skill"]]
            if use["how"] == "model":
                if name not in history.loaded:
                    counts["uses"] += 1
                    counts["at hand"] += name in history.at_hand
                replies.append(chat.load(name))
            history.loaded.add(name)
        history.at_hand.update(offered(replies[-1]))
        counts["characters"] += sum(map(len, replies))
