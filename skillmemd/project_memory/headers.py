"""What a source file says of itself: its opening docstring or comment, else what it defines."""

import re

from skillmemd.project_memory.phrases import listed_as_code
from skillmemd.project_memory.prose import ended, plain_text, sentences

_HASH = "py pyi sh bash zsh fish rb pl pm r ex exs ps1 awk nix tf cmake mk jl"
_SLASH = (
    "js mjs cjs jsx ts mts cts tsx go rs java kt kts scala swift c h cc cpp hpp cs php dart "
    "proto zig groovy m"
)
_MARKS = {
    **dict.fromkeys([*_HASH.split(), ""], "#"),
    **dict.fromkeys(_SLASH.split(), "//"),
    **dict.fromkeys(["sql", "lua", "hs", "elm"], "--"),
    "vim": '"',
}
_LEGAL = re.compile(
    r"copyright|\(c\)|©|\blicen[sc]e[d:]|spdx|all rights reserved|warrant|permission is hereby"
    r"|\b(mit|apache|bsd|gpl|public|software)\b.{0,20} licen[sc]e|license file|of the license"
    r"|\b(full|see|under|same)\b.{0,40}\blicen[sc]e|licen[sc]e (is|can|may|text|terms|agreement)\b"
    r"|under the terms|redistribut|public domain|this file is (a )?part of",
    re.IGNORECASE,
)
#: Where code came from, or whom to thank, is not what it does.
_CREDIT = re.compile(
    r"https?://|\b(taken|adapted|copied|borrowed|ported|forked|vendored|stolen) from"
    r"|inspired by|^(this \w+ (is|was) )?(\w+ly )?(based on|derived from)|acknowledge the"
    r"|\bthanks to|^(\w+ ){0,2}by (?-i:[A-Z])|^created on",
    re.IGNORECASE,
)
#: A word to the next maintainer is not what the file does either.
_ASIDE = re.compile(
    r"(please|we|i|you|do not|don't|make sure|remember to|keep this|beware|caution|hack|xxx)[ ':]",
    re.IGNORECASE,
)
#: A comment that stands right above any other code is about that code.
_FILE_LEVEL = re.compile(
    r"(package|import|from|use|set|module|namespace|require|#)\b|#|.*require\("
)
_PRAGMA = re.compile(
    r"-\*-|(eslint|prettier|jshint|istanbul|shellcheck|pylint|ruff|mypy|flake8|fmt|vim?)[ :-]"
    r"|(go|type):|noqa|\+build|coding[:=]|frozen_string|globals? |@(?!file|desc)|<reference"
    r"|flow-typed "
    r"|(todo|fixme|noinspection|nolint)\b|module dependencies|https?://\S+$|(include|define|if|ifn?def|pragma)\b",
    re.IGNORECASE,
)
#: A list, or a block of fields such as `Author: ...`.
_NO_SENTENCE = re.compile(
    r"[-*$] |see |(usage|authors?|project|maintainers?|source|see|note|warning)s?:", re.I
)
_PREAMBLE = re.compile(r"""(['"]use \w+['"];?|<\?php|set -\w+.*|#!.*)?\s*$""")
_DEFINITION = re.compile(
    r"^(?:export (?:default )?(?:declare |abstract |async )*"
    r"(?:function\*?|class|const|interface|type|enum|namespace) "
    r"|(?:async )?def |(?:async )?function |class |module |func |type |defmodule "
    r"|pub(?:\(crate\))? (?:async )?(?:fn|struct|enum|trait|mod) "
    r"|(?:@\w+ )*(?:(?:public|final|abstract|sealed) )*(?:class|@?interface|enum|record) "
    r"|(?:module\.)?exports\."
    r"|module\.exports = (?:async )?(?:function|class) )"
    r" ?(?!(?:main|init|extends|default|self)\b)([A-Za-z]\w+(?:-\w+)*)",
    re.MULTILINE,
)
_TEST = re.compile(r"(^|/)(_*tests?_*/|test[_-])|[._](test|spec)\.\w+$")
_JAVADOC_TAG = re.compile(r"\{@\w+ +([^\s{}]+) ?([^{}]*)\}")
_TYPE = re.compile(r"\b(class|struct|trait|interface|enum|type|default)\b")
_METHOD = re.compile(
    r"^(?:(?: {1,4}|\t)(?:(?:async )?def |pub (?:async )?fn "
    r"|public (?:[\w<>\[\],.?]+ ){1,8}(?=[a-z]))"
    r"|func \([^()]*\) )(?!(?:[gs]et|is)[A-Z]|(?:new|main|toString|equals|hashCode)\b)"
    r"([A-Za-z]\w+)[(<]",
    re.MULTILINE,
)
_EMPTY = re.compile(
    r"\b(an?|the|this|is|for|of|class|module|object|file|struct|type|interface|implementation"
    r"|(represent|implement|provide|contain|define)s)\b"
)
_SUMMARY_LENGTH = 240
#: With fewer words before its colon, a sentence has left everything to the list that follows.
_LEAD_IN_WORDS = 8
_NAMES_SHOWN = 4


def is_code(path: str) -> bool:
    """Whether it is source that someone wrote, and worth naming."""
    leaf = path.rpartition("/")[2]
    stem, _, suffix = leaf.rpartition(".")
    return (
        bool(stem and suffix) and is_source(suffix) and leaf[0] not in "._" and ".min." not in leaf
    )


def is_main_code(path: str) -> bool:
    return is_code(path) and not is_test(path)


def is_test(path: str) -> bool:
    return _TEST.search(path) is not None


def is_source(suffix: str) -> bool:
    return suffix in _MARKS


def summary(text: str, suffix: str) -> str:
    lines = text.split("\n")[:200]
    return _first_sentence(_opening(lines, _MARKS.get(suffix, "#"), of_file=True))


def definitions(text: str, stem: str, suffix: str) -> str:
    """The main names that a file defines, with what the first one's own comment says."""
    wanted = re.sub(r"[_-]", "", stem.casefold())
    exported = set(re.findall(r"\w+", " ".join(re.findall(r"exports(?:\.| = )(\{[^}]*|.*)", text))))

    def rank(match: re.Match[str]) -> tuple[bool, ...]:
        name = match[1].casefold().replace("_", "")
        public = "export" in match[0] or match[0].startswith("pub") or match[1][0].isupper()
        akin = wanted.removesuffix("s") in name
        return (
            name != wanted,
            not (public or match[1] in exported),
            not re.search(r"\b(class|struct|trait|default)\b", match[0]),
            not _TYPE.search(match[0]),
            not akin,
        )

    found = [m for m in _DEFINITION.finditer(text) if not (m[1].isupper() and "const " in m[0])]
    found = [match for match in found if match[0].startswith("export ")] or found
    matches = sorted((m for m in found if suffix != "rs" or m[0].startswith("pub")), key=rank)
    names = list(dict.fromkeys(match[1] for match in matches))
    if not names:
        return ""
    is_namesake = not rank(matches[0])[0]
    # What is said of one definition among several is not said of the file.
    is_type = _TYPE.search(matches[0][0]) is not None
    speaks = (
        (is_namesake or is_type) if not names[1:] else is_namesake and (is_type or suffix != "rs")
    )
    said = _first_sentence(_comment_of(text, matches[0], suffix)) if speaks else ""
    if not only_repeats(said, f"{names[0]} {stem}"):
        lead = said if is_namesake or said.startswith(f"{names[0]} ") else f"`{names[0]}`: {said}"
        return f"{lead} Also {listed_as_code(names[1:], _NAMES_SHOWN)}." if names[1:] else lead
    if names[1:] or wanted.removesuffix("s") not in names[0].casefold().replace("_", ""):
        return f"Defines {listed_as_code(names, _NAMES_SHOWN)}."
    # A file that defines only what it is named after has said that already.
    methods = list(dict.fromkeys(_METHOD.findall(text)))
    return f"Has the methods {listed_as_code(methods, _NAMES_SHOWN)}." if methods[1:] else ""


def _first_sentence(paragraphs: list[str]) -> str:
    for paragraph in paragraphs:
        paragraph = _JAVADOC_TAG.sub(_untagged, paragraph)
        words = plain_text(re.split(r"(?i) usage:", re.sub(r"^@\w+ ", "", paragraph))[0])
        is_prose = len(words.split()) > 1 and sum(map(str.isalpha, words)) > len(words) * 0.6
        if is_prose and not _LEGAL.search(words) and not _NO_SENTENCE.match(words):
            first = sentences(words, 1, 1000)
            is_lead_in = first.endswith(":") and len(first.split()) < _LEAD_IN_WORDS
            if is_lead_in or len(first) > _SUMMARY_LENGTH:
                return ""
            return "" if _CREDIT.search(first) or _ASIDE.match(first) else ended(first.rstrip(":"))
    return ""


def _untagged(tag: re.Match[str]) -> str:
    if tag[0].startswith("{@link"):
        return (
            tag[2] if tag[2] and "(" not in tag[1] else f"`{tag[1].rpartition('.')[2].lstrip('#')}`"
        )
    return f"`{tag[1]} {tag[2]}".strip() + "`"


def _comment_of(text: str, definition: re.Match[str], suffix: str) -> list[str]:
    """The docstring below a definition, or the comment above it."""
    mark = _MARKS[suffix]
    if suffix in ("py", "pyi"):
        below = text[definition.end() :][:3000]
        signature = re.search(r":(?: +#.*)?\n\s*(?=\S)", below)
        rest = below[signature.end() :] if signature else ""
        return _opening(rest.split("\n"), mark)[:1] if re.match(r'r?"{3}', rest) else []
    before = text[: definition.start()]
    # Annotations stand between a comment and what it is about.
    block = re.search(r"\*/\n(?:(?:@|#\[|[ \t)}]).*\n){0,20}\Z", before[-3000:])
    if block and (start := before.rfind("/**")) >= 0:
        return _opening(before[start:].split("\n"), mark)[:1]
    above: list[str] = []
    for line in reversed(before.split("\n")[-81:-1]):
        if line.startswith(mark):
            above.insert(0, line.replace("///", "//", 1))
        elif not line.startswith(("@", "#[")):
            break
    return _opening(above, mark)[:1]


def only_repeats(said: str, name: str) -> bool:
    """Whether a comment is just the name in words, as "Menu helpers." is for `MenuHelper`."""
    squashed = re.sub(r"[_-]", "", name.casefold())
    words = re.findall(r"\w+", _EMPTY.sub("", said.casefold()))
    return all(word.removesuffix("s") in squashed for word in words)


def stated_usage(text: str) -> str:
    """The command in a `Usage:` line near the top, or on the line below one."""
    found = re.search(
        r"""\busage:[ \t]*(?:\n[#*/ \t]*){0,2}([^\s"'][^\n"'`]*)""", text[:4000], re.I
    )
    return found[1].split("\\n")[0].strip() if found else ""


def _opening(lines: list[str], mark: str, *, of_file: bool = False) -> list[str]:
    """The paragraphs of the comments and the docstring that come before any code."""
    collected: list[str] = []
    closer = ""
    #: Where the comment begins that nothing has parted from the next line yet.
    attached: int | None = None
    for line in map(str.strip, lines):
        opener = re.match(r'/\*+!?|[ru]?("""|\'\'\')', line)
        if not closer and opener:
            attached = None if opener[1] or line.startswith("/*!") else len(collected)
            closer, line = opener[1] or "*/", line[opener.end() :]
            collected.append("")
        if closer:
            line, closed, _ = line.partition(closer)
            collected.append(line.lstrip("* ") if closer == "*/" else line)
            if closed:
                closer = ""
                collected.append("")
        elif _PREAMBLE.match(line):
            attached = None
            collected.append("")
        elif line.startswith(mark) and not line.startswith("///"):
            if attached is None and not line.startswith("//!"):
                attached = len(collected)
            collected.append(line.lstrip(f"{mark}! ").rstrip("#"))
        else:
            is_script = lines[0].startswith("#!") and "python" not in lines[0]
            if of_file and not is_script and not _FILE_LEVEL.match(line):
                collected = collected[:attached]
            break
    collected = re.sub(r"(?i)</?p ?/?>|<[uo]l>|<pre", "\n\n", "\n".join(collected)).split("\n")
    # What follows a tag such as `@param` belongs to it.
    tags = (at for at, line in enumerate(collected) if re.match(r"@(deprecated|param|see)\b", line))
    collected = collected[: next(tags, None)]
    # A list ends the sentence that leads up to it.
    collected = re.sub(r"(?<=\w):?\n *(1[.)]|[-*]) ", ":\n\n- ", "\n".join(collected)).split("\n")
    kept = [
        line if re.search(r"\w", line) and not _PRAGMA.match(line) else "" for line in collected
    ]
    return [" ".join(block.split()) for block in "\n".join(kept).split("\n\n") if block.strip()]
