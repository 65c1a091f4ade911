"""A token as commands and tools show it."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from skillmemd.model import utc
from skillmemd.tokens.index import Index
from skillmemd.tokens.kinds import MASK, Category, Origin, Status
from skillmemd.tokens.record import Provenance, Token


class TokenView(Struct, frozen=True, kw_only=True):
    token_id: str
    key: str
    token_type: str
    category: Category
    #: Only `get` fills this in, since handing out a value is a use.
    value: str | None = None
    masked: bool = False
    status: Status
    valid: bool
    project: str | None
    origin: Origin
    provenance: Provenance
    binding_target: str
    scopes: tuple[str, ...]
    tags: tuple[str, ...]
    metadata: dict[str, Any]
    parent_token_id: str | None
    use_count: int
    remaining_uses: int | None
    created_at: datetime
    valid_until: datetime | None
    last_used_at: datetime | None
    revoked_at: datetime | None
    revoked_by: str | None
    revocation_reason: str | None


def view(token: Token, index: Index, now: float, *, value: str | None = None) -> TokenView:
    status = index.status(token, now)
    revocation = index.revocation_of(token)
    return TokenView(
        token_id=token.id,
        key=token.key,
        token_type=token.type,
        category=token.category,
        value=value,
        masked=token.secret and value == MASK,
        status=status,
        valid=status == "active",
        project=token.project or None,
        origin=token.origin,
        provenance=token.provenance,
        binding_target=token.binding,
        scopes=token.scopes,
        tags=token.tags,
        metadata=token.metadata,
        parent_token_id=token.parent or None,
        use_count=token.use_count,
        remaining_uses=max(token.max_uses - token.use_count, 0) if token.max_uses else None,
        created_at=utc(token.created_at),
        valid_until=None if token.expires_at is None else utc(token.expires_at),
        last_used_at=utc(token.last_used_at) if token.last_used_at else None,
        revoked_at=utc(revocation.at) if revocation else None,
        revoked_by=revocation.by if revocation else None,
        revocation_reason=revocation.reason if revocation else None,
    )
