"""Showing, searching and checking a memory. Nothing here writes."""

import math
import re
import stat
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from skillmemd.errors import BadRequest
from skillmemd.model import Problem
from skillmemd.paths import Paths
from skillmemd.project_memory import downloads, drift, knowledge, recovery, sharing, state
from skillmemd.project_memory.approvals import Place
from skillmemd.project_memory.folder import NAME, Folder, Unusable
from skillmemd.project_memory.health import examine_archives, git_operation, is_binary, links
from skillmemd.project_memory.markdown import Document, safe_line
from skillmemd.project_memory.open_memory import OpenMemory, open_place
from skillmemd.project_memory.redaction import redact
from skillmemd.project_memory.state import STATE
from skillmemd.project_memory.words import Wording, wording
from skillmemd.text import plain

_SEARCHED_BYTES = 16 * 1024 * 1024


class Shown(Struct, frozen=True):
    path: str
    file: str
    task: int
    text: str
    files: list[str]
    #: Whether the state and the log are in another worktree.
    shared: bool


class Hit(Struct, frozen=True):
    file: str
    line: int
    heading: str
    text: str
    score: float


class Checked(Struct, frozen=True):
    ok: bool
    task: int
    problems: list[Problem]
    #: What could be better, though nothing is wrong.
    advice: list[str]


def show(place: Place, name: str) -> Shown:
    name = name.removeprefix(f"{NAME}/") or STATE
    with open_place(place, lock=False) as folder:
        names = list(folder.files(depth=5))
        status = folder.status(name)
        data = None if status and stat.S_ISDIR(status.st_mode) else folder.read(name)
        if data is None or is_binary(document := Document(data)):
            raise BadRequest(
                f"{NAME}/ has no text file {safe_line(name, 200)!r}. "
                f"It holds: {safe_line(', '.join(names), 1000)}"
            )
        task = state.counter(folder.document(STATE)) or 0
    return Shown(
        str(folder.path), name, task, _fit_to_show(document), names, place.root != place.checkout
    )


def search(place: Place, query: str, limit: int) -> list[Hit]:
    wanted = wording(query).stems or frozenset(wording(query).words)
    # Stemming every line of every log would be slow; a stem's start finds the candidates.
    hint = re.compile("|".join(re.escape(stem[:3]) for stem in wanted), re.IGNORECASE)
    with open_place(place, lock=False) as folder:
        passages = [
            (hit, _matched(wanted, words))
            for hit in _passages(folder)
            if hint.search(both := f"{hit.heading} {hit.text}") and (words := wording(both))
        ]
    frequency = Counter(stem for _, stems in passages for stem in stems)
    scored = []
    for hit, stems in passages:
        if stems:
            score = sum(stems[s] * math.log(1 + len(passages) / frequency[s]) for s in stems)
            current = hit.file == STATE or hit.file.endswith("knowledge-base.md")
            scored.append((round(score * (1.25 if current else 1), 3), hit))
    scored.sort(key=lambda pair: (-pair[0], -pair[1].line * ("logs/" in pair[1].file)))
    return [
        Hit(plain(hit.file), hit.line, safe_line(hit.heading, 100), safe_line(hit.text, 600), score)
        for score, hit in scored[:limit]
    ]


def check(paths: Paths, place: Place, now: float) -> Checked:
    problems: list[tuple[str, str]] = []
    if operation := git_operation(place.checkout):
        problems.append(("", f"A git {operation} is under way. Nothing is written until it ends."))
    with open_place(place, lock=False) as folder:
        memory = OpenMemory(paths, place, folder, now, asked=True)
        findings = memory.findings()
        problems += [
            (
                found.name,
                found.message + " `skillmemctl memory cycle` mends it." * (not found.blocks),
            )
            for found in findings
        ]
        problems += [(f.name, f.message) for f in examine_archives(folder, memory.scopes)]
        for name in sorted({*links(folder, memory.scopes)} - {f.name for f in findings}):
            problems.append((name, f"`{name}` is a link, which is not followed. Replace it."))
        for name in {each.knowledge for each in memory.scopes} - {f.name for f in findings}:
            problems += [
                (name, f"{topic!r} has two current approaches in `{name}`. Keep one.")
                for topic in knowledge.doubled(folder.document(name))
            ]
        task = memory.record.task
        if not any(found.blocks or found.name == STATE for found in findings):
            task, current = memory.highest_task(), folder.document(STATE)
            if state.counter(current) != task:
                problems.append((STATE, f"The counter should be {task}. The next cycle sets it."))
            if request := state.compression_request(current):
                problems.append((STATE, request))
            resolved = folder.document(drift.RESOLVED_FILE)
            for lost in drift.find_lost(
                current, memory.past(findings), resolved, memory.record.seen
            ):
                problems.append(
                    (STATE, f"Gone without being resolved, and will return: {lost.text}")
                )
        unclear = downloads.unclear(folder, memory.scopes)
        problems += [("", flag) for flag in recovery.flags(folder, Document(), task, [], unclear)]
    found = [
        Problem(plain(str(folder.path / name)), safe_line(text, 600)) for name, text in problems
    ]
    return Checked(not found, task, found, sharing.advice(place.checkout, memory.sharing))


def _matched(wanted: frozenset[str], words: Wording) -> dict[str, float]:
    """A stem that only begins a word, as `postgr` does `PostgreSQL`, counts for half."""
    begun = (s for s in wanted if len(s) >= 3 and any(word.startswith(s) for word in words.words))
    return dict.fromkeys(begun, 0.5) | dict.fromkeys(wanted & {*words.stems, *words.words}, 1.0)


def _fit_to_show(document: Document) -> str:
    return redact(plain(document.text))


def _passages(folder: Folder) -> Iterator[Hit]:
    budget = _SEARCHED_BYTES
    for name, status in sorted(folder.files(depth=5).items(), key=lambda file: file[1].st_size):
        repeats = re.match(rf"state-t\d+\.md$|{recovery.CORRUPT}/", name)
        if repeats or (budget := budget - status.st_size) < 0:
            continue
        with suppress(Unusable):
            if is_binary(document := folder.document(name)):
                continue
            headings = {section.start: section.title for section in document.sections()}
            texts = {index: document.lines[index] for index in document.literal}
            texts |= {item.start: item.text for item in document.items()}
            # A line from the middle of a private key cannot be recognised on its own.
            visible = set(redact(document.text).split("\n"))
            heading = ""
            for index in sorted({*headings, *texts}):
                if index in headings:
                    heading = headings[index]
                elif knowledge.END.fullmatch(texts[index]) or state.LAST_TASK.match(texts[index]):
                    continue
                elif index not in document.literal or texts[index] in visible:
                    yield Hit(name, index + 1, heading, texts[index], 0)
