"""What an agent may change: the state, the knowledge base and a file's description."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Annotated, Literal

from msgspec import Meta, Struct

from skillmemd.errors import BadRequest
from skillmemd.project_memory import descriptions, drift, knowledge, state
from skillmemd.project_memory.folder import DESCRIPTIONS
from skillmemd.project_memory.map_lines import can_be_listed
from skillmemd.project_memory.markdown import Document, Item, redacted, safe_line
from skillmemd.project_memory.open_memory import OpenMemory
from skillmemd.project_memory.prose import sentences
from skillmemd.project_memory.scopes import ROOT, Scope, named, owner
from skillmemd.project_memory.state import STATE, Kind
from skillmemd.project_memory.words import likeness

_LINE = 1000
# Longer text is refused, since cutting it would lose what the agent meant to keep.
Line = Annotated[str, Meta(max_length=_LINE)]
Paragraph = Annotated[str, Meta(max_length=knowledge.TEXT_LENGTH)]


class Rewording(Struct, frozen=True):
    old: Paragraph
    new: Line


class StateUpdate(Struct, frozen=True, kw_only=True):
    overview: Line = ""
    #: Replaces the section; None leaves it.
    active: list[Line] | None = None
    threads: list[Line] = []
    decisions: list[Line] = []
    shifts: list[Line] = []
    resolve: list[Paragraph] = []
    reword: list[Rewording] = []
    #: By sub-project.
    status: dict[str, Line] = {}


class KnowledgeUpdate(Struct, frozen=True, kw_only=True):
    topic: Annotated[str, Meta(max_length=100)]
    action: Literal["record", "archive", "merge", "split"] = "record"
    approach: Paragraph = ""
    reason: Paragraph = ""
    context: Paragraph = ""
    sub_project: str = ""
    #: The topics to merge into `topic`, or the one to split it from.
    sources: list[str] = []
    #: For a split: words from each part that moves.
    parts: list[str] = []


class _Edit:
    """Changes to the state, with the lines that they take out."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.resolved: list[list[str]] = []
        self.replaced: list[list[str]] = []

    def take(self, items: Sequence[Item], into: list[list[str]]) -> None:
        into += [self.document.lines[item.start : item.end] for item in items]
        for item in sorted(items, reverse=True):
            self.document.splice(item.start, item.end)

    def add(self, kind: Kind, texts: Sequence[str]) -> None:
        present = {drift.subject(item.text).words for item in state.notes(self.document, kind)}
        lines = dict.fromkeys(safe_line(text.removeprefix("- "), _LINE) for text in texts)
        new = [line for line in lines if line and drift.subject(line).words not in present]
        state.add(self.document, kind, [f"- {line}" for line in new])

    def replace(self, kind: Kind, lines: list[str], starting: str = "") -> None:
        kept = drift.tracked(self.document)
        own = state.own_notes(self.document, kind)
        old = [item for item in own if item not in kept and _begins(item, starting)]
        self.take([i for i in old if self.document.lines[i.start] not in lines], self.replaced)
        state.add(self.document, kind, [line for line in lines if line not in self.document.lines])

    def find(self, quote: str) -> Item:
        items, wanted = state.notes(self.document), drift.subject(quote.removeprefix("- "))
        subjects = {item: drift.subject(item.text) for item in items}
        phrase = f" {' '.join(wanted.words)} "
        found = (
            [item for item in items if subjects[item].words == wanted.words][:1]
            or [item for item in items if phrase in f" {' '.join(subjects[item].words)} "]
            or [item for item in items if likeness(wanted, subjects[item]) == 1]
        )
        if len(found) != 1:
            raise BadRequest(
                f"{safe_line(quote, 100)!r} matches {len(found)} lines of state.md, so nothing was "
                "changed. Quote words that only one line has."
            )
        return found[0]


def update_state(memory: OpenMemory, update: StateUpdate) -> str:
    statuses = {named(memory.scopes, name): text for name, text in update.status.items()}
    if ROOT in statuses:
        raise BadRequest("`status` is for sub-projects. Use `overview` or `active` for the whole.")
    memory.bring_up_to_date()
    _apply(memory, partial(_update, update, statuses))
    memory.record.wants_overview &= not update.overview
    if update.active is not None:
        memory.record.active.clear()
    return STATE


def update_knowledge(memory: OpenMemory, update: KnowledgeUpdate, folder: str) -> str:
    """`folder` is where in the project the agent works. Returns the file that has the topic."""
    topic = knowledge.topic_name(update.topic)
    home = _home_of(memory, topic, update.sub_project) or owner(memory.scopes, folder)
    edit, name = memory.edit_knowledge, home.knowledge
    if update.action == "archive":
        edit(name, lambda document: knowledge.archive(document, topic, update.reason))
        _apply(memory, partial(_decide, home.label(topic), ""))
        return name
    if update.action != "record":
        _reorganise(memory, update, home, topic)
    elif not (update.approach.strip() or update.context.strip()):
        raise BadRequest("There is nothing to record. Give an `approach`, a `context`, or both.")
    approach, context = update.approach.strip(), update.context.strip()
    if approach or context:
        edit(name, lambda file: knowledge.record(file, topic, approach, update.reason, context))
    if approach:
        # The next session is shown only the state, so a decision needs a line there too.
        _apply(memory, partial(_decide, home.label(topic), sentences(approach, 2, 240)))
    return name


def describe_file(memory: OpenMemory, path: str, description: str, usage: str, folder: str) -> str:
    """Returns the map that took the line."""
    if not description.strip():
        raise BadRequest("The description is empty. Say what the file does.")
    for base in ("", folder):
        real = os.path.join(memory.checkout, base, path) if "\0" not in path else ""
        inside = os.path.relpath(real or "/", memory.checkout)
        if inside.split("/")[0] not in (".", "..") and os.path.lexists(real):
            inside += "/" * (os.path.isdir(real) and not os.path.islink(real))
            if can_be_listed(inside):
                text = f"{description} Usage: {usage}" if usage.strip() else description
                return _describe(memory, inside, text)
    raise BadRequest(
        f"{safe_line(path, 200)!r} is no file of {memory.checkout}. Give its path from there."
    )


def _describe(memory: OpenMemory, path: str, text: str) -> str:
    if memory.folder.lasting:
        memory.folder.edit(
            DESCRIPTIONS, partial(descriptions.add, path, text, memory.record.described)
        )
        return DESCRIPTIONS
    home = owner(memory.scopes, path)
    memory.share_descriptions()
    if memory.maps.describe(home, path, text):
        memory.notes.append("The description that was there stays; yours is below it.")
    memory.share_descriptions()
    return home.map


def _apply(memory: OpenMemory, change: Callable[[_Edit], None]) -> None:
    def edit(document: Document) -> None:
        change(editing := _Edit(document))
        # Recorded before the state is saved, so that a kill in between loses no line.
        for verb, taken in (("Resolved", editing.resolved), ("Replaced", editing.replaced)):
            for lines in taken:
                drift.file_away(memory.folder, redacted(lines), memory.task, verb)

    memory.folder.edit(STATE, edit)


def _update(update: StateUpdate, statuses: Mapping[Scope, str], edit: _Edit) -> None:
    edit.take(sorted({edit.find(quote) for quote in update.resolve}), edit.resolved)
    for rewording in update.reword:
        item, line = edit.find(rewording.old), f"- {safe_line(rewording.new, _LINE)}"
        edit.take([item], edit.resolved)
        if rewording.new.strip() and line not in edit.document.lines:
            edit.document.splice(item.start, item.start, [line])
    if overview := safe_line(update.overview, _LINE):
        edit.replace(state.OVERVIEW, [overview])
    if update.active is not None:
        lines = (safe_line(text.removeprefix("- "), _LINE) for text in update.active)
        edit.replace(state.ACTIVE, [f"- {line}" for line in lines if line])
    edit.add(state.THREADS, update.threads)
    edit.add(state.DECISIONS, update.decisions)
    edit.add(state.SHIFTS, update.shifts)
    for each, text in statuses.items():
        where = f" (`{each.folder}`)" if each.folder else ""
        line = f"- {each.name}{where}: {safe_line(text, _LINE)}"
        edit.replace(state.SUB_PROJECTS, [line], starting=each.name)


def _decide(label: str, decision: str, edit: _Edit) -> None:
    line = safe_line(f"{label}: {decision}", _LINE)
    decided = state.notes(edit.document, state.DECISIONS)
    old = [i for i in decided if i.text.casefold().startswith(f"{label}:".casefold())]
    edit.take([item for item in old if item.text != line], edit.resolved)
    if decision:
        edit.add(state.DECISIONS, [line])


def _reorganise(memory: OpenMemory, update: KnowledgeUpdate, home: Scope, topic: str) -> None:
    if not update.sources or (
        update.action == "split" and (update.sources[1:] or not update.parts)
    ):
        raise BadRequest(
            "A merge needs `sources`: the topics to merge into `topic`. A split needs one source, "
            "and `parts`: words from each paragraph or bullet that moves to `topic`."
        )
    moves = []
    for source in map(knowledge.topic_name, update.sources):
        candidates = [
            c
            for c in _holders(memory, source)
            if (c, source.casefold()) != (home, topic.casefold())
        ]
        origin = home if home in candidates or not candidates else candidates[0]
        if origin == home and source.casefold() == topic.casefold():
            raise BadRequest(f"{topic!r} cannot be its own source. Name another topic.")
        document = memory.folder.document(origin.knowledge)
        if update.action == "merge":
            body = knowledge.body_of(document, source)
            add = partial(knowledge.absorb, name=topic, source=source, body=body)
            remove = partial(knowledge.remove, name=source, body=body)
        else:
            blocks = knowledge.excerpts(document, source, update.parts)
            add = partial(knowledge.add_excerpts, name=topic, blocks=blocks)
            remove = partial(knowledge.remove_excerpts, name=source, blocks=blocks)
        moves.append((origin, add, remove))
    for origin, add, remove in moves:
        memory.edit_knowledge(home.knowledge, add)
        memory.edit_knowledge(origin.knowledge, remove)


def _home_of(memory: OpenMemory, topic: str, sub_project: str) -> Scope | None:
    if sub_project:
        return named(memory.scopes, sub_project)
    holders = _holders(memory, topic)
    return holders[0] if len(holders) == 1 else None


def _holders(memory: OpenMemory, topic: str) -> list[Scope]:
    read = memory.folder.document
    return [each for each in memory.scopes if knowledge.find_topic(read(each.knowledge), topic)]


def _begins(item: Item, name: str) -> bool:
    text = item.text.lstrip("*`[").casefold()
    return not name or (text.startswith(name.casefold()) and text[len(name) :][:1] in " :*`]")
