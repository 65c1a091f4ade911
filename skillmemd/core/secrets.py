"""Finding secrets in text and redacting them, with no scanner installed."""

from collections.abc import Iterable
from typing import NamedTuple

from skillmemd.core import secret_rules
from skillmemd.core.known_secrets import NO_SECRETS, KnownSecrets
from skillmemd.core.secret_rules import RULES, Rule, is_secret_name

__all__ = ["REDACTED", "RULES", "Rule", "Secret", "find_secrets", "is_secret_name", "redact"]

REDACTED = "[REDACTED]"
_FINDERS = (
    secret_rules.by_format,
    secret_rules.by_label,
    secret_rules.by_nearness,
    secret_rules.by_explanation,
)


class Secret(NamedTuple):
    start: int
    end: int
    kind: str


def find_secrets(text: str, known: KnownSecrets = NO_SECRETS) -> list[Secret]:
    """The secrets in `text`, in order and without overlaps."""
    found = (Secret(each.start, each.end, each.kind) for find in _FINDERS for each in find(text))
    return _merged([*found, *(Secret(*span, "known") for span in known.spans(text))])


def _merged(secrets: Iterable[Secret]) -> list[Secret]:
    """Join overlapping finds. Of those that start together, the first given names the kind."""
    merged: list[Secret] = []
    for secret in sorted(secrets, key=lambda secret: secret.start):
        if merged and secret.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, secret.end))
        else:
            merged.append(secret)
    return merged


def redact(text: str, known: KnownSecrets = NO_SECRETS) -> str:
    """Replace each secret. Call this before cutting text short: half a key matches no rule."""
    parts, position = [], 0
    for secret in find_secrets(text, known):
        parts += [text[position : secret.start], REDACTED]
        position = secret.end
    return "".join([*parts, text[position:]])
