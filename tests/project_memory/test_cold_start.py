import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from skillmemd.project_memory.approvals import approve, locate
from skillmemd.project_memory.describe import Describer
from skillmemd.project_memory.layout import MAP_LINES, plan_entries
from skillmemd.project_memory.scopes import ROOT
from skillmemd.project_memory.subprojects import find_sub_projects
from tests.project_memory.project import MONOREPO, SECRET, SHOP, Project

ORIGINAL = {
    ".memory/state.md": "# State\n\n**Task: 19**\n\n**Open Threads:**\n- Pick a queue library\n",
    ".memory/state-t10.md": "Task: 10\n\n**Open Threads:**\n- Pick a queue library\n"
    "- Migrate the invoices table\n",
    ".memory/project-map.md": "- `README.md` — Start here.\n",
    ".memory/knowledge-base.md": "## Queue\n\n**Current approach:** None yet.\n",
    ".memory/logs/history.md": "## Task 19 — 2026-01-02\nDid things.\n",
    ".memory/sub/Shop/project-map.md": "- `cart.py` — The cart, in my words.\n",
    ".memory/sub/Shop/knowledge-base.md": "# Shop\n",
}


@pytest.mark.parametrize("git", [True, False])
def test_a_cold_start_uses_the_projects_own_words(home, git):
    shop = Project(home, SHOP, git=git).init()
    assert set(shop.files()) == {
        ".gitignore",
        ".gitattributes",
        "state.md",
        "project-map.md",
        "knowledge-base.md",
        "logs/session-log.md",
    }
    assert all(any(path.iterdir()) for path in shop.memory.rglob("*") if path.is_dir())
    assert shop.line_of("shop/cart.py") == "The shopping cart and its totals."
    assert shop.line_of("shop/cli.py") == "The command line. Usage: `shop`"
    assert (
        shop.line_of("scripts/deploy.sh") == "Ship a release. Usage: `sh scripts/deploy.sh STAGE`"
    )
    assert "build/" not in shop.read("project-map.md")
    state = shop.read()
    assert "\nTask: 1\n" in state
    assert "\nShop sells bicycle parts online. It runs on one server.\n" in state
    assert "gift cards" not in state and "Add the shop" not in state
    knowledge = shop.read("knowledge-base.md")
    assert "Code: `shop/`." in knowledge and "`shop/cli.py` (`shop`)" in knowledge
    assert "Architecture" not in knowledge and "Licence" not in knowledge
    assert shop.logged_tasks() == [1]
    assert shop.problems() == ""
    assert not shop.cycle().counted


def test_sub_projects_come_from_workspaces_and_markers(mono):
    assert mono.started.sub_projects == ["api", "web", "sync"]
    assert "- api (`packages/api/`): The HTTP API." in mono.read()
    assert mono.line_of("packages/web/app.js", "sub/web/project-map.md") == "Draws the shop front."
    assert mono.line_of("packages/web/app.js") is None
    assert "sub/web/project-map.md" in mono.line_of("packages/web/")
    assert "go test" in mono.read("sub/sync/knowledge-base.md")


@pytest.mark.parametrize(
    ("manifest", "text", "marker"),
    [
        ("pnpm-workspace.yaml", "packages:\n  - 'examples/*'\n", "package.json"),
        ("Cargo.toml", '[workspace]\nmembers = ["examples/*"]\n', "Cargo.toml"),
        ("go.work", "use (\n\t./examples/one\n)\n", "go.mod"),
        ("pyproject.toml", '[tool.uv.workspace]\nmembers = ["examples/one"]\n', "pyproject.toml"),
        ("pom.xml", "<modules><module>examples/one</module></modules>", "pom.xml"),
        ("settings.gradle", "include ':examples:one'\n", "build.gradle"),
    ],
)
def test_a_workspace_member_counts_wherever_it_is(home, manifest, text, marker):
    files = {manifest: text, f"examples/one/{marker}": "", f"samples/two/{marker}": ""}
    assert Project(home, files, git=False).init().started.sub_projects == ["one"]


def test_a_memory_from_the_original_prompt_is_taken_over_as_it_is(home):
    shop = Project(home, SHOP | ORIGINAL)
    before = shop.files()
    assert not shop.init().started.created
    assert shop.files() == before

    (shop.root / "shop/cart.py").rename(shop.root / "shop/basket.py")
    assert shop.cycle().task == 20
    assert shop.read().startswith("# State\n\n**Task: 20**\n")
    assert "- Migrate the invoices table (restored from t10)" in shop.read()
    assert shop.snapshots() == [10, 20]
    assert shop.line_of("shop/basket.py", "sub/Shop/project-map.md") == "The cart, in my words."
    shop.cycle("More.")
    assert "## Task 21" in shop.read("logs/history.md")


def test_a_teammates_generated_lines_are_still_refreshed(shop, make_home):
    shop.describe("shop/cli.py", "Mine.")
    shop.paths = make_home().paths
    shop.init()
    for name in ("cart", "cli"):
        shop.write(f"shop/{name}.py", '"""New words."""')
    shop.cycle()
    assert (shop.line_of("shop/cart.py"), shop.line_of("shop/cli.py")) == ("New words.", "Mine.")


def test_projects_started_at_once_are_all_approved(home):
    roots = [home.add_project(f"shop{number}", git=False) for number in range(16)]
    with ThreadPoolExecutor(len(roots)) as pool:
        list(pool.map(partial(approve, home.paths), roots))
    for root in roots:
        (root / ".memory").mkdir()
        assert locate(home.paths, root).root == root


def test_a_second_init_changes_nothing(shop):
    shop.run_to(3)
    before = shop.files()
    assert shop.init().started.task == 3
    assert shop.files() == before


def test_nothing_secret_or_linked_is_copied(home, tmp_path):
    (tmp_path / "private.py").write_text('"""Words from outside."""\n')
    files = {"README.md": f"Shop takes {SECRET} today.\n", "a.py": f'"""Uses {SECRET} here."""'}
    shop = Project(home, files | {".env": "# The hidden recipe\n", f"{SECRET}.txt": "x"})
    (shop.root / "link.py").symlink_to(tmp_path / "private.py")
    written = b"".join(shop.init().files().values()).decode()
    assert "[REDACTED]" in written
    assert not any(text in written for text in (SECRET[4:], "outside", "recipe"))


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("a.rs", "// SPDX-License-Identifier: MIT\n\n//! Parses dates.\n", "Parses dates."),
        ("a.go", "// Package a counts words.\npackage a\n", "Package a counts words."),
        (
            "b.go",
            "package a\n\n// Cache keeps results.\ntype Cache struct{}\n",
            "Cache keeps results.",
        ),
        ("a.py", 'import os\n\nclass Cart:\n    """Holds items."""\n', "`Cart`: Holds items."),
        (
            "b.py",
            'class Cart:\n    def add(self):\n        """Adds one item."""\n',
            "Defines `Cart`.",
        ),
        (
            "Cart.java",
            "/* Copyright 2020 */\npackage a;\n/**\n Holds each {@link a.Item}\n <p>More.\n */\n"
            '@Table(\n  name = "cart")\nfinal class Cart {}\n',
            "Holds each `Item`.",
        ),
        ("Cart.java", "package a;\npublic class Cart {}\n", ""),
        ("cart.ts", "/* eslint-disable */\nexport function pay() {}\n", "Defines `pay`."),
        (
            "a.rst",
            "Caching\n=======\n\nCaching keeps ``pages`` warm.\n",
            "Caching keeps `pages` warm.",
        ),
        (
            "Makefile",
            "lint:\n\tx\ntest: a\n",
            "Usage: `make test`",
        ),
        ("b.py", '"""Remembers 2**10 results."""', "Remembers 2**10 results."),
        (
            "README.md",
            "> ```\n> make all the things now\n> ```\n\nA counter of **whole** words.\n",
            "A counter of whole words.",
        ),
        ("package.json", "[1, 2", ""),
        ("a.py", "# Given out under the terms of the X License. #\n\nimport os\n", ""),
        ("a.rs", "// This code is adapted from another tool.\n\nuse a;\n", ""),
        ("a.py", "# The format is that of PEP 440\nVERSION = 1\n", ""),
        (
            "a.js",
            "/** Adds two sums. */\nfunction add() {}\nfunction b2() {}",
            "Defines `add`, `b2`.",
        ),
        ("a.py", "# The full license is in the file beside this.\n\nimport os\n", ""),
        ("a.ps1", "function Get-Price {}\n", "Defines `Get-Price`."),
        ("a.ts", "class Props {}\nexport class Menu {}\n", "Defines `Menu`."),
        ("a.css", "/* Wraps long lines */\n\npre {}\n", ""),
        ("a.min.js", "/*! A library of widgets */\n", ""),
        ("theme.py", '"""A Theme object."""', ""),
        ("a.py", "# Please run the generator after an edit.\n\nimport os\n", ""),
        ("a.py", '"""This module provides:\n\n- sums\n"""', ""),
        ("a.py", f'"""Adds {"very " * 60}big sums."""', ""),
        ("Sum.go", "package a\n\n// Sum assumes two things\n// 1. Order.\ntype Sum int\n", ""),
        (
            "Cart.java",
            "/** This class represents a cart. */\npublic class Cart {\n  public Cart() {}\n"
            "  public int getSize() {}\n  public void add() {}\n  public List<Item> pay() {}\n}\n",
            "Has the methods `add`, `pay`.",
        ),
        (
            "a.ts",
            "export const MAX = 1\nexport type Size = 1\nexport class Menu {}\n",
            "Defines `Menu`, `Size`.",
        ),
        ("README.md", "### Sponsors\n\nA big thank you goes to all of them.\n", ""),
        ("README.md", "## About\n\nA counter of whole words.\n", "A counter of whole words."),
        ("README-fr.md", "# Compteur de mots répétés\n", ""),
        ("guide.md", "## Adding further languages\n\n## Adding themes\n", ""),
        ("package.json", '{"name": "root", "workspaces": ["a"], "scripts": {"test": "x"}}', ""),
        ("a.py", '"""Holds each [Item][shop.Item]."""', "Holds each Item."),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_descriptions(tmp_path, path, text, expected, encoding):
    (tmp_path / path).write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert Describer(tmp_path, {path}).entry(path) == expected


@pytest.mark.parametrize("shape", ["src/m{a}/p{b}/f{c}.py", "f{a}_{b}_{c}.py", "d{a}_{b}/f{c}.py"])
def test_fifty_thousand_files_fit_a_short_map_that_covers_them_all(shape):
    paths = [shape.format(a=a, b=b, c=c) for a in range(25) for b in range(40) for c in range(50)]
    entries = plan_entries(paths, "", MAP_LINES)
    assert 20 < len(entries) <= MAP_LINES + 5
    folders = tuple(entry.removesuffix("*") for entry in entries if entry.endswith(("/", "*")))
    assert all(path.startswith(folders) or path in entries for path in paths)


def test_a_module_named_setup_makes_no_sub_project(home):
    files = ("app/__init__.py", "app/setup.py", "app/cli/__init__.py", "plugin/setup.py")
    project = Project(home, dict.fromkeys(files, "x = 1\n"), git=False).init()
    project.write("app/cli/setup.py", "x = 2\n")
    project.cycle()
    assert [path.name for path in (project.memory / "sub").iterdir()] == ["plugin"]


def test_the_root_does_not_count_among_the_hundred_sub_projects(tmp_path):
    marked = [f"package{number}" for number in range(120)]
    found = find_sub_projects(tmp_path, marked, [ROOT])
    assert len(found) == 100
    assert find_sub_projects(tmp_path, marked, [ROOT, *found]) == []


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"pom.xml": "<project/>", "mvnw": ""}, "./mvnw test"),
        ({"settings.gradle.kts": "", "gradlew": ""}, "./gradlew test"),
        ({"Cargo.toml": '[workspace]\nmembers = ["a"]'}, "cargo test --workspace"),
        ({"package.json": '{"scripts": {"test": "x"}}', "pnpm-lock.yaml": ""}, "pnpm run test"),
        ({"package.json": '{"scripts": {"test": "echo \\"No test\\" && exit 1"}}'}, ""),
        ({"manage.py": "import django"}, "python manage.py test"),
        ({"tests/test_a.py": "def test_a(): ..."}, "pytest"),
        (
            {"tests/test_a.py": "class A(unittest.TestCase): ..."},
            "python -m unittest discover -s tests",
        ),
        (
            {".github/workflows/ci.yml": "jobs: {a: {steps: [run: ls, run: zig test]}}"},
            "zig test",
        ),
        ({"pyproject.toml": "[tool.hatch.envs.test.scripts]\ntest = 'x'"}, "hatch run test:test"),
        ({"src/a/__init__.py": "", "src/a/tests/test_a.py": "import pytest"}, "pytest"),
        ({"build.xml": '<project><target name="test"/></project>'}, "ant test"),
        ({"a.py": ""}, ""),
    ],
)
def test_the_test_command_comes_from_the_build_files(home, files, expected):
    project = Project(home, files, git=False).init()
    found = re.findall(r"Test: (.*?)\.(?: Run|$)", project.read("knowledge-base.md"), re.MULTILINE)
    assert found == [f"`{expected}`"] * bool(expected)


def test_a_readme_that_does_not_say_what_the_project_is_gives_no_overview(home):
    readme = "# Clinic\n\nSee the presentation here.\n\n## Origin of the name\n\nA short story.\n"
    written = b"".join(Project(home, {"README.md": readme}, git=False).init().files().values())
    assert b"presentation" not in written and b"story" not in written


def test_a_java_package_named_samples_is_code(home):
    package = "src/main/java/org/acme/samples/clinic"
    files = {
        f"{package}/Pet{n}.java": f"/** Pet number {n}. */\nclass Pet{n} {{}}\n" for n in range(30)
    }
    files |= {f"src/test/java/Pet{n}Test.java": "" for n in range(40)}
    project = Project(home, files, git=False).init()
    assert project.line_of(f"{package}/Pet29.java") == "Pet number 29."


def test_files_that_say_nothing_share_a_line_and_hide_no_newcomer(home):
    files = dict.fromkeys(("LICENSE", "art/a.png", "art/b.png", "lib/a.py", "lib/b.py"), "\n")
    files |= dict.fromkeys(("a.py", "b.py", "c.py", "d.py"), '"""Property of the shop."""')
    project = Project(home, files, git=False).init()
    assert project.line_of("*") == "Other code: a.py, b.py, c.py, d.py."
    assert not re.search("LICENSE|art/|Property", project.read("project-map.md"))
    assert project.line_of("lib/") == "2 files, all .py: a.py, b.py."
    for path in ("lib/tax.py", "tax.py", "new/tax.py"):
        project.write(path, f'"""Sales tax, in {path}."""')
        project.cycle()
        assert project.line_of(path) == f"Sales tax, in {path}."
    for name in ("a.py", "b.py", "c.py", "d.py"):
        (project.root / name).unlink()
    project.cycle()
    assert project.line_of("*") is None


def test_a_new_map_has_no_line_that_a_listing_would_give(home):
    silent = ("tests/a.py", "tests/b.py", "etc/a.json", "etc/b.json", "scripts/go.sh", "lib/x.ts")
    files = dict.fromkeys((*silent, "lib/cart.spec.ts"), "\n")
    files |= dict.fromkeys(("lib/pack.ts", "lib/unpack.ts"), "// Packs the orders.\n\n")
    project = Project(home, files | {"lib/cart.ts": "// Sums an order.\n\n"}, git=False).init()
    assert re.findall("(?m)^- .*", project.read("project-map.md")) == [
        "- `lib/cart.ts` — Sums an order."
    ]
    project.write("tests/c.py", "\n")
    project.cycle()
    assert "tests/" not in project.read("project-map.md")


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (
            [*(f"big/src/main/java/a/C{n}.java" for n in range(9)), "small/src/main/java/D.java"],
            "Code: `**/src/main/java/`.",
        ),
        (
            ["lib/a.ts", "lib/a.spec.ts", "examples/b.ts"],
            "Code: `lib/`. Tests: `**/*.spec.ts`. Examples: `examples/`.",
        ),
        (
            ["Cargo.toml", "src/bin/shop/main.rs", "src/bin/shop/cart.rs"],
            "`src/bin/shop/main.rs` (`cargo run --bin shop`).",
        ),
    ],
)
def test_layout_and_entry_points(home, paths, expected):
    project = Project(home, dict.fromkeys(paths, "\n"), git=False).init()
    assert f"**Current approach:** {expected}\n" in project.read("knowledge-base.md")


def test_no_line_of_a_new_map_is_empty(home):
    mono = Project(home, {**MONOREPO, "setup.py": "", "LICENSE": ""}, git=False).init()
    assert not re.search(r"(?m)^- `[^`]+`$", b"".join(mono.files().values()).decode())


def test_a_map_that_is_read_up_to_the_middle_of_a_character_keeps_its_sub_project(home):
    mono = Project(home, {"包/package.json": "{}"}, git=False).init()
    (mono.memory / "sub/包").rename(mono.memory / "sub/renamed")
    for padding in range(3):
        text = f"Folder: `包/`\n{' ' * padding}{'語' * 700}\n"
        mono.write(".memory/sub/renamed/project-map.md", text)
        assert mono.know("Topic", within="包/", approach="Way.") == "sub/renamed/knowledge-base.md"
        (mono.memory / "sub/renamed/knowledge-base.md").unlink()


def test_pictures_are_no_manual_and_shell_scripts_no_code(home):
    paths = ["src/main.rs", "ci/release.bash", "doc/logo.svg"]
    project = Project(home, dict.fromkeys(paths, "\n"), git=False).init()
    assert "**Current approach:** Code: `src/`.\n" in project.read("knowledge-base.md")


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("ast/package.json", '{"name": "@tools/ast"}'),
        ("cli/src/run.js", "#!/usr/bin/env node\n// Runs a module with arguments.\n\n"),
        ("types/mocha.js", "// flow-typed signature: abc\n// flow-typed version: mocha four\n\n"),
    ],
)
def test_no_line_repeats_a_folder_quotes_a_stamp_or_runs_what_must_be_built(tmp_path, path, text):
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_text(text)
    said = Describer(tmp_path, {path}).entry(path)
    assert said == ("Runs a module with arguments." if "run" in path else "")
