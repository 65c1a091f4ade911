import os

from hypothesis import example, given, settings
from hypothesis import strategies as st

from skillmemd.project_memory import drift, headers, knowledge, state
from skillmemd.project_memory.map_lines import insert_entries, read_entries
from skillmemd.project_memory.markdown import Document, safe_line
from skillmemd.project_memory.prose import passages
from skillmemd.project_memory.scopes import ROOT

seeded = settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("SKILLMEM_FUZZ", "150")),
)
PIECES = [
    *("\n", "\n", "\n\n", "\r\n", "\r", " ", "  ", "\t", "\u2028", "\x0c", "\ufeff", "é", "語"),
    *("# ", "## ", "### ", "- ", "* ", "1. ", "[x] ", "~~", "```", "~~~", "<!--", "-->", "---"),
    *("===", "**", "`", "`a/b.py`", ":", "Task: 7", "Open threads", "Decisions", "Archived"),
    *("Topic", "**Current approach:**", "**Previously tried:**", "**Context:**", "word", "[a](b)"),
    *("\n## Topic\n", "\n## Open threads\n", "\n## Archived\n", '"""', "/*", "*/", "class A"),
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=40).map("".join)
encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
files = st.builds(lambda text, encoding: text.encode(encoding, "ignore"), texts, encodings)


def keeps_in_order(before, after):
    rest = iter(after)
    return all(line in rest for line in before)


@seeded
@given(files | st.binary())
def test_any_file_round_trips_and_parses_within_its_bounds(data):
    document = Document(data)
    assert document.encode() == data or not document.decodes
    for section in document.sections(labels=True):
        assert 0 <= section.start < section.body <= section.end <= len(document.lines)
    bounds = [bound for item in document.items() for bound in (item.start, item.end)]
    assert bounds == sorted(bounds) and all(bound <= len(document.lines) for bound in bounds)


@seeded
@given(files, texts)
@example(b"<!--", "-->")
def test_additions_keep_every_line_and_can_be_read_back(data, text):
    document = Document(data)
    before = list(document.lines)
    state.add(document, state.THREADS, [f"- Note {safe_line(text, 80)}".strip()])
    insert_entries(document, ROOT, [("new/c.py", ["- `new/c.py` — New."])])
    saved = Document(document.encode())
    assert keeps_in_order(before, document.lines)
    assert keeps_in_order(filter(None, before), saved.lines)
    assert any(item.text.startswith("Note") for item in state.notes(saved))
    assert "new/c.py" in read_entries(saved, ROOT)


@seeded
@given(files)
def test_the_counter_can_always_be_raised(data):
    document = Document(data)
    state.set_counter(document, 10**9 - 1)
    assert state.counter(Document(document.encode())) == 10**9 - 1


@seeded
@given(texts)
def test_knowledge_edits_lose_no_word(text):
    document = Document(text.encode())
    knowledge.record(document, "Topic", "Newer.", "a reason", "Context.")
    knowledge.archive(document, "Topic", "Dead.")
    assert document.text.count("word") == text.count("word")
    assert "Newer." in document.text


@seeded
@given(texts, texts)
def test_drift_correction_settles_in_one_pass(current, snapshot):
    document, past = Document(current.encode()), {10: Document(snapshot.encode())}
    for kind, _, lines in drift.find_lost(document, past, Document()):
        state.add(document, kind, lines)
    assert drift.find_lost(document, past, Document()) == []


@seeded
@given(texts)
def test_outside_text_stays_one_inert_line(text):
    document = Document(f"Before\n{safe_line(text, 80)}\nAfter\n```\n-->\n".encode())
    assert len(document.lines) == 5 and not document.sections() and not document.literal


@seeded
@given(texts, st.sampled_from(["py", "js", "sql"]))
def test_any_source_gives_one_line_at_most(text, suffix):
    said = [headers.summary(text, suffix), headers.definitions(text, "a", suffix)]
    said += [
        line for name in ("a.md", "a.rst") for p in passages(name, text) for line in p.paragraphs
    ]
    assert not any("\n" in line for line in said)
