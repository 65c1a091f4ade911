"""Kills, refusing disks and rival writers. SKILLMEM_KILLS sets the rounds of the random test."""

import errno
import itertools
import json
import os
import random
import resource
import shutil
import signal
import sys
import threading
from contextlib import suppress

import pytest

from skillmemd.inject.launch import launch_for
from skillmemd.settings.document import read_settings
from tests.inject.scene import Scene, snapshot
from tests.support.home import Refused
from tests.support.waiting import wait_for

KILLS = int(os.environ.get("SKILLMEM_KILLS", "4"))
SEED = int(os.environ.get("SKILLMEM_SEED", "1"))
#: The long run kills before every step.
STRIDE = 1 if "SKILLMEM_KILLS" in os.environ else 5
MINE = '{\n  // mine\n  "model": "x"\n}\n'
STEPS = {"os.rename", "os.symlink", "os.remove", "os.mkdir", "os.rmdir"}


def furnish(scene):
    scene.install(".gemini")
    scene.home.configure({"agents.gemini.mode": "copy", "memory.adaptive_inject": True})
    scene.add("a b c")
    scene.add("a", ".gemini/skills")
    scene.add("x y", scene.library)
    scene.claude.write_text(MINE)
    return scene.snapshot(), snapshot(scene.library)


def assert_nothing_damaged(scene):
    assert read_settings(scene.claude)["model"] == "x" and "// mine" in scene.claude.read_text()
    read_settings(scene.home.path / ".gemini/settings.json")
    folders = (scene.library, *scene.home.path.glob(".*/skills"))
    skills = [f / name for f in folders for name in "abcxy" if (f / name).exists()]
    assert {skill.name for skill in skills} == set("abcxy")
    for skill in skills:
        assert (skill / "SKILL.md").read_text().endswith(f"BODY-OF-{skill.name}\n")


def killed_at(step, work, *, across):
    """Run `work` in a child that gets SIGKILL before its nth change to the disk."""
    if not (child := os.fork()):
        status, count = 1, itertools.count()

        def watch(event, arguments):
            if across and event == "os.rename":
                source, target = map(os.path.dirname, arguments[:2])
                if source != target:
                    raise OSError(errno.EXDEV, "Invalid cross-device link")
            if event in STEPS and next(count) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.addaudithook(watch)
            status = bool(work().problems)
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status != 0


WORK = {
    "inject": lambda scene: scene.allow("b y"),
    "wire": lambda scene: scene.wire(capture=True),
    "adopt": lambda scene: scene.adopt("a"),
    "release": lambda scene: scene.injector.release(["a"]),
    "restore": lambda scene: scene.injector.restore(),
    "uninstall": lambda scene: scene.injector.uninstall(),
}


@pytest.mark.filterwarnings("ignore:.*use of fork.*:DeprecationWarning")
@pytest.mark.parametrize(
    ("name", "across"), [*((name, False) for name in WORK), ("adopt", True), ("release", True)]
)
def test_a_kill_before_any_step_damages_nothing_and_leaves_no_trace(make_home, name, across):
    for step in itertools.count(SEED % STRIDE, STRIDE):
        scene = Scene(make_home())
        before = furnish(scene)
        scene.wire()
        if name in ("release", "uninstall"):
            scene.adopt("a")
        scene.allow("a x")
        if not killed_at(step, lambda scene=scene: WORK[name](scene), across=across):
            break
        assert_nothing_damaged(scene)
        if step % 2:
            launch = launch_for(scene.home.paths)
            assert not scene.injector.catch_up(scene.survey()[0], launch, capture=False).problems
            assert not scene.show("y").problems
            gemini = read_settings(scene.home.path / ".gemini/settings.json")
            if "mcpServers" in gemini and not (scene.library / "a").exists():
                assert gemini["skills"]["disabled"] == ["a"], step
            scene.show("a y", blocked="b")
            assert scene.listed() == "a b c y" and scene.overrides().keys() == {"b"}, step
        assert scene.injector.uninstall().problems == [], step
        assert (scene.snapshot(), snapshot(scene.library)) == before, step
    assert step > 2


def test_a_daemon_killed_at_random_finishes_the_job_at_its_next_start(scene):
    home, rng = scene.home, random.Random(SEED)
    home.configure({"memory.working_memory_max": 2})
    before = furnish(scene)
    home.start().call("wire")
    requests = [
        *(("adopt", {"skills": [name]}) for name in "abc"),
        *(("release", {"skills": [name]}) for name in "abc"),
        *((op, {"skills": [name]}) for op in ("block", "unblock") for name in "axy"),
        *[("restore", {}), ("inject", {"adaptive": True})] * 3,
    ]
    for round_ in range(KILLS):
        killer = threading.Timer(rng.uniform(0.02, 0.3), home.daemon.kill)
        order, adopted = random.Random(rng.random()), {}
        killer.start()
        with suppress(OSError):
            while True:
                op, arguments = order.choice(requests)
                name = arguments["skills"][0] if op in ("adopt", "release") else None
                adopted.pop(name, None)
                try:
                    home.call(op, **arguments)
                    adopted |= {name: op == "adopt"} if name else {}
                except Refused as refusal:
                    assert refusal.code == "refused", refusal
        killer.join()
        home.daemon.wait()
        assert_nothing_damaged(scene)
        home.start()
        assert {name: (scene.library / name).is_dir() for name in adopted} == adopted, round_
        assert home.call("inject", dry_run=True) == [], round_
        assert not list(home.path.rglob("*skillmem-tmp")), round_
    assert home.call("unwire")["problems"] == []
    assert (scene.snapshot(), snapshot(scene.library)) == before


def assert_reported_then_cured(scene, cause, cure):
    home = scene.home
    before = scene.snapshot()
    with pytest.raises(Refused, match=cause):
        home.call("inject", adaptive=True)
    assert cause in str(home.call("status")["problems"])
    assert scene.claude.read_bytes() == before[".claude/settings.json"][0]
    assert not list(home.path.rglob("*skillmem-tmp"))
    assert_nothing_damaged(scene)
    cure()
    wait_for(lambda: scene.overrides() and not home.call("status")["problems"], timeout=60)


def start_with_one_slot(scene, **options):
    furnish(scene)
    scene.home.configure({"memory.working_memory_max": 1, "memory.adaptive_inject": False})
    scene.home.start(**options).call("block", skills=["c"])


@pytest.mark.parametrize("which", ["the agent's", "ours"])
def test_a_read_only_folder_is_reported_and_work_resumes_by_itself(scene, which):
    if os.geteuid() == 0 and not shutil.which("setpriv"):
        pytest.skip("root ignores permissions, and setpriv is missing")
    # Root writes anywhere unless it gives that power up.
    prefix = ("setpriv", "--bounding-set=-dac_override") if os.geteuid() == 0 else ()
    start_with_one_slot(scene, prefix=prefix)
    folder = scene.home.paths.state if which == "ours" else scene.claude.parent
    folder.chmod(0o500)
    if which == "ours":
        with pytest.raises(Refused, match="Permission denied"):
            scene.home.call("adopt", skills=["b"])
    assert_reported_then_cured(scene, "Permission denied", lambda: folder.chmod(0o700))


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_disk_that_fills_in_mid_write_is_reported_and_work_resumes_by_itself(scene):
    start_with_one_slot(scene)
    scene.home.call("inject", adaptive=True)
    scene.home.call("restore")
    scene.claude.write_text(MINE + "// padding\n" * 20_000)

    def limit(size):
        limits = (size, resource.RLIM_INFINITY)
        resource.prlimit(scene.home.daemon.pid, resource.RLIMIT_FSIZE, limits)

    limit(100_000)
    assert_reported_then_cured(scene, "File too large", lambda: limit(resource.RLIM_INFINITY))


@pytest.mark.parametrize("undo", [("restore",), ("uninstall", "--yes")])
def test_a_lifted_block_in_an_older_copy_is_ours_though_setup_never_ran(scene, undo):
    scene.add("a b c")
    scene.claude.write_text('{"model": "x"}')
    home = scene.home.start()
    home.call("inject", adaptive=True)
    home.call("block", skills=["b"])
    older = scene.claude.read_text()
    assert "skillOverrides" in older
    home.call("unblock", skills=["b"])
    scene.claude.write_text(older)
    home.ctl(*undo)
    assert read_settings(scene.claude) == {"model": "x"}


@pytest.mark.parametrize("style", ["in place", "by rename"])
def test_an_agent_that_keeps_rewriting_its_settings_never_finds_them_damaged(scene, style):
    scene.add("a b c")
    scene.claude.write_text('{"model": "x"}')
    home = scene.home
    home.configure({"memory.working_memory_max": 1})
    home.start()
    done, found, rng = threading.Event(), [], random.Random(1)

    def agent():
        while not done.wait(rng.uniform(0, 0.03)):
            found.append(text := scene.claude.read_text())
            target = scene.claude if style == "in place" else scene.claude.with_name("saving")
            target.write_text(json.dumps(json.loads(text) | {"saves": len(found)}))
            target.replace(scene.claude)

    (thread := threading.Thread(target=agent)).start()
    try:
        for name in "abc" * 6:
            with suppress(Refused):
                home.call("inject", adaptive=True)
            for op in ("block", "unblock"):
                with suppress(Refused):
                    home.call(op, skills=[name])
    finally:
        done.set()
        thread.join()
    assert found and all(json.loads(text)["model"] == "x" for text in found)
    home.call("restore")
    assert read_settings(scene.claude).keys() == {"model", "saves"}
