"""What `load_skill` may read, with the daemon up and from its last catalog."""

import pytest

from skillmemd.errors import SkillmemError
from skillmemd.model import Skill
from skillmemd.routing import serving
from skillmemd.routing.fallback import Fallback
from tests.support.home import Refused

SKILL = "---\ndescription: Does a job.\n---\nBODY"


def test_no_link_or_dotfile_gets_round_an_agents_read_rules(home, monkeypatch):
    monkeypatch.setenv("HOME", str(home.path))
    (home.path / ".gemini").mkdir()
    own = home.add_skill("own").parent
    for name in (".env", ".git/config", "refs/.netrc", "refs/notes.md"):
        (own / name).parent.mkdir(exist_ok=True)
        (own / name).write_text("NOTES")
    (own / "plain").symlink_to(".env")
    private = home.add_skill("private", into="private")
    files = {"SKILL.md": SKILL, ".env": "KEY", "secrets.yml": "KEY", "app/SKILL.md": SKILL}
    files |= {f".agents/skills/shared/{name}": SKILL for name in ("SKILL.md", "more.md", ".env")}
    shop = home.add_project("skills/shop", files)
    links = {
        ".claude/skills/repo": "../..",
        ".claude/skills/shared": "../../.agents/skills/shared",
        ".claude/skills/away": private.parent,
        ".claude/skills/body/SKILL.md": private,
        ".gemini/skills": "..",
    }
    for link, target in links.items():
        (shop / link).parent.mkdir(parents=True, exist_ok=True)
        (shop / link).symlink_to(target)
    home.start().call("skills", dir=shop)
    home.call("index", wait=True)

    def check(load):
        assert load("own", "./refs/../refs/notes.md") == "NOTES"
        assert (load("shared", None), load("shared", "more.md")) == ("BODY", SKILL)
        dotfiles = (".env", ".git/config", "refs/.netrc", "refs/../.env", "plain", own / ".env")
        for name, file in [*(("own", str(file)) for file in dotfiles), ("shared", ".env")]:
            with pytest.raises((Refused, SkillmemError), match="dotfile"):
                load(name, file)
        for name in ("repo", "away", "body", "app"):
            for file in (None, "SKILL.md", ".env", "secrets.yml"):
                with pytest.raises((Refused, SkillmemError), match="outside its project's skills"):
                    load(name, file)

    check(lambda name, file: home.call("load_skill", name=name, file=file, dir=shop)["text"])
    home.stop()
    check(lambda name, file: Fallback(home.paths, str(shop)).load(name, file).text)


def test_a_repository_is_served_only_from_inside_a_skills_folder(home):
    shop = home.add_project("shop", {"SKILL.md": SKILL, "notes.md": "NOTES"})
    cloned = home.add_project(
        "shop/.claude/skills/cloned", {"SKILL.md": SKILL, "notes.md": "NOTES"}
    )

    def notes(folder):
        skill = Skill("shop/job", "job", "", str(folder / "SKILL.md"), owner="shop")
        return serving.load(skill, "notes.md").text

    assert notes(cloned) == "NOTES"
    with pytest.raises(SkillmemError, match="outside its project's skills"):
        notes(shop)
