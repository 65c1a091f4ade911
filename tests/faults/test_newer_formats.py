"""Each stored file, as a later release might leave it, is refused by name and left untouched."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.release.stored import lay_out
from tests.support import claude
from tests.support.home import Refused

pytestmark = pytest.mark.in_process

RECORDED = Path(__file__).parents[1] / "release/data/0.1.0"
#: Without these the daemon cannot know what it may do, so it does not start.
ESSENTIAL = [
    "config.toml",
    "state/choices.json",
    "memory/format.toml",
    "memory/checkpoint.bin",
    "state/migrations.json",
]
#: Each stops only the work that needs it. None is in a group with a file that is read before it.
GROUPS = [
    [
        "state/manifest.json",
        "state/notebooks.json",
        "memory/consolidation.toml",
        "memory/sessions.json",
        "memory/journal.json",
        "memory/transcripts.json",
        "tokens/vault.db",
    ],
    [
        "state/notebooks/*/record.json",
        "memory/context.toml",
        "memory/history.json",
        "memory/access-times.json",
        "memory/calls.json",
        "state/likenesses.json",
    ],
    ["state/notebooks/*/inventory.json", "memory/implicit.json", "memory/scores.toml"],
]


@pytest.fixture
def old(make_home, tmp_path):
    lay_out(RECORDED, tmp_path / "old")
    return make_home(tmp_path / "old")


def make_newer(file):
    if file.suffix in (".db", ".sqlite"):
        with closing(sqlite3.connect(file)) as database:
            database.execute("pragma user_version = 99")
    else:
        file.write_text("version = 99\n" if file.suffix == ".toml" else '{"version": 99}\n')
    return file.read_bytes()


@pytest.mark.real_daemon
@pytest.mark.parametrize("name", ESSENTIAL)
def test_the_daemon_refuses_to_start(old, name):
    newer = make_newer(file := old.paths.data / name)
    refusal = old.ctl("start", status=1).stderr
    assert f"{file} has format version 99" in refusal and "Upgrade skillmem" in refusal
    assert file.read_bytes() == newer


@pytest.mark.parametrize("names", GROUPS)
def test_the_daemon_goes_on_without_them(old, names):
    project, data = old.root / "projects/shop", old.paths.data
    old.start().call("memory_init", dir=project)
    old.stop()
    files = [file for name in names for file in list(data.glob(name)) or [data / name]]
    newer = [make_newer(file) for file in files]

    old.start()
    claude.start_session(old, cwd=project)
    said = []
    for op, arguments in {
        "emit": {"skill": "deploy"},
        "focus": {"dir": project},
        "observe": {},
        "consolidate": {},
        "memory_cycle": {"dir": project},
        "tokens_list": {},
        "doctor": {"fix": True},
    }.items():
        try:
            old.call(op, **arguments)
        except Refused as refusal:
            said.append(str(refusal))
    said += old.call("status")["problems"]
    uses = old.uses()["deploy"]
    old.stop()
    assert [file.exists() and file.read_bytes() for file in files] == newer
    assert [file for file in files if f"{file.name} has format version 99" not in str(said)] == []
    assert uses == 2


def test_syncing_stops_at_a_newer_index(old, tmp_path):
    old.start().ctl("sync", tmp_path / "carried")
    newer = make_newer(file := old.paths.state / "sync.sqlite")
    assert f"{file} has format version 99" in old.ctl("sync", status=1).stderr
    assert file.read_bytes() == newer


def test_every_recorded_file_is_tried_above_or_has_its_version_elsewhere():
    tried = [*ESSENTIAL, *(name for names in GROUPS for name in names), "state/sync.sqlite"]
    under_format_toml = ["memory/*.jsonl", "memory/archive/*"]
    the_users_own = ["library/*/*", "state/backups/*"]
    written_afresh = ["briefings/*"]
    # The line in the key's file begins with its version, and the vault says which key it needs.
    known = [*tried, *under_format_toml, *the_users_own, *written_afresh, "tokens/vault.key"]
    files = (file for file in RECORDED.parent.glob("*/skillmem/**/*") if file.is_file())
    assert [file for file in files if not any(map(file.match, known))] == []
