import os
import shutil
import stat
import subprocess
from unittest import mock

import psutil
import pytest

from skillmemd import logs
from tests.support.home import BIN
from tests.support.waiting import wait_for


def run_daemon(home):
    done = subprocess.run([BIN / "skillmemd"], env=home.env, capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    return done.stderr


def test_a_second_daemon_is_refused_and_the_lock_dies_with_the_first(home):
    first = home.start().pid()
    assert "already running" in run_daemon(home)
    assert home.pid() == first
    home.kill()
    assert home.ctl("status", status=3).stderr.startswith("Error: skillmemd is not running")
    assert home.start().pid() != first


def test_it_stops_cleanly_and_leaves_no_child_or_socket(home):
    home.start().call("context", dir=home.add_project("shop", {"go.mod": "module shop"}))
    assert psutil.Process(home.pid()).children() == []
    home.stop()
    assert home.daemon.returncode == 0 and not home.paths.socket.exists()


def test_all_state_is_the_users_alone(home):
    home.add_skill("a")
    home.start().call("emit", skill="a")
    for path in (home.paths.data, *home.paths.data.rglob("*")):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path


def test_a_bad_config_stops_the_start_with_its_cause(home):
    home.paths.config.write_text("[routing]\ntop_k = 'many'")
    assert "routing.top_k" in run_daemon(home)


@pytest.mark.parametrize(
    ("text", "words"), [('{"version": 2}', "Upgrade skillmem"), ('{"version": 1, "pi', "Repair it")]
)
def test_choices_that_cannot_be_read_are_left_untouched(home, text, words):
    home.paths.state.mkdir()
    (file := home.paths.state / "choices.json").write_text(text)
    assert words in run_daemon(home)
    assert file.read_text() == text


def test_programs_with_different_environments_find_one_socket(make_home):
    home = make_home(xdg=True)
    home.add_skill("a")
    home.env["XDG_RUNTIME_DIR"] = str(home.root / "run")
    home.start()
    assert (home.root / "run/skillmem/daemon.sock").is_socket()
    del home.env["XDG_RUNTIME_DIR"]
    assert home.json("status")["skills"] == 1


def test_a_long_home_with_spaces_and_accents_works(make_home, tmp_path):
    home = make_home(tmp_path / "Zoë Müller's files" / ("très long " * 12).strip(), xdg=True)
    home.add_skill("a")
    home.setup()
    payload = b'{"session_id": "s", "tool_name": "Skill", "tool_input": {"skill": "a"}}'

    def used():
        subprocess.run(home.hook_command("claude", "PostToolUse"), input=payload, env={})
        return home.uses()

    assert wait_for(used) == {"a": 1}
    assert home.json("status")["problems"] == []


@pytest.mark.parametrize("variable", ["HOME", "SKILLMEM_HOME"])
def test_a_home_whose_name_is_not_utf_8_is_refused_by_name(home, variable):
    latin_1 = {variable: str(home.root / os.fsdecode(b"Zo\xeb"))}
    for command in ("setup --yes --no-service --no-model", "status", "doctor"):
        assert "is not UTF-8" in home.ctl(*command.split(), env=latin_1, status=1).stderr
    with mock.patch.dict(home.env, latin_1):
        assert "is not UTF-8" in run_daemon(home)


def test_the_log_file_is_capped(tmp_path):
    script = (
        "import sys, pathlib; from skillmemd import logs; "
        "logs.start_logging(pathlib.Path(sys.argv[1])); "
        "[logs.log.info('line', text='x' * 10_000) for _ in range(500)]"
    )
    subprocess.run([BIN / "python", "-c", script, tmp_path / "daemon.log"], check=True)
    assert 0 < sum(file.stat().st_size for file in tmp_path.iterdir()) <= 2 * logs.LOG_BYTES


def test_it_is_reachable_again_after_the_runtime_folder_is_cleared(make_home):
    home = make_home(xdg=True)
    home.env["XDG_RUNTIME_DIR"] = str(home.root / "run")
    pid = home.start().pid()
    shutil.rmtree(home.root / "run")
    assert wait_for(home.pid) == pid
    home.stop()
    assert home.daemon.returncode == 0 and not home.paths.socket.exists()


def test_two_homes_with_one_runtime_folder_keep_their_own_daemons(make_home):
    first, second = make_home(xdg=True), make_home(xdg=True)
    for home in (first, second):
        home.env["XDG_RUNTIME_DIR"] = str(first.root / "run")
        home.start()
    assert (first.pid(), second.pid()) == (first.daemon.pid, second.daemon.pid)


def test_a_daemon_whose_folder_is_deleted_does_not_live_on_beside_the_next(home):
    home.start().paths.data.rename(home.root / "moved")
    assert home.daemon.wait(30) == 1
    assert "was removed or replaced" in home.log.read_text()


def test_a_stop_during_start_up_is_clean(home):
    home.daemon = subprocess.Popen([BIN / "skillmemd"], env=home.env)
    wait_for(home.paths.lock.exists)
    home.daemon.terminate()
    assert home.daemon.wait(60) == 0 and not home.paths.socket.exists()


def test_the_daemon_does_not_carry_the_clients_drawing_library():
    script = "import sys, skillmemd.app; assert 'rich' not in sys.modules; import rich.table"
    subprocess.run([BIN / "python", "-c", script], check=True)
