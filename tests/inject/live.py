"""A daemon that places six skills in two slots."""

import json
import re

from skillmemd.inject.manifest import manifest_path
from skillmemd.settings.document import read_settings
from tests.support.waiting import wait_for

ALL = set("abcdef")
FRACTION = "skillListingBudgetFraction"


def described_in(text):
    return set(re.findall(r"^- (\S+): ", text, re.MULTILINE))


def output_of(reply):
    return json.loads(reply or "{}").get("hookSpecificOutput", {})


class Live:
    """The project `one` uses a and b; `two` uses c and d."""

    def __init__(self, scene, into, config):
        self.scene, self.home = scene, scene.home
        scene.add(" ".join(sorted(ALL)), into)
        self.home.configure(
            {"memory.working_memory_max": 2, "memory.implicit_feedback": False, **config}
        )
        self.before = scene.snapshot()
        self.one = self.home.add_project("one", {"go.mod": "module one\n"})
        self.two = self.home.add_project("two", {"Cargo.toml": "[package]\n"})
        self.home.start()
        for project, names in ((self.one, "ab"), (self.two, "cd")):
            for name in names:
                self.use(name, project)
        self.home.call("wire")
        self.home.call("set_adaptive", state="on")
        self.home.call("focus", dir=self.one)

    def use(self, name, project, times=1):
        for number in range(times):
            self.home.call("emit", skill=name, dir=project, session=f"{name}{number}")

    def linked(self):
        return set(self.scene.listed().split())

    def described(self):
        """What Claude Code's next session would be told in full, were the daemon down."""
        if FRACTION not in read_settings(self.scene.claude):
            return self.linked() - self.scene.overrides().keys()
        saved = self.home.paths.briefings / "claude-SessionStart"
        return described_in(output_of(saved.read_text()).get("additionalContext", ""))

    def begin(self, session, project, agent="claude", **fields):
        payload = {"session_id": session, "cwd": project, **fields}
        return output_of(self.home.hook(agent, "SessionStart", payload))

    def told(self, event, session, project, agent="claude", **fields):
        payload = {"session_id": session, "cwd": project, **fields}
        return output_of(self.home.hook(agent, event, payload)).get("additionalContext", "")

    def end(self, session, agent="claude"):
        self.home.hook(agent, "SessionEnd", {"session_id": session})

    def ticks(self, count=2):
        scores = self.home.paths.memory / "scores.toml"
        seen = set()
        wait_for(lambda: seen.add(scores.exists() and scores.read_bytes()) or len(seen) > count + 1)

    def stamps(self):
        paths = (
            self.scene.claude,
            self.home.path / ".claude/skills",
            manifest_path(self.home.paths),
        )
        return [path.stat().st_ctime_ns for path in paths]
