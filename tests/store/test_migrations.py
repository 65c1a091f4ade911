import gzip
import json

import pytest

from skillmemd.config import load_config
from skillmemd.errors import NewerFormat
from skillmemd.store.migrations import migrate
from tests.project_memory.project import Project


def line(number, skill="café"):
    event = {"id": str(number), "timestamp": f"2026-02-2{number}T10:00:00Z", "kind": "invoke"}
    return json.dumps(event | {"skill_ref": skill}, ensure_ascii=False) + "\n"


def test_files_saved_as_windows_1252_stay_whole_and_are_backed_up(home):
    home.add_skill("café", into="josé")
    memory = home.paths.memory
    (memory / "archive").mkdir(parents=True)
    config = home.paths.config.read_text() + '[library]\npaths = ["~/josé"]\n'
    rating = {"id": "9", "timestamp": "2026-02-26T10:00:00Z", "skill_ref": "café", "rating": 1}
    rating |= {"kind": "explicit", "reason": "“très” bien"}
    stored = {
        home.paths.config: config.encode("cp1252"),
        memory / "events.jsonl": line(2).encode("cp1252") + line(3).encode(),
        memory / "feedback.jsonl": json.dumps(rating, ensure_ascii=False).encode("cp1252"),
        memory / "archive/events-2026-02.jsonl.gz": gzip.compress(line(1).encode("cp1252")),
    }
    for path, data in stored.items():
        path.write_bytes(data)

    assert home.start().uses() == {"café": 3}
    assert home.call("feedback")[0]["reason"] == "“très” bien"
    assert (home.call("status")["problems"], home.paths.config.read_text()) == ([], config)
    for path, data in stored.items():
        assert path.with_name(path.name + ".before-utf-8").read_bytes() == data
    home.call("purge")
    assert list(memory.rglob("*.before-utf-8")) == []


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_linked_config_is_converted_once(home, encoding):
    real, saved = home.path / "dotfiles.toml", '[library]\npaths = ["é"]\n'.encode(encoding)
    home.paths.config.unlink()
    home.paths.config.symlink_to(real)
    real.write_bytes(saved)
    assert migrate(home.paths) == []
    assert list(load_config(real)[0].library.paths) == ["é"]
    real.write_bytes(saved)
    assert migrate(home.paths) == [] and real.read_bytes() == saved


def test_sound_files_and_those_of_a_newer_release_are_left_alone(home):
    home.paths.memory.mkdir()
    (home.paths.memory / "format.toml").write_text("version = 2\n")
    (home.paths.memory / "events.jsonl").write_bytes(line(1).encode("cp1252"))
    with pytest.raises(NewerFormat):
        migrate(home.paths)
    assert list(home.root.rglob("*.before-utf-8")) == []


def test_a_step_that_fails_is_tried_again(home):
    home.paths.config.write_bytes(b"# caf\xe9\n")
    (backup := home.paths.data / "config.toml.before-utf-8").symlink_to("config.toml/nowhere")
    (failure,) = migrate(home.paths)
    assert "config-to-utf-8" in failure and home.paths.config.read_bytes() == b"# caf\xe9\n"
    backup.unlink()
    assert migrate(home.paths) == [] and home.paths.config.read_text() == "# café\n"


def test_a_projects_notes_are_converted_with_no_backup_in_the_repository(home):
    shop = Project(home, {"go.mod": "module shop\n"}).init()
    state, outside = shop.memory / "state.md", home.path / "outside.md"
    for file in (state, outside):
        file.write_bytes(saved := "# Café\n\nTask: 1\n".encode("cp1252"))
    (shop.memory / "linked.md").symlink_to(outside)
    state.chmod(0o664)
    assert "# Café" in home.start().ctl("memory", "show", cwd=shop.root).stdout
    assert (outside.read_bytes(), state.stat().st_mode & 0o777) == (saved, 0o664)
    (backup,) = (home.paths.state / "before-utf-8").rglob("*.md")
    assert backup.read_bytes() == saved and not list(shop.root.rglob("*before-utf-8*"))
