"""One value under one key, and how two machines' accounts of it combine."""

import hashlib
import re
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from skillmemd.tokens.kinds import SECRET_TYPES, Category, Origin

#: The `project` of a token that every project sees.
GLOBAL = ""


class Provenance(Struct, frozen=True):
    source: str = ""
    method: str = "user_provided"
    agent: str = ""
    session: str = ""
    tool: str = ""
    confidence: float | None = None


class Revocation(Struct, frozen=True):
    at: float
    by: str
    reason: str = ""


class Token(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A new value under the same key is a new token, whose `parent` is this one."""

    id: str
    type: str
    category: Category
    key: str = ""
    value: str = ""
    project: str = GLOBAL
    origin: Origin = "user"
    provenance: Provenance = Provenance()
    binding: str = ""
    scopes: tuple[str, ...] = ("read",)
    tags: tuple[str, ...] = ()
    metadata: dict[str, Any] = {}
    parent: str = ""
    #: Its place in the key's lineage. Clocks differ between machines and get set back.
    generation: int = 0
    #: Counts edits to the fields above and to the limits, for the same reason.
    edition: int = 0
    created_at: float = 0.0
    expires_at: float | None = None
    max_uses: int | None = None
    #: By machine, so that counts made apart can be added up.
    uses: dict[str, int] = {}
    last_used_at: float = 0.0
    revocation: Revocation | None = None
    #: All that is left of an erased value: a digest, so that it is not captured again.
    erased: str = ""

    def __repr__(self) -> str:
        return f"<Token {self.id}>"

    @property
    def secret(self) -> bool:
        return self.type in SECRET_TYPES

    @property
    def use_count(self) -> int:
        return sum(self.uses.values())

    @property
    def rank(self) -> tuple[bool, int, float, str]:
        """Of the tokens under one key, the highest is in force. A captured one always yields."""
        return self.origin != "captured", self.generation, self.created_at, self.id

    def tombstone(self) -> "Token":
        """What erasing leaves, to tell the other machines, which may not know it was revoked."""
        return Token(
            id=self.id,
            type=self.type,
            category=self.category,
            # Many settings have the value `true`, and erasing one says nothing of the others.
            key="" if self.secret else digest(stem(self.key)),
            revocation=self.revocation and replace(self.revocation, reason=""),
            erased=digest(self.value),
        )


def stem(key: str) -> str:
    """A key without the suffix that capture adds when the key is taken."""
    return re.sub(r":[0-9a-f]{8}$", "", key)


def digest(value: str) -> str:
    """Only ever stored inside a sealed record, where it cannot be guessed at."""
    return hashlib.sha256(value.encode()).hexdigest()


def merge(ours: Token, theirs: Token) -> Token:
    """Combine two accounts of one token. The order and number of merges make no difference."""
    revocations = [token.revocation for token in (ours, theirs) if token.revocation]
    first = min(revocations, key=msgspec.structs.astuple, default=None)
    if ours.erased or theirs.erased:
        tombstone = max(ours, theirs, key=lambda token: (token.erased, token.key))
        return replace(tombstone, revocation=first and replace(first, reason=""))
    return replace(
        max(ours, theirs, key=_edit_order),
        revocation=first,
        last_used_at=max(ours.last_used_at, theirs.last_used_at),
        uses={
            machine: max(ours.uses.get(machine, 0), theirs.uses.get(machine, 0))
            for machine in ours.uses | theirs.uses
        },
    )


def _edit_order(token: Token) -> tuple[bool, int, bytes]:
    edited = replace(token, revocation=None, last_used_at=0.0, uses={})
    return token.origin != "captured", token.edition, msgspec.json.encode(edited, order="sorted")
