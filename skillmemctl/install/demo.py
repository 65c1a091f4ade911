"""The real daemon in a throwaway home, with a few skills and two projects."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from skillmemctl.install.talk import paragraph
from skillmemctl.render.table import say
from skillmemd.config import edit_config
from skillmemd.errors import SkillmemError
from skillmemd.inject.launchers import program
from skillmemd.paths import Paths

_SKILLS = Path(__file__).with_name("demo_skills")
_SLOTS = 3
_AGENT_FOLDER = "agent-skills"
_CONFIG: dict[tuple[str, ...], object] = {
    ("memory", "enabled"): True,
    ("memory", "adaptive_inject"): True,
    ("memory", "working_memory_max"): _SLOTS,
    # The user's own agents, which may be running, are none of the demo's business.
    ("observe", "processes"): False,
    ("routing", "model"): "",
    ("agents", "demo", "skills_dirs"): [f"~/{_AGENT_FOLDER}"],
}
_PROJECTS = {
    "shop": ("package.json", json.dumps({"name": "shop", "dependencies": {"react": "^19"}})),
    "billing": ("go.mod", "module example.com/billing\n\ngo 1.24\n"),
}
#: Once each. skillmem counts one use, however often a skill is reported within a minute.
_WORK = {
    "shop": ("react-components", "css-layout", "accessibility-audit"),
    "billing": ("go-tests", "sql-migrations", "api-design"),
}
_PROMPT = "fill in the fields of this PDF form"


def run_demo() -> None:
    with tempfile.TemporaryDirectory(prefix="skillmem-demo-") as folder:
        stage = _Stage(Path(folder).resolve())
        try:
            stage.run("start")
            _perform(stage)
        finally:
            stage.run("stop")
    say()
    paragraph("That was the demo. Its daemon and its home are gone, and yours was not touched.")


def _perform(stage: "_Stage") -> None:
    paragraph(
        f"This demo runs the real daemon in a throwaway home, with {len(os.listdir(_SKILLS))} "
        f"skills, room for {_SLOTS}, and two projects: shop (React) and billing (Go)."
    )
    _heading("1. You work in both. An agent's hooks report each use; here `emit` stands in.")
    for project, skills in _WORK.items():
        for skill in skills:
            stage.type(project, "emit", skill, quiet=True)
    _heading("2. Each project has a working set of its own, and the agent's folder follows.")
    for project in _WORK:
        stage.type(project, "focus")
        say(f"The agent sees: {', '.join(stage.visible())}", colour="green")
    _heading("3. A dormant skill is not lost. The prompt that needs it brings it up.")
    stage.type("billing", "suggest", _PROMPT)
    _heading("4. You have the last word, and can always ask why.")
    stage.type("billing", "pin", "commit-messages")
    stage.type("billing", "scores")


def _heading(text: str) -> None:
    say()
    say(text, bold=True)


class _Stage:
    def __init__(self, home: Path) -> None:
        self.home = home
        kept = ("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TERM", "NO_COLOR", "COLUMNS")
        self.environment = {name: os.environ[name] for name in kept if name in os.environ}
        self.environment["HOME"] = str(home)
        paths = Paths.from_environment(self.environment)
        edit_config(paths.config, _CONFIG)
        shutil.copytree(_SKILLS, paths.library, copy_function=shutil.copyfile)
        (home / _AGENT_FOLDER).mkdir()
        for project, (manifest, text) in _PROJECTS.items():
            (home / project).mkdir()
            (home / project / manifest).write_text(text)

    def run(self, *arguments: str, project: str = "") -> str:
        done = subprocess.run(
            [*program("skillmemctl"), *arguments],
            env=self.environment,
            cwd=self.home / project,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            cause = done.stderr.strip().removeprefix("Error: ")
            raise SkillmemError(f"The demo stopped at `skillmemctl {arguments[0]}`. {cause}")
        return done.stdout.replace(str(self.home), "~")

    def type(self, project: str, *arguments: str, quiet: bool = False) -> None:
        """Run a command as if the user had typed it in that project."""
        say(f"~/{project}$ skillmemctl {shlex.join(arguments)}", colour="cyan")
        output = self.run(*arguments, project=project)
        if not quiet:
            say(output.rstrip())

    def visible(self) -> list[str]:
        return sorted(os.listdir(self.home / _AGENT_FOLDER))
