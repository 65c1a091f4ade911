"""knowledge-base.md: one section a topic, each with its current approach and those before it."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Sequence

from skillmemd.errors import BadRequest
from skillmemd.project_memory.markdown import BULLET, Document, Section, safe_line, same_title

CURRENT, TRIED, CONTEXT = "Current approach", "Previously tried", "Context"
ARCHIVED = "Archived"
TEXT_LENGTH = 4000
_LABEL = re.compile(rf"\*\*({CURRENT}|{TRIED}|{CONTEXT})(?::\*\*|\*\*:)[ \t]*", re.IGNORECASE)
END = re.compile(r"<!-- end of .* -->")
_NO_REASON = "no reason was recorded"


def topic_name(text: str) -> str:
    name = safe_line(text.strip("# \t"), 100)
    if not name or same_title(name, ARCHIVED):
        raise BadRequest(f"{name!r} cannot name a topic. Give a short name, such as 'Database'.")
    return name


def topic_lines(title: str, approach: str, context: str = "") -> list[str]:
    lines = [f"## {safe_line(title, 100)}", "", _labelled(CURRENT, approach)]
    return [*lines, "", _labelled(CONTEXT, context)] if context else lines


def topics(document: Document) -> list[Section]:
    """The live topics, then the archived ones."""
    sections, archive = document.sections(), _archive(document)
    live = [section for section in sections if section.level == 2 and section != archive]
    dead = [
        s for s in sections if archive and s.level == 3 and archive.start < s.start < archive.end
    ]
    return [*live, *dead]


def find_topic(document: Document, name: str) -> Section | None:
    return next((topic for topic in topics(document) if same_title(topic.title, name)), None)


def record(document: Document, name: str, approach: str, reason: str, context: str) -> None:
    """Make `approach` the current one. The one that it replaces is kept, with `reason`."""
    if find_topic(document, name) is None:
        if not approach:
            raise BadRequest(f"{name!r} is a new topic. Give its `approach`.")
        _add_topic(document, topic_lines(name, approach, context))
        return
    if _topic(document, name).level == 3:
        _add_topic(document, _shifted(_cut(document, _topic(document, name)), -1))
    if approach:
        _replace_approach(document, name, approach, reason)
    if context and safe_line(context, TEXT_LENGTH) not in _text(document, _topic(document, name)):
        topic = _topic(document, name)
        line = safe_line(context, TEXT_LENGTH)
        if span := _field(document, topic, CONTEXT):
            document.splice(span[1], span[1], [line])
        else:
            document.insert_block(document.own_end(topic), [_labelled(CONTEXT, context)])


def archive(document: Document, name: str, reason: str) -> None:
    topic = _topic(document, name)
    if topic.level == 3:
        return
    lines = _shifted(_cut(document, topic), 1)
    if reason:
        lines += ["", _labelled("Archived because", reason)]
    if section := _archive(document):
        document.insert_block(document.trimmed(section.start, section.end), lines)
    else:
        document.append([f"## {ARCHIVED}", "", *lines])


def approach_of(document: Document, topic: Section) -> str:
    start, end = _field(document, topic, CURRENT) or (0, 0)
    lines = (line for line in document.lines[start:end] if not END.fullmatch(line))
    return _LABEL.sub("", " ".join(lines), count=1)


def add_points(document: Document, name: str, lines: Sequence[str]) -> None:
    if find_topic(document, name) is None:
        _add_topic(document, [f"## {name}", "", *lines])
    elif new := [line for line in lines if line not in document.lines]:
        document.add_to(_topic(document, name), new)


def mergeably(change: Callable[[Document], object], document: Document) -> None:
    """Apply `change`, and end each topic with a line of its own.

    Git's union merge would otherwise put an addition to one topic below a topic that the other
    side began there, and keep only once a last line that two new topics have in common.
    """
    for index in reversed([at for at, line in enumerate(document.lines) if END.fullmatch(line)]):
        document.splice(index, index + 1)
    change(document)
    for topic in sorted(topics(document), key=lambda topic: -topic.start):
        end = document.trimmed(topic.body, topic.end)
        document.splice(end, end, [f"<!-- end of {topic.title.replace('--', '-')} -->"])


def doubled(document: Document) -> list[str]:
    """The topics that have two current approaches, as after a merge in which both sides changed."""
    counts: Counter[str] = Counter()
    for topic in topics(document):
        labels = map(_LABEL.match, document.lines[topic.body : document.own_end(topic)])
        counts[topic.title] += sum(
            label[1].casefold() == CURRENT.casefold() for label in labels if label
        )
    return [title for title, count in counts.items() if count > 1]


def body_of(document: Document, name: str) -> list[str]:
    topic = _topic(document, name)
    lines = document.lines[topic.body : topic.end]
    return _stripped([line for line in lines if not END.fullmatch(line)])


def absorb(document: Document, name: str, source: str, body: Sequence[str]) -> None:
    """Add another topic's whole text to this one, as a subsection."""
    block = [f"### {source}", "", *_shifted(body, 1)]
    if (topic := find_topic(document, name)) is None:
        _add_topic(document, [f"## {name}", "", *block])
    elif topic.level == 3:
        raise BadRequest(f"{name!r} is archived. Record an approach for it first.")
    elif "\n".join(block) not in _text(document, topic):
        document.insert_block(document.trimmed(topic.start, topic.end), block)


def remove(document: Document, name: str, body: Sequence[str]) -> None:
    """Remove a topic that was copied elsewhere, unless someone has edited it since."""
    if find_topic(document, name) and body_of(document, name) == body:
        document.drop(_topic(document, name))


def excerpts(document: Document, name: str, quotes: Sequence[str]) -> list[list[str]]:
    """The subsections, paragraphs and bullets of a topic that `quotes` point to."""
    topic = _topic(document, name)
    inner = [s for s in document.sections() if topic.start < s.start < topic.end]
    items = document.items(topic.body, topic.end)
    spans: set[tuple[int, int]] = set()
    for quote in quotes:
        wanted = " ".join(quote.removeprefix("- ").split()).casefold()
        found = [(s.start, s.end) for s in inner if same_title(s.title, quote)]
        found = found or [(i.start, i.end) for i in items if wanted and wanted in i.text.casefold()]
        if len(found) != 1:
            raise BadRequest(
                f"{quote[:100]!r} matches {len(found)} parts of {name!r}. "
                "Quote words that only one paragraph, bullet or subheading has."
            )
        spans.add(found[0])
    outer = [s for s in sorted(spans) if not any(a < s[0] < b for a, b in spans)]
    blocks = (document.lines[start:end] for start, end in outer)
    return [_stripped([line for line in block if not END.fullmatch(line)]) for block in blocks]


def add_excerpts(document: Document, name: str, blocks: Sequence[list[str]]) -> None:
    if find_topic(document, name) is None:
        _add_topic(document, [f"## {name}"])
    for block in blocks:
        topic = _topic(document, name)
        if _position(document, topic, block) is None:
            if block[0].startswith("#"):
                document.insert_block(document.trimmed(topic.start, topic.end), block)
            elif "abandoned because" in block[0] and BULLET.match(block[0]):
                _add_tried(document, name, block)
            else:
                document.insert_block(document.own_end(topic), block)


def remove_excerpts(document: Document, name: str, blocks: Sequence[list[str]]) -> None:
    for block in blocks:
        if (start := _position(document, _topic(document, name), block)) is not None:
            end = start + len(block)
            alone = not "".join(document.lines[start - 1 : start] + document.lines[end : end + 1])
            document.splice(start - alone, end)


def _topic(document: Document, name: str) -> Section:
    if topic := find_topic(document, name):
        return topic
    close = difflib.get_close_matches(name, [topic.title for topic in topics(document)], n=1)
    advice = f"Did you mean {close[0]!r}?" if close else "Search the memory for its name."
    raise BadRequest(f"No topic is named {name!r}. {advice}")


def _replace_approach(document: Document, name: str, approach: str, reason: str) -> None:
    topic, line = _topic(document, name), _labelled(CURRENT, approach)
    span = _field(document, topic, CURRENT)
    if span is None:
        document.insert_block(topic.body, [line])
        return
    label, *rest = document.lines[span[0] : span[1]]
    if [label, *rest] == [line]:
        return
    first = _LABEL.sub("", label, count=1)
    why = safe_line(re.sub(r"(?i)^\s*because ", "", reason), TEXT_LENGTH) or _NO_REASON
    document.splice(*span, [line])
    if first.strip() or rest:
        below = [f"  {row}" for row in _stripped(rest)]
        _add_tried(document, name, [f"- {first or 'As below'} — abandoned because {why}", *below])


def _add_tried(document: Document, name: str, lines: Sequence[str]) -> None:
    topic = _topic(document, name)
    if span := _field(document, topic, TRIED):
        document.splice(span[1], span[1], lines)
    else:
        context = _field(document, topic, CONTEXT)
        index = context[0] if context else document.own_end(topic)
        document.insert_block(index, [f"**{TRIED}:**", *lines])


def _field(document: Document, topic: Section, label: str) -> tuple[int, int] | None:
    """A label's line and the rest of its paragraph; the next paragraph, if it stands alone."""
    end, lines = document.own_end(topic), document.lines
    for start in range(topic.body, end):
        match = None if start in document.literal else _LABEL.match(lines[start])
        if match and match[1].casefold() == label.casefold():
            stop = start + 1
            while match.end() == len(lines[start]) and stop < end and not lines[stop].strip():
                stop += 1
            while stop < end and (
                stop in document.literal or (lines[stop].strip() and not _LABEL.match(lines[stop]))
            ):
                stop += 1
            return start, document.trimmed(start, stop)
    return None


def _archive(document: Document) -> Section | None:
    return next(
        (s for s in document.sections() if s.level == 2 and same_title(s.title, ARCHIVED)), None
    )


def _add_topic(document: Document, lines: Sequence[str]) -> None:
    section = _archive(document)
    document.insert_block(section.start if section else len(document.lines), lines)


def _cut(document: Document, topic: Section) -> list[str]:
    body = document.lines[topic.body : document.trimmed(topic.body, topic.end)]
    document.drop(topic)
    return [f"{'#' * topic.level} {topic.title}", *body]


def _shifted(lines: Sequence[str], by: int) -> list[str]:
    """The same lines with each heading one level deeper or shallower."""
    literal = Document("\n".join(lines).encode("utf-8", "replace")).literal
    return [
        line
        if index in literal or not re.match(r"#{2,5} ", line)
        else (f"#{line}" if by > 0 else line[1:])
        for index, line in enumerate(lines)
    ]


def _position(document: Document, topic: Section, block: list[str]) -> int | None:
    starts = range(topic.body, topic.end - len(block) + 1)
    return next((at for at in starts if document.lines[at : at + len(block)] == block), None)


def _text(document: Document, topic: Section) -> str:
    return "\n".join(document.lines[topic.start : topic.end])


def _stripped(lines: Sequence[str]) -> list[str]:
    filled = [index for index, line in enumerate(lines) if line.strip()]
    return list(lines[filled[0] : filled[-1] + 1]) if filled else []


def _labelled(label: str, text: str) -> str:
    return f"**{label}:** {safe_line(text, TEXT_LENGTH)}"
