"""The manual against the code."""

import re
import subprocess
import tomllib
from pathlib import Path

import pytest

from skillmemd.config import load_config
from tests.release.surface import commands, config_keys, flags

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def command_in(text):
    """The known command that the text starts with, and the flags that follow it."""
    words = text.partition(" -- ")[0].split()
    known = dict(commands())
    name = next((n for size in (3, 2, 1) if (n := " ".join(words[:size])) in known), None)
    return name, set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", " ".join(words)))


def test_the_command_reference_has_every_command_and_flag_and_no_other():
    documented = {}
    for row in re.findall(r"(?m)^\| (`.*?`) \|", (ROOT / "docs/commands.md").read_text()):
        for usage in re.findall("`(.*?)`", row):
            name, named = command_in(usage)
            documented.setdefault(name or usage, set()).update(named)
    assert documented == {
        name: {flag for flag in flags(command) if flag.startswith("--")} - {"--json"}
        for name, command in commands()
    }


def test_the_config_reference_has_every_key_with_its_default():
    text = blocks(ROOT / "docs/configuration.md", "toml")[0].replace("agents.claude", "agents.NAME")
    defaults = {key: list(v) if isinstance(v, tuple) else v for key, v in config_keys()}
    assert dict(config_keys(tomllib.loads(text))) == defaults


@each_page
def test_each_command_that_a_page_names_exists(page):
    known = dict(commands())
    for usage in re.findall(r"skillmemctl ([a-z][^`\n|#;)]*)", page.read_text()):
        name, named = command_in(usage)
        if name is None:
            assert usage.split()[1:] in ([], ["..."]), usage
            assert any(other.startswith(usage.split()[0]) for other in known), usage
        else:
            assert named <= set(flags(known[name])), usage


@each_page
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        name, _, anchor = target.partition("#")
        file = page.parent / name if name else page
        assert file.exists(), target
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", file.read_text().lower())
            assert anchor in {re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles}, target


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "toml")], ids=lambda p: p.name)
def test_config_examples_load(page, tmp_path):
    for text in blocks(page, "toml"):
        (tmp_path / "config.toml").write_text(text)
        assert load_config(tmp_path / "config.toml")[1] == []


def examples(page):
    """The shell blocks made of our commands alone."""
    return [b for b in blocks(page, "sh") if all("skillmemctl" in line for line in b.splitlines())]


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda p: p.name)
def test_shell_examples_run(page, home):
    home.add_skill("code-review", "Review a pull request for bugs.")
    project = home.add_project("shop", {"README.md": "# Shop\n\nA shop.\n", "go.mod": "module s\n"})
    home.setup()
    for script in examples(page):
        done = subprocess.run(
            ["sh", "-e", "-c", script],
            cwd=project,
            env=home.env,
            input="",
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, script + done.stdout + done.stderr


def test_the_architecture_page_has_the_enforced_layers_and_names_real_files():
    page = (ROOT / "docs/architecture.md").read_text()
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    *enforced, _helpers = contracts["contracts"][0]["layers"]
    table = page.partition("## Layers")[2].partition("\n## ")[0]
    rows = re.findall(r"(?m)^\| (`.*?`) \|", table)
    assert [row.replace("`", "").replace(",", " |") for row in rows] == enforced
    for file in re.findall(r"`([\w/]+\.py)`", page):
        assert (ROOT / "skillmemd" / file).exists() or (ROOT / file).exists(), file
