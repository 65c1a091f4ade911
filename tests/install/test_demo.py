import re

import pytest

from tests.install.helpers import SETUP, add_skills, snapshot


@pytest.mark.parametrize("command", [("demo",), (*SETUP, "--demo-if-no-agent")])
def test_the_demo_moves_the_set_and_leaves_nothing(home, command):
    (scratch := home.root / "tmp").mkdir()
    before = snapshot(home.root)
    said = home.ctl(*command, env={"TMPDIR": str(scratch)}).stdout
    assert ("No coding agent was found" in said) == (command[0] == "setup")
    assert re.findall("The agent sees: (.*)", said) == [
        "accessibility-audit, css-layout, react-components",
        "api-design, go-tests, sql-migrations",
    ]
    assert re.search(r"suggest .*\n.*\npdf-forms ", said)
    assert re.search("commit-messages.*pinned", said)
    assert snapshot(home.root) == before


def test_with_an_agent_there_is_no_demo(home):
    add_skills(home, 1)
    assert "throwaway" not in home.setup("--demo-if-no-agent").stdout
    assert home.pid()
