"""A memory stays out of git's way."""

import shutil

import pytest

from skillmemd.errors import SkillmemError
from skillmemd.project_memory import knowledge, reading
from skillmemd.project_memory.markdown import Document
from tests.project_memory.project import MONOREPO, NOW, SECRET, SHOP, Project

BASE = "knowledge-base.md"


@pytest.fixture
def team(repository):
    repository.commit("Start a memory")
    return repository


def work(project, name, *, commit=True):
    project.write(f"shop/{name}.py", f'"""About {name}."""\n')
    if commit:
        project.commit(f"Add {name}")
    return project.end_turn()


def advice(project):
    return " ".join(reading.check(project.paths, project.place, NOW).advice)


def approaches(project):
    document = Document(project.files()[BASE])
    return {t.title: knowledge.approach_of(document, t) for t in knowledge.topics(document)}


def test_git_sees_only_what_lasts_and_the_end_of_a_turn_changes_none_of_it(team):
    team.describe("shop/cart.py", "Mine.")
    team.write(".memory/downloads/guide.md", "# Guide")
    team.cycle()
    team.commit()
    seen = (".gitattributes", "descriptions.md", BASE, "reference/guide.md")
    assert team.git("ls-files", ".memory").split() == [f".memory/{name}" for name in seen]

    team.write(".memory/downloads/later.md", "# Later")
    team.write("plugin/package.json", '{"scripts": {"test": "x"}}')
    team.git("mv", "shop/cart.py", "shop/basket.py")
    for number in range(10):
        assert work(team, f"part{number}").entry.startswith(f"Committed: Add part{number}.\n")
        assert team.status() == ""
    assert team.line_of("shop/basket.py") == "Mine."

    assert team.cycle().routed
    assert "`shop/basket.py` — Mine." in team.read("descriptions.md")
    assert "cart.py" not in team.read("descriptions.md")


def test_git_sees_nothing_of_a_local_memory(home, team):
    shop = Project(home, SHOP, name="private").init("local")
    shop.know("Money", approach="Whole cents.")
    shop.describe("shop/cart.py", "Mine.")
    assert work(shop, "tax").counted and shop.init().started.sharing == "local"
    assert shop.status() == shop.git("ls-files", ".memory") == ""
    assert BASE in shop.init("shared").status() and "state.md" not in shop.status()
    with pytest.raises(SkillmemError, match="git rm"):
        team.init("local")


def test_two_clones_merge_with_each_line_under_its_own_topic(team):
    team.know("Last", approach="Old.")
    team.commit()
    other = team.clone("other").init()
    assert other.status() == "" and other.started.created
    team.know("Last", approach="New.", reason="it was old")
    for project, who in ((team, "a"), (other, "b")):
        for number in range(10):
            work(project, f"{who}{number}")
            project.know(f"Topic {who}{number}", approach=f"Way {number}.")
            project.describe(f"shop/{who}{number}.py", f"By {who}.")
        project.commit()
    other.git("pull", "-q", "--no-rebase", "--no-edit")

    expected = {f"Topic {who}{number}": f"Way {number}." for who in "ab" for number in range(10)}
    assert approaches(other).items() >= {**expected, "Last": "New."}.items()
    assert other.read(BASE).index("- Old.") < other.read(BASE).index("## Topic")
    assert not other.end_turn().counted
    assert (other.line_of("shop/a9.py"), other.line_of("shop/b9.py")) == ("By a.", "By b.")
    assert other.status() == other.problems() == ""


def test_a_topic_that_both_sides_changed_is_reported(team):
    other = team.clone("other").init()
    for project in (team, other):
        project.know("Layout", approach=f"As {project.root.name} likes it.")
        project.commit()
    other.git("pull", "-q", "--rebase")
    assert "'Layout' has two current approaches" in other.problems()


@pytest.mark.parametrize("start", [Project.init, Project.init_whole])
def test_a_pull_or_a_switch_of_branch_is_no_task(home, start):
    shop = Project(home, SHOP)
    shop.git("branch", "before")
    start(shop).commit()
    shop.git("branch", "older")
    other = shop.clone("other")
    work(shop, "tax")
    shop.commit()
    for branch in ("older", "before", "main"):
        shop.git("checkout", "-q", branch)
        if shop.memory.exists():
            assert not shop.end_turn().counted
        assert shop.status() == ""

    other.write("theirs.py", '"""Their words."""')
    other.commit("Their work")
    pull = ("pull", "-q", "--rebase", "../other", "main")
    shop.git(*pull)
    assert not shop.end_turn().counted and shop.status() == ""

    other.write("more.py", "1")
    other.commit("More of theirs")
    shop.write("mine.py", "2")
    shop.commit("My work")
    shop.git(*pull)
    shop.write("README.md", "Not committed")
    assert shop.end_turn().entry == "Committed: My work.\nAdded `mine.py`; changed `README.md`."
    assert shop.line_of("theirs.py") == "Their words." and shop.logged_tasks() == [1, 2, 3]


def test_work_on_a_branch_that_the_turn_left_again_is_a_task(team):
    team.git("checkout", "-qb", "feature")
    team.write("tax.py", "1")
    team.commit("Add tax")
    team.git("checkout", "-q", "main")
    assert team.end_turn().entry == "Committed: Add tax.\nAdded `tax.py`."


def test_a_description_follows_its_branch_and_an_edit_on_either_side(team):
    team.git("checkout", "-qb", "feature")
    team.replace("The shopping cart and its totals.", f"Mine, {SECRET}.", "project-map.md")
    team.cycle()
    assert "Mine, [REDACTED]" in team.read("descriptions.md")
    team.replace("Mine, [REDACTED]", "Edited", "descriptions.md")
    team.commit()
    for branch, line in (("main", "The shopping cart and its totals."), ("feature", "Edited.")):
        team.git("checkout", "-q", branch)
        team.end_turn()
        assert team.line_of("shop/cart.py") == line and team.status() == ""


@pytest.mark.parametrize("sharing", ["shared", "local"])
def test_work_in_any_worktree_is_recorded(home, sharing):
    shop = Project(home, SHOP).init(sharing)
    shop.commit()
    shop.git("worktree", "add", "-q", "../side")
    side = shop.beside("side")
    assert work(side, "tax").entry == "Committed: Add tax.\nAdded `shop/tax.py`."
    assert not side.end_turn().counted and side.status() == ""
    assert work(side, "rates", commit=False).entry == "Added `shop/rates.py`."
    side.know("Tax", approach="By country.")
    side.describe("shop/tax.py", "Mine.")
    assert "By country" in reading.show(side.place, BASE).text
    side.commit()
    assert shop.status() == ""

    shop.git("merge", "-q", "side")
    shop.git("worktree", "remove", "../side")
    assert not shop.end_turn().counted and shop.logged_tasks() == [1, 2, 3]
    assert approaches(shop)["Tax"] == "By country." and shop.line_of("shop/tax.py") == "Mine."


@pytest.mark.parametrize("bare", [False, True])
def test_a_memory_started_in_one_worktree_serves_the_others(home, bare):
    shop = Project(home, SHOP)
    shop.git("clone", "-q", *["--bare"] * bare, ".", "../hub")
    hub = shop.beside("hub")
    for name in ("one", "two"):
        hub.git("worktree", "add", "-q", f"../{name}")
    one, two = hub.beside("one").init(), hub.beside("two")
    assert one.status() == f"?? .memory/.gitattributes\n?? .memory/{BASE}\n"
    assert (work(one, "tax").task, work(two, "rates").task) == (2, 3)
    assert bare or hub.status() == ""


def test_a_memory_that_is_committed_whole_is_offered_the_change_and_loses_nothing(home):
    shop = Project(home, SHOP).init_whole()
    shop.describe("shop/cart.py", "Mine.")
    shop.update(threads=["Pick a queue"])
    shop.cycle("An old task.")
    shop.commit()
    other = shop.clone("other").init()
    assert "memory init --shared" in advice(shop) and shop.problems() == ""

    before = shop.files()
    command = shop.init("shared").started.advice[0].split("`")[1]
    assert shop.files().items() >= before.items()
    for step in command.split(" && "):
        shop.git(*step.split()[1:])
    shop.git("commit", "-qm", "Share only what lasts")
    assert advice(shop) == "" and "Mine." in shop.read("descriptions.md")

    other.git("pull", "-q")
    for project in (shop, other):
        project.write("tax.py", "1")
        project.git("add", "tax.py")
        project.git("commit", "-qm", "Add tax")
        assert project.end_turn().task == 3 and project.status() == ""
        assert "Pick a queue" in project.read() and "An old task." in project.logs()


def test_git_clean_costs_the_log_and_nothing_that_lasts(team):
    team.describe("shop/cart.py", "Mine.")
    team.commit()
    team.git("clean", "-qfdx")
    team.cycle("Carried on.")
    assert team.status() == "" and team.line_of("shop/cart.py") == "Mine."


def test_a_clone_and_a_pull_bring_sub_projects_with_only_their_knowledge(home):
    mono = Project(home, MONOREPO).init()
    mono.commit()
    other = mono.clone("other").init()
    assert other.line_of("packages/web/app.js", "sub/web/project-map.md") and other.status() == ""
    mono.write("packages/jobs/package.json", '{"name": "jobs"}')
    mono.end_turn()
    mono.know("Hours", approach="At night.", sub_project="jobs")
    mono.commit()
    other.git("pull", "-q")
    assert not other.end_turn().counted and other.status() == other.problems() == ""
    assert sorted(path.name for path in other.memory.glob("sub/*")) == [
        "api",
        "jobs",
        "sync",
        "web",
    ]
    assert "`packages/jobs/`" in other.read("sub/jobs/project-map.md")


def test_a_lost_record_does_not_turn_generated_lines_into_descriptions(team):
    shutil.rmtree(team.paths.state / "notebooks")
    team.cycle("Carried on.")
    assert team.status() == ""


def test_active_work_names_the_last_commit_once(team):
    team.cycle("Added coupons.")
    assert "- Last task (2): Added coupons. Last commit: Start a memory.\n" in team.read()
    work(team, "tax")
    assert "- Last task (3): Committed: Add tax.\n" in team.read()
