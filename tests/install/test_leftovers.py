import subprocess

import pytest

from skillmemctl.install.leftovers import removal_command
from tests.install.helpers import add_skills


def test_uninstall_names_what_it_leaves_and_nothing_else(home):
    def left():
        return home.ctl("uninstall", "--yes").stdout.partition("leaves these behind")[2]

    add_skills(home)
    home.setup()
    home.ctl("emit", "skill-3")
    plain = left()
    for path in (home.paths.memory, home.paths.state, home.paths.config):
        assert f"{path}: " in plain
    assert "pip uninstall skillmem" in plain
    assert not any(word in plain for word in ("library", "vault", ".memory", "bashrc", "model"))

    home.setup()
    shop = home.add_project("shop", {"README.md": "# Shop\n"})
    home.call("memory_init", dir=shop)
    home.call("tokens_enable")
    home.call("tokens_store", key="owner", value="a@example.com", type="email", dir=shop)
    (home.path / ".bashrc").write_text('eval "$(skillmemctl shell-init bash)"\n')
    more = left()
    for path in (shop / ".memory", home.paths.library, home.paths.data / "tokens", "~/.bashrc"):
        assert f"{path}: " in more


@pytest.mark.parametrize(
    ("receipt", "tool"), [("pipx_metadata.json", "pipx"), ("uv-receipt.toml", "uv tool")]
)
def test_the_programs_go_by_the_tool_that_installed_them(tmp_path, receipt, tool):
    (tmp_path / receipt).touch()
    assert removal_command(tmp_path, tmp_path) == f"{tool} uninstall skillmem"


def test_the_command_removes_what_make_run_made_and_no_other_program(tmp_path):
    environment, links = tmp_path / "it's mine/skillmem-venv", tmp_path / ".local/bin"
    for folder in (environment / "bin", links):
        folder.mkdir(parents=True)
    (links / "skillmemctl").symlink_to(environment / "bin/skillmemctl")
    (links / "skillmemd").write_text("another program")
    subprocess.run(removal_command(environment, tmp_path), shell=True, check=True)
    assert not environment.exists()
    assert [file.name for file in links.iterdir()] == ["skillmemd"]
