"""Finding tokens by text."""

import re
from collections.abc import Sequence

from skillmemd.errors import BadRequest
from skillmemd.tokens.record import Token


def best_matches(query: str, tokens: Sequence[Token]) -> list[Token]:
    """Those that hold the most of the query's words, in the order given."""
    words = {_singular(word) for word in re.findall(r"[^\s,;?!\"']+", query.lower())}
    if not words:
        raise BadRequest("The query is empty. Give a word to search for.")
    words = words - {"a", "for", "my", "of", "our", "the"} or words
    counts = [sum(word in text for word in words) for text in map(_searchable, tokens)]
    best = max(counts, default=0)
    return [token for token, count in zip(tokens, counts, strict=True) if count == best > 0]


def _singular(word: str) -> str:
    return word.removesuffix("s") if len(word) > 3 else word


def _searchable(token: Token) -> str:
    # A search of a value would give it away letter by letter, and without counting a use.
    value = "" if token.secret or token.max_uses else token.value
    parts = (token.key, token.type, token.category, token.binding, *token.tags, value)
    return " ".join((*parts, *map(str, token.metadata.values()))).lower()
