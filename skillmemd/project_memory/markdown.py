"""Markdown as a list of lines, edited so that every other line keeps its bytes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from skillmemd.project_memory.redaction import redact
from skillmemd.text import SavedText, decode_text, one_line

_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|$)")
_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(.*)")
_UNDERLINE = re.compile(r" {0,3}(={3,}|-{3,})[ \t]*$")
#: Models often write `**Open threads:**` or `Open threads:` where a heading would do.
_LABEL = re.compile(r"\*\*([^*]{1,60})\*\*:?[ \t]*$|(\w[\w /&-]{1,40}):[ \t]*$")
_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,})")
BULLET = re.compile(r"( {0,3})(?:[-*+]|\d{1,9}[.)])(?:[ \t]+|$)")
_LABEL_LEVEL = 7


class Section(NamedTuple):
    title: str
    level: int
    start: int
    #: The first line after the heading.
    body: int
    #: Where its subsections end too.
    end: int


class Item(NamedTuple):
    """A bullet with what is nested in it, or a paragraph."""

    start: int
    end: int
    #: On one line, without the bullet.
    text: str


class Document:
    def __init__(self, data: bytes = b"") -> None:
        #: False if the bytes are no text in the encoding that they announce.
        self.decodes = True
        try:
            self._saved = SavedText(data)
        except UnicodeError:
            self.decodes, self._saved = False, SavedText(decode_text(data).encode())
        rows = [row for row in _LINE.findall(self._saved.text) if row != ("", "")]
        self.lines: list[str] = [line for line, _ in rows]
        self._endings: list[str] = [ending for _, ending in rows]
        #: What ends each line that is added.
        self.newline = (self._endings and self._endings[0]) or "\n"

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    @property
    def ends_mid_line(self) -> bool:
        return self._endings[-1:] == [""]

    def encode(self) -> bytes:
        rows = (line + ending for line, ending in zip(self.lines, self._endings, strict=True))
        return self._saved.encode("".join(rows))

    def splice(self, start: int, end: int, lines: Sequence[str] = ()) -> None:
        """Put `lines` in the place of those from `start` up to `end`."""
        if lines and start == len(self.lines) and self.ends_mid_line:
            self._endings[-1] = self.newline
        self.lines[start:end] = lines
        self._endings[start:end] = [self.newline] * len(lines)
        self.__dict__.pop("literal", None)

    def rewrite(self, index: int, line: str) -> None:
        self.lines[index] = line
        self.__dict__.pop("literal", None)

    def insert_block(self, index: int, lines: Sequence[str]) -> None:
        """Insert lines, set off from their neighbours by a blank one."""
        before = [""] if index and self.lines[index - 1].strip() else []
        after = [""] if index < len(self.lines) and self.lines[index].strip() else []
        self.splice(index, index, [*before, *lines, *after])

    def append(self, lines: Sequence[str]) -> None:
        self.insert_block(len(self.lines), lines)

    def add_to(self, section: Section, lines: Sequence[str]) -> None:
        """Add bullets after the section's own text, before any subsection."""
        index = self.own_end(section)
        if index > section.body and BULLET.match(self.lines[index - 1].lstrip()):
            self.splice(index, index, lines)
        else:
            self.insert_block(index, lines)

    def own_end(self, section: Section) -> int:
        """Where the section's own text ends, before any subsection."""
        inner = (s.start for s in self.sections() if section.start < s.start < section.end)
        return self.trimmed(section.body, next(inner, section.end))

    def trimmed(self, start: int, end: int) -> int:
        """`end`, moved back over blank lines."""
        while end > start and not self.lines[end - 1].strip():
            end -= 1
        return end

    def drop(self, section: Section) -> None:
        """Take a section out. The last one takes the blank lines above it along."""
        last = section.end == len(self.lines)
        self.splice(self.trimmed(0, section.start) if last else section.start, section.end)

    def drop_if_empty(self, title: str) -> None:
        for section in self.sections():
            if section.title == title and self.trimmed(section.body, section.end) == section.body:
                self.drop(section)
                return

    @cached_property
    def literal(self) -> set[int]:
        """The lines in code fences and comments. One that never closes hides nothing."""
        hidden: set[int] = set()
        unclosed: set[str] = set()
        for index, line in enumerate(self.lines):
            if index in hidden:
                continue
            if fence := _FENCE.match(line):
                kind, first = fence[1][0], index + 1
                closer = re.compile(rf" {{0,3}}{kind}{{{len(fence[1])},}}[ \t]*$")
            elif line.startswith("<!--"):
                kind, first, closer = "<", index, re.compile(".*-->")
            else:
                continue
            rest = range(0) if kind in unclosed else range(first, len(self.lines))
            last = next((at for at in rest if closer.match(self.lines[at])), None)
            if last is None:
                unclosed.add(kind)
            else:
                hidden.update(range(index, last + 1))
        return hidden

    def sections(self, *, labels: bool = False) -> list[Section]:
        """Every section in order. With `labels`, a line that only names what follows is one."""
        found: list[Section] = []
        opened: list[int] = []
        for title, level, start, body in self._headings(labels):
            while opened and found[opened[-1]].level >= level:
                closed = opened.pop()
                found[closed] = found[closed]._replace(end=start)
            opened.append(len(found))
            found.append(Section(title, level, start, body, len(self.lines)))
        return found

    def section(self, title: str) -> Section | None:
        return next((s for s in self.sections() if same_title(s.title, title)), None)

    def items(self, start: int = 0, end: int | None = None, *, labels: bool = False) -> list[Item]:
        end = len(self.lines) if end is None else end
        skipped = {at for *_, first, body in self._headings(labels) for at in range(first, body)}
        skipped |= self.literal
        spans: list[list[int]] = []
        indent = 0
        for index in range(start, end):
            line = self.lines[index]
            if index in skipped or not line.strip() or _UNDERLINE.match(line):
                continue
            bullet = BULLET.match(line)
            follows = bool(spans) and spans[-1][1] == index
            in_list = follows and BULLET.match(self.lines[spans[-1][0]])
            # An unindented line below a bullet is more often a note of its own than a wrap.
            nested = len(line) - len(line.lstrip()) > indent + 1 or line.startswith("\t")
            if (in_list and nested) or (follows and not in_list and not bullet):
                spans[-1][1] = index + 1
            else:
                spans.append([index, index + 1])
                indent = len(bullet[1]) if bullet else 0
        return [Item(a, b, _unwrapped(self.lines[a:b])) for a, b in spans]

    def _headings(self, labels: bool) -> Iterator[tuple[str, int, int, int]]:
        lines, literal = self.lines, self.literal
        for index, line in enumerate(lines):
            if not line or line[0] == "-" or index in literal:
                continue
            if heading := _HEADING.match(line):
                title = heading[2].strip()
                bare = title.rstrip("#")
                yield bare.strip() if bare[-1:] == " " else title, len(heading[1]), index, index + 1
            elif (
                line[0].isalnum()
                and not BULLET.match(line)
                and (index == 0 or not lines[index - 1].strip())
                and (rule := _UNDERLINE.match("".join(lines[index + 1 : index + 2])))
            ):
                yield line.strip(), 1 if rule[1][0] == "=" else 2, index, index + 2
            elif labels and (label := _LABEL.match(line)):
                yield (label[1] or label[2]).rstrip(": "), _LABEL_LEVEL, index, index + 1


def same_title(one: str, other: str) -> bool:
    return one.strip(" *:[]`").casefold() == other.strip(" *:[]`").casefold()


def safe_line(text: str, limit: int) -> str:
    """Outside text as one redacted line that cannot pass for a heading, fence or marker."""
    line = one_line(redact(one_line(redact(text), len(text) * 3)), limit)
    # This would close a comment that someone left open, and hide all between.
    line = line.replace("-->", "--\\>")
    return "\\" + line if re.match(r"#{1,6}( |$)|<!--|([`~<>=-])\2\2", line) else line


def redacted(lines: Iterable[str]) -> list[str]:
    """A copy of lines that is safe to write. A private key spans several."""
    return redact("\n".join(lines)).split("\n")


def _unwrapped(lines: Sequence[str]) -> str:
    bullet = BULLET.match(lines[0])
    return " ".join(" ".join([lines[0][bullet.end() if bullet else 0 :], *lines[1:]]).split())
