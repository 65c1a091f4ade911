"""Finding values that are known to be secret, such as the vault's, whatever stands beside them."""

import json
from collections.abc import Iterable, Iterator
from urllib.parse import quote

#: A shorter value cannot be told from ordinary text.
SHORTEST = 4
#: A shorter value counts only as a word of its own, since it may be part of an innocent one.
_SHORTEST_INSIDE_A_WORD = 8
#: A line this long gives part of a value of several lines away.
_SHORTEST_LINE = 16


class KnownSecrets:
    """A search takes as long with 100,000 values as with one."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self._values = {form for value in values for form in _forms(value) if len(form) >= SHORTEST}
        self._lengths_by_start: dict[str, set[int]] = {}
        for value in self._values:
            self._lengths_by_start.setdefault(value[:SHORTEST], set()).add(len(value))

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Where each value stands in `text`. Spans may overlap."""
        for start in range(len(text)) if self._values else ():
            for length in self._lengths_by_start.get(text[start : start + SHORTEST], ()):
                end = start + length
                if end <= len(text) and text[start:end] in self._values:
                    beside = text[start - 1 : start] + text[end : end + 1]
                    in_word = any(each.isascii() and each.isalnum() for each in beside)
                    if length >= _SHORTEST_INSIDE_A_WORD or not in_word:
                        yield start, end


NO_SECRETS = KnownSecrets()


def _forms(value: str) -> Iterator[str]:
    """As it is, on one line, inside a URL or JSON, and line by line."""
    value = value.strip()
    yield from (value, " ".join(value.split()), quote(value, safe=""), json.dumps(value)[1:-1])
    yield from (line for line in map(str.strip, value.splitlines()) if len(line) >= _SHORTEST_LINE)
