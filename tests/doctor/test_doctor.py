"""Each fault is found, named with its cure, and repaired where that is safe."""

import json
import shutil
import sys

import pytest

from skillmemctl.install.services import Systemd
from skillmemd.config import Config
from skillmemd.doctor.skills import watch_faults
from skillmemd.inject.manifest import manifest_path
from skillmemd.inject.views import survey
from tests.inject.scene import Scene, snapshot
from tests.install.manager import Manager
from tests.store.histories import event, write_log

pytestmark = pytest.mark.in_process


@pytest.fixture
def scene(home):
    scene = Scene(home)
    scene.add("a b")
    scene.add("x y", scene.library)
    home.start()
    home.setup()
    return scene


def failures(home, *options):
    done = home.ctl("doctor", "--json", *options, status=None)
    failed = {row["check"]: row["message"] for row in json.loads(done.stdout) if not row["ok"]}
    assert done.returncode == bool(failed)
    return failed


def test_a_sound_installation_passes_and_the_probe_leaves_no_session(scene):
    home = scene.home
    assert failures(home) == {}
    status = home.call("status")
    assert status["sessions"] == 0 and status["agents"][0]["last_heard"] is None
    home.stop()
    assert failures(home) == {"daemon": "skillmemd is not running. Run `skillmemctl start`."}


def test_before_setup_it_says_so_and_writes_nothing(home):
    home.add_skill("a")
    before = snapshot(home.root)
    failed = failures(home)
    assert "skillmemctl setup" in failed["hooks"] and "missing" in failed["memory folder"]
    assert snapshot(home.root) == before


def test_the_library_is_missed_only_once_it_has_been_there(home):
    home.add_skill("a")
    assert "unreadable skills" not in failures(home)
    home.start().stop()
    home.paths.library.rmdir()
    assert "Bring the folder back" in failures(home)["unreadable skills"]


@pytest.mark.parametrize("daemon_up", [True, False])
def test_fix_makes_the_safe_repairs(scene, daemon_up):
    home, memory = scene.home, scene.home.paths.memory
    home.call("emit", skill="a")
    if not daemon_up:
        home.stop()
    with (memory / "events.jsonl").open("a") as log:
        log.write("not json\n")
    (memory / "scores.toml").write_text("= broken")
    memory.chmod(0o755)
    (home.paths.bin / "hook.py").unlink()
    (home.path / ".claude.json").write_text("{}")
    shutil.rmtree(scene.library / "y")

    found = failures(home)
    assert found.keys() >= {"memory folder", "scores", "launchers", "hooks", "manifest"}
    assert ("did not reach" if daemon_up else "does not run") in found["hooks"]
    if not daemon_up:
        assert "doctor --fix" in found["dangling links"] and "damaged" in found["event log"]

    assert failures(home, "--fix").keys() == (set() if daemon_up else {"daemon"})
    assert "skillmem" in (home.path / ".claude.json").read_text()
    assert scene.listed() == "a b x"
    assert (memory / "events.damaged").read_text() == "not json\n"
    if not daemon_up:
        home.start()
    assert home.uses() == {"a": 1}


def test_lines_set_aside_at_start_are_reported_until_a_fix(scene):
    home = scene.home
    home.stop()
    (home.paths.memory / "events.jsonl").write_text("not json\n")
    assert "doctor --fix" in failures(home.start())["daemon"]
    rows = {row["check"]: row for row in home.json("doctor", "--fix")}
    assert rows["daemon"]["fixed"] and "events.damaged" in rows["event log"]["message"]


@pytest.mark.parametrize("daemon_up", [True, False])
def test_a_damaged_archive_is_named_and_left(home, daemon_up):
    write_log(home.paths.memory / "events.jsonl", [event(at=1e9)])
    home.start().call("consolidate")
    if not daemon_up:
        home.stop()
    [file] = (home.paths.memory / "archive").iterdir()
    file.write_bytes(cut := file.read_bytes()[:-10])
    assert f"{file} is damaged" in failures(home, "--fix")["archive"]
    assert file.read_bytes() == cut


@pytest.mark.real_daemon
@pytest.mark.skipif(sys.platform != "linux", reason="systemd is Linux's")
def test_an_outdated_service_and_a_silent_manager_are_named_with_cures_that_work(home):
    manager, setup = Manager(home), ("setup", "--yes", "--no-model")
    home.ctl(*setup)
    unit = Systemd(home.paths).file
    unit.write_text(unit.read_text() + "# From an older version.\n")
    assert "skillmemctl setup" in failures(home, "--fix")["service"]
    home.ctl(*setup)
    assert "systemd starts it at login" in home.ctl("doctor").stdout
    home.stop()
    manager.refuse("show")
    assert "systemd does not answer" in failures(home)["service"]
    home.ctl("start")
    assert failures(home).keys() == {"service"}


def test_what_is_the_user_s_to_mend_is_named_and_left(scene):
    home = scene.home
    home.stop()
    scene.install(".gemini")
    (home.path / ".claude/skills/dead").symlink_to("nowhere")
    home.add_skill("a", "Not the same.", into=".gemini/skills")
    home.add_skill("bare", into=".gemini/skills").write_text("No front matter.")
    home.add_skill("empty").write_text("")
    for number in range(30):
        home.add_skill(f"wordy{number}", "word " * 150)
    scene.edit(lambda data: data.update(skillListingBudgetFraction=0.005))
    with home.paths.config.open("a") as config:
        config.write("[memry]\n")
    before = scene.snapshot()

    failed = failures(home, "--fix")
    assert "Did you mean memory" in failed["config"]
    assert "dead leads to nowhere" in failed["dangling links"]
    assert ".claude/skills/a/" in failed["name clashes"] and ".gemini/" in failed["name clashes"]
    assert "Gemini CLI would refuse" in failed["rejected skills"]
    assert "empty/SKILL.md" in failed["unreadable skills"]
    assert "dead" not in failed["unreadable skills"]
    assert "Claude Code take about" in failed["listing budget"]
    assert "Gemini CLI" in failed["hooks"] and "Gemini CLI" in failed["way back"]
    assert scene.snapshot() == before


def test_broken_files_are_reported_and_stop_no_other_check(scene):
    home = scene.home
    home.stop()
    scene.claude.write_text("{")
    assert f"{scene.claude} does not parse" in failures(home)["manifest"]
    home.paths.config.write_text("[")
    manifest_path(home.paths).write_text("[")
    text = home.ctl("doctor", "--fix", status=1).stdout
    assert "not valid TOML" in text and "is damaged" in text and "ok    event log" in text


def test_overdue_consolidation_is_found(scene):
    home = scene.home
    home.call("consolidate")
    home.stop()
    home.configure({"memory.consolidate_interval": "0.001s"})
    assert "skillmemctl consolidate" in failures(home)["consolidation"]


def test_a_watch_limit_too_low_for_the_skills_names_the_setting(home, tmp_path):

    for name in "abc":
        home.add_skill(name)
    catalog, limit = survey(home.paths, Config(), ())[1], tmp_path / "limit"
    limit.write_text("4\n")
    assert "fs.inotify.max_user_watches=24" in next(watch_faults(catalog, limit))
    limit.write_text("8192\n")
    assert list(watch_faults(catalog, limit)) == []
