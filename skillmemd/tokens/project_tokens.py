"""What one project may see and do in the vault, at one moment."""

import hmac
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import asdict, replace

from skillmemd.text import one_line
from skillmemd.tokens.draft import Draft, checked, scrub
from skillmemd.tokens.errors import InvalidToken, UnknownToken
from skillmemd.tokens.kinds import CATEGORY_OF, MASK, Status
from skillmemd.tokens.record import GLOBAL, Revocation, Token, digest
from skillmemd.tokens.view import TokenView, view

if TYPE_CHECKING:
    from skillmemd.tokens.vault import Vault

_WHY_NOT: dict[Status, str] = {
    "revoked": "was revoked",
    "expired": "has expired",
    "used_up": "has no uses left",
    "replaced": "was replaced by a newer one",
}


class ProjectTokens:
    def __init__(self, vault: "Vault", projects: Sequence[str], now: float) -> None:
        """`projects` are the names under which this project's tokens may be filed, best first."""
        self.vault = vault
        self.index = vault.index
        self.projects = tuple(dict.fromkeys(projects))
        self.now = now

    @property
    def project(self) -> str:
        """Where its new tokens are filed."""
        return self.projects[0] if self.projects else GLOBAL

    def sees(self, token: Token) -> bool:
        return not token.erased and (token.project == GLOBAL or token.project in self.projects)

    def status(self, token: Token) -> Status:
        return self.index.status(token, self.now)

    def view(self, token: Token, value: str | None = None) -> TokenView:
        return view(token, self.index, self.now, value=value)

    def find(self, name: str) -> Token:
        """By key or by id."""
        token = self.index.by_id.get(name.strip()) or self.resolve(name.strip())
        if token is None or not self.sees(token):
            raise UnknownToken
        return token

    def resolve(self, key: str) -> Token | None:
        return self.index.resolve(key, self.projects)

    def store(self, draft: Draft, project: str) -> Token:
        token = self.prepare(draft, project)
        self.vault.save([token])
        return token

    def prepare(self, draft: Draft, project: str) -> Token:
        """The token that storing `draft` makes: the key's next, or its present one edited."""
        draft = checked(draft)
        if project != GLOBAL:
            # A repository's identity changes when it gets a remote. Its lineages stay whole.
            filed = (name for name in self.projects if self.index.current(name, draft.key))
            project = next(filed, project)
        if self.index.revocation(draft.value, project, draft.key):
            raise InvalidToken(
                "That value was revoked, and stays revoked. Store a new value; or, if revoking "
                "it was a mistake, `skillmemctl tokens erase` the revoked token first."
            )
        if draft.origin == "agent" and self.index.was_erased(draft.value, draft.key):
            raise InvalidToken(
                "The user erased that value. Only `skillmemctl tokens store` takes it again."
            )
        old = self.index.current(project, draft.key)
        same = old and (old.value, old.type) == (draft.value, draft.type)
        if old and same and not self.index.revocation_of(old):
            return _edited(old, draft)
        lineage = self.index.versions(project, draft.key)
        category = draft.category or CATEGORY_OF[draft.type]
        return Token(
            **asdict(replace(draft, category=category, scopes=draft.scopes or ("read",))),
            id=f"urn:token:{draft.type}:{os.urandom(8).hex()}",
            project=project,
            parent=old.id if old else "",
            generation=max((token.generation + 1 for token in lineage), default=0),
            created_at=self.now,
        )

    def get(self, name: str, *, reveal: bool, token_type: str = "") -> TokenView:
        token = self.valid(name)
        if token_type and token.type != token_type:
            raise InvalidToken(f"{token.key} is of type {token.type}, not {token_type}.")
        if token.secret and not reveal:
            return self.view(token, MASK)
        (used,) = self.spend([token])
        return self.view(used, used.value)

    def valid(self, name: str) -> Token:
        token = self.find(name)
        if (status := self.status(token)) != "active":
            raise InvalidToken(
                f"The value of {token.key} {_WHY_NOT[status]}. Store a new one under that key."
            )
        return token

    def spend(self, tokens: Sequence[Token]) -> list[Token]:
        """Count one use of each, before its value is handed out."""
        machine = self.vault.machine
        used = [
            replace(
                token,
                uses=token.uses | {machine: token.uses.get(machine, 0) + 1},
                last_used_at=self.now,
            )
            for token in tokens
        ]
        self.vault.save(used)
        return used

    def refund(self, token_ids: Sequence[str]) -> None:
        """Take back one use of each. One that a sync has already sent comes back with the next."""
        machine = self.vault.machine
        self.vault.save(
            replace(token, uses=token.uses | {machine: token.uses[machine] - 1})
            for token in map(self.index.by_id.get, token_ids)
            if token and token.uses.get(machine)
        )

    def verify(self, name: str, value: str) -> bool:
        token = self.find(name)
        same = hmac.compare_digest(digest(token.value), digest(value))
        return same and self.status(token) == "active"

    def revoke(self, name: str, *, by: str, reason: str = "") -> Token:
        token = self.find(name)
        if token.secret:
            reason = scrub(reason, token.value)
        revocation = Revocation(self.now, by, one_line(reason, 500))
        copies = self.index.labelled("value", token.value) if token.secret else [token]
        self.vault.save(
            replace(copy, revocation=revocation) for copy in copies if not copy.revocation
        )
        return self.index.by_id[token.id]

    def lineage(self, name: str) -> list[Token]:
        """From the key's first token to this one."""
        token = self.find(name)
        versions = self.index.versions(token.project, token.key)
        return versions[: versions.index(token) + 1]

    def erase(self, name: str) -> int:
        """Destroy a key's whole lineage; erasing the newest alone would revive the one before."""
        token = self.find(name)
        versions = self.index.versions(token.project, token.key)
        self.vault.save(version.tombstone() for version in versions)
        return len(versions)

    def select(self, facets: Mapping[str, str], *, include_revoked: bool = False) -> list[Token]:
        """The keys in force, by `type`, `category` and `tag`, in the order of their keys."""
        wanted = [self.index.labelled(facet, value) for facet, value in facets.items()]
        here = (self.index.labelled("project", name) for name in {*self.projects, GLOBAL})
        found, *others = sorted(wanted, key=len) or [[token for part in here for token in part]]
        for other in others:
            ids = {token.id for token in other}
            found = [token for token in found if token.id in ids]
        left_out = ("replaced",) if include_revoked else ("replaced", "revoked")
        shown = (t for t in found if self.sees(t) and self.status(t) not in left_out)
        return sorted(shown, key=lambda token: (token.key, token.rank))


def _edited(old: Token, draft: Draft) -> Token:
    """Storing the same value again keeps its id, its uses, and whatever is not given anew."""
    claimed = old.origin != "user" and draft.origin != "captured"
    return replace(
        old,
        edition=old.edition + 1,
        origin=draft.origin if claimed else old.origin,
        binding=draft.binding or old.binding,
        scopes=draft.scopes or old.scopes,
        tags=tuple(dict.fromkeys((*old.tags, *draft.tags))),
        metadata=old.metadata | draft.metadata,
        expires_at=old.expires_at if draft.expires_at is None else draft.expires_at,
        max_uses=draft.max_uses or old.max_uses,
    )
