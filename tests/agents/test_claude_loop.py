"""The whole loop with real Claude Code, judged by the requests that the model received."""

import json
import os
import re
import shutil

import pytest

from tests.support.reference import install_real_skills
from tests.support.stage import HAIKU
from tests.support.waiting import wait_for

SETTINGS = '{\n    "theme": "dark",\n    "env": {"MINE": "1"}\n}\n'


def lay_out(home, layout):
    own = home.path / ".claude/skills"
    own.mkdir(parents=True)
    (home.path / ".claude/settings.json").write_text(SETTINGS)
    if layout == "in place":
        return install_real_skills(own)
    names = install_real_skills(home.path / ".agents/skills")
    for name in names:
        (own / name).symlink_to(f"../../.agents/skills/{name}")
    return names


def reinstall(home, name):
    """As `npx skills add` does it: the folder and the link are removed, then made anew."""
    folder, link = home.path / ".agents/skills" / name, home.path / ".claude/skills" / name
    text = (folder / "SKILL.md").read_bytes()
    link.unlink()
    shutil.rmtree(folder)
    folder.mkdir()
    (folder / "SKILL.md").write_bytes(text)
    link.symlink_to(f"../../.agents/skills/{name}")


def skill_tree(home):
    folders = (home.path / ".claude/skills", home.path / ".agents/skills")
    return {
        path: os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        for folder in folders
        for path in folder.rglob("*")
    }


def letters(text):
    return re.sub(r"\W", "", text)


def described_in(request, home):
    """The skills whose description's start is in this request."""
    seen = letters(request)
    rows = home.call("skills")
    return {row["skill_ref"] for row in rows if letters(row["description"])[:60] in seen}


@pytest.mark.parametrize("layout", ["in place", "npx skills"])
def test_the_whole_loop(rig, make_home, layout):
    home = make_home()
    names = lay_out(home, layout)
    shop = home.add_project("shop", {"go.mod": "module shop\n"})
    blog = home.add_project("blog", {"pyproject.toml": "[project]\nname = 'blog'\n"})
    skills_before = skill_tree(home)

    def turn(project, prompt="hello", *options):
        run = rig.run("claude", home, project, prompt, *options)
        wait_for(lambda: home.call("status")["sessions"] == 0)
        return run

    home.setup()

    first = turn(shop).first
    home.call("observe")
    assert home.uses() == {}
    members = set(home.call("working_set", dir=shop))
    assert len(members) == 12 and members <= described_in(first, home)

    by_model, by_slash = [name for name in names if name not in members][:2]
    if layout == "npx skills":
        reinstall(home, by_model)
    for name, arguments in (
        (by_model, ("go", "--use-skill", by_model)),
        (by_slash, ("/" + by_slash,)),
    ):
        assert re.search(f"Base directory for this skill: .*/{name}", turn(shop, *arguments).last)
    home.call("observe")
    assert home.uses() == {by_model: 1, by_slash: 1}
    assert {by_model, by_slash} <= set(home.call("working_set", dir=shop))
    assert {by_model, by_slash} <= described_in(turn(shop).first, home)

    histories = {shop: {by_model, by_slash, *names[70:80]}, blog: set(names[85:97])}
    for round_ in range(3):
        for project, used in histories.items():
            for name in used:
                home.call("emit", skill=name, dir=project, session=f"{project.name}{round_}")
    for project, options in ((blog, ()), (shop, HAIKU), (blog, HAIKU)):
        assert set(home.call("working_set", dir=project)) == histories[project]
        assert histories[project] <= described_in(turn(project, "hello", *options).first, home)
    assert not histories[shop] & described_in(turn(blog).first, home)

    settings = home.path / ".claude/settings.json"
    settings.write_text(settings.read_text().replace('"dark"', '"light"'))
    home.ctl("uninstall", "--yes")
    assert settings.read_text() == SETTINGS.replace("dark", "light")
    assert "skillmem" not in json.loads((home.path / ".claude.json").read_text()).get(
        "mcpServers", {}
    )
    assert skill_tree(home) == skills_before
