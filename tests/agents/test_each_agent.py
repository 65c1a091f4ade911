"""Each of the six real agents with 100 real skills, judged by what the model received."""

import json
import re
import subprocess
import tomllib
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import pytest

from skillmemd.settings.document import read_settings
from tests.support.reference import install_real_skills
from tests.support.waiting import wait_for


class Real(NamedTuple):
    skills: str
    #: A settings file as the user had it, and its text.
    settings: str
    text: str
    #: The rig's options; those after "--" stand for the user's answers in the terminal.
    options: tuple[str, ...] = ()
    #: How it loads a dormant skill: the rig's option, or the name of our MCP tool.
    way_back: str = "--use-skill"


AGENTS = {
    "claude": Real(".claude/skills", ".claude/settings.json", '{"theme": "dark"}\n'),
    "codex": Real(
        ".agents/skills",
        ".codex/config.toml",
        '# mine\nmodel_verbosity = "low"\n',
        ("--", "--dangerously-bypass-hook-trust"),
    ),
    "gemini": Real(
        ".gemini/skills",
        ".gemini/settings.json",
        '{\n  // mine\n  "security": {"auth": {"selectedType": "vertex-ai"}},\n'
        '  "privacy": {"usageStatisticsEnabled": false}\n}\n',
        ("--", "--allowed-tools", "activate_skill"),
        "mcp_skillmem_load_skill",
    ),
    "opencode": Real(
        ".config/opencode/skills",
        ".config/opencode/opencode.jsonc",
        '{\n  "$schema": "https://opencode.ai/config.json",\n'
        '  // mine\n  "share": "disabled",\n}\n',
        way_back="skillmem_load_skill",
    ),
    "copilot": Real(".copilot/skills", ".copilot/settings.json", '{"beep": false}\n', (), "--read"),
    "openclaw": Real(".openclaw/skills", ".openclaw/openclaw.json", "{}\n", (), "--read"),
}


class Stage:
    """One agent in a scratch home."""

    def __init__(self, rig, home, name, count=100):
        self.rig, self.home, self.name, self.real = rig, home, name, AGENTS[name]
        self.folder, self.settings = home.path / self.real.skills, home.path / self.real.settings
        self.settings.parent.mkdir(parents=True, exist_ok=True)
        self.settings.write_text(self.real.text)
        self.names = install_real_skills(self.folder, count)
        # Real bodies share too many lines with each other to be recognised by one.
        for skill in self.names:
            with self.file(skill).open("a") as file:
                file.write(f"\n{end_of(skill)}\n")
        self.project = home.add_project(name, {"go.mod": "module shop\n"})

    def file(self, skill):
        return self.folder / skill / "SKILL.md"

    def turn(self, prompt, *steps):
        return self.rig.run(self.name, self.home, self.project, prompt, *steps, *self.real.options)

    def way_back(self, skill):
        """The scripted model's step to load a dormant skill, and what must have told it to."""
        if self.real.way_back == "--use-skill":
            return ("--use-skill", skill), skill
        if self.real.way_back == "--read":
            return ("--read", self.file(skill)), str(self.file(skill))
        call = {"tool": self.real.way_back, "args": {"name": skill}}
        return ("--step", json.dumps(call)), self.real.way_back

    @contextmanager
    def open_session(self, *steps):
        """A session whose model takes these steps and then falls silent. Gives a request count."""
        requests = self.home.root / f"requests-{self.name}.jsonl"
        requests.touch()
        silence = ("--step", json.dumps({"text": "done", "delay": 290}))
        options = ("--prompt", "hello", *steps, *silence * 5, *self.real.options)
        command = self.rig.command(self.name, self.home, self.project, requests, *options)
        process = subprocess.Popen(command, env=self.home.env)

        def count():
            assert process.poll() is None
            rows = map(json.loads, requests.read_bytes().split(b"\n")[:-1])
            return sum(row["main"] for row in rows)

        try:
            yield count
        finally:
            process.terminate()
            process.wait(60)

    def uses(self):
        """After the watcher and the transcripts have had their say."""
        self.home.call("observe")
        return self.home.uses()


def end_of(skill):
    return f"END-OF-{skill}-BODY"


def letters(text):
    return re.sub(r"&#?\w+;|\W", "", text)


def described_in(request, descriptions):
    seen = letters(request)
    return {name for name, text in descriptions.items() if letters(text)[:70] in seen}


def ordinary(stage, names):
    """Those that every agent offers from the start, and shows to the end in one read."""
    texts = {name: stage.file(name).read_text() for name in names}
    return [name for name, text in texts.items() if len(text) < 8000 and "\npaths:" not in text]


@pytest.mark.parametrize("name", AGENTS)
def test_from_setup_to_uninstall(rig, make_home, name):
    stage = Stage(rig, home := make_home(), name)
    # Copilot and OpenClaw describe only the start of the alphabet when left to themselves.
    earlier = min(ordinary(stage, stage.names))
    alone = stage.turn("hello", "--use-skill", earlier)
    assert end_of(earlier) in alone.last
    settings_before = stage.settings.read_text()
    files_before = {file: file.read_bytes() for file in stage.folder.glob("*/*")}

    home.setup()
    assert home.uses() == {earlier: 1}
    assert ("mine" in stage.settings.read_text()) == ("mine" in settings_before)
    descriptions = {row["skill_ref"]: row["description"] for row in home.call("skills")}

    first = stage.turn("hello").first
    assert stage.uses() == {earlier: 1}
    members = set(home.call("working_set", dir=stage.project))
    assert len(members) == 12 and members <= described_in(first, descriptions)
    if name in ("gemini", "opencode"):
        no_skills = len(Stage(rig, make_home(), name, count=0).turn("hello").first)
        without, added = len(alone.first) - no_skills, len(first) - no_skills
        print(f"{name}: the skills add {without} characters alone, {added} with skillmem")
        assert added <= 0.25 * without

    member = next(skill for skill in ordinary(stage, sorted(members)) if skill != earlier)
    dormant, offline = ordinary(stage, [n for n in stage.names if n not in members])[:2]
    step, hint = stage.way_back(dormant)
    run = stage.turn(f"Help me with {dormant.replace('-', ' ')}", "--use-skill", member, *step)
    assert dormant in described_in(run.first, descriptions) and hint in run.first
    assert end_of(member) in run.last and end_of(dormant) in run.last
    assert stage.uses() == {earlier: 1, member: 1, dormant: 1}
    seen = home.call("events", skill=member, kind="invoke")
    assert {event["fields"]["method"] for event in seen} == {"hook", "transcript"}
    assert (
        len({(e["agent"], e["fields"]["session"], e["context"]["project_root"]) for e in seen}) == 1
    )
    assert (seen[0]["agent"], seen[0]["context"]["project_root"]) == (name, str(stage.project))

    home.kill()
    run = stage.turn("hello", *stage.way_back(offline)[0])
    assert end_of(offline) in run.last
    assert name == "codex" or offline not in described_in(run.first, descriptions)
    home.start()
    assert stage.uses() == {earlier: 1, member: 1, dormant: 1, offline: 1}

    home.ctl("uninstall", "--yes")
    assert stage.settings.read_text() == settings_before
    assert {file: file.read_bytes() for file in stage.folder.glob("*/*")} == files_before
    own = stage.settings.parent
    assert [*own.glob("skillmem*"), *own.glob("*/skillmem*")] == []
    for file in (".claude.json", ".codex/hooks.json", ".copilot/mcp-config.json"):
        assert "hook.py" not in (text := json.dumps(read_settings(home.path / file)))
        assert "skillmemctl" not in text


@pytest.mark.parametrize(
    ("name", "typed"),
    [("codex", ("${} now",)), ("opencode", ("now", "--", "--command", "{}"))],
)
def test_a_typed_use_counts_once(rig, home, name, typed):
    """Claude Code's is tested with its whole loop. The other three have no headless way."""
    stage = Stage(rig, home, name, count=20)
    home.setup()
    members = home.call("working_set", dir=stage.project)
    skill = next(name for name in stage.names if name not in members)
    assert end_of(skill) in stage.turn(*(word.format(skill) for word in typed)).first
    assert stage.uses() == {skill: 1}
    seen = {
        (e["fields"]["method"], e["fields"]["trigger"]) for e in home.call("events", kind="invoke")
    }
    assert seen == {("hook", "slash"), ("transcript", "slash")}


def test_codexs_trust_is_asked_of_the_user_and_never_granted(rig, home):
    stage = Stage(rig, home, "codex", count=20)
    assert "Hooks need review" in " ".join(home.setup().stdout.split())
    hooks = (home.path / ".codex/hooks.json").read_bytes()
    rig.run("codex", home, stage.project, "hello", "--use-skill", stage.names[0])
    assert stage.uses() == {stage.names[0]: 1}
    assert "hook" not in {event["fields"]["method"] for event in home.call("events")}
    home.setup()
    assert "hooks" not in tomllib.loads(stage.settings.read_text())
    assert (home.path / ".codex/hooks.json").read_bytes() == hooks


@pytest.mark.parametrize(
    "pair", [("claude", "opencode"), ("gemini", "codex"), ("copilot", "openclaw")], ids="+".join
)
def test_two_agents_in_two_projects_cause_no_writes_once_both_have_started(rig, home, pair):
    stages = [Stage(rig, home, name) for name in pair]
    home.configure({"memory.rescore_interval": "1s"})
    home.setup()
    habits = [ordinary(stages[0], stages[0].names)[start : start + 12] for start in (0, 12)]
    for stage, skills in zip(stages, habits, strict=True):
        for skill in skills * 3:
            home.call("emit", skill=skill, dir=stage.project)
        assert set(home.call("working_set", dir=stage.project)) == set(skills)

    def written():
        paths = [path for stage in stages for path in (stage.settings, stage.folder)]
        return [(path.stat().st_ino, path.stat().st_mtime_ns) for path in paths]

    with ExitStack() as running:
        for stage, skills in zip(stages, habits, strict=True):
            count = running.enter_context(stage.open_session(*stage.way_back(skills[0])[0]))
            wait_for(count, timeout=240)
        before = written()
        wait_for(lambda: count() == 2, timeout=240)
        scores = home.paths.memory / "scores.toml"
        for stage, skills in [*zip(stages, habits, strict=True)] * 2:
            assert wait_for(lambda s=stage, n=skills[0]: home.call("events", skill=n, agent=s.name))
            home.call("focus", dir=stage.project)
            home.call("emit", skill=skills[1], dir=stage.project)
            scored = scores.stat().st_mtime_ns
            wait_for(lambda scored=scored: scores.stat().st_mtime_ns != scored)
        assert written() == before
