import os
import signal
import subprocess
import sys

import psutil
import pytest

from skillmemctl.install import lifecycle
from skillmemd import __version__
from skillmemd.inject.launchers import install_launchers
from tests.support.home import BIN
from tests.support.waiting import wait_for


def test_start_returns_with_a_daemon_and_stop_without_one(home):
    assert "started" in home.ctl("start").stdout
    pid = home.call("ping")["pid"]
    assert f"already running (pid {pid})" in home.ctl("start").stdout
    daemon = psutil.Process(pid)
    assert os.getsid(pid) == pid
    assert daemon.cwd() == "/"
    assert "stopped" in home.ctl("stop").stdout
    assert not daemon.is_running() or daemon.status() == psutil.STATUS_ZOMBIE
    assert "event=stopped" in home.paths.log.read_text()
    assert "not running" in home.ctl("stop").stdout
    home.ctl("status", status=3)


def test_stop_before_any_start_creates_nothing(make_home):
    home = make_home(xdg=True)
    assert "not running" in home.ctl("stop").stdout
    assert not home.paths.data.exists()


def test_fifty_simultaneous_starts_give_one_daemon(home):
    command = [BIN / "skillmemctl", "start"]
    starts = [
        subprocess.Popen(command, env=home.env, stdout=subprocess.PIPE, text=True)
        for _ in range(50)
    ]
    said = [start.communicate()[0] for start in starts]
    assert [start.returncode for start in starts] == [0] * 50
    assert all(f"(pid {home.pid()})" in text for text in said)
    assert sum("started" in text for text in said) == 1
    assert len(home.paths.log.read_text().splitlines()) == 1


def test_start_after_a_kill_replaces_the_stale_socket(home):
    home.start().kill()
    assert "not running" in home.ctl("stop").stdout
    home.ctl("start")
    assert home.pid()


def test_a_bad_config_is_named(home):
    home.paths.config.write_text('[memory]\nthreshold = "high"\n')
    assert "memory.threshold" in home.ctl("start", status=1).stderr
    assert "memory.threshold" in home.ctl("status", status=3).stderr


def test_the_daemons_own_refusal_is_passed_on(home):
    home.paths.state.mkdir()
    (home.paths.state / "choices.json").write_text('{"version": 99}')
    error = home.ctl("start", status=1).stderr
    assert "did not start" in error
    assert "choices.json has format version 99" in error


def test_a_hung_daemon_is_killed(home, monkeypatch):
    home.start().daemon.send_signal(signal.SIGSTOP)
    monkeypatch.setenv("SKILLMEM_HOME", home.env["SKILLMEM_HOME"])
    monkeypatch.setattr(lifecycle, "STOP_S", 0.0)
    try:
        assert lifecycle.stop_daemon(home.paths)
        assert home.daemon.poll() == -signal.SIGKILL
    finally:
        home.daemon.kill()


def test_start_after_an_upgrade_replaces_the_daemon_and_the_launchers(home):
    install_launchers(home.paths)
    hook, python = home.paths.bin / "hook.py", home.paths.bin / "python"
    current = hook.read_bytes()
    hook.write_text("# An older hook.\n")
    python.unlink()
    python.symlink_to("/gone/python")
    older = "import skillmemd; skillmemd.__version__ = '0.0.1'; import skillmemd.app as a; a.main()"
    home.daemon = subprocess.Popen([sys.executable, "-c", older], env=home.env)
    wait_for(home.pid, timeout=120)
    assert "0.0.1" in home.ctl("status").stderr
    done = home.ctl("start")
    assert "Stopped the daemon of version 0.0.1" in done.stdout
    assert not done.stderr
    assert home.call("ping")["version"] == __version__
    assert hook.read_bytes() == current
    assert python.exists()


@pytest.mark.parametrize("name", ["skillmemctl", "skillmemd"])
def test_a_repository_cannot_supply_a_launchers_modules(home, name):
    install_launchers(home.paths)
    project = home.add_project("shadowing", {"click.py": "raise SystemExit('shadowed')"})
    done = subprocess.run(
        [home.paths.bin / name, "--version"],
        env=home.env | {"PYTHONPATH": str(project)},
        cwd=project,
        capture_output=True,
        text=True,
    )
    assert done.stdout == f"{name}, version {__version__}\n"
