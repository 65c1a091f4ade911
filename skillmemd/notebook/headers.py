"""What a source file says of itself: its opening docstring or comment, else what it defines."""

import re

from skillmemd.notebook.prose import ended, plain_text, sentences

_HASH = "py pyi sh bash zsh fish rb pl pm r ex exs ps1 awk nix tf yml yaml toml cmake mk jl"
_SLASH = (
    "js mjs cjs jsx ts mts cts tsx go rs java kt kts scala swift c h cc cpp hpp cs php dart css "
    "scss proto zig groovy m"
)
_MARKS = {
    **dict.fromkeys([*_HASH.split(), ""], "#"),
    **dict.fromkeys(_SLASH.split(), "//"),
    **dict.fromkeys(["sql", "lua", "hs", "elm"], "--"),
    "vim": '"',
}
_LEGAL = re.compile(
    r"copyright|\(c\)|©|\blicen[sc]e[d:]|spdx|all rights reserved|warrant|permission is hereby"
    r"|\b(mit|apache|bsd|gpl|public) licen[sc]e|license file|copy of the license",
    re.IGNORECASE,
)
_PRAGMA = re.compile(
    r"-\*-|(eslint|prettier|jshint|istanbul|shellcheck|pylint|ruff|mypy|flake8|fmt|vim?|type|go)[ :-]"
    r"|noqa|\+build|coding[:=]|frozen_string|globals? |@(?!file|desc)|<reference|todo\b|fixme\b"
    r"|module dependencies|https?://\S+$|(include|define|if|ifn?def|pragma)\b",
    re.IGNORECASE,
)
_PREAMBLE = re.compile(r"""(['"]use \w+['"];?|<\?php|set -\w+.*|#!.*)?\s*$""")
_DEFINITION = re.compile(
    r"^(?:export (?:default )?(?:declare |abstract |async )*"
    r"(?:function\*?|class|const|interface|type|enum|namespace) "
    r"|(?:async )?def |(?:async )?function |class |module |func |type |defmodule "
    r"|pub(?:\(crate\))? (?:async )?(?:fn|struct|enum|trait|type|mod) "
    r"|public (?:\w+ )*?(?:class|interface|enum|record) |(?:module\.)?exports\.)"
    r" ?(?!(?:main|init|extends)\b)([A-Za-z]\w+)",
    re.MULTILINE,
)
_TYPE = re.compile(r"\b(class|struct|trait|interface|enum|type|default)\b")
_SUMMARY_LENGTH = 160
_NAMES_SHOWN = 4


def is_source(suffix: str) -> bool:
    return suffix in _MARKS


def summary(text: str, suffix: str) -> str:
    for paragraph in _opening(text, _MARKS.get(suffix, "#")):
        words = re.sub(r"^@\w+ ", "", plain_text(paragraph))
        is_prose = len(words.split()) > 1 and sum(map(str.isalpha, words)) > len(words) * 0.6
        if is_prose and not _LEGAL.search(words) and not re.match(r"usage\b", words, re.I):
            return ended(sentences(words, 1, _SUMMARY_LENGTH))
    return ""


def definitions(text: str, stem: str) -> str:
    """The main names that a file defines: the one that it is called after, then types."""
    wanted = re.sub(r"[_-]", "", stem.casefold())

    def rank(match: re.Match[str]) -> tuple[bool, bool, bool]:
        public = "export" in match[0] or match[0].startswith("pub") or match[1][0].isupper()
        return match[1].casefold() != wanted, not public, not _TYPE.search(match[0])

    names = list(dict.fromkeys(match[1] for match in sorted(_DEFINITION.finditer(text), key=rank)))
    shown = ", ".join(f"`{name}`" for name in names[:_NAMES_SHOWN])
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return f"Defines {shown}{more}." if names else ""


def stated_usage(text: str) -> str:
    """The command in a `Usage:` line near the top, or on the line below one."""
    found = re.search(
        r"""\busage:[ \t]*(?:\n[#*/ \t]*){0,2}([^\s"'][^\n"'`]*)""", text[:4000], re.I
    )
    return found[1].split("\\n")[0].strip() if found else ""


def _opening(text: str, mark: str) -> list[str]:
    """The paragraphs of the comments and the docstring that come before any code."""
    lines = text.split("\n")[:200]
    collected: list[str] = []
    closer = ""
    for line in map(str.strip, lines):
        opener = re.match(r'/\*+!?|[ru]?("""|\'\'\')', line)
        if not closer and opener:
            closer, line = opener[1] or "*/", line[opener.end() :]
            collected.append("")
        if closer:
            line, closed, _ = line.partition(closer)
            collected.append(line.lstrip("* ") if closer == "*/" else line)
            if closed:
                closer = ""
                collected.append("")
        elif _PREAMBLE.match(line):
            collected.append("")
        elif line.startswith(mark) and not line.startswith("///"):
            collected.append(line.lstrip(f"{mark}! "))
        else:
            break
    kept = [
        line if re.search(r"\w", line) and not _PRAGMA.match(line) else "" for line in collected
    ]
    return [" ".join(block.split()) for block in "\n".join(kept).split("\n\n") if block.strip()]
