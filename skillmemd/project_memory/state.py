"""state.md: its counter, its sections and the flags that we raise in it."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from skillmemd.project_memory.markdown import Document, Item, Section

STATE = "state.md"
MAX_LINES = 40
_COUNTER = re.compile(r"([\s#>*_-]*Task(?: counter)?[*_]*:[\s*_`]*(?:Task: *)?)(\d{1,9})\b", re.I)
_NOTHING = re.compile(r"[\s_*(]*(none|nothing|n/a)\b( \w+){0,2}[\s_*).]*$|\W*$", re.I)
#: Our own line of active work. It repeats the log, so it is no note.
LAST_TASK = re.compile(r"(?:- )?Last task \(\d+\): ")
#: The lines of further sub-projects are not held against the limit: nobody could compress them.
_SUB_PROJECTS_COUNTED = 6
HOW_TO_RESOLVE = (
    '<!-- Tick a thread or decision to close it: "- [x] ...". A deleted one returns. -->'
)


class Kind(NamedTuple):
    """A kind of section: the heading that we give it, and those that others do."""

    title: str
    pattern: str

    def names(self, title: str) -> bool:
        return re.search(self.pattern, title, re.IGNORECASE) is not None


_NOT_CLOSED = r"^(?!.*\b(?:resolved|closed|done|completed)\b).*"
OVERVIEW = Kind("Overview", r"overview")
ACTIVE = Kind(
    "Active work",
    r"\bactive(?! (thread|question|decision|sub))|worked on|in progress|current (work|focus)",
)
THREADS = Kind(
    "Open threads", _NOT_CLOSED + r"\b(threads?|questions?|unresolved|open (issue|item)s)\b"
)
DECISIONS = Kind("Decisions", _NOT_CLOSED + r"\bdecisions?\b")
SHIFTS = Kind("Recent shifts", r"\bshifts?\b")
SUB_PROJECTS = Kind("Sub-projects", r"\bsub-? ?projects?\b")
RESOLVED = Kind("Resolved", r"^\W*(recently )?(resolved|closed|done|completed)\b")
ATTENTION = Kind("Needs attention", r"^needs attention$")
_ORDER = (OVERVIEW, ATTENTION, ACTIVE, THREADS, DECISIONS, SHIFTS, SUB_PROJECTS)


def blank_state(task: int, content: Mapping[Kind, Sequence[str]] = {}) -> Document:
    document = Document()
    document.append(["# Project state", "", f"Task: {task}"])
    for kind in _ORDER:
        lines = content.get(kind, [])
        if kind is THREADS:
            lines = [HOW_TO_RESOLVE, *lines]
        if lines or kind in (OVERVIEW, ACTIVE, DECISIONS):
            document.append([f"## {kind.title}", *lines])
    return document


def counter(document: Document) -> int | None:
    found = _counter_line(document)
    return int(found[1][2]) if found else None


def set_counter(document: Document, task: int) -> None:
    if found := _counter_line(document):
        index, match = found
        if int(match[2]) < task:
            document.rewrite(index, f"{match[1]}{task}{document.lines[index][match.end() :]}")
    else:
        titles = [section for section in document.sections()[:1] if section.level == 1]
        document.insert_block(titles[0].body if titles else 0, [f"Task: {task}"])


def sections_of(document: Document, kind: Kind) -> list[Section]:
    sections = document.sections(labels=True)
    # The title of the whole file may well say "decisions".
    title = sections[0] if sections[1:] and sections[0].end == len(document.lines) else None
    return [s for s in sections if kind.names(s.title) and not (s is title and s.level == 1)]


def notes(document: Document, kind: Kind | None = None) -> list[Item]:
    """What the state says, or says in one kind of section."""
    spans = [(s.body, s.end) for s in sections_of(document, kind)] if kind else []
    return [
        item
        for item in document.items(labels=True)
        if (kind is None or any(start <= item.start < end for start, end in spans))
        and not _NOTHING.match(item.text[:80])
        and not _COUNTER.match(item.text[:80])
        and not LAST_TASK.match(item.text)
    ]


def own_notes(document: Document, kind: Kind) -> list[Item]:
    """The notes of one kind, without those under a heading or label of another within it."""
    inner = [s for own in sections_of(document, kind) for s in _strangers(document, own, kind)]
    return [i for i in notes(document, kind) if not any(s.body <= i.start < s.end for s in inner)]


def add(document: Document, kind: Kind, lines: Sequence[str]) -> None:
    if not lines:
        return
    if own := sections_of(document, kind):
        end = min((s.start for s in _strangers(document, own[0], kind)), default=own[0].end)
        index = document.trimmed(own[0].body, end)
        document.splice(index, index, lines)
        return
    later = [s.start for k in _ORDER[_ORDER.index(kind) + 1 :] for s in sections_of(document, k)]
    document.insert_block(min(later, default=len(document.lines)), [f"## {kind.title}", *lines])


def set_flags(document: Document, flags: Sequence[str], ours: re.Pattern[str]) -> None:
    """Make `flags` the only lines that match `ours`. A flag that someone edited is theirs."""
    wanted = [f"- {flag}" for flag in flags]
    stale = [
        index
        for index, line in enumerate(document.lines)
        if line not in wanted and line.startswith("- ") and ours.fullmatch(line[2:])
    ]
    for index in reversed(stale):
        document.splice(index, index + 1)
    add(document, ATTENTION, [line for line in wanted if line not in document.lines])
    if stale:
        document.drop_if_empty(ATTENTION.title)


def excess(document: Document) -> int:
    """By how many lines it is too long."""
    statuses = len(notes(document, SUB_PROJECTS))
    return len(document.lines) - max(statuses - _SUB_PROJECTS_COUNTED, 0) - MAX_LINES


def compression_request(document: Document) -> str:
    if excess(document) <= 0:
        return ""
    return (
        f"state.md has {len(document.lines)} lines. Please compress it to {MAX_LINES} with "
        "memory_update_state: resolve what is settled or filed in the knowledge base, and merge "
        "related lines by rewording them. Otherwise its oldest decisions go to the knowledge base."
    )


def _strangers(document: Document, outer: Section, kind: Kind) -> list[Section]:
    others = [other for other in (*_ORDER, RESOLVED) if other is not kind]
    return [
        section
        for section in document.sections(labels=True)
        if outer.start < section.start < outer.end
        and any(other.names(section.title) for other in others)
    ]


def _counter_line(document: Document) -> tuple[int, re.Match[str]] | None:
    for index, line in enumerate(document.lines):
        if (match := _COUNTER.match(line[:200])) and index not in document.literal:
            return index, match
    return None
