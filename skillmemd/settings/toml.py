"""TOML edits through tomlkit. Each function yields texts to try, the gentlest first."""

import tomllib
from collections.abc import Collection, Iterator, Sequence
from typing import Any


def parse(text: str) -> Any:
    return tomllib.loads(text)


def add(text: str, keys: Sequence[str], new: dict[str, Any] | list[Any]) -> Iterator[str]:
    """The text with members put at the end of the table or list at `keys`."""
    import tomlkit

    # tomlkit would put a new table among its siblings, and leave blank lines on removing it.
    # At the end of the file it can be cut out again exactly.
    if isinstance(new, dict) and all(isinstance(value, dict) for value in new.values()):
        yield text + "".join(_section(text, [*keys, key], value) for key, value in new.items())
    document = tomlkit.parse(text)
    container = _walk(document, keys)
    if isinstance(new, list):
        container.extend(new)
    else:
        for key, value in new.items():
            inline = isinstance(container, tomlkit.items.InlineTable)
            container[key] = _inline(value) if inline else value
    yield _with_newlines_of(text, tomlkit.dumps(document))


def remove(text: str, keys: Sequence[str], gone: Collection[str | int]) -> Iterator[str]:
    """The text without these keys or positions of the container at `keys`. Comments stay."""
    import tomlkit

    values = _walk(parse(text), keys)
    if all(isinstance(key, str) and isinstance(values[key], dict) for key in gone):
        sections = [_section(text, [*keys, str(key)], values[key]) for key in gone]
        for cuts in (sections, [section.lstrip() for section in sections]):
            shorter = text
            for cut in cuts:
                shorter = "".join(shorter.rsplit(cut, 1))
            yield shorter
    document = tomlkit.parse(text)
    for key in sorted(gone, reverse=True):
        del _walk(document, keys)[key]
    edited = tomlkit.dumps(document)
    # To tomlkit, the comments above the next table belong to the table that it removed.
    remaining = set(edited.splitlines())
    lost = [
        line
        for line in text.splitlines()
        if line.lstrip().startswith("#") and line not in remaining
    ]
    if lost and edited and not edited.endswith("\n"):
        edited += "\n"
    yield _with_newlines_of(text, edited + "".join(line + "\n" for line in lost))


def _section(text: str, keys: Sequence[str], value: Any) -> str:
    import tomlkit

    for key in reversed(keys):
        value = {key: value}
    return _with_newlines_of(text, "\n" + tomlkit.dumps(value))


def _inline(value: Any) -> Any:
    import tomlkit

    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(inner) for key, inner in value.items()})
    return table


def _walk(container: Any, keys: Sequence[str]) -> Any:
    for key in keys:
        container = container[key]
    return container


def _with_newlines_of(original: str, text: str) -> str:
    if original.count("\r\n") == original.count("\n") > 0:
        return text.replace("\r\n", "\n").replace("\n", "\r\n")
    return text
