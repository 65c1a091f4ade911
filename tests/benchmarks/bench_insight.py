"""`cost`, `tidy`, `why`, `session` and `recommend` at 1,000 skills, 200 of them in plugins."""

from tests.benchmarks.measure import CTL, IMPORT_CLICK, Row, ratio, runner, scratch_home
from tests.routing.library import Chat
from tests.support.plugins import add_kit, record_session
from tests.support.reference import install_real_skills

_PROMPT = "merge these PDF files and extract the tables"


def run():
    with scratch_home() as home:
        names = install_real_skills(home.path / ".claude/skills", 800)
        for number in range(10):
            add_kit(home, f"kit{number}", skills=20, subagents=10)
        project = home.add_project("shop", {"go.mod": "module shop\n"})
        for number in range(200):
            record_session(home, project, dict.fromkeys(names, ""), ago=3600 * number)
        home.setup()
        home.call("index", wait=True)
        chat = Chat(home, "s", cwd=project)
        chat.event("SessionStart")
        chat.say(_PROMPT)
        for name in (*names[:30], "kit0:kit0-skill-0"):
            chat.load(name)
        click = runner(IMPORT_CLICK, home)
        for label, arguments, target in (
            ("cost", (), 3),
            ("tidy --dry-run", (), 3),
            ("tidy --trash --dry-run", (), 3),
            ("why", (_PROMPT,), 3),
            ("why --skill", (names[40], _PROMPT), 3),
            ("session", (), 3),
            ("recommend", (), None),
        ):
            client = runner([CTL, *label.split(), *arguments], home, cwd=project)
            work = f"{label}, 1,000 skills / import click"
            yield Row(work, ratio(client, click, rounds=20), target)
