"""A token as someone asks to store it, and the checks it must pass."""

from collections.abc import Collection
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from skillmemd.errors import BadRequest
from skillmemd.text import plain
from skillmemd.tokens import kinds
from skillmemd.tokens.record import Provenance

MAX_KEY_LENGTH = 200
MAX_DETAIL_BYTES = 16 * 1024
ID_PREFIX = "urn:token:"
#: A shorter secret is too likely to be part of an innocent word.
_SHORTEST_SCRUBBED = 6


class Draft(Struct, frozen=True, kw_only=True):
    key: str
    value: str
    type: str
    #: Where it differs from the type's own: a URL is an `agent_uri`, but a path.
    category: kinds.Category | None = None
    origin: kinds.Origin = "user"
    provenance: Provenance = Provenance()
    binding: str = ""
    scopes: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    metadata: dict[str, Any] = {}
    expires_at: float | None = None
    max_uses: int | None = None

    def __repr__(self) -> str:
        return f"<Draft of a {self.type}>"


def one_of(what: str, given: str, allowed: Collection[str]) -> str:
    """Accept any case: the spec writes `SKILL_ID` where its tools take `skill_id`."""
    word = given.strip().lower().replace("-", "_")
    if word not in allowed:
        raise BadRequest(f"That is no known {what}. Use one of: {', '.join(allowed)}.")
    return word


def checked(draft: Draft) -> Draft:
    """The draft as it may be stored. Everything but the value gets shown, so none may hold it."""
    key, value = draft.key.strip(), draft.value
    if not 0 < len(key) <= MAX_KEY_LENGTH or plain(key) != key or "\n" in key or "\t" in key:
        raise BadRequest(f"A key is one line of 1 to {MAX_KEY_LENGTH} printable characters.")
    if key.startswith(ID_PREFIX):
        raise BadRequest(f"Only a token's id may begin with {ID_PREFIX}. Choose another key.")
    if not value:
        raise BadRequest("The value is empty. Give the value to store.")
    if len(value.encode()) > kinds.MAX_VALUE_BYTES:
        limit = kinds.MAX_VALUE_BYTES // 1024
        raise BadRequest(f"The value is over {limit} KiB. Keep it in a file, and store the path.")
    details = (draft.provenance, draft.binding, draft.tags, draft.metadata)
    if len(msgspec.json.encode(details)) > MAX_DETAIL_BYTES:
        limit = MAX_DETAIL_BYTES // 1024
        raise BadRequest(f"The binding, tags and metadata are over {limit} KiB. Shorten them.")
    method = one_of("provenance method", draft.provenance.method, kinds.METHODS)
    draft = replace(
        draft,
        key=key,
        type=one_of("token type", draft.type, kinds.TYPES),
        scopes=tuple(dict.fromkeys(one_of("scope", each, kinds.SCOPES) for each in draft.scopes)),
        provenance=replace(draft.provenance, method=method),
    )
    if draft.type not in kinds.SECRET_TYPES:
        return draft
    if scrub(key, value) != key:
        raise BadRequest("The key contains the secret, and keys are shown. Choose another key.")
    return replace(
        draft,
        provenance=replace(draft.provenance, source=scrub(draft.provenance.source, value)),
        binding=scrub(draft.binding, value),
        tags=tuple(scrub(tag, value) for tag in draft.tags),
        metadata=_scrub_json(draft.metadata, value),
    )


def scrub(text: str, secret: str) -> str:
    return text.replace(secret, kinds.MASK) if len(secret) >= _SHORTEST_SCRUBBED else text


def _scrub_json(data: Any, secret: str) -> Any:
    if isinstance(data, dict):
        return {scrub(name, secret): _scrub_json(item, secret) for name, item in data.items()}
    if isinstance(data, list):
        return [_scrub_json(item, secret) for item in data]
    return scrub(data, secret) if isinstance(data, str) else data
