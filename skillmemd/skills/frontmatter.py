"""The front matter of a SKILL.md: YAML where it is YAML, key by key where it is not."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

import yaml

MAX_CHARACTERS = 128 * 1024
MAX_DEPTH = 64
_TOO_DEEP = f"nests deeper than {MAX_DEPTH} levels. Flatten it."

# The base loader leaves scalars as text, so a skill may be named `yes` or `1.10`.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = frozenset(("~", "null", "Null", "NULL"))
_OPENING = re.compile(r"(?>(?:\s|<!--.*?-->)*)---+[^\S\n]*(?:\n|\Z)", re.DOTALL)
_CLOSING = re.compile(r"^---+[^\S\n]*$", re.MULTILINE)
_END_OF_DOCUMENT = re.compile(r"^\.\.\.[^\S\n]*$", re.MULTILINE)
_KEY = re.compile(r"""^["']?(\w[\w.-]*+)["']?[^\S\n]*+[:：]""", re.MULTILINE)
_BLOCK_MARK = re.compile(r"[|>][-+\d]{0,2}(?=\s|\Z)")

#: A comment that was meant has a space after it, and a gap, a full stop or nothing before it.
_HASH_IN_TEXT = re.compile(r"(?:\A|\S) +#[^\s#]|[^\s.!?] #+\s")


class BadFrontMatter(ValueError):
    """Its text finishes the sentence "The front matter ..."."""


class FrontMatter(NamedTuple):
    #: Keys in lower case, with `-` for `_`. Values are text, lists and mappings.
    fields: dict[str, Any]
    body: str
    faults: tuple[str, ...]
    #: The front matter as it was written.
    header: str = ""


def parse_front_matter(
    text: str, *, prose: Collection[str], structured: Collection[str]
) -> FrontMatter:
    """Split a document. The keys in `prose` come back as text, whatever YAML makes of them."""
    opening = _OPENING.match(text)
    if opening is None:
        return FrontMatter({}, text, ("no-front-matter",))
    start = opening.end()
    closing = _CLOSING.search(text, start) or _END_OF_DOCUMENT.search(text, start)
    if closing is None:
        raise BadFrontMatter("is never closed. Add a line of three dashes (---) after it.")
    header = text[start : closing.start()]
    if len(header) > MAX_CHARACTERS:
        raise BadFrontMatter(
            f"is longer than {MAX_CHARACTERS // 1024} KB. Move the long parts into the body."
        )
    faults = [] if text.startswith("---") else ["late-front-matter"]
    fields = _load(header, faults)
    if fields is None:
        faults.append("invalid-yaml")
        fields = {}
        for key, raw in _entries(header).items():
            if key in prose or key in structured:
                alone = _load("value: " + re.sub(r"(?m)^\t+", _as_spaces, raw), [])
                fields[key] = alone["value"] if alone and len(alone) == 1 else _as_typed(raw)
    # YAML takes `description: [Beta]` for a list, and a second line with a colon for a mapping.
    if mistaken := [key for key in prose if not isinstance(fields.get(key, ""), str)]:
        entries = _entries(header)
        fields.update({key: _as_typed(entries.get(key, "")) for key in mistaken})
    for key, whole in _cut_at_hash(header, prose).items() if " #" in header else ():
        if fields.get(key) != whole:
            fields[key] = whole
            faults.append("cut-at-hash")
    body = text[closing.end() :].lstrip("\n")
    return FrontMatter(fields, body, tuple(dict.fromkeys(faults)), header)


def _cut_at_hash(header: str, prose: Collection[str]) -> dict[str, str]:
    """In full, the texts without quotes in which YAML takes ` #ops` for a comment."""
    return {
        key: _as_typed(raw)
        for key, raw in _entries(header).items()
        if key in prose
        and key != "name"
        and not raw.lstrip().startswith(tuple("\"'|>[{"))
        and _HASH_IN_TEXT.search(raw)
    }


def _load(source: str, faults: list[str]) -> dict[str, Any] | None:
    """The mapping in `source`, or None if it holds none.

    Built from parser events, so that depth is refused before it costs anything, and an alias
    of a list or mapping is never expanded: 300 bytes of those can stand for gigabytes.
    """
    open_nodes: list[list[Any]] = [[]]
    anchors: dict[str | None, str] = {}
    try:
        for event in yaml.parse(source, _LOADER):
            if isinstance(event, yaml.ScalarEvent):
                is_null = event.value in _NULLS and not event.style
                anchors[event.anchor] = value = "" if is_null else event.value
                open_nodes[-1].append(value)
            elif isinstance(event, yaml.AliasEvent):
                # Without an anchor this is Markdown emphasis or a glob, not an alias.
                if f"&{event.anchor}" not in source:
                    return None
                open_nodes[-1].append(anchors.get(event.anchor, ""))
            elif isinstance(event, yaml.CollectionStartEvent):
                if len(open_nodes) > MAX_DEPTH:
                    raise BadFrontMatter(_TOO_DEEP)
                open_nodes.append([])
            elif isinstance(event, yaml.CollectionEndEvent):
                items = open_nodes.pop()
                is_mapping = isinstance(event, yaml.MappingEndEvent)
                open_nodes[-1].append(_mapping(items, faults) if is_mapping else items)
    except (yaml.YAMLError, UnicodeError) as error:
        # The scanner reads ahead of the events, and can reach its own limit before ours.
        if "nesting depth" in str(getattr(error, "problem", "")):
            raise BadFrontMatter(_TOO_DEEP) from None
        return None
    documents = open_nodes[0] or [{}]
    return documents[0] if isinstance(documents[0], dict) else None


def _mapping(items: list[Any], faults: list[str]) -> dict[str, Any]:
    pairs = [pair for pair in zip(items[::2], items[1::2], strict=True) if isinstance(pair[0], str)]
    if len(dict(pairs)) < len(pairs):
        faults.append("duplicate-keys")
    return {_canonical(key): value for key, value in pairs}


def _entries(header: str) -> dict[str, str]:
    """The raw text after each top-level key. Of duplicate keys the last wins."""
    keys = list(_KEY.finditer(header))
    if not keys and (indent := re.search(r"(?m)^[ \t]+(?=\w)", header)):
        header = re.sub(f"(?m)^{indent[0]}", "", header)
        keys = list(_KEY.finditer(header))
    ends = [key.start() for key in keys[1:]] + [len(header)]
    return {
        _canonical(key[1]): header[key.end() : end] for key, end in zip(keys, ends, strict=False)
    }


def _as_typed(raw: str) -> str:
    """What the writer meant by a value that YAML cannot read."""
    lines = [line.strip() for line in raw.split("\n") if not line.startswith("#")]
    text = " ".join(filter(None, lines))
    if mark := _BLOCK_MARK.match(text):
        return text[mark.end() :].strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        return text[1:-1]
    return text


def _as_spaces(tabs: re.Match[str]) -> str:
    return "  " * len(tabs[0])


def _canonical(key: str) -> str:
    return key.lower().replace("_", "-")
