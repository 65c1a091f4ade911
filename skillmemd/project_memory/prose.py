"""The plain sentences in a README or a document, without its badges and markup."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from skillmemd.project_memory.redaction import redact
from skillmemd.text import one_line

_MARKDOWN = MarkdownIt("commonmark").enable("table")
_LONGEST = 50_000
#: The roles of reStructuredText, and its links.
_ROLE = re.compile(r":[\w:]{1,20}:`[~!.]*([^`<]{1,200}?)(?: <[^>]{1,200}>)?`")
_LINK = re.compile(r"(?<!`)`([^`<]{1,200}?)(?: <[^>]{1,300}>)?`__?(?!\w)")
#: A link to a symbol, which the tool that builds the manual resolves.
_REFERENCE = re.compile(r"(?<![\w\]!])\[([\w`. :]{1,80})\]\[[\w.:]{0,120}\]")
#: Directives, fields, notices, imports and sessions, which Markdown takes for paragraphs.
_NOT_PROSE = re.compile(r"\.\. |:[\w-]+:( |$)|\||\[!|import .* from |\$ ")
_INTRODUCTION = "about|overview|introduction|description"
_RST_RULE = re.compile(r"([=~^\"*#+`-])\1{2,}\s*$")
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\betc)(?<!\bvs)[.!?](?= +[^a-z ]|$)|。")


class Passage(NamedTuple):
    title: str
    level: int
    paragraphs: list[str]


def passages(name: str, text: str) -> list[Passage]:
    """A document by its headings. The first passage is what stands before any."""
    text = re.sub(r"\A---\n.{0,3000}?\n---\n", "", redact(text), flags=re.DOTALL)
    text = re.sub(r"<h([1-3])[^>\n]*>(.+?)</h\1>", lambda m: f"\n{'#' * int(m[1])} {m[2]}\n", text)
    if not name.lower().endswith((".md", ".mdx", ".markdown")):
        text = _headings_from_rules(_without_roles(text))
    found = [Passage("", 0, [])]
    tokens = _MARKDOWN.parse(text)
    for index, token in enumerate(tokens):
        passage, opener = found[-1], tokens[index - 1]
        if token.type != "inline" or _NOT_PROSE.match(token.content):
            continue
        if opener.type == "heading_open":
            found.append(Passage(_words(token), int(opener.tag[1]), []))
        elif opener.level == 0 and _reads_as_prose(token):
            passage.paragraphs.append(_words(token))
    return found


def prose_of(markdown: str) -> list[str]:
    """Every paragraph, heading and bullet, redacted, without the blocks of code."""
    tokens = _MARKDOWN.parse(redact(markdown)[-_LONGEST:])
    texts = (_words(token) for token in tokens if token.type == "inline")
    return [text if text.endswith(":") else ended(text) for text in texts if text]


def definition(document: list[Passage], names: Sequence[str]) -> str:
    """The first paragraph, if it says what its subject is: "Shop sells…", or "A shop for…".

    A README may as well open with a greeting, a notice, a link or a section on its sponsors.
    """
    introducing = "|".join([_INTRODUCTION, *(re.escape(name) for name in names if name)])
    leading = [p for p in document[:2] if p.level < 2 or re.search(introducing, p.title, re.I)]
    opening = next((text for passage in leading for text in passage.paragraphs), "")
    subjects = "|".join(re.escape(name) for name in (*names, title_of(document)) if name)
    start = rf"(an? |(the )?`?({subjects or '$'})`?(?![\w-]))"
    return opening if re.match(start, opening, re.IGNORECASE) else ""


def title_of(document: list[Passage]) -> str:
    """The first heading, unless text comes before it or it heads only a section."""
    is_title = document[1:] and document[1].level == 1 and not document[0].paragraphs
    return document[1].title if is_title else ""


def plain_text(markup: str) -> str:
    return _words(_MARKDOWN.parseInline(_without_roles(markup))[0])


def sentences(text: str, count: int, limit: int) -> str:
    """The first `count` sentences, or fewer if that keeps within `limit` characters."""
    text = " ".join(redact(text).split())
    ends = [match.end() for match in _SENTENCE_END.finditer(text)]
    fitting = [end for end in [*ends, len(text)][:count] if end <= limit]
    if fitting:
        return one_line(text[: fitting[-1]], limit)
    return one_line(text[:limit].rpartition(" ")[0].rstrip(",;:") + "…", limit)


def ended(text: str) -> str:
    # What a colon leads up to is not quoted.
    text = re.sub(r":$", "…", text.rstrip(",; "))
    return text if not text or text.endswith((".", "!", "?", "…", "。")) else f"{text}."


def _words(inline: Token) -> str:
    spelt = {"text": "{}", "code_inline": "`{}`", "softbreak": " ", "hardbreak": " "}
    parts = (spelt.get(part.type, "").format(part.content) for part in inline.children or ())
    return " ".join("".join(parts).split())


def _reads_as_prose(inline: Token) -> bool:
    """Whether it has words besides its links and badges."""
    letters, linked = 0, False
    for part in inline.children or ():
        linked = part.type == "link_open" or (linked and part.type != "link_close")
        letters += sum(map(str.isalpha, part.content)) * (part.type == "text" and not linked)
    return letters >= 10 and (" " in inline.content or not inline.content.isascii())


def _without_roles(text: str) -> str:
    return _REFERENCE.sub(r"\1", _LINK.sub(r"\1", _ROLE.sub(r"`\1`", text)))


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
