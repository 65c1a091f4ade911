import cProfile
import gzip
import json
import os
import pstats
import random
import shutil
import stat
import time

import msgspec
import pytest

from skillmemd.durations import DAY
from skillmemd.errors import NewerFormat, SkillmemError
from skillmemd.model import EventContext
from skillmemd.store.bundles import Bundle, File, gather, place
from skillmemd.store.exchange import Counts, Piece
from skillmemd.store.exporting import write_export
from skillmemd.store.importing import Source
from skillmemd.store.lines import encode
from tests.store.histories import START, event, files_below, signal, write_log

pytestmark = pytest.mark.in_process

SKILL = {"SKILL.md": File(b"---\nname: review\ndescription: Reviews.\n---\n", False)}


def moved(counts):
    return counts["events"], counts["ratings"], counts["skills"], counts["skipped"]


def read(path):
    """The events, signals and skills that an import would take, and its counts."""
    counts = Counts(str(path))
    batches = list(Source(path, counts).batches())
    parts = ("events", "signals", "skills")
    return *([item for batch in batches for item in getattr(batch, p)] for p in parts), counts


@pytest.mark.real_daemon
def test_a_skillpm_home_gives_its_expected_counts_and_is_left_untouched(home, shared, tmp_path):
    expected = json.loads((shared / "skillpm/expected.json").read_text())
    source = shutil.copytree(shared / "skillpm/home", tmp_path / "old home")
    before = files_below(source)
    counts = home.start().json("import", ".skillpm", cwd=source)
    skipped = expected["mtime_events"] + expected["duplicate_events"]
    assert moved(counts) == (expected["uses"], expected["ratings"], 8, skipped)
    assert files_below(source) == before

    home.kill()
    stats = {row["skill_ref"]: row for row in home.start().call("stats")}
    signals = [one for one in home.call("feedback") if one["kind"] == "explicit"]
    for ref, wanted in expected["skills"].items():
        row = stats.get(wanted["name"], {"uses": 0, "agents": {}, "last_use": None})
        assert wanted == {
            "name": home.call("explain", skill=ref)["skill_ref"],
            "uses": row["uses"],
            "uses_by_agent": row["agents"],
            "last_use": row["last_use"],
            "ratings": [one["rating"] * 2 + 3 for one in signals if one["skill_ref"] == ref],
            "injected_into": counts["injected_into"][wanted["name"]],
        }
    assert sorted(os.listdir(home.paths.library / "code-review")) == ["SKILL.md", "checklist.md"]

    home.call("consolidate")
    stored = files_below(home.paths.memory), files_below(home.paths.library)
    assert moved(home.json("import", source))[:3] == (0, 0, 0)
    assert (files_below(home.paths.memory), files_below(home.paths.library)) == stored


def test_a_skillpm_log_put_in_place_counts_the_same(home, shared):
    expected = json.loads((shared / "skillpm/expected.json").read_text())["skills"].values()
    shutil.copytree(shared / "skillpm/home/.skillpm/memory", home.paths.memory)
    assert home.start().uses() == {one["name"]: one["uses"] for one in expected if one["uses"]}


@pytest.mark.real_daemon
def test_two_machines_that_exchange_exports_end_with_the_same_scores(make_home, tmp_path):
    remotes = ["https://me:hunter2@git.example/team/shop.git", "git@git.example:team/shop"]
    machines, now = [], time.time()
    for number, remote in enumerate(remotes):
        machine = make_home()
        shop = machine.add_project(f"checkout-{number}", {"go.mod": "module shop\n"})
        machine.git(shop, "remote", "add", "origin", remote)
        machine.add_skill("common")
        machine.add_skill(f"only-{number}", into=machine.paths.library)
        by_path = [event(now - d * DAY, f"only-{number}", project=str(shop)) for d in (100, 9, 8)]
        write_log(machine.paths.memory / "events.jsonl", by_path)
        machine.start().call("consolidate")
        for _ in range(3):
            machine.call("emit", skill="common", dir=shop)
        machine.ctl("rate", f"only-{number}", 5 - 3 * number)
        machines.append((machine, shop))

    exports = [tmp_path / "first.jsonl", tmp_path / "second.jsonl.gz"]
    for (machine, _), path in zip(machines, exports, strict=True):
        assert moved(machine.json("export", path)) == (6, 1, 1, 0)
    assert b"hunter2" not in exports[0].read_bytes()
    assert stat.S_IMODE(exports[0].stat().st_mode) == 0o600
    for (machine, _), path in zip(machines, reversed(exports), strict=True):
        assert "Imported 6 events, 1 rating and 1 skill" in machine.ctl("import", path).stdout

    here, there = (machine.call("scores", dir=shop) for machine, shop in machines)
    assert here == [pytest.approx(row, abs=1e-3) for row in there]
    assert len(here) == 3 and all(row["context_match"] > 0.7 for row in here)
    first, second = (machine for machine, _ in machines)
    assert first.call("stats") == second.call("stats")
    second.call("export", path=exports[0])
    assert moved(first.call("import", path=exports[0]))[:3] == (0, 0, 0)


def test_refusals_name_the_cause(home, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("Dear diary\n")
    (tmp_path / "empty").mkdir()
    os.mkfifo(tmp_path / "pipe")
    home.start()
    for command, name, cause in [
        ("import", "missing", "no file or folder"),
        ("import", "pipe", "no file or folder"),
        ("import", "empty", "nothing to import"),
        ("import", "notes.txt", "Line 1 of"),
        ("export", "notes.txt", "Choose another name"),
        ("export", "pipe", "Choose another name"),
        ("export", "notes.txt/below", "Cannot write"),
    ]:
        assert cause in home.ctl(command, tmp_path / name, status=1).stderr
    assert notes.read_text() == "Dear diary\n"


@pytest.fixture
def exported(tmp_path):
    """The path of an export, and what went into it."""
    files = SKILL | {
        "bin/run": File(random.Random(0).randbytes(100_000), True),
        "é": File(b"", False),
    }
    bundle, events, signals = Bundle("review", files), [event(skill="café"), event()], [signal()]
    place(bundle, tmp_path / "library")
    counts = write_export(tmp_path, events, signals, tmp_path / "library", {})
    return tmp_path / os.path.basename(counts.path), (events, signals, [bundle])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", " \n\n"])
def test_an_export_reads_back_however_it_was_saved(exported, encoding, ending):
    path, contents = exported
    path.write_bytes(path.read_text().replace("\n", ending).encode(encoding))
    assert read(path) == (*contents, Counts(str(path)))


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_an_export_cut_anywhere_says_so_and_gives_no_half_skill(exported, compress):
    path, (_, _, skills) = exported
    whole = compress(path.read_bytes())
    for size in random.Random(0).sample(range(1000, len(whole) - 30), 20):
        path.write_bytes(whole[:size])
        _, _, found, counts = read(path)
        assert found in ([], skills)
        assert "cut short" in counts.problems[-1]


def test_a_compressed_export_that_fails_its_checksum_is_called_damaged(exported):
    path, _ = exported
    path.write_bytes(gzip.compress(path.read_bytes())[:-8] + bytes(8))
    assert "is damaged" in read(path)[3].problems[0]


def test_the_work_of_an_import_grows_in_step_with_a_skills_pieces(tmp_path):
    def calls(pieces):
        lines = (encode(Piece("big", pieces, "SKILL.md", False, b"x")) for _ in range(pieces))
        (tmp_path / "export.jsonl").write_bytes(b"\n".join(lines))
        with cProfile.Profile() as profile:
            (bundle,) = read(tmp_path / "export.jsonl")[2]
        assert bundle.files["SKILL.md"].content == b"x" * pieces
        return pstats.Stats(profile).total_calls

    assert calls(1000) < 5 * calls(250)


def test_a_windows_1252_log_is_imported_and_named(tmp_path):
    lines = (encode(event(START + n, "café")).decode().encode("cp1252") for n in range(2))
    (path := tmp_path / "events.jsonl").write_bytes(b"\n".join(lines))
    found, _, _, counts = read(path)
    assert ([one.skill_ref for one in found], counts.skipped) == (["caf\ufffd"] * 2, 0)
    assert counts.problems == [f"{path} has bytes that are not UTF-8, which were replaced."]


def test_a_newer_export_is_refused(exported):
    path, _ = exported
    path.write_bytes(path.read_bytes().replace(b'"skillmem_export":1', b'"skillmem_export":2'))
    with pytest.raises(NewerFormat):
        read(path)
    with pytest.raises(SkillmemError, match="another name"):
        write_export(path, [], [], path.parent / "library", {})


def test_a_bad_line_of_a_bare_log_is_named_and_costs_only_itself(tmp_path):
    events, path = [event(START + n) for n in range(600)], tmp_path / "events.jsonl"
    lines = [encode(one) for one in events]
    lines[500:500] = [b'{"id":"1","kind":"invoke"}']
    path.write_bytes(b"\n".join(lines))
    found, _, _, counts = read(path)
    assert (found, counts.skipped) == (events, 1)
    assert counts.problems[0].startswith("Line 501 of") and "timestamp" in counts.problems[0]


def test_a_very_long_line_is_named_once(tmp_path):
    path, kept = tmp_path / "events.jsonl", event()
    path.write_bytes(b"\n".join([b"x" * 1_000_000, encode(kept), b"junk"]))
    found, _, _, counts = read(path)
    assert (found, counts.skipped) == ([kept], 2)
    assert [problem[:7] for problem in counts.problems] == ["Line 1 ", "Line 3 "]


@pytest.mark.parametrize(
    ("indent", "ending", "encoding"),
    [(0, "\n", "utf-8"), (2, "\n", "utf-8"), (2, "\r\n", "utf-16")],
)
def test_a_json_array_of_events_is_read_like_lines(tmp_path, indent, ending, encoding):
    events = [event(START + n) for n in range(600)]
    text = msgspec.json.format(encode(events).decode(), indent=indent)
    (tmp_path / "events.json").write_text(text, encoding, newline=ending)
    assert read(tmp_path / "events.json")[0] == events


@pytest.mark.parametrize("record", [event(), signal()], ids=["event", "rating"])
def test_a_misspelt_kind_is_named_and_not_imported(tmp_path, record):
    write_log(tmp_path / "events.jsonl", [msgspec.structs.replace(record, kind="Explicit")])
    with pytest.raises(SkillmemError, match="'Explicit'"):
        read(tmp_path / "events.jsonl")


def test_only_feedback_that_cannot_be_worked_out_again_travels(tmp_path):
    rules = ("frequent-use-positive", "agent-rating", "rapid-removal-negative")
    rules += ("never-accessed-negative",)
    signals = [msgspec.structs.replace(signal(kind="implicit"), reason=rule) for rule in rules]
    write_log(tmp_path / "feedback.jsonl", signals)
    assert read(tmp_path)[1] == signals[1:]


def test_credentials_in_a_projects_name_are_dropped(tmp_path):
    context = EventContext(project_id="https://me:hunter2@git.example/team/shop.git")
    write_log(tmp_path / "events.jsonl", [msgspec.structs.replace(event(), context=context)])
    assert read(tmp_path)[0][0].context.project_id == "git.example/team/shop"


def test_a_skill_in_the_library_is_never_overwritten(tmp_path):
    assert place(Bundle("review", SKILL), tmp_path / "library")
    assert not place(Bundle("review", SKILL), tmp_path / "library")
    with pytest.raises(SkillmemError, match="differs"):
        place(Bundle("review", {"SKILL.md": File(b"other", False)}), tmp_path / "library")
    assert gather(tmp_path / "library/review", "review").files == SKILL


@pytest.mark.parametrize(
    ("name", "file"),
    [("..", "a"), ("a/b", "a"), ("", "a"), ("ok", "../a"), ("ok", "/a"), ("ok", "SKILL.md/a")],
)
def test_a_skill_is_written_whole_and_only_inside_the_library(tmp_path, name, file):
    with pytest.raises(SkillmemError, match="left out"):
        place(Bundle(name, SKILL | {file: File(b"x", False)}), tmp_path / "data/library")
    assert files_below(tmp_path) == {}


def test_a_link_out_of_a_skill_is_left_behind(tmp_path):
    place(Bundle("review", SKILL), tmp_path / "library")
    (tmp_path / "private").write_text("mine")
    (tmp_path / "library/review/outside").symlink_to(tmp_path / "private")
    (tmp_path / "library/review/inside").symlink_to("SKILL.md")
    assert gather(tmp_path / "library/review", "review").files.keys() == {"SKILL.md", "inside"}
