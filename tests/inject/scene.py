"""A scratch home, and the injector's view of it without a daemon."""

import json
import os
import sys
from pathlib import Path

from skillmemd.inject.arranging import Wish

from skillmemd.config import load_config
from skillmemd.inject.injector import Injector
from skillmemd.inject.launch import launch_for
from skillmemd.inject.views import survey
from skillmemd.settings.document import read_settings


def snapshot(folder):
    """Every path below a folder, with its content and mode or its link's target."""
    found = {}
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in folders + files):
            if path.is_symlink():
                what = os.readlink(path)
            else:
                what = (path.is_file() and path.read_bytes(), path.stat().st_mode)
            found[str(path.relative_to(folder))] = what
    return found


class Scene:
    def __init__(self, home):
        self.home = home
        self.injector = Injector(home.paths)
        self.claude = home.path / ".claude/settings.json"
        self.library = home.paths.library
        self.library.mkdir(parents=True, exist_ok=True)
        self.install(".claude")
        # An agent has a way back only if the MCP server's program exists.
        home.paths.bin.mkdir(parents=True, exist_ok=True)
        (home.paths.bin / "skillmemctl").write_text(f"#!{sys.executable}\n")
        (home.paths.bin / "skillmemctl").chmod(0o700)

    def install(self, *folders):
        for folder in folders:
            (self.home.path / folder).mkdir(parents=True, exist_ok=True)

    def add(self, names, into=".claude/skills"):
        return [self.home.add_skill(name, into=into).parent for name in names.split()]

    def survey(self):
        paths = self.home.paths
        agents, catalog = survey(paths, load_config(paths.config)[0], self.injector.placed())
        return agents, list(catalog.skills.values())

    def show(self, names, **options):
        """Apply the set `names`; None for every skill."""
        visible = None if names is None else frozenset(names.split())
        return self.injector.apply(*self.survey(), Wish(visible), **options)

    def wire(self, **options):
        return self.injector.wire(self.survey()[0], launch_for(self.home.paths), **options)

    def adopt(self, *names):
        skills = self.survey()[1]
        return self.injector.adopt([skill for skill in skills if skill.ref in names], skills)

    def overrides(self):
        return read_settings(self.claude).get("skillOverrides", {})

    def edit(self, change, file=None):
        """Rewrite a settings file as an agent does: whole, in its own layout, by rename."""
        file = file or self.claude
        data = read_settings(file)
        change(data)
        file.with_name("saving").write_text(json.dumps(data, indent=2))
        file.with_name("saving").replace(file)

    def listed(self, folder=".claude/skills"):
        path = self.home.path / folder
        return " ".join(sorted(os.listdir(path))) if path.is_dir() else ""

    def snapshot(self):
        return snapshot(self.home.path)
