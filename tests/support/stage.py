"""A real agent in a scratch home with real skills."""

import json
import re
import subprocess
from contextlib import contextmanager
from typing import NamedTuple

from tests.support.reference import install_real_skills

HAIKU = ("--model", "claude-haiku-4-5")


class Real(NamedTuple):
    skills: str
    #: A settings file as the user had it, and its text.
    settings: str
    text: str
    #: The rig's options; those after "--" stand for the user's answers in the terminal.
    options: tuple[str, ...] = ()
    #: How it loads a dormant skill: the rig's option, or the name of our MCP tool.
    loads_by: str = "--use-skill"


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
    ),
    "copilot": Real(".copilot/skills", ".copilot/settings.json", '{"beep": false}\n', (), "--read"),
    "openclaw": Real(".openclaw/skills", ".openclaw/openclaw.json", "{}\n", (), "--read"),
}


class Stage:
    def __init__(self, rig, home, name, count=100, *, seed=1):
        self.rig, self.home, self.name, self.real = rig, home, name, AGENTS[name]
        self.folder, self.settings = home.path / self.real.skills, home.path / self.real.settings
        self.settings.parent.mkdir(parents=True, exist_ok=True)
        self.settings.write_text(self.real.text)
        self.names = install_real_skills(self.folder, count, seed=seed)
        # Real bodies share too many lines with each other to be recognised by one.
        for skill in self.names:
            with self.file(skill).open("a") as file:
                file.write(f"\n{end_of(skill)}\n")
        self.project = home.add_project(name, {"go.mod": "module shop\n"})

    def file(self, skill):
        return self.folder / skill / "SKILL.md"

    def turn(self, prompt, *steps, project=None):
        cwd = project or self.project
        return self.rig.run(self.name, self.home, cwd, prompt, *steps, *self.real.options)

    def command(self, *arguments):
        """One of the agent's own subcommands."""
        log = self.home.root / "no-requests.jsonl"
        command = self.rig.command(self.name, self.home, self.project, log, "--raw", "--")
        done = subprocess.run([*command, *arguments], env=self.home.env, capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def move_into_plugins(self, plugins=4):
        """Four skills in five go into plugins, which Claude Code itself then installs."""
        market, names = self.home.root / "market", [f"kit{n}" for n in range(plugins)]
        for number, skill in enumerate(self.names[len(self.names) // 5 :]):
            folder = market / names[number % plugins] / "skills"
            folder.mkdir(parents=True, exist_ok=True)
            (self.folder / skill).rename(folder / skill)
        listed = [{"name": name, "source": f"./{name}"} for name in names]
        manifests = {market / name / ".claude-plugin/plugin.json": {"name": name} for name in names}
        manifests[market / ".claude-plugin/marketplace.json"] = {
            "name": "market",
            "owner": {"name": "Test"},
            "plugins": listed,
        }
        for file, manifest in manifests.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(manifest))
        self.command("plugin", "marketplace", "add", str(market))
        for name in names:
            self.command("plugin", "install", f"{name}@market")

    def loading(self, skill):
        """The scripted model's step to load a dormant skill, and what must have told it to."""
        if self.real.loads_by == "--use-skill":
            return ("--use-skill", skill), skill
        if self.real.loads_by == "--read":
            return ("--read", self.file(skill)), f"{self.real.skills}/"
        call = {"tool": self.real.loads_by, "args": {"name": skill}}
        return ("--step", json.dumps(call)), self.real.loads_by

    def use(self, skills, project=None):
        """Make these the project's set."""
        for skill in [*skills] * 3:
            self.home.call("emit", skill=skill, dir=project or self.project)

    def described_in(self, request):
        """The refs of the skills whose description's start is in this request."""
        seen, rows = letters(request), self.home.call("skills")
        return {row["skill_ref"] for row in rows if letters(row["description"])[:60] in seen}

    def named_in(self, request):
        return set(re.findall(r"[\w.-]*\w", request)) & set(self.names)

    def ordinary(self, names):
        """Those that every agent offers from the start, and shows to the end in one read."""
        texts = {name: self.file(name).read_text() for name in names}
        return [name for name, text in texts.items() if len(text) < 8000 and "\npaths:" not in text]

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
