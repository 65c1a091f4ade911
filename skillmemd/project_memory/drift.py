"""Open threads and decisions: closing them for good, and bringing back those that slipped out."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from skillmemd.project_memory import state
from skillmemd.project_memory.folder import Folder
from skillmemd.project_memory.markdown import BULLET, Document, Item, redacted
from skillmemd.project_memory.records import digest
from skillmemd.project_memory.state import DECISIONS, RESOLVED, SHIFTS, STATE, THREADS, Kind
from skillmemd.project_memory.words import Wording, likeness, wording

RESOLVED_FILE = "resolved.md"
_HEADER = ["# Resolved", "", "Lines that left state.md on purpose. They are never restored."]
_CLOSED = re.compile(
    r"^\[[xX✓✔]\]\s*|^(?=~~.+~~)|^[✓✔✅]\s*|^[*_]*(?i:resolved)[*_]*:[*_]*\s*"
    r"|[(\[](?i:resolved|done|closed)(?:[:,] [^)\]]{0,300})?[)\]][.*_]*$| [—–-] (?i:resolved)\.?$"
)
_MARKS = re.compile(r"^\[ \] | ?\(restored from t\d+\)")
_DECIDED = re.compile(r"\b(decided|decision|chose|settled on)\b", re.IGNORECASE)
_RUN_IN = re.compile(r"\*\*([\w /-]{1,30})(?::\*\*|\*\*:) ")
_REMEMBERED = 2000

#: As `Record.seen`.
Seen = dict[int, tuple[int, int]]


class Lost(NamedTuple):
    kind: Kind
    item: Item
    #: As they return to the state.
    lines: list[str]

    @property
    def text(self) -> str:
        return _MARKS.sub("", self.item.text)


def subject(text: str) -> Wording:
    return wording(_CLOSED.sub("", _MARKS.sub("", text)))


def tracked(document: Document) -> dict[Item, Kind]:
    """The notes that must not vanish."""
    # A state written by a model alone has its decisions among the shifts, and labels in its lines.
    found = {
        item: DECISIONS for item in state.notes(document, SHIFTS) if _DECIDED.search(item.text)
    }
    kind, end = None, 0
    for item in state.notes(document):
        is_bullet = BULLET.match(document.lines[item.start])
        if label := _RUN_IN.match(item.text):
            kind = next((k for k in (THREADS, DECISIONS) if k.names(label[1])), None)
        elif not is_bullet or item.start > end:
            kind = None
        if kind:
            found[item] = kind
        kind, end = None if label and is_bullet else kind, item.end
    return found | {item: k for k in (DECISIONS, THREADS) for item in state.notes(document, k)}


def closed_notes(document: Document) -> list[Item]:
    filed = state.notes(document, RESOLVED)
    return [item for item in state.notes(document) if item in filed or _CLOSED.search(item.text)]


def file_away(folder: Folder, lines: Sequence[str], task: int, verb: str = "Resolved") -> None:
    """Record lines that are about to leave the state. Doing so twice changes nothing."""
    title = f"{verb} at task {task}"

    def record(document: Document) -> None:
        if not document.lines:
            document.newline = folder.document(STATE).newline
            document.append(_HEADER)
        section = document.section(title)
        if section is None:
            document.append([f"## {title}", "", *lines])
        elif "\n".join(["", *lines, ""]) not in _joined(document, section.body, section.end):
            document.add_to(section, lines)

    folder.edit(RESOLVED_FILE, record)


def _take_out(document: Document, lines: Sequence[str]) -> None:
    for item in document.items(labels=True):
        if document.lines[item.start : item.end] == lines:
            document.splice(item.start, item.end)
            return


def move_out(folder: Folder, lines: Sequence[str], task: int, verb: str = "Resolved") -> None:
    file_away(folder, lines, task, verb)
    folder.edit(STATE, partial(_take_out, lines=lines))


def observe(current: Document, seen: Seen) -> None:
    """Note which lines stand together in this version of the state."""
    present = {_key(subject(item.text)) for item in state.notes(current)}
    version = max((last for _, last in seen.values()), default=0)
    if present != {key for key, (_, last) in seen.items() if last == version}:
        for key in present:
            seen[key] = seen.get(key, (version + 1,))[0], version + 1
        for key in sorted(seen, key=lambda key: -seen[key][1])[_REMEMBERED:]:
            del seen[key]


def file_ticked(folder: Folder, task: int) -> None:
    """Move the threads and decisions that a person closed. Other closed lines are copied."""
    document = folder.document(STATE)
    movable = tracked(document)
    for item in closed_notes(document):
        lines = document.lines[item.start : item.end]
        if item in movable:
            move_out(folder, lines, task)
        elif redacted(lines)[0] not in folder.document(RESOLVED_FILE).lines:
            file_away(folder, redacted(lines), task)


def find_lost(
    current: Document, past: Mapping[int, Document], resolved: Document, seen: Seen | None = None
) -> list[Lost]:
    """What the snapshots, given newest first, hold open and the state has lost."""
    lost: list[Lost] = []
    if not past:
        return lost
    known = [subject(item.text) for item in state.notes(current)]
    settled = _settled(resolved, min(past))
    for task, snapshot in past.items():
        closed = closed_notes(snapshot)
        kinds = tracked(snapshot)
        subjects = {item: subject(item.text) for item in state.notes(snapshot)}
        open_ones = {item: subjects[item] for item in sorted(kinds) if item not in closed}
        # A thread that was reopened is closed only by what came after this snapshot.
        candidates = [*known, *(words for when, words in settled if when >= task)]
        beside = {each.words for each in subjects.values()}
        for item in _unmatched(open_ones, candidates, beside, seen or {}):
            lines = _restored(snapshot.lines[item.start : item.end], task)
            lost.append(Lost(kinds[item], item, lines))
        # Each is now accounted for, and so stands for its own earlier wordings.
        known += [*open_ones.values(), *(subjects[item] for item in closed)]
    return lost


def restore(folder: Folder, past: Mapping[int, Document], seen: Seen) -> list[str]:
    resolved = folder.document(RESOLVED_FILE)

    def bring_back(document: Document) -> list[str]:
        lost = find_lost(document, past, resolved, seen)
        for kind, _, lines in lost:
            state.add(document, kind, lines)
        return [note.text for note in lost]

    return folder.edit(STATE, bring_back)


def _unmatched(
    notes: Mapping[Item, Wording],
    candidates: Sequence[Wording],
    old: set[tuple[str, ...]],
    seen: Seen,
) -> list[Item]:
    verbatim = {candidate.words for candidate in candidates}
    missing = {words: item for item, words in notes.items() if words.words not in verbatim}
    # A line that ever stood beside the note, in the snapshot or not, cannot be its rewording.
    fresh = {candidate for candidate in candidates if candidate.words not in old}
    pairs = [
        (s, note, new)
        for note in missing
        for new in fresh
        if (s := likeness(note, new)) and not _stood_together(note, new, seen)
    ]
    taken: set[Wording] = set()
    for score, note, new in sorted(pairs, key=lambda p: (-p[0], p[1].words, p[2].words)):
        # One line stands for several only if it keeps the whole subject of each.
        if note in missing and (new not in taken or score == 1):
            del missing[note]
            taken.add(new)
    return list(missing.values())


def _stood_together(one: Wording, other: Wording, seen: Seen) -> bool:
    spans = [seen[key] for key in (_key(one), _key(other)) if key in seen]
    return len(spans) == 2 and max(first for first, _ in spans) <= min(last for _, last in spans)


def _key(note: Wording) -> int:
    return digest(" ".join(note.words))


def _settled(resolved: Document, oldest: int) -> list[tuple[float, Wording]]:
    headings = {section.start: section.title for section in resolved.sections()}
    starts = {item.start: item.text for item in resolved.items()}
    settled: list[tuple[float, Wording]] = []
    when = float("inf")
    for index in sorted({*headings, *starts}):
        if index in headings:
            dated = re.fullmatch(r"(\w+) at task (\d{1,9})", headings[index])
            # An overview or status that gave way to a newer one closes no thread.
            when = float("inf") if not dated else -1 if dated[1] == "Replaced" else int(dated[2])
        elif when >= oldest and starts[index] not in _HEADER:
            settled.append((when, subject(starts[index])))
    return settled


def _restored(lines: Sequence[str], task: int) -> list[str]:
    first, *rest = redacted(re.sub(r" ?\(restored from t\d+\)", "", line) for line in lines)
    if not BULLET.match(first):
        first, rest = f"- {first.strip()}", [f"  {line}" for line in rest]
    return [f"{first.strip()} (restored from t{task})", *rest]


def _joined(document: Document, start: int, end: int) -> str:
    return "\n".join(["", *document.lines[start:end], ""])
