import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.install.helpers import Terminal
from tests.support.waiting import wait_for

#: How to start each with no start-up files, load our code, and name the status and the last job.
SHELLS = {
    "bash": (["--norc", "-u", "-i"], 'eval "$(skillmemctl shell-init bash)"', "$?", "${!-}"),
    "zsh": (["-fuiK"], 'eval "$(skillmemctl shell-init zsh)"', "$?", "${!#0}"),
    "fish": (["--no-config", "-i"], "skillmemctl shell-init fish | source", "$status", "$last_pid"),
}


@pytest.fixture(params=SHELLS)
def shell(request):
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not installed")
    return request.param


@pytest.fixture
def home(make_home, tmp_path):
    return make_home(tmp_path / "Zoë's \\ $home")


@contextmanager
def opened(shell, home, first=":"):
    flags, load, *_ = SHELLS[shell]
    environment = home.env | {"TERM": "dumb", "SHOP": str(home.root / "projects/the shop")}
    with Terminal([shutil.which(shell), *flags], env=environment, cwd=home.path) as terminal:
        terminal.type(f"{first}\n{load}\n{load}\nprintf 'load%s\\n' ed\n")
        terminal.expect("loaded")
        yield terminal


def test_cd_changes_the_project(shell, home):
    shop = home.add_project("the shop", {"src/a.py": ""})
    billing = home.add_project("billing")
    # Turned on by the config alone: `setup` has not put the hook in place.
    home.start()
    with opened(shell, home) as terminal:
        for folder, project in (('"$SHOP/src"', shop), ("../../billing", billing)):
            terminal.type(f"cd {folder}\n")
            wait_for(lambda root=str(project): home.call("status")["project"] == root)


@pytest.mark.parametrize("installed", [True, False])
def test_with_no_daemon_the_prompt_is_not_disturbed(shell, home, installed):
    home.add_project("the shop")
    home.configure({"memory.enabled": installed})
    *_, status, last_job = SHELLS[shell]
    with opened(shell, home) as terminal:
        terminal.type('cd "$SHOP"; sh -c "exit 7"\n')
        terminal.type(f'printf "<%s|%s>\\n" {status} "{last_job}"; jobs; printf "the%s" end\n')
        terminal.expect("theend")
        assert "<7|>" in terminal.text
        for noise in ("hook.py", "[1]", "No such", "not found", "unbound", "not set"):
            assert noise not in terminal.text
    assert home.paths.bin.exists() == installed


@pytest.mark.parametrize("shell", ["zsh", "fish"], indirect=True)
def test_a_command_on_the_same_line_as_cd_runs_in_the_new_project(shell, home):
    shop = home.add_project("the shop")
    with opened(shell, home.start()) as terminal:
        terminal.type('cd "$SHOP" && cat\n')
        wait_for(lambda: home.call("status")["project"] == str(shop))


def test_the_hook_runs_once_a_folder_and_is_not_waited_for(shell, home):
    home.add_project("the shop")
    home.paths.bin.mkdir()
    # A hook that ends only when this test lets it.
    (stand_in := home.paths.bin / "python").write_text(
        '#!/bin/sh\necho "$(cat)" >>"$HOME/calls"\n'
        'while [ ! -e "$HOME/release" ]; do sleep 0.1; done\n'
    )
    stand_in.chmod(0o700)
    calls = home.path / "calls"
    try:
        with opened(shell, home) as terminal:
            terminal.type('cd "$SHOP"\ntrue\ncd .\nprintf "the%s" end\n')
            terminal.expect("theend")
            wait_for(lambda: calls.exists() and len(calls.read_text().splitlines()) >= 2)
    finally:
        (home.path / "release").touch()
    folders = [str(home.path), str(home.root / "projects/the shop")]
    assert sorted(calls.read_text().splitlines()) == folders


@pytest.mark.parametrize("form", ["{};", "({})"])
def test_bash_keeps_the_users_prompt_command_and_its_status(home, form):
    mine = "PROMPT_COMMAND=" + form.format("'echo \"saw $?\" ;'")
    with opened("bash", home, mine) as terminal:
        terminal.type("cd /; (exit 7)\n")
        terminal.expect("saw 7")


def test_a_report_that_arrives_after_that_of_a_later_cd_is_dropped(home):
    shop, billing = home.add_project("shop"), home.add_project("billing")
    home.start()
    # The real hook, less its deadline, which would not let it be held back.
    patient = (
        "import socket, sys; folder = sys.stdin.buffer.read(); s = socket.socket(socket.AF_UNIX);"
        r"s.connect('daemon.sock'); s.sendall(b'\0shell cd\n' + folder); s.shutdown(1); s.recv(1)"
    )
    first, second = (
        subprocess.Popen(
            [sys.executable, "-c", patient], stdin=subprocess.PIPE, cwd=home.paths.data
        )
        for _ in range(2)
    )
    second.communicate(bytes(billing))
    first.communicate(bytes(shop))
    assert home.call("status")["project"] == str(billing)
