import pytest

from skillmemd.errors import BadRequest
from skillmemd.project_memory import reading
from tests.project_memory.project import SECRET

BASE = "knowledge-base.md"


def test_the_replaced_approach_moves_to_previously_tried(shop):
    shop.know("Database", approach="SQLite.", context="One server.")
    shop.know("database", approach="MySQL.", reason="because writers locked")
    shop.run_to(10)
    for _ in range(2):
        shop.know("Database", approach="Postgres.", reason="we need JSON", context="Hosted.")
    assert shop.read(BASE).endswith(
        "## Database\n\n**Current approach:** Postgres.\n\n**Previously tried:**\n"
        "- SQLite. — abandoned because writers locked\n"
        "- MySQL. — abandoned because we need JSON\n\n**Context:** One server.\nHosted.\n"
    )
    shop.cycle("Moved.")
    assert shop.read().endswith("## Decisions\n- Database: Postgres.\n")


def test_a_hand_written_topic_keeps_its_other_lines(shop):
    shop.write(
        f".memory/{BASE}",
        "## Cache\r\n\r\nMy preface.\r\n\r\n**Current approach**: Memcached,\r\non two hosts.\r\n"
        "\r\n```\r\n## Not a topic\r\n```\r\n",
    )
    shop.know("Cache", approach="Redis.", reason="it persists")
    assert shop.files()[BASE].decode() == (
        "## Cache\r\n\r\nMy preface.\r\n\r\n**Current approach:** Redis.\r\n"
        "\r\n```\r\n## Not a topic\r\n```\r\n\r\n**Previously tried:**\r\n"
        "- Memcached, — abandoned because it persists\r\n  on two hosts.\r\n"
    )


def test_a_dead_topic_is_archived_and_can_return(shop):
    shop.know("Fax", approach="By modem.")
    shop.know("Fax", action="archive", reason="Nobody faxes.")
    shop.know("Mail", approach="By SMTP.")
    live, archived = shop.read(BASE).split("## Archived\n")
    assert "Mail" in live and "Fax" not in live + shop.read()
    assert archived.startswith("\n### Fax\n\n**Current approach:** By modem.")
    shop.know("Fax", approach="By a web service.")
    assert "\n## Fax\n" in shop.read(BASE).split("## Archived")[0]
    assert "- By modem. — abandoned" in shop.read(BASE)


def test_topics_merge_and_split_without_loss(mono):
    mono.know("Cookies", approach="Signed cookies.", sub_project="web")
    mono.know("Tokens", approach="Short-lived.", context="Phones cannot keep cookies.")
    mono.know("Auth", action="merge", sources=["Cookies", "Tokens"], approach="Both, by client.")
    assert "Cookies" not in mono.read(f"sub/web/{BASE}")
    auth = mono.read(BASE).split("\n## Auth\n")[1]
    assert auth.startswith("\n**Current approach:** Both, by client.\n\n### Cookies\n")
    assert "Signed cookies." in auth and "\n## Tokens" not in mono.read(BASE)

    mono.know("Mobile", action="split", sources=["Auth"], parts=["Tokens"], sub_project="api")
    assert "Phones cannot" in mono.read(f"sub/api/{BASE}").split("## Mobile\n")[1]
    assert "Phones" not in mono.read(BASE) and "Signed cookies." in mono.read(BASE)


def test_knowledge_of_one_sub_project_is_filed_there(mono):
    assert mono.know("Paging", approach="Cursors.", sub_project="packages/api") == f"sub/api/{BASE}"
    assert mono.know("Paging", approach="Offsets.") == f"sub/api/{BASE}"
    assert mono.know("Styles", within="packages/web/", approach="CSS.") == f"sub/web/{BASE}"
    assert mono.know("Lint", within="packages/web/", approach="On.", sub_project=".") == BASE
    mono.update(status={"api": "Paging is done."})
    assert mono.read().count("- api (") == 1 and "Paging is done." in mono.read()


@pytest.mark.parametrize(
    "fields",
    [
        {"topic": "Archived", "approach": "x"},
        {"topic": "New"},
        {"topic": "Layou", "action": "archive"},
        {"topic": "All", "action": "merge", "sources": ["Layout", "Nothing"]},
        {"topic": "Layout", "action": "merge", "sources": ["layout"]},
        {"topic": "Half", "action": "split", "sources": ["Layout"], "parts": ["absent"]},
        {"topic": "New", "approach": "x", "sub_project": "../.."},
    ],
)
def test_a_bad_request_changes_nothing(shop, fields):
    before = shop.files()
    with pytest.raises(BadRequest):
        shop.know(**fields)
    assert shop.files() == before


def test_every_field_is_redacted(mono):
    text = f"key {SECRET}"
    mono.know(text, approach="first")
    mono.know(text, approach=text, reason=text, context=text)
    mono.know(text, action="archive", reason=text)
    lists = {name: [text] for name in ("active", "threads", "decisions", "shifts")}
    mono.update(overview=text, status={"api": text}, **lists)
    mono.describe("package.json", text, text)
    assert not any(SECRET[4:].encode() in data for data in mono.files().values())


def test_search_finds_other_forms_of_a_word_and_prefers_current_notes(shop):
    shop.cycle("Looked at invoices.")
    shop.know("Billing", approach="Each invoice is numbered by year.")
    hits = reading.search(shop.place, "numbering invoices", 10)
    assert {hit.file for hit in hits[:2]} == {BASE, "state.md"}
    assert hits[-1].file == "logs/session-log.md"
    assert (
        hits[0].text.removeprefix("Billing: ")
        in shop.read(hits[0].file).split("\n")[hits[0].line - 1]
    )
    assert reading.search(shop.place, "zeppelin", 10) == []


def test_search_finds_a_word_by_its_start_and_prefers_the_whole_word(shop):
    shop.know("Storage", approach="Orders go to PostgreSQL.")
    assert "PostgreSQL" in reading.search(shop.place, "postgres", 1)[0].text
    shop.cycle("Tuned Postgres.")
    assert reading.search(shop.place, "postgres", 1)[0].text == "Tuned Postgres."
