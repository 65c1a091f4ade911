import json
import os
import plistlib
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from skillmemctl.install import services
from skillmemctl.install.services import Launchd, Systemd
from skillmemd.inject.launchers import install_launchers
from tests.install.helpers import snapshot
from tests.install.manager import Manager

ROOT = Path(__file__).parents[2]
AWKWARD = 'Zoë\'s "100%" $home'
SETUP = ("setup", "--yes", "--no-model")
AS_ON_A_MAC = """
import types, skillmemctl.cli, skillmemctl.install.services as services
services.sys = types.SimpleNamespace(platform="darwin")
skillmemctl.cli.main()
"""

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="systemd is Linux's")


@pytest.fixture
def home(make_home, tmp_path):
    return make_home(tmp_path / AWKWARD, xdg=True)


@pytest.fixture
def manager(home):
    return Manager(home)


def mac_ctl(home, *arguments, status=0):
    command = [sys.executable, "-c", AS_ON_A_MAC, *arguments]
    done = subprocess.run(command, env=home.env, capture_output=True, text=True)
    assert status in (None, done.returncode), done.stderr
    return done


def service_check(done):
    (check,) = (check for check in json.loads(done.stdout) if check["check"] == "service")
    return check["ok"], check["message"]


@linux_only
def test_everything_goes_through_systemd(home, manager):
    home.ctl("start")
    home.ctl(*SETUP)
    assert manager.verbs() == ["daemon-reload", "enable", "start"]
    assert (pid := home.pid()) == manager.pid()
    assert "in place already" in home.ctl(*SETUP).stdout
    assert home.pid() == pid
    home.ctl("stop")
    assert not home.pid()
    home.ctl("start")
    assert home.pid() == manager.pid()
    home.ctl("uninstall", "--yes")
    assert manager.verbs()[3:] == ["stop", "start", "stop", "disable", "daemon-reload"]
    assert not home.pid()
    assert not Systemd(home.paths).file.exists()


def test_everything_goes_through_launchd(home, manager):
    mac_ctl(home, *SETUP)
    assert home.pid() == manager.pid()
    job = plistlib.loads(Launchd(home.paths).file.read_bytes())
    assert job["KeepAlive"] == {"SuccessfulExit": False}
    assert "event=started" in home.paths.log.read_text()
    home.kill()
    mac_ctl(home, "start")
    assert home.pid() == manager.pid()
    mac_ctl(home, "stop")
    assert not home.pid()
    mac_ctl(home, "start")
    mac_ctl(home, "uninstall", "--yes")
    assert manager.verbs() == [
        "enable",
        "bootstrap",
        "kickstart",
        "bootout",
        "bootstrap",
        "bootout",
    ]
    assert not home.pid()
    assert not Launchd(home.paths).file.exists()


@linux_only
@pytest.mark.parametrize("verb", ["show", "enable", "start"])
def test_without_a_working_manager_the_daemon_runs_detached(home, manager, verb):
    manager.refuse(verb)
    assert "without a service" in home.ctl(*SETUP).stdout
    assert home.pid()
    assert not manager.pid()
    assert not Systemd(home.paths).file.exists()


@pytest.mark.parametrize("program", [pytest.param("systemctl", marks=linux_only), "launchctl"])
def test_doctor_and_status_go_by_what_the_manager_says(home, manager, program):
    ctl = home.ctl if program == "systemctl" else lambda *a, **k: mac_ctl(home, *a, **k)

    def fault():
        ok, message = service_check(ctl("doctor", "--json", status=None))
        return "" if ok else message

    ctl(*SETUP)
    assert not fault()
    home.kill()
    assert "says that it failed" in ctl("status", status=3).stderr
    home.start()
    manager.run(program, *["--user"] * (program == "systemctl"), "disable", "skillmemd")
    assert "runs outside" in (message := fault())
    assert "will not start it at login" in message
    ctl("start")
    assert home.pid() == manager.pid()


@linux_only
def test_a_start_beside_a_silent_manager_says_so(home, manager):
    home.ctl(*SETUP)
    home.ctl("stop")
    manager.refuse("show")
    assert "outside its service" in home.ctl("start").stderr
    assert home.pid() and not manager.pid()
    manager.run("systemctl", "--user", "start", "skillmemd")
    assert home.pid() == manager.pid()


@pytest.mark.parametrize("program", [pytest.param("systemctl", marks=linux_only), "launchctl"])
def test_the_reason_for_a_failed_start_is_told_until_one_succeeds(home, manager, program):
    ctl = home.ctl if program == "systemctl" else lambda *a, **k: mac_ctl(home, *a, **k)
    ctl(*SETUP)
    ctl("stop")
    (choices := home.paths.state / "choices.json").write_text('{"version": 99}')
    assert "format version 99" in ctl("start", status=1).stderr
    assert "format version 99" in ctl("status", status=3).stderr
    choices.unlink()
    ctl("start")
    ctl("stop")
    assert "failed" not in ctl("status", status=3).stderr


def test_lines_for_the_journal_carry_their_priority(home):
    home.configure({"memory.colour": "red"})
    home.log.touch()
    home.env["JOURNAL_STREAM"] = f"{home.log.stat().st_dev}:{home.log.stat().st_ino}"
    home.start().stop()
    lines = home.log.read_text().splitlines()
    assert [line[:3] for line in lines] == ["<4>", "<6>", "<6>"]


@linux_only
def test_the_daemon_raises_launchds_limit_on_descriptors(home):
    home.start(prefix=["sh", "-c", 'ulimit -Sn 256 && exec "$0"'])
    assert psutil.Process(home.pid()).rlimit(psutil.RLIMIT_NOFILE)[0] > 256


@pytest.mark.parametrize("own_home", [True, False])
def test_the_manager_is_found_without_its_variables(home, tmp_path, monkeypatch, own_home):
    runtime = tmp_path / "run" / str(os.getuid())
    (runtime / "systemd/private").mkdir(parents=True)
    (program := tmp_path / "systemctl").write_text('#!/bin/sh\n[ -d "$XDG_RUNTIME_DIR/systemd" ]')
    program.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(services, "_RUNTIME_FOLDERS", runtime.parent)
    monkeypatch.setattr(services, "_home_of_account", lambda: home.path if own_home else tmp_path)
    assert Systemd(home.paths).available() == own_home


@linux_only
def test_another_data_folders_service_is_left_alone(home, manager):
    home.ctl(*SETUP)
    other = {"SKILLMEM_HOME": str(home.root / "other")}
    (home.root / "other").mkdir()
    shutil.copy(home.paths.config, home.root / "other")
    try:
        home.ctl("start", env=other)
    finally:
        home.ctl("uninstall", "--yes", env=other)
    assert manager.verbs() == ["daemon-reload", "enable", "start"]
    assert home.pid() == manager.pid()


def test_a_dry_run_only_asks_whether_the_manager_is_there(home, manager):
    before = snapshot(home.path)
    assert "at each login" in home.ctl(*SETUP, "--dry-run").stdout
    assert manager.verbs() == []
    assert snapshot(home.path) == before


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd-analyze is not installed")
@pytest.mark.parametrize("which", ["shipped", "installed", "misspelt"])
def test_systemd_accepts_the_unit(make_home, home, tmp_path, which):
    if which == "installed":
        text = Systemd(home.paths).definition()
    else:
        home = make_home(xdg=True)
        text = (ROOT / "systemd/skillmemd.service").read_bytes()
    install_launchers(home.paths)
    unit = tmp_path / "skillmemd.service"
    unit.write_bytes(text.replace(b"Restart=", b"Restrat=") if which == "misspelt" else text)
    done = subprocess.run(
        ["systemd-analyze", "--user", "verify", "--recursive-errors=no", unit],
        env=home.env | {"XDG_RUNTIME_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode == 0) == (which != "misspelt"), done.stderr


@pytest.mark.parametrize("kind", [Systemd, Launchd])
def test_the_service_is_told_where_agents_keep_their_data(make_home, monkeypatch, kind):
    monkeypatch.setenv("XDG_DATA_HOME", "/moved/data")
    assert b"/moved/data" in kind(make_home().paths).definition()


def test_the_unit_needs_no_namespace():
    lines = (ROOT / "systemd/skillmemd.service").read_text().splitlines()
    assert {"Type=notify", "Restart=on-failure", "NoNewPrivileges=yes"} <= set(lines)
    namespaced = ("Private", "Protect", "ReadOnly", "ReadWrite", "Inaccessible", "Bind", "Root")
    assert not [line for line in lines if line.startswith(namespaced)]


def test_the_shipped_plist_runs_the_daemon_as_it_stands(home):
    install_launchers(home.paths)
    job = plistlib.loads((ROOT / "launchd/skillmemd.plist").read_bytes())
    assert (job["Label"], job["RunAtLoad"]) == ("skillmemd", True)
    # The daemon's path, which `start` adds, becomes the shell's $0 and is not used.
    home.start(prefix=job["ProgramArguments"])
    assert "event=started" in home.paths.log.read_text()


def test_the_daemon_sends_readiness_watchdog_and_stopping_notices(home, tmp_path_factory):
    address = str(tmp_path_factory.mktemp("n") / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        notices.bind(address)
        notices.settimeout(60)
        home.env |= {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "2000000"}
        home.start()
        heard = [notices.recv(100) for _ in range(3)]
        assert sorted(heard) == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        home.daemon.terminate()
        while (notice := notices.recv(100)) == b"WATCHDOG=1":
            pass
        assert notice == b"STOPPING=1"
        assert home.daemon.wait(60) == 0
