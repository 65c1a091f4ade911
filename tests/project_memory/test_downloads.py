import os
import sys
import time

import pytest


@pytest.mark.parametrize(
    ("dropped", "content", "filed"),
    [
        ("downloads/backup.sh", "# Copies the database.\n", "scripts/backup.sh"),
        ("downloads/rotate", "#!/bin/sh\n", "scripts/rotate"),
        ("downloads/Vendor Guide.PDF", "%PDF", "reference/Vendor Guide.PDF"),
        ("downloads/issue-template.md", "# Issue", "templates/issue-template.md"),
        ("downloads/api-paging.md", "# Paging", "sub/api/reference/api-paging.md"),
        ("sub/web/downloads/page.html.j2", "<p>", "sub/web/templates/page.html.j2"),
    ],
)
def test_a_download_is_filed_and_mapped_at_its_level(mono, dropped, content, filed):
    mono.write(f".memory/{dropped}", content)
    assert mono.cycle().routed == {dropped: filed}
    assert mono.read(filed) == content and dropped not in mono.files()
    level = filed.rsplit("/", 2)[0] + "/" if filed.startswith("sub/") else ""
    assert mono.line_of(f".memory/{filed}", f"{level}project-map.md")


def test_nothing_is_overwritten(shop):
    for content in ("one", "two", "three"):
        shop.write(".memory/downloads/a.sh", content)
        shop.cycle()
    assert [shop.read(f"scripts/a{n}.sh") for n in ("", "-2", "-3")] == ["one", "two", "three"]


def test_an_unclear_file_or_a_link_stays_and_is_flagged_until_it_goes(shop):
    before = shop.read()
    shop.write(".memory/downloads/blob.bin", b"\x00\x01")
    (shop.memory / "downloads/link.md").symlink_to(shop.root / "README.md")
    for _ in range(2):
        assert shop.cycle().routed == {}
    assert shop.read().count("`downloads/blob.bin` is of no clear kind") == 1
    assert "downloads/link.md" in shop.problems()
    for name in ("blob.bin", "link.md"):
        (shop.memory / "downloads" / name).unlink()
    shop.cycle()
    assert shop.read() == before


def test_a_browsers_partial_file_is_waited_for(shop):
    shop.write(".memory/downloads/guide.pdf", "%")
    shop.write(".memory/downloads/guide.pdf.part", "%PDF")
    assert shop.cycle().routed == {} and "guide" not in shop.read()
    os.replace(shop.memory / "downloads/guide.pdf.part", shop.memory / "downloads/guide.pdf")
    assert shop.cycle().routed


def test_a_file_that_grows_while_we_wait_stays(shop, monkeypatch):
    shop.write(".memory/downloads/guide.md", "start")
    file = shop.memory / "downloads/guide.md"
    file.touch()
    monkeypatch.setattr(time, "sleep", lambda _: file.write_text("start, and more"))
    assert shop.cycle().routed == {}


if sys.platform == "linux":

    def test_a_stalled_writer_is_waited_for(shop):
        shop.write(".memory/downloads/guide.md", "half")
        with (shop.memory / "downloads/guide.md").open("a"):
            assert shop.cycle().routed == {}
        assert shop.cycle().routed
