"""The one way in which project memory redacts: by the shared rules, and by the vault's values."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

from skillmemd.core import secrets
from skillmemd.core.known_secrets import NO_SECRETS, KnownSecrets

# Not a parameter: dozens of places turn outside text into a line, and one that forgot would leak.
_known = ContextVar("known secrets", default=NO_SECRETS)
_Result = TypeVar("_Result")


def redact(text: str) -> str:
    return secrets.redact(text, _known.get())


def hiding(known: KnownSecrets, work: Callable[[], _Result]) -> _Result:
    """Do `work`, with `known` kept out of all that it writes or shows."""
    before = _known.set(known)
    try:
        return work()
    finally:
        _known.reset(before)
