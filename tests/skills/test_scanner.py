"""A scanner that keeps what it can from one catalog to the next."""

import random
import shutil

import pytest

from skillmemd.model import Root
from skillmemd.skills.roots import ProjectRoots
from skillmemd.skills.scanner import Scanner, scan
from tests.support.evidence import project

NAMES = ("deploy", "review", "notes", "group/deep")


def roots_in(top):
    """The shared roots, and those of three projects, of which two are worktrees of one."""

    def plugin(folder, **more):
        return Root(top / folder, "plugin", ("a",), prefix="kit:", plugin="kit", switch="k", **more)

    def own(folder, owner):
        return Root(top / folder, "project", ("a",), prefix="shop/", owner=owner, local=True)

    shared = [Root(top / "library", "library"), Root(top / "user", "agent", ("a", "b"), ("b",))]
    return [*shared, plugin("kit-1")], {
        "/shop": ProjectRoots((own("shop", "/shop"),)),
        "/tree": ProjectRoots((own("tree", "/shop"), plugin("kit-2", local=True))),
        "/tool": ProjectRoots((own("tool", "/tool"),), frozenset({("a", "k")})),
    }


def change(root, chance):
    folder = root.path / chance.choice(NAMES)
    shutil.rmtree(folder, ignore_errors=True)
    if chance.random() < 0.8:
        folder.mkdir(parents=True)
        # Lengths differ, so that the change shows however coarse the file system's clock is.
        head = f"name: {chance.choice(NAMES[:3])}\ndescription: Do{'o' * chance.randrange(9999)}."
        text = f"---\n{head}\n---\nBody\n" if chance.random() < 0.9 else "\0"
        (folder / "SKILL.md").write_text(text)


def answers(catalog):
    places = [None, *map(project, ("shop", "tree", "tool"))]
    return (
        catalog.skills,
        set(catalog.problems),
        catalog.files,
        list(catalog.overlooked()),
        [{skill.key: skill for skill in catalog.offered(place)} for place in places],
        [set(catalog.named_by([name], place)) for place in places for name in NAMES],
    )


@pytest.mark.parametrize("seed", range(3))
def test_any_history_of_changes_gives_the_catalog_of_a_first_scan(tmp_path, seed):
    chance, scanner = random.Random(seed), Scanner()
    shared, projects = roots_in(tmp_path)
    local = [root for here in projects.values() for root in here.added]
    for root in (*shared, *local):
        root.path.mkdir()
    for _ in range(80):
        if afresh := chance.random() < 0.6:
            change(chance.choice([*shared, *local]), chance)
            chance.shuffle(shared)
        known = dict(chance.sample([*projects.items()], chance.randint(0, 3)))
        added = [root for here in known.values() for root in here.added]
        scanner.find([*shared, *added], (), afresh=afresh)
        assert answers(catalog := scanner.build(known)) == answers(scan(shared, (), known))
    assert catalog.skills


def test_the_shared_table_lasts_until_one_of_its_skills_changes(home):
    shared, projects = roots_in(home.path)
    for folder in ("library", "shop", "kit-1", "kit-2"):
        home.add_skill("deploy", into=folder)
    scanner = Scanner()

    def catalog(known):
        scanner.find([*shared, *(root for here in known.values() for root in here.added)], ())
        return scanner.build(known)

    first, opened = catalog({}), catalog(projects)
    assert opened.shared is first.shared
    assert [skill.ref for skill in opened.only_in_projects()] == ["shop/deploy"]
    assert len(opened.get("kit:deploy", None).copies) == 1
    assert len(opened.get("kit:deploy", project("tree")).copies) == 2
    assert opened.at(str(home.path / "kit-1/deploy/SKILL.md")) is opened.skills["kit:deploy"]
    home.add_skill("deploy", "Edited in place.", into="library")
    assert catalog(projects).get("deploy", None).description == "Edited in place."
