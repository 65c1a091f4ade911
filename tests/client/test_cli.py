import os
import pty
import signal
import subprocess
import sys
import termios
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import pytest

from skillmemctl import client
from skillmemctl.cli import MODULES
from skillmemd.atomic import daemon_lock
from skillmemd.errors import SkillmemError
from tests.support.home import BIN


def in_terminal(home, *args, columns=80, env=None):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, columns))
    process = subprocess.Popen(
        [BIN / "skillmemctl", *args],
        env=home.env | {"TERM": "xterm"} | (env or {}),
        stdin=subprocess.DEVNULL,
        stdout=theirs,
        cwd=home.path,
    )
    os.close(theirs)
    output = b""
    with suppress(OSError):
        while data := os.read(ours, 65536):
            output += data
    os.close(ours)
    assert process.wait() == 0
    return output.decode()


def test_help_lists_every_command(home):
    _, *lines = home.ctl("--help", env={"COLUMNS": "60"}).stdout.splitlines()
    assert set(MODULES) <= {line.split()[0] for line in lines if line.strip()}
    headings = [at for at, line in enumerate(lines) if line.endswith(":") and line[0] != " "]
    assert (lines[headings[1]], lines[headings[1] + 1].split()[0]) == ("Every day:", "status")
    assert not any(line.endswith("...") or len(line) > 60 for line in lines)


def test_a_disabled_daemon_says_how_to_turn_it_on(home):
    assert "turns it on" not in home.start().ctl("status").stdout
    home.ctl("disable")
    assert "`skillmemctl setup` turns it on" in home.ctl("status").stdout


def test_exit_statuses(home):
    home.add_skill("code-review")
    home.ctl("scores", status=3)
    home.start()
    assert "Did you mean 'scores'" in home.ctl("scoress", status=2).stderr
    assert "not a folder" in home.ctl("scores", "--dir", "nowhere", status=2).stderr
    assert "Did you mean 'code-review'" in home.ctl("pin", "code-reveiw", status=1).stderr


def test_what_the_socket_cannot_carry_is_refused_with_its_cause(home):
    home.add_skill("a")
    home.start()
    assert "not UTF-8" in home.ctl("rate", "a", 3, "--reason", "caf\udce9", status=2).stderr
    assert "limited to 16 MiB" in home.ctl("suggest", "-", input="a" * 20_000_000, status=1).stderr


def test_every_command_reads_a_path_in_the_same_way(home):
    home.start()
    for command in ("import", "export"):
        assert "empty" in home.ctl(command, "", status=2).stderr
    # Scripts pass an unset variable for "not given".
    for command, flag in (("report", "--html"), ("replay", "--trace"), ("scores", "--dir")):
        assert home.ctl(command, flag, "").stdout == home.ctl(command).stdout
    assert "Cannot write" in home.ctl("report", "--html", "~no-such-user/page", status=1).stderr
    home.ctl("report", "--html=~/page.html", cwd=home.root)
    assert (home.path / "page.html").exists()


def test_purge_waits_for_a_daemon_that_is_still_stopping(home):
    with ThreadPoolExecutor() as pool, daemon_lock(home.paths.lock):
        purging = pool.submit(home.ctl, "purge", "--yes")
        assert not wait([purging], timeout=2).done
    assert "Deleted" in purging.result().stdout


def test_tables_fit_the_terminal_and_respect_no_color_and_pipes(home):
    home.add_skill("wordy", "A long description that goes on and on, well past a narrow window.")
    home.add_skill("sly", "Clears \x1b[2J the screen.")
    home.start()
    narrow = in_terminal(home, "skills", columns=40, env={"NO_COLOR": "1"})
    assert max(map(len, narrow.splitlines())) <= 40 and "\x1b" not in narrow
    assert "\x1b[1m" in in_terminal(home, "skills", columns=200)
    piped = home.ctl("skills").stdout
    assert "well past a narrow window." in piped and "\x1b" not in piped


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /dev/full")
def test_streams_that_are_closed_full_or_not_unicode(home):
    home.add_skill("priced", "Costs 5 €.")
    home.start()
    for line, status, said in (
        ("skillmemctl skills >&-", 0, ""),
        ("skillmemctl suggest - <&-", 0, "No skill fits"),
        ("skillmemctl purge <&-", 1, "Nothing was deleted"),
        ("skillmemctl skills >/dev/full", 1, "No space left"),
        ("PYTHONIOENCODING=latin-1 skillmemctl skills", 0, "Costs 5 ?."),
    ):
        done = subprocess.run(
            line, shell=True, env=home.env, cwd=home.path, capture_output=True, text=True
        )
        assert done.returncode == status and said in done.stdout + done.stderr, line
        assert "Traceback" not in done.stderr and "Exception" not in done.stderr, line


def test_a_narrow_terminal_breaks_a_name_last(home):
    home.add_skill("accessibility-audit")
    table = in_terminal(home.start(), "scores", columns=60, env={"NO_COLOR": "1"}).splitlines()[:-1]
    assert max(map(len, table)) <= 60
    assert {"accessibility-audit", "standby"} <= set(" ".join(table).split())
    assert "dry" in in_terminal(home, "setup", "--dry-run", "--no-service", columns=1)


def test_completion_offers_skill_names(home):
    home.add_skill("code-review"), home.add_skill("other")
    words = {"COMP_WORDS": "skillmemctl pin co", "COMP_CWORD": "2"}
    env = {"_SKILLMEMCTL_COMPLETE": "bash_complete", **words}
    assert home.ctl(env=env).stdout.strip() == ""
    assert home.start().ctl(env=env).stdout.split() == ["plain,code-review"]


def test_everyday_commands_import_nothing_heavy(home):
    home.add_skill("a")
    home.start()
    for command in (["status"], ["scores", "--json"], ["emit", "a"]):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "skillmemctl", *command],
            env=home.env,
            cwd=home.path,
            capture_output=True,
            text=True,
            check=True,
        )
        imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
        assert "click" in imported
        assert not imported & {"rich", "msgspec", "structlog", "anyio", "numpy", "mcp", "psutil"}


def test_a_hung_daemon_is_told_from_a_busy_one(home, monkeypatch):
    home.add_skill("a")
    position = home.start().call("events_follow")["position"]
    monkeypatch.setenv("SKILLMEM_HOME", home.env["SKILLMEM_HOME"])
    monkeypatch.setattr(client, "PATIENCE_S", 0.1)
    real_call = client.call

    def answer_after_a_ping(op, **_):
        home.call("emit", skill="a")
        return real_call(op, timeout=60)

    with monkeypatch.context() as patch:
        patch.setattr(client, "call", answer_after_a_ping)
        assert real_call("events_follow", after=position)["events"]
    home.daemon.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(SkillmemError, match="did not answer"):
            client.call("scores")
    finally:
        home.daemon.send_signal(signal.SIGCONT)
