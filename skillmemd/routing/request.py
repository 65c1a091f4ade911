"""What a person asked for, out of all that arrives as a prompt."""

import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator

# Bounds the time spent on a huge prompt. Its request is at one end or the other.
_START_CHARACTERS = 30_000
_END_CHARACTERS = 10_000

_TAG = re.compile(r"<(/?)([A-Za-z][\w:.-]{0,60})(?:\s[^<>]{0,1000})?>")
#: Front ends name their wrappers with several words, as in `ide_selection`.
_COMPOUND = re.compile(r"[-_:]")
#: The few wrappers that hold the request itself say so.
_HOLDS_REQUEST = re.compile(
    r"(?:user|human)[-_]?(?:query|request|message|prompt|input|task)"
    r"|user|query|request|prompt|question|task|goal|instructions?",
    re.IGNORECASE,
)
_REQUEST_HEADING = re.compile(r"^#{1,3} (?:my|user|user's) request\b[^\n]{0,30}$", re.I | re.M)
_RULED_START = re.compile(r"^[-=]{3,10} ?\w[^\n]{0,80}[-=]{3}$", re.MULTILINE)
_RULED_END = re.compile(r"^[-=]{3,10} ?end\b[^\n]{0,80}$", re.I | re.M)
_PLACEHOLDER = re.compile(r"\[[A-Z][a-z ]{2,20} #\d+[^\]\n]{0,30}\]")

_FENCED = re.compile(r"(```+|~~~+).*?(?:\1|\Z)", re.DOTALL)
_LINK = re.compile(r"\bhttps?://\S+")
#: A file's path up to its extension. Only that says what kind of work it is.
_PATH = re.compile(r"(?<!\S)[^\s/]*+/(?!\S*SKILL\.md)\S*(?=\.[a-z]{1,4}\b)")
_PASTED_START = re.compile(
    r"(?: {4}|\t)\s*[^\s*\d-]"  # indented, and no item of a list
    r"|\s*(?:[$❯➜│|⎿⏺✓✗✔✘]|\[?\d[\d/-]*[T :]\d\d:\d\d|\[[\w:. -]+\] .*[:=/]|at \S+ ?\(|File \")"
    r"|\s*\[?(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL|FAIL|PASS)\b"
    r"|\s*(?:(?:async )?def \w+\(|class \w+[(:]|[\w.]+ :?= )"
    r"|\s*(?:Traceback \(|[\w.]*(?:Error|Exception): )"
)
_PLAIN_WORD = re.compile(r"[(\"'“*`/$]*[^\W\d_]++(?:['’:-][^\W\d_]++)*+[)\"'”*`.,:;!?…]*")
_LIST_ITEM = re.compile(r"\s*(?:[-*•]|\d+[.)]) ")
_NUMBER = re.compile(r"\d+")
#: So many lines that begin alike were printed by a program.
_ALIKE_LINES = 5
# "How" and "can" are left out: they open requests for work.
_QUESTION = re.compile(
    r"\W*+(?:(?:so|but|and|hmm|ok|okay)\W++)*+"
    r"(?:why|what|where|when|which|who|is|are|does|did|was|were)\b[^\n]*\?",
    re.IGNORECASE,
)


def typed(prompt: str, fixed_openings: tuple[str, ...] = ()) -> str:
    """The prompt without the wrappers of agents and front ends. Empty if no person typed it."""
    if len(prompt) > _START_CHARACTERS + _END_CHARACTERS:
        prompt = f"{prompt[:_START_CHARACTERS]}\n{prompt[-_END_CHARACTERS:]}"
    prompt = prompt.replace("\r\n", "\n").strip()
    if prompt.startswith(fixed_openings):
        return ""
    text = _REQUEST_HEADING.split("".join(_outside_wrappers(prompt)))[-1]
    text = _PLACEHOLDER.sub(" ", _outside_rules(text)).strip()
    return "" if text.startswith(fixed_openings) else text


def _outside_wrappers(prompt: str) -> Iterator[str]:
    """A wrapper is an element that begins a line, or that has a compound name."""
    tags = list(_TAG.finditer(prompt))
    ends: dict[str, list[int]] = defaultdict(list)
    for tag in tags:
        if tag[1]:
            ends[tag[2]].append(tag.end())
    done = 0
    for tag in tags:
        start, name = tag.start(), tag[2]
        if start < done:
            continue
        later = ends[name][(at := bisect(ends[name], start)) : at + 1]
        if _HOLDS_REQUEST.fullmatch(name):
            end = tag.end()
        elif tag[1]:
            continue
        elif later and (start == done or prompt[start - 1] == "\n" or _COMPOUND.search(name)):
            end = later[0]
        elif not start and _COMPOUND.search(name) and prompt.startswith("\n", tag.end()):
            return
        else:
            continue
        yield prompt[done:start] + "\n"
        done = end
    yield prompt[done:]


def _outside_rules(text: str) -> str:
    """Less each block from a line like `--- Files ---` to one like `--- End of files ---`."""
    *closed, rest = _RULED_END.split(text)
    return "".join(_RULED_START.split(part, maxsplit=1)[0] for part in closed) + rest


def without_pasted(text: str) -> str:
    """Less its code, logs, links and paths, which have far more words than the request beside them.

    If there is nothing else, the code or the log is the request.
    """
    text = _LINK.sub(" ", text).strip()
    lines = _FENCED.sub("\n", text).split("\n")
    beginnings = [_beginning(line) for line in lines]
    alike = Counter(filter(None, beginnings))
    own = (
        line
        for line, beginning in zip(lines, beginnings, strict=True)
        if alike[beginning] < _ALIKE_LINES and _is_prose(line)
    )
    return _PATH.sub("", "\n".join(own)).strip() or text


def asks_about_something(request: str) -> bool:
    """Whether it opens with a question of fact, in English."""
    return bool(_QUESTION.match(request))


def _beginning(line: str) -> tuple[str, ...]:
    return () if _LIST_ITEM.match(line) else tuple(_NUMBER.sub("0", line[:80]).split()[:2])


def _is_prose(line: str) -> bool:
    if _PASTED_START.match(line) or line.rstrip().endswith(("{", "}", ");")):
        return False
    pieces = [piece for piece in line.split() if len(piece) > 1 or piece.isalpha()]
    # A script without spaces makes one long piece of a sentence.
    plain = sum(bool(_PLAIN_WORD.fullmatch(piece)) or not piece.isascii() for piece in pieces)
    return bool(pieces) and plain * 2 >= len(pieces)
