"""The open vault's tokens in memory, with a hash table for each way to look one up."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from skillmemd.core.known_secrets import KnownSecrets
from skillmemd.tokens.kinds import Status
from skillmemd.tokens.record import GLOBAL, Revocation, Token, digest, stem

#: A facet and its value, such as `("tag", "stripe")`.
Label = tuple[str, str]


class Index:
    def __init__(self) -> None:
        self.by_id: dict[str, Token] = {}
        self.captured_in: Counter[str] = Counter()
        self._by_key: dict[tuple[str, str], dict[str, Token]] = {}
        self._by_label: dict[Label, dict[str, Token]] = {}
        self._tombstones: dict[str, dict[str, Token]] = {}
        self._secrets: KnownSecrets | None = None

    def put(self, token: Token) -> None:
        old = self.by_id.get(token.id)
        if token.secret and (old is None or old.value != token.value):
            self._secrets = None
        if old and not old.erased:
            self.captured_in[old.project] -= old.origin == "captured"
            for table, entry in self._entries(old):
                del table[entry][old.id]
                if not table[entry]:
                    del table[entry]
        self.by_id[token.id] = token
        if token.erased:
            self._tombstones.setdefault(token.erased, {})[token.id] = token
            return
        self.captured_in[token.project] += token.origin == "captured"
        for table, entry in self._entries(token):
            table.setdefault(entry, {})[token.id] = token

    def secrets(self) -> KnownSecrets:
        """Past values too: a replaced or revoked one may still work at its provider."""
        if self._secrets is None:
            self._secrets = KnownSecrets(each.value for each in self.by_id.values() if each.secret)
        return self._secrets

    def versions(self, project: str, key: str) -> list[Token]:
        """A key's lineage, ending with the token in force."""
        return sorted(self._by_key.get((project, key), {}).values(), key=lambda token: token.rank)

    def current(self, project: str, key: str) -> Token | None:
        versions = self._by_key.get((project, key), {}).values()
        return max(versions, key=lambda token: token.rank, default=None)

    def resolve(self, key: str, projects: Sequence[str]) -> Token | None:
        """The project's token, else the global one. A captured token hides no stored one."""
        found = filter(None, (self.current(project, key) for project in (*projects, GLOBAL)))
        return min(found, key=lambda token: token.origin == "captured", default=None)

    def labelled(self, facet: str, value: str) -> list[Token]:
        """By `category`, `type`, `tag`, `value`, `revoked` value or `project`."""
        return list(self._by_label.get((facet, value), {}).values())

    def revocation(self, value: str, project: str, key: str) -> Revocation | None:
        """A secret is revoked wherever it turns up; any other value, under its own key."""
        for token in self.labelled("revoked", value):
            if token.secret or (token.project, token.key) == (project, key):
                return token.revocation
        return None

    def revocation_of(self, token: Token) -> Revocation | None:
        """Its own, or that of a copy, which may have been made or erased on another machine."""
        if found := token.revocation or self.revocation(token.value, token.project, token.key):
            return found
        for erased in self._tombstones_of(token.value):
            # Erasing a token and storing its value again is how a user undoes a mistake.
            revocation = erased.revocation if erased.secret else None
            if revocation and (token.origin != "user" or token.created_at < revocation.at):
                return revocation
        return None

    def was_erased(self, value: str, key: str | None = None) -> bool:
        """A secret under any key; another value under `key` alone, if one is given."""
        return any(
            key is None or erased.key in ("", digest(stem(key)))
            for erased in self._tombstones_of(value)
        )

    def status(self, token: Token, now: float) -> Status:
        if self.revocation_of(token):
            return "revoked"
        if self.current(token.project, token.key) is not token:
            return "replaced"
        if token.expires_at is not None and now >= token.expires_at:
            return "expired"
        if token.max_uses is not None and token.use_count >= token.max_uses:
            return "used_up"
        return "active"

    def _tombstones_of(self, value: str) -> Iterable[Token]:
        return self._tombstones.get(digest(value), {}).values() if self._tombstones else ()

    def _entries(self, token: Token) -> Iterator[tuple[dict[Label, dict[str, Token]], Label]]:
        yield self._by_key, (token.project, token.key)
        yield self._by_label, ("project", token.project)
        yield self._by_label, ("category", token.category)
        yield self._by_label, ("type", token.type)
        yield self._by_label, ("value", token.value)
        if token.revocation:
            yield self._by_label, ("revoked", token.value)
        for tag in {tag.lower() for tag in token.tags}:
            yield self._by_label, ("tag", tag)
