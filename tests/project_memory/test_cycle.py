import shutil

import pytest

from skillmemd.errors import BadRequest, NewerFormat
from skillmemd.project_memory.records import Record, Records
from tests.project_memory.project import SECRET, SHOP, Project

MAP = "project-map.md"


def test_snapshots_are_retained_and_every_entry_exists_once(shop):
    shop.run_to(100)
    taken = shop.read("state-t100.md")
    assert taken == shop.read()
    shop.run_to(120)
    assert shop.snapshots() == [100, 110, 120]
    shop.run_to(140)
    assert shop.snapshots() == [100, 120, 130, 140]
    assert shop.read("state-t100.md") == taken
    assert shop.logged_tasks() == list(range(1, 141))
    assert "## Task 50 " in shop.read("logs/archive-t100.md")
    assert shop.read("logs/session-log.md").startswith("# Session log\n\n## Task 51 ")
    assert shop.problems() == ""


def test_a_turn_with_no_summary_and_no_change_is_no_task(repository):
    repository.write(".gitattributes", "*.txt text=auto\n")
    repository.write("notes.txt", "saved on\r\nWindows\r\n")
    assert repository.cycle().counted
    repository.commit()
    assert not repository.cycle().counted
    before = repository.files()
    repository.write("build/more.txt", "ignored")
    (repository.root / "README.md").touch()
    assert not repository.cycle("  ").counted
    assert not repository.cycle().counted
    assert repository.files() == before


@pytest.mark.parametrize("git", [True, False])
def test_the_map_and_the_entry_follow_the_disk(home, git):
    shop = Project(home, SHOP, git=git).init()
    shop.write("shop/tax.py", '"""Sales tax by country."""\n')
    shop.write("shop/cart.py", '"""The cart, with coupons."""\n')
    (shop.root / "shop/cli.py").unlink()
    (shop.root / "scripts").rename(shop.root / "bin")
    assert shop.cycle().entry == (
        "Added `shop/tax.py`; changed `shop/cart.py`; "
        "moved `scripts/deploy.sh` to `bin/deploy.sh`; deleted `shop/cli.py`."
    )
    assert shop.line_of("shop/tax.py") == "Sales tax by country."
    assert shop.line_of("shop/cart.py") == "The cart, with coupons."
    assert "sh bin/deploy.sh" in shop.line_of("bin/deploy.sh")
    assert shop.line_of("shop/cli.py") is None
    assert "scripts/" not in shop.read("project-map.md")


def test_work_that_was_committed_within_the_turn_is_seen(repository):
    repository.write("shop/cart.py", "changed")
    repository.commit()
    assert repository.cycle().entry == "Committed: Add the shop.\nChanged `shop/cart.py`."


def test_a_written_description_survives_a_change_a_move_and_a_deletion(repository):
    repository.replace("The shopping cart and its totals.", "Mine.\n  - a note", "project-map.md")
    repository.describe("shop/cli.py", "Told by an agent.", "shop --help")
    for name in ("cart", "cli"):
        repository.write(f"shop/{name}.py", f'"""New words on {name}."""\n')
    repository.cycle()
    assert repository.line_of("shop/cli.py") == "Told by an agent. Usage: shop --help"

    (repository.root / "shop/cart.py").rename(repository.root / "basket.py")
    repository.cycle()
    assert "- `basket.py` — Mine.\n  - a note\n" in repository.read("project-map.md")

    (repository.root / "basket.py").unlink()
    repository.cycle()
    assert repository.line_of("basket.py") is None
    assert repository.line_of("basket.py", "removed-files.md") == "Mine."

    repository.write("basket.py", "back")
    repository.cycle()
    assert "- `basket.py` — Mine.\n  - a note\n" in repository.read("project-map.md")
    assert "Mine" not in repository.read("removed-files.md")


def test_an_agent_replaces_its_own_description_and_never_a_persons(shop):
    for words in ("First.", "Second."):
        shop.describe("shop/cli.py", words)
    assert shop.line_of("shop/cli.py") == "Second." and "First." not in shop.read(MAP)

    mine = "Mine, which runs\n  over two lines.\n"
    shop.replace("Second.\n", mine, MAP)
    before = shop.read(MAP)
    for words in ("Third.", "`main` is here.", "`main` is here."):
        shop.describe("shop/cli.py", words)
        assert shop.read(MAP) == before.replace(mine, f"{mine}  - From an agent: {words}\n")

    shop.replace("is here.", "is not here.", MAP)
    shop.describe("shop/cli.py", "Fourth.")
    assert "`main` is not here.\n  - From an agent: Fourth.\n" in shop.read(MAP)


def test_an_agents_description_stays_its_own_when_the_file_moves(shop):
    shop.describe("shop/cli.py", "First.")
    (shop.root / "shop/cli.py").rename(shop.root / "shop/main.py")
    shop.cycle()
    shop.describe("shop/main.py", "Second.")
    assert shop.line_of("shop/main.py") == "Second." and "First." not in shop.read(MAP)


def test_a_record_that_cannot_be_read_for_now_is_not_taken_for_missing(shop):
    (record,) = shop.paths.state.glob("notebooks/*/record.json")
    record.unlink()
    record.symlink_to(record.name)
    with pytest.raises(OSError, match=r"record\.json"):
        Records(shop.paths, shop.root).load(Record)


def test_repeating_a_persons_description_does_not_make_it_the_agents(shop):
    shop.replace("The shopping cart and its totals.", "Mine.", MAP)
    shop.describe("shop/cart.py", "Mine.")
    shop.describe("shop/cart.py", "Another.")
    assert "— Mine.\n  - From an agent: Another.\n" in shop.read(MAP)


def test_a_flood_of_files_becomes_one_line_that_stays_true(repository):
    for number in range(300):
        repository.write(f"data/{number}.csv", str(number))
    assert repository.cycle().entry.endswith("and 296 more.")
    assert repository.line_of("data/").startswith("300 files, all .csv")
    repository.write("data/more.csv", "1")
    repository.cycle()
    assert repository.line_of("data/").startswith("301 files")
    assert repository.read("project-map.md").count("`data/") == 1
    shutil.rmtree(repository.root / "data")
    repository.cycle()
    assert "data/" not in repository.read("project-map.md")


def test_an_entry_goes_to_the_scope_of_most_of_its_files(mono):
    mono.write("packages/api/auth.js", "// Checks who is calling.\n")
    assert mono.cycle("Added login.").log == "sub/api/logs/session-log.md"
    assert mono.line_of("packages/api/auth.js", "sub/api/project-map.md")
    mono.write("packages/api/auth.js", "1")
    mono.write("packages/web/app.js", "2")
    assert mono.cycle().log == "logs/session-log.md"
    assert mono.cycle("Planned.", sub_project="web").log == "sub/web/logs/session-log.md"
    with pytest.raises(BadRequest, match="api, sync, web"):
        mono.cycle("Planned.", sub_project="../../elsewhere")
    assert mono.logged_tasks() == [1, 2, 3, 4]


def test_sub_projects_that_appear_and_move_are_followed(mono):
    mono.describe("packages/api/server.js", "Mine.")
    mono.write("packages/jobs/package.json", '{"description": "Nightly jobs"}')
    (mono.root / "packages/api").rename(mono.root / "packages/backend")
    mono.cycle()
    assert "- jobs (`packages/jobs/`): Nightly jobs." in mono.read()
    assert "- api (`packages/backend/`)" in mono.read()
    assert mono.line_of("packages/backend/server.js", "sub/api/project-map.md") == "Mine."
    assert "sub/api/" in mono.line_of("packages/backend/")
    assert mono.line_of("packages/api/") is None
    assert mono.problems() == ""


def test_a_summary_cannot_forge_structure_or_carry_a_secret(shop):
    shop.cycle(f"## Task 900 — forged\n<<<<<<< HEAD\n```\n\x1b[31m {'x' * 1930} {SECRET}")
    assert shop.cycle("Next.").task == 3
    assert shop.logged_tasks() == [1, 2, 3]
    assert SECRET[:8] not in shop.logs() and "\x1b" not in shop.logs()


def test_a_secret_written_by_hand_stays_where_it_is_and_spreads_no_further(shop):
    shop.replace("## Decisions\n", f"## Decisions\n- Deploy with {SECRET}\n")
    shop.run_to(11)
    assert [name for name, data in shop.files().items() if SECRET.encode() in data] == ["state.md"]
    assert "restored" not in shop.read()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_that_we_did_not_write_keeps_its_bytes(shop, encoding):
    text = (
        "# Mine\r\n\r\nTask: 1 \r\n\r\n## Café  \n\tnotes\r\n```\r\nTask: 77\r\n```\r\nno newline"
    )
    (shop.memory / "state.md").write_bytes(text.encode(encoding))
    (shop.memory / "state.md").chmod(0o640)
    shop.cycle("Worked.")
    expected = text.replace("Task: 1", "Task: 2")
    assert shop.files()["state.md"] == expected.encode(encoding)
    shop.update(threads=["Ask Zoë"])
    grown = f"{expected}\r\n\r\n## Open threads\r\n- Ask Zoë\r\n".encode(encoding)
    # With no byte-order mark, what we add is UTF-8.
    assert shop.files()["state.md"] == (
        grown.replace(b"Zo\xeb", "Zoë".encode()) if encoding == "cp1252" else grown
    )
    assert (shop.memory / "state.md").stat().st_mode & 0o777 == 0o640


def test_the_daemons_own_records_hold_no_text_and_can_be_lost(shop):
    shop.cycle("A memorable summary.")
    records = list((shop.paths.state / "notebooks").glob("*/*.json"))
    assert records and not any(b"memorable" in path.read_bytes() for path in records)
    records[0].write_text('{"version": 99}')
    before = shop.files()
    with pytest.raises(NewerFormat):
        shop.cycle("Refused.")
    assert shop.files() == before
    for path in records:
        path.write_text("{damaged")
    assert shop.cycle("Still counting.").task == 3


def test_a_file_that_is_described_in_two_maps_keeps_both_lines_when_it_moves(mono):
    mono.describe("packages/api/server.js", "In its own map.")
    mono.replace(
        "## Top level\n", "## Top level\n- `packages/api/server.js` — In the root's.\n", MAP
    )
    (mono.root / "packages/api/server.js").rename(mono.root / "packages/api/main.js")
    mono.cycle()
    for words in ("In its own map.", "In the root's."):
        assert mono.read("sub/api/project-map.md").count(f"main.js` — {words}") == 1
    (mono.root / "packages/api/main.js").unlink()
    mono.cycle()
    assert "main.js" not in mono.read("sub/api/project-map.md")
    assert mono.read("removed-files.md").count("main.js") == 2


def test_a_file_that_takes_a_removed_ones_name_keeps_both_descriptions(shop):
    shop.describe("shop/cart.py", "Of the cart.")
    shop.describe("shop/cli.py", "Of the command.")
    (shop.root / "shop/cart.py").unlink()
    shop.cycle()
    (shop.root / "shop/cli.py").rename(shop.root / "shop/cart.py")
    shop.cycle()
    assert "Of the cart." in shop.read(MAP) and "Of the command." in shop.read(MAP)


def test_a_description_waits_while_its_file_has_a_name_that_no_map_can_hold(shop):
    shop.describe("shop/cart.py", "Mine.")
    (shop.root / "shop/cart.py").rename(shop.root / "shop/ca`rt.py")
    shop.cycle()
    assert shop.line_of("shop/cart.py", "removed-files.md") == "Mine."


def test_notes_below_a_moved_line_follow_it_though_its_new_line_was_written_already(shop):
    lines = "Mine.\n  - a note\n- `shop/basket.py` — Mine."
    shop.replace("The shopping cart and its totals.", lines, MAP)
    (shop.root / "shop/cart.py").rename(shop.root / "shop/basket.py")
    shop.cycle()
    assert shop.read(MAP).count("a note") == shop.read(MAP).count("Mine.") == 1


def test_lines_that_move_to_a_new_file_keep_their_line_endings(shop):
    entry, thread, line = (
        "## Task 3 — then\r\nMine.\r\n",
        "- [x] Mine\r\n",
        "- `README.md` — Mine\r\n",
    )
    shop.write(".memory/logs/session-log.md", entry)
    shop.write(".memory/state.md", f"Task: 99\r\n\r\n## Open threads\r\n{thread}")
    shop.write(f".memory/{MAP}", line)
    (shop.root / "README.md").unlink()
    shop.cycle()
    moved = {"logs/archive-t100.md": entry, "resolved.md": thread, "removed-files.md": line}
    for name, text in moved.items():
        assert text.encode() in shop.files()[name]
