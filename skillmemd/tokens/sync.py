"""Bring the vault and the server's table to the same state. Revocation wins any conflict."""

from collections.abc import Callable, Sequence
from functools import cache, partial

from msgspec import Struct

from skillmemd.errors import check_version
from skillmemd.tokens.cipher import BrokenSeal, VaultKey
from skillmemd.tokens.errors import CARRY_KEY, KeyLost, SyncFailed, WrongKey
from skillmemd.tokens.record import Token, merge
from skillmemd.tokens.supabase import PAGE_ROWS, TABLE, ServerRow, Supabase
from skillmemd.tokens.vault import Vault
from skillmemd.tokens.vault_worker import VaultWorker

FORMAT_VERSION = 1


class Synced(Struct):
    pulled: int = 0
    pushed: int = 0
    #: The last revision read. A sync that starts there reads only what has changed since.
    revision: int = 0


async def sync(worker: VaultWorker, server: Supabase, *, after: int = 0) -> Synced:
    """Pull, then push. From revision 0 it also sends whatever the server lacks."""
    done = Synced(revision=after)
    on_server: set[str] = set()
    while rows := await server.page_after(done.revision):
        done.pulled += await worker.use(partial(_absorb, rows=rows))
        done.revision = max(row.revision for row in rows)
        on_server.update(row.token_id for row in rows)

    def due(vault: Vault) -> list[str]:
        missing = vault.index.by_id.keys() - on_server if after == 0 else set()
        return sorted(vault.unsent | missing)

    ids = await worker.use(due)
    for start in range(0, len(ids), PAGE_ROWS):
        tokens, rows = await worker.use(partial(_outgoing, ids=ids[start : start + PAGE_ROWS]))
        await server.upsert(rows)
        await worker.use(partial(_mark_sent, tokens=tokens))
        done.pushed += len(tokens)
    return done


def _absorb(vault: Vault, rows: Sequence[ServerRow]) -> int:
    """Merge one page. What we know and the server does not goes back in the queue."""
    agreed, ahead, changed = [], [], 0
    key_named = cache(partial(_key_named, vault))
    for row in rows:
        theirs = _unseal(key_named, row)
        ours = vault.index.by_id.get(theirs.id)
        merged = merge(ours, theirs) if ours else theirs
        changed += merged != ours
        if merged != theirs or row.key_id != vault.key.id:
            ahead.append(merged)
        elif merged != ours or merged.id in vault.unsent:
            agreed.append(merged)
    vault.save(ahead, sent=agreed)
    return changed


def _key_named(vault: Vault, key_id: str) -> VaultKey:
    """The vault's key, or one with which this machine sent rows before it imported another."""
    try:
        return vault.key if key_id == vault.key.id else vault.keys.find(key_id)
    except (KeyLost, WrongKey):
        raise WrongKey(
            f"Wrong key: the server holds tokens that were not sealed with this machine's key "
            f"({vault.key.id}). Nothing was sent or overwritten. {CARRY_KEY}"
        ) from None


def _unseal(key_named: Callable[[str], VaultKey], row: ServerRow) -> Token:
    check_version(f"The server's table {TABLE}", row.format, FORMAT_VERSION)
    try:
        return key_named(row.key_id).unseal(row.token_id, row.sealed)
    except BrokenSeal:
        raise SyncFailed(
            f"The row with revision {row.revision} of the server's table {TABLE} is damaged. "
            "Nothing was sent. Delete that row in the SQL editor and sync again: "
            "a machine that has the token will send it anew.",
            code="server_damaged",
        ) from None


def _outgoing(vault: Vault, ids: Sequence[str]) -> tuple[list[Token], list[ServerRow]]:
    tokens = [token for token_id in ids if (token := vault.index.by_id.get(token_id))]
    return tokens, [_server_row(vault.key, token) for token in tokens]


def _server_row(key: VaultKey, token: Token) -> ServerRow:
    return ServerRow(
        token_id=token.id,
        format=FORMAT_VERSION,
        key_id=key.id,
        key_hash=key.blind("key", token.project, token.key),
        token_type=token.type,
        category=token.category,
        tag_hashes=[key.blind("tag", tag.lower()) for tag in token.tags],
        parent_token_id=token.parent or None,
        standing=2 if token.erased else 1 if token.revocation else 0,
        sealed=key.seal(token),
    )


def _mark_sent(vault: Vault, tokens: Sequence[Token]) -> None:
    # One that changed while the request was out stays in the queue.
    vault.save(sent=[token for token in tokens if vault.index.by_id.get(token.id) == token])
