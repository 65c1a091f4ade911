"""A small library of skills, and a session that talks to the hooks."""

import json
import os
import re

import pytest

from skillmemd.routing.wording import LINKED, SUGGESTED

SKILLS = {
    "pdf-forms": "Fill in PDF forms, merge PDF files and extract their tables.",
    "sql-migrations": "Write safe PostgreSQL schema migrations that can be rolled back.",
    "go-tests": "Write table-driven tests for Go packages.",
    "helm-charts": "Package Kubernetes deployments as Helm charts.",
    "css-layout": "Lay out web pages with CSS grid and flexbox.",
    "release-notes": "Turn merged pull requests into release notes for customers.",
    "bread-baking": "Bake sourdough bread: starter, proofing, oven temperature.",
    "car-repair": "Diagnose and repair an automobile: engine, brakes, tyres.",
}
PROMPTS = {
    "pdf-forms": "merge these PDF files and fill in the form",
    "sql-migrations": "write a PostgreSQL migration that adds a column to the schema",
    "helm-charts": "package this Kubernetes service as a Helm chart",
    "css-layout": "lay out the page with flexbox or CSS grid",
    "bread-baking": "how long is the proofing for sourdough bread",
}
CHAT = ("yes, go ahead", "thanks!", "ok", "no, the other one", "looks good to me", "why?")


def stock(home, into=None):
    """Dormant by default: in the library, where no agent looks."""
    return {
        name: home.add_skill(name, description, into=into or home.paths.library)
        for name, description in SKILLS.items()
    }


def refs(rows):
    return [row["skill_ref"] for row in rows]


def offered(reply):
    """The skills that a hook's reply suggests. A description of the set's members is not one."""
    parts = [part for part in reply.split("\n\n") if part.startswith((SUGGESTED, LINKED))]
    return re.findall(r"(?m)^- (\S+?):?(?: |$)", "\n".join(parts))


def real_model():
    if not (folder := os.environ.get("SKILLMEM_MODEL")):
        pytest.skip("no embedding model was downloaded (set SKILLMEM_MODEL, as .ci/run does)")
    return os.path.abspath(folder)


class Chat:
    def __init__(self, home, session="s", *, agent="claude", cwd=None):
        self.home, self.agent = home, agent
        self.common = {"session_id": session, "cwd": str(cwd or home.path)}

    def start(self, source="startup"):
        self.home.call("index", wait=True)
        return self.event("SessionStart", source=source)

    def say(self, prompt):
        event = "BeforeAgent" if self.agent == "gemini" else "UserPromptSubmit"
        return self.event(event, prompt=prompt)

    def load(self, skill):
        """As Claude Code reports it."""
        return self.event("PostToolUse", tool_name="Skill", tool_input={"skill": skill})

    def event(self, name, **fields):
        payload = {**self.common, "hook_event_name": name, **fields}
        reply = json.loads(self.home.hook(self.agent, name, payload) or "{}")
        return reply.get("hookSpecificOutput", {}).get("additionalContext", "")
