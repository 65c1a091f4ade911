import signal
import sys

import pytest

from tests.install.helpers import Terminal, add_history, add_skills
from tests.support.home import BIN
from tests.support.waiting import wait_for


def test_observe_catches_up_once(home):
    add_skills(home, 2)
    home.configure({"memory.observe_on_sync": False})
    home.start()
    add_history(home, home.add_project("shop"), ["skill-1"])
    assert home.json("observe", "--agent", "claude") == {"events": 1}
    assert home.ctl("observe").stdout == "New events: 0\n"
    assert "Present: claude" in home.ctl("observe", "--agent", "clod", status=1).stderr


def test_the_set_is_applied_first_and_uses_are_tied_to_the_session(home):
    add_skills(home, 2, into=home.paths.library)
    (folder := home.path / ".claude/skills").mkdir(parents=True)
    home.configure({"memory.working_memory_max": 1})
    home.setup()
    shop, billing = home.add_project("shop"), home.add_project("billing")
    home.call("emit", skill="skill-0", dir=shop)
    home.call("emit", skill="skill-1", dir=billing)
    home.call("focus", dir=billing)
    assert [link.name for link in folder.iterdir()] == ["skill-1"]
    (agent := home.root / "claude").write_text(
        '#!/bin/sh\nls "$HOME/.claude/skills"\nskillmemctl emit skill-1 >/dev/null\n'
    )
    agent.chmod(0o700)
    seen = home.ctl("observe", "--", agent, cwd=shop).stdout
    assert seen == "skill-0\n"
    use = home.call("events")[-1]
    assert (use["agent"], use["context"]["project_root"]) == ("claude", str(shop))
    assert use["fields"]["session"]
    wait_for(lambda: home.call("status")["sessions"] == 0)


def test_arguments_input_and_status_pass_through(home):
    home.start()
    script = 'cat; printf "[%s]" "$@"; exit 42'
    done = home.ctl(
        "observe", "--", "sh", "-c", script, "sh", "--json", "", "--", input="in", status=42
    )
    assert (done.stdout, done.stderr) == ("in[--json][][--]", "")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGPIPE])
def test_death_by_signal_passes_through(home, number):
    home.start()
    home.ctl("observe", "--", "sh", "-c", f"kill -{number.value} $$", status=-number)


def test_the_agent_has_the_terminal_and_gets_ctrl_c(home):
    home.start()
    agent = (
        "import os, signal, sys; signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT]);"
        "signal.signal(signal.SIGINT, signal.SIG_DFL);"
        "print('foreground', os.tcgetpgrp(0) == os.getpgrp(), flush=True);"
        "signal.sigwait([signal.SIGINT]); sys.exit(9)"
    )
    command = [BIN / "skillmemctl", "observe", "--", sys.executable, "-c", agent]
    with Terminal(command, env=home.env, cwd=home.path) as terminal:
        terminal.expect("foreground True")
        assert home.call("status")["sessions"] == 1
        terminal.type("\x03")
        assert terminal.process.wait(60) == 9


def test_with_no_daemon_the_agent_still_runs(home):
    done = home.ctl("observe", "--", "echo", "hello")
    assert done.stdout == "hello\n"
    assert "skillmemctl start" in done.stderr


def test_a_command_that_cannot_run_gets_the_shells_status(home):
    home.start()
    assert "no such program" in home.ctl("observe", "--", "no-such-agent", status=127).stderr
    assert "Permission denied" in home.ctl("observe", "--", home.paths.config, status=126).stderr
