"""A scratch home, and the injector's view of it without a daemon."""

import json
import os
from pathlib import Path

from skillmemd.config import load_config
from skillmemd.inject.injector import Injector
from skillmemd.inject.launch import launch_for
from skillmemd.inject.launchers import install_launchers
from skillmemd.inject.views import survey, take_views
from skillmemd.inject.visibility import Wish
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
        self.gemini = home.path / ".gemini/settings.json"
        # Nothing is turned off unless the programs of our hooks and MCP server exist.
        install_launchers(home.paths)

    def install(self, *folders):
        for folder in folders:
            (self.home.path / folder).mkdir(parents=True, exist_ok=True)

    def add(self, names, into=".claude/skills"):
        return [self.home.add_skill(name, into=into).parent for name in names.split()]

    def survey(self):
        paths = self.home.paths
        agents, catalog = survey(paths, load_config(paths.config)[0], self.injector.placed())
        return agents, catalog.offered(None)

    def views(self):
        agents, skills = self.survey()
        manifest = self.injector.begin(agents).manifest
        return take_views(agents, skills, manifest, launch_for(self.home.paths))

    def show(self, names, *, blocked="", dry_run=False, **options):
        """Apply the set `names`; None for every skill."""
        visible = None if names is None else frozenset(names.split())
        wish = Wish(visible, blocked=frozenset(blocked.split()))
        agents, skills = self.survey()
        run = self.injector.begin(agents, dry_run=dry_run)
        views = take_views(agents, skills, run.manifest, launch_for(self.home.paths))
        return self.injector.apply(run, views, skills, wish, **options)

    def allow(self, names):
        """Apply the set `names` and block the rest, which gives each an entry in Claude Code."""
        others = (skill.ref for skill in self.survey()[1] if skill.ref not in names.split())
        return self.show(names, blocked=" ".join(others))

    def disabled(self):
        return set(read_settings(self.gemini).get("skills", {}).get("disabled", []))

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
