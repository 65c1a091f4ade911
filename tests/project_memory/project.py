"""A real repository with a memory, driven through the library."""

import os
import re
from copy import copy

from skillmemd.project_memory import reading, updates
from skillmemd.project_memory.approvals import place_for_init
from skillmemd.project_memory.cold_start import initialise
from skillmemd.project_memory.cycle import Turn, run_cycle
from skillmemd.project_memory.open_memory import writing

NOW = 1_780_000_000.0
SECRET = "ghp_" + "Zx9Qw8Er7Ty6Ui5Op4As3Df2Gh1Jk0LmNbVc"
SHOP = {
    "README.md": "# Shop\n\n[![CI](https://example.org/b.svg)](https://example.org)\n\n"
    "Shop sells bicycle parts online. It runs on one server. Ask us anything.\n\n"
    "## Architecture\n\nOrders pass through a queue, so that checkout never waits.\n\n"
    "## Roadmap\n\n- [ ] Accept gift cards at checkout\n- [x] Send receipts\n\n"
    "## Licence\n\nFree to use for everyone.\n",
    "pyproject.toml": '[project]\nname = "shop"\n[project.scripts]\nshop = "shop.cli:main"\n',
    "shop/cart.py": '"""The shopping cart and its totals.\n\nMore detail."""\n',
    "shop/cli.py": '"""The command line."""\n',
    "scripts/deploy.sh": "#!/bin/sh\n# Copyright 2020\n\n# Ship a release.\n"
    "# Usage: deploy.sh STAGE\n",
    ".gitignore": "build/\n",
    "build/out.txt": "ignored",
}
MONOREPO = {
    "package.json": '{"name": "mono", "workspaces": ["packages/*"], "scripts": {"test": "x"}}',
    "build.js": "// Builds every package.\n",
    "packages/api/package.json": '{"name": "api", "description": "The HTTP API"}',
    "packages/api/server.js": "// Serves the routes.\n",
    "packages/web/package.json": '{"name": "web"}',
    "packages/web/app.js": "/**\n * Draws the shop front.\n */\n",
    "tools/sync/go.mod": "module sync\n",
    "tests/fixtures/fake/package.json": "{}",
}


class Project:
    def __init__(self, home, files, *, name="shop", git=True):
        self.home, self.paths = home, home.paths
        self.root = home.add_project(name, files, git=git)
        self.memory = self.root / ".memory"
        if git:
            self.commit()

    def git(self, *args):
        return self.home.git(self.root, *args)

    @property
    def place(self):
        return place_for_init(self.paths, self.root)

    def beside(self, name):
        """A clone or a worktree that git has put beside this project."""
        other = copy(self)
        other.root = self.root.with_name(name)
        other.memory = other.root / ".memory"
        return other

    def clone(self, name):
        self.git("clone", "-q", ".", f"../{name}")
        return self.beside(name)

    def status(self):
        return self.git("status", "--porcelain", "-uall")

    def end_turn(self, **turn):
        return run_cycle(self.paths, self.place, NOW, Turn(**turn), asked=False)

    def commit(self, subject="Add the shop"):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", subject)

    def init(self, sharing=None):
        self.started = initialise(self.paths, self.place, NOW, sharing)
        return self

    def init_whole(self):
        """A memory of which git sees every file, as earlier releases made them."""
        self.init("local")
        (self.memory / ".gitignore").unlink()
        return self.init()

    def cycle(self, summary="", **options):
        return run_cycle(self.paths, self.place, NOW, Turn(summary, **options))

    def run_to(self, task):
        while self.cycle("Routine work.").task < task:
            pass

    def update(self, **fields):
        with writing(self.paths, self.place, NOW) as memory:
            return updates.update_state(memory, updates.StateUpdate(**fields))

    def know(self, topic, within="", **fields):
        with writing(self.paths, self.place, NOW) as memory:
            update = updates.KnowledgeUpdate(topic=topic, **fields)
            return updates.update_knowledge(memory, update, within)

    def describe(self, path, description, usage=""):
        with writing(self.paths, self.place, NOW) as memory:
            return updates.describe_file(memory, path, description, usage, "")

    def problems(self):
        return " ".join(p.message for p in reading.check(self.paths, self.place, NOW).problems)

    def read(self, name="state.md"):
        return (self.memory / name).read_text()

    def write(self, path, content):
        """Write a file of the project, as if some time ago."""
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        os.utime(file, (file.stat().st_mtime - 60,) * 2)

    def replace(self, old, new, name="state.md"):
        data = (self.memory / name).read_bytes()
        assert old.encode() in data
        (self.memory / name).write_bytes(data.replace(old.encode(), new.encode(), 1))

    def files(self):
        found = (path for path in self.memory.rglob("*") if path.is_file())
        return {str(path.relative_to(self.memory)): path.read_bytes() for path in found}

    def snapshots(self):
        return sorted(int(path.stem[7:]) for path in self.memory.glob("state-t*.md"))

    def logs(self):
        return "\n".join(data.decode() for name, data in self.files().items() if "logs/" in name)

    def logged_tasks(self):
        return sorted(map(int, re.findall(r"^## Task (\d+) — ", self.logs(), re.MULTILINE)))

    def line_of(self, path, name="project-map.md"):
        lines = [line for line in self.read(name).splitlines() if line.startswith(f"- `{path}`")]
        assert len(lines) <= 1
        return lines[0].partition(" — ")[2] if lines else None
