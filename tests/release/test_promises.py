"""What a release offered keeps working, and what it stored opens whole."""

from pathlib import Path

import pytest

from tests.release.stored import SETTINGS, TOKEN_VALUE, lay_out
from tests.release.surface import describe

HERE = Path(__file__).parent


def test_the_interface_is_as_recorded(home):
    promised, offered = set((HERE / "interface.txt").read_text().splitlines()), describe(home)
    assert sorted(promised - offered) == [], "programs rely on these"
    unrecorded = [line for line in offered - promised if not line.startswith("json ")]
    assert sorted(unrecorded) == [], "record these with `python -m tests.release`"


@pytest.mark.parametrize("recorded", sorted((HERE / "data").iterdir()), ids=lambda path: path.name)
def test_a_released_data_folder_opens_whole(recorded, make_home, tmp_path):
    lay_out(recorded, tmp_path / "old")
    home = make_home(tmp_path / "old")
    project = home.add_project("shop")
    home.git(project, "remote", "add", "origin", "https://git.example/team/shop.git")
    home.start()

    assert home.call("status")["problems"] == []
    assert home.uses() == {"review": 2, "deploy": 1}
    assert [event["id"] for event in home.call("events")][:1] == ["old"]
    explicit = [signal for signal in home.call("feedback") if signal["kind"] == "explicit"]
    assert [(signal["skill_ref"], signal["rating"]) for signal in explicit] == [("notes", -1)]
    statuses = {row["skill_ref"]: row["status"] for row in home.call("scores")}
    assert (statuses["review"], statuses["notes"]) == ("pinned", "blocked")
    assert home.call("history")
    if recorded.name not in ("0.1.0", "0.2.0"):
        held = home.json("pins", cwd=project)
        assert {(row["skill"], row["source"]) for row in held} >= {("deploy", "project")}
        home.ctl("sync")
        assert home.uses() == {"review": 2, "deploy": 1}
    assert TOKEN_VALUE in home.ctl("tokens", "get", "shop-key", "--reveal", cwd=project).stdout
    assert "Chose-PostgreSQL" in home.ctl("memory", "search", "PostgreSQL", cwd=project).stdout

    home.ctl("uninstall", "--yes")
    assert (home.path / ".claude/settings.json").read_text() == SETTINGS
    adopted = home.path / ".claude/skills/review"
    assert not adopted.is_symlink() and "BODY-OF-review" in (adopted / "SKILL.md").read_text()
