"""JSON as agents accept it (comments, trailing commas, bare keys), edited by splicing text.

Removing what was added gives back the same characters, in whatever order it is removed.
"""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from msgspec import Struct

MAX_DEPTH = 100

_BLANK = " \t\r\n"
# Not `(...)*+`: Python 3.11.2 then keeps what a failed last round consumed, such as an open `/*`.
_TRIVIA = re.compile(r"(?:[ \t\r\n]+|//[^\r\n]*|/\*.*?\*/)*", re.DOTALL)
_QUOTED = re.compile(r""" "(?:[^"\\\n]|\\.)*" | '(?:[^'\\\n]|\\.)*' """, re.VERBOSE)
_BARE_KEY = re.compile(r"[\w$]+")
_INDENT = re.compile(r"[ \t]*")
_decode = json.JSONDecoder(strict=False).raw_decode


class _Member(Struct, gc=False):
    #: White space and comments since the previous comma or the opening bracket.
    before: str
    body: str
    #: The same, between the value and its comma.
    after: str = ""
    comma: bool = False
    key: str = ""
    value: Any = None
    value_at: int = 0


class _Container(Struct):
    opens: int
    closes: int
    members: list[_Member]
    #: White space and comments before the closing bracket.
    tail: str

    def spliced_into(self, text: str) -> str:
        inside = "".join(m.before + m.body + m.after + "," * m.comma for m in self.members)
        return text[: self.opens + 1] + inside + self.tail + text[self.closes :]


def parse(text: str) -> Any:
    """The document's value; text with no value is an empty object. Raises ValueError."""
    start = _skip(text, 0)
    if start == len(text):
        return {}
    value, end = _value(text, start, 0)
    if (end := _skip(text, end)) != len(text):
        raise json.JSONDecodeError("Extra data", text, end)
    return value


def is_blank(text: str) -> bool:
    return _skip(text, 0) == len(text)


def seed(text: str) -> str:
    """Give blank text an object to add to."""
    newline = _newline(text)
    return text + (newline if text else "") + "{}" + newline


def unseed(text: str) -> str:
    """Undo `seed`, if the object is empty again."""
    start = _skip(text, 0)
    if "".join(text[start:].split()) != "{}":
        return text
    return text[:start].removesuffix(_newline(text))


def add(text: str, keys: Sequence[str], new: dict[str, Any] | list[Any]) -> Iterator[str]:
    """The text with members put at the end of the object or list at `keys`."""
    container, parent_is_flat = _find(text, keys)
    members, newline, step = container.members, _newline(text), _indent_step(text)
    outer = _line_indent(text, container.opens)
    comments = container.tail.rstrip(_BLANK)
    container.tail = container.tail[len(comments) :]
    # Whatever follows a comment needs a line of its own.
    flat = not comments and (_is_flat(container) if members else parent_is_flat)
    indent = outer + step
    if members and "\n" in members[-1].before:
        indent = _line_indent(members[-1].before, len(members[-1].before))
    if not members and not flat and not comments:
        container.tail = newline + outer + container.tail
    trailing_comma = bool(members) and members[-1].comma
    for key, value in new.items() if isinstance(new, dict) else ((None, item) for item in new):
        body = json.dumps(value, ensure_ascii=False, indent=None if flat else step)
        if key is not None:
            body = f"{json.dumps(key, ensure_ascii=False)}: {body}"
        gap = " " * bool(members) if flat else newline + indent
        if members:
            members[-1].comma = True
        members.append(_Member(comments + gap, body.replace("\n", newline + indent)))
        comments = ""
    members[-1].comma = trailing_comma
    yield container.spliced_into(text)


def remove(text: str, keys: Sequence[str], gone: Collection[str | int]) -> Iterator[str]:
    """The text without these keys or positions of the container at `keys`. Comments stay."""
    container, _ = _find(text, keys)
    is_object, newline = text[container.opens] == "{", _newline(text)
    was_flat, trailing_comma = _is_flat(container), container.members[-1].comma
    kept: list[_Member] = []
    carried = ""
    for position, member in enumerate(container.members):
        if (member.key if is_object else position) in gone:
            for trivia in (member.before, member.after):
                carried = _join(carried, trivia.rstrip(_BLANK), newline, more=False)
        else:
            member.before, carried = _join(carried, member.before, newline), ""
            kept.append(member)
    container.members, container.tail = kept, _join(carried, container.tail, newline)
    if kept:
        kept[-1].comma = trailing_comma
    elif not was_flat and not container.tail.strip(_BLANK):
        container.tail = container.tail.removeprefix(newline + _line_indent(text, container.opens))
    yield container.spliced_into(text)


def swap(text: str, keys: Sequence[str], value: Any) -> Iterator[str]:
    """The text with another value at `keys`."""
    members = _find(text, keys[:-1])[0].members
    start = next(m for m in reversed(members) if m.key == keys[-1]).value_at
    yield text[:start] + json.dumps(value, ensure_ascii=False) + text[_value(text, start, 0)[1] :]


def has_comments(text: str, keys: Sequence[str]) -> bool:
    """Whether somebody wrote a comment into the empty container at `keys`."""
    return bool(_find(text, keys)[0].tail.strip(_BLANK))


def _join(first: str, second: str, newline: str, *, more: bool = True) -> str:
    """Join two runs of trivia so that a line comment swallows nothing that comes after it."""
    open_comment = bool(first) and _skip(first + "x", 0) > len(first)
    if open_comment and (second or more) and not second.lstrip(" \t").startswith(("\r", "\n")):
        return first + newline + second
    return first + second


def _find(text: str, keys: Sequence[str]) -> tuple[_Container, bool]:
    container, parent_is_flat = _scan(text, _skip(text, 0), 0), False
    for key in keys:
        # Of two members with one key, every parser takes the last.
        member = next(m for m in reversed(container.members) if m.key == key)
        container, parent_is_flat = _scan(text, member.value_at, 0), _is_flat(container)
    return container, parent_is_flat


def _is_flat(container: _Container) -> bool:
    return not any("\n" in member.before for member in container.members)


def _scan(text: str, opens: int, depth: int) -> _Container:
    if depth > MAX_DEPTH:
        raise json.JSONDecodeError(f"Nested over {MAX_DEPTH} levels deep", text, opens)
    closer = "}" if text[opens] == "{" else "]"
    members: list[_Member] = []
    gap = opens + 1
    while not text.startswith(closer, start := _skip(text, gap)):
        if members and not members[-1].comma:
            raise json.JSONDecodeError(f"Expecting ',' or '{closer}'", text, start)
        key, value_at = _key(text, start) if closer == "}" else ("", start)
        value, end = _value(text, value_at, depth + 1)
        member = _Member(text[gap:start], text[start:end], "", False, key, value, value_at)
        gap = end
        if text.startswith(",", following := _skip(text, end)):
            member.after, member.comma, gap = text[end:following], True, following + 1
        members.append(member)
    return _Container(opens, start, members, text[gap:start])


def _key(text: str, start: int) -> tuple[str, int]:
    if bare := _BARE_KEY.match(text, start):
        key, end = bare[0], bare.end()
    elif text.startswith(('"', "'"), start):
        key, end = _value(text, start, 0)
    else:
        raise json.JSONDecodeError("Expecting a key", text, start)
    if not text.startswith(":", colon := _skip(text, end)):
        raise json.JSONDecodeError("Expecting ':'", text, colon)
    return key, _skip(text, colon + 1)


def _value(text: str, start: int, depth: int) -> tuple[Any, int]:
    if text.startswith("'", start) and (quoted := _QUOTED.match(text, start)):
        swaps = {"\\'": "'", '"': '\\"'}
        inner = re.sub(r'\\.|"', lambda found: swaps.get(found[0], found[0]), quoted[0][1:-1])
        return _decode(f'"{inner}"')[0], quoted.end()
    try:
        # Nearly every value is plain JSON, and some of these files hold megabytes of it.
        return _decode(text, start)
    except (json.JSONDecodeError, RecursionError):
        if not text.startswith(("{", "["), start):
            raise
    container = _scan(text, start, depth)
    if text[start] == "{":
        return {member.key: member.value for member in container.members}, container.closes + 1
    return [member.value for member in container.members], container.closes + 1


def _skip(text: str, start: int) -> int:
    found = _TRIVIA.match(text, start)
    return found.end() if found else start


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _line_indent(text: str, position: int) -> str:
    found = _INDENT.match(text, text.rfind("\n", 0, position) + 1)
    return found[0] if found else ""


def _indent_step(text: str) -> str:
    found = re.search(r"\n([ \t]+)[\"'\w]", text)
    return found[1] if found else "  "
