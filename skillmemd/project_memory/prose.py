"""The plain sentences in a README or a document, without its badges and markup."""

import html
import re
from bisect import bisect_left
from typing import NamedTuple

from skillmemd.core.secrets import redact
from skillmemd.project_memory.markdown import BULLET, Document
from skillmemd.text import one_line

_INLINE = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"!\[[^\]]{0,300}\](\([^)]{0,500}\)|\[[^\]]{0,100}\])", ""),
        (r"\[([^\]]{0,300})\](\([^)]{0,500}\)|\[[^\]]{0,100}\])", r"\1"),
        (r":[\w:]{1,20}:`[~!.]*([^`<]{1,200}?)(?: <[^>]{1,200}>)?`", r"`\1`"),
        (r"(?<!`)`([^`<]{1,200}?)(?: <[^>]{1,300}>)?`__?(?!\w)", r"\1"),
        (r"``([^`]{1,200})``", r"`\1`"),
        (r"(`[^`]{1,200}`)|</?[a-zA-Z][^>]{0,500}>|\*\*", r"\1"),
        (r"(?<![\w`\]])\[([A-Za-z][\w .-]{1,40})\](?![\w`])", r"\1"),
        (r"::$", ":"),
    )
]
_NOT_PROSE = re.compile(r"\.\. |:[\w-]+:( |$)|\||\[[^\]]+\]:|\[!|import .* from |[$>] ?>|\$ ")
_RST_RULE = re.compile(r"([=~^\"*#+`-])\1{2,}\s*$")
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\betc)(?<!\bvs)[.!?](?= +[^a-z ]|$)|。")


class Passage(NamedTuple):
    title: str
    level: int
    paragraphs: list[str]
    bullets: list[str]
    #: Its first block of code.
    code: list[str]


def passages(name: str, text: str) -> list[Passage]:
    """A document by its headings. The first passage is what stands before any."""
    text = re.sub(r"\A---\n.{0,3000}?\n---\n", "", redact(text), flags=re.DOTALL)
    text = re.sub(r"<h([1-3])[^>\n]*>(.+?)</h\1>", lambda m: f"\n{'#' * int(m[1])} {m[2]}\n", text)
    if not name.lower().endswith((".md", ".mdx", ".markdown")):
        text = _headings_from_rules(text)
    document = Document(text.encode())
    sections, items = document.sections(), document.items()
    starts = [0, *(section.start for section in sections), len(document.lines)]
    titles = [("", 0), *((plain_text(section.title), section.level) for section in sections)]
    found = []
    for (title, level), start, end in zip(titles, starts, starts[1:], strict=False):
        passage = Passage(title, level, [], [], _code(document, start, end))
        for item in items[bisect_left(items, (start,)) : bisect_left(items, (end,))]:
            first, words = document.lines[item.start], plain_text(item.text.removeprefix("> "))
            if first.startswith(("   ", "\t")) or _NOT_PROSE.match(item.text.removeprefix("> ")):
                continue
            if BULLET.match(first):
                # A table of contents is a list of links, and says nothing.
                if not re.match(r"\[.*\]\(", item.text):
                    passage.bullets.append(_first_level(document.lines[item.start : item.end]))
            elif _reads_as_prose(item.text, words) and not passage.bullets:
                passage.paragraphs.append(words)
        found.append(passage)
    return found


def introduction(document: list[Passage]) -> str:
    return next((text for passage in document[:4] for text in passage.paragraphs), "")


def title_of(document: list[Passage]) -> str:
    """The first heading, unless text comes before it."""
    return document[1].title if document[1:] and not document[0].paragraphs else ""


def plain_text(markup: str) -> str:
    for pattern, replacement in _INLINE:
        markup = pattern.sub(replacement, markup)
    return " ".join(html.unescape(markup).split())


def sentences(text: str, count: int, limit: int) -> str:
    """The first `count` sentences, or fewer if that keeps within `limit` characters."""
    text = " ".join(redact(text).split())
    ends = [match.end() for match in _SENTENCE_END.finditer(text)]
    fitting = [end for end in [*ends, len(text)][:count] if end <= limit]
    if fitting:
        return one_line(text[: fitting[-1]], limit)
    return one_line(text[:limit].rpartition(" ")[0].rstrip(",;:") + "…", limit)


def ended(text: str) -> str:
    text = text.rstrip(":,; ")
    return text if not text or text.endswith((".", "!", "?", "…", "。")) else f"{text}."


def _first_level(lines: list[str]) -> str:
    """A bullet's own words, and its first sub-bullet's where its own are only a label."""
    parts = re.split(r"(?m)^\s*(?:[-*+]|\d+[.)]) +", "\n".join(lines).partition("```")[0])[1:]
    own, *nested = [plain_text(" ".join(part.split())) for part in parts] or [""]
    return f"{own.rstrip(':')}: {nested[0]}" if nested and len(own.split()) < 4 else own


def _reads_as_prose(markup: str, words: str) -> bool:
    unlinked = re.sub(
        r"!?\[[^\]]{0,300}\](\([^)]{0,500}\)|\[[^\]]{0,99}\])?|<[^>]{0,500}>", "", markup
    )
    letters = sum(character.isalpha() for character in unlinked)
    return letters >= 10 and (" " in words or not words.isascii()) and not words.startswith("<")


def _headings_from_rules(text: str) -> str:
    """reStructuredText and plain text underline their headings; the order of rules gives depth."""
    lines, marks = text.split("\n"), []
    for index, line in enumerate(lines):
        if rule := _RST_RULE.match(line):
            if rule[1] == "`":
                continue
            lines[index] = ""
            if index and lines[index - 1].strip():
                if rule[1] not in marks:
                    marks.append(rule[1])
                lines[index - 1] = f"{'#' * min(marks.index(rule[1]) + 1, 6)} {lines[index - 1]}"
    return "\n".join(lines)


def _code(document: Document, start: int, end: int) -> list[str]:
    inside = [index for index in range(start, end) if index in document.literal]
    fences = [
        index for index in inside if document.lines[index].lstrip().startswith(("```", "~~~"))
    ]
    return document.lines[fences[0] + 1 : fences[1]] if len(fences) > 1 else []
