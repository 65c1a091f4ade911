"""The operations on control tokens."""

from collections import Counter, deque
from dataclasses import dataclass
from importlib.resources import files
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from skillmemd.doctor.check import Check
from skillmemd.durations import DAY, parse_duration
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.part import Clock
from skillmemd.errors import BadRequest
from skillmemd.handlers.operations import Handlers, InFolder, NoArguments, operation
from skillmemd.model import utc
from skillmemd.tokens.capturing import Capturing
from skillmemd.tokens.draft import Draft, one_of
from skillmemd.tokens.errors import InvalidToken, UnknownToken
from skillmemd.tokens.kinds import CATEGORIES, TYPES
from skillmemd.tokens.project_tokens import ProjectTokens
from skillmemd.tokens.record import GLOBAL, Provenance
from skillmemd.tokens.search import best_matches
from skillmemd.tokens.syncing import Syncing
from skillmemd.tokens.vault_access import ProjectJob, VaultAccess
from skillmemd.tokens.vault_worker import Result, require_packages
from skillmemd.tokens.view import TokenView

_LONGEST_LIFE_S = 36_500 * DAY
_ATTEMPTS_KEPT = 64


class Asked(Struct, frozen=True, kw_only=True):
    dir: str | None = None
    #: The MCP server says "agent", and a model has no way to say otherwise.
    by: Literal["user", "agent"] = "user"


class Named(Asked, frozen=True, kw_only=True):
    #: A key, or a token's id.
    key: str


class Store(Named, frozen=True, kw_only=True):
    value: str
    type: str
    everywhere: bool = field(default=False, name="global")
    binding: str = ""
    scopes: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    metadata: dict[str, Any] = {}
    source: str = ""
    method: str = "user_provided"
    agent: str = ""
    session: str = ""
    expires: str = ""
    uses: Annotated[int, Meta(ge=1, le=10**9)] | None = None


class Get(Named, frozen=True, kw_only=True):
    reveal: bool = False
    type: str = ""


class Verify(Named, frozen=True, kw_only=True):
    value: str


class Revoke(Named, frozen=True, kw_only=True):
    reason: str = ""


class Select(Asked, frozen=True, kw_only=True):
    type: str = ""
    category: str = ""
    tag: str = ""
    include_revoked: bool = False


class Search(Select, frozen=True, kw_only=True):
    query: Annotated[str, Meta(max_length=1000)]


class Run(Asked, frozen=True, kw_only=True):
    #: The key for each environment variable.
    variables: dict[str, str]
    #: A name of the caller's choice, with which it can say that the command did not start.
    attempt: Annotated[str, Meta(max_length=64)] = ""


class NotStarted(Struct, frozen=True):
    attempt: str


class Sync(Struct, frozen=True):
    """The caller's SUPABASE_URL and SUPABASE_KEY, which a service does not inherit."""

    url: str = ""
    key: str = ""
    save_key: bool = False


class ImportKey(Struct, frozen=True):
    key: str
    reseal: bool = False
    key_file: bool = False


class Enable(Struct, frozen=True):
    capture: bool | None = None
    key_file: bool = False


@dataclass
class TokenHandlers(Handlers):
    _now: Clock
    _config: Configuring
    _vault: VaultAccess
    _capturing: Capturing
    _syncing: Syncing

    def __post_init__(self) -> None:
        #: The latest runs, each with the ids of its tokens.
        self._attempts: deque[tuple[str, list[str]]] = deque(maxlen=_ATTEMPTS_KEPT)

    async def _in_project(self, folder: str | None, job: ProjectJob[Result]) -> Result:
        """An answer covers the hook calls that came before its question."""
        await self._capturing.caught_up()
        return await self._vault.in_project(folder, job, may_prompt=True)

    async def _change(self, folder: str | None, job: ProjectJob[Result]) -> Result:
        result = await self._in_project(folder, job)
        self._syncing.soon()
        return result

    @operation("tokens_store")
    async def store(self, request: Store) -> TokenView:
        life = parse_duration(request.expires) if request.expires else None
        if life is not None and not 0 < life <= _LONGEST_LIFE_S:
            raise BadRequest("A token's life must be above zero and at most 100 years.")
        draft = Draft(
            key=request.key,
            value=request.value,
            type=request.type,
            origin=request.by,
            provenance=Provenance(
                request.source or request.by, request.method, request.agent, request.session
            ),
            binding=request.binding,
            scopes=request.scopes,
            tags=request.tags,
            metadata=request.metadata,
            expires_at=None if life is None else self._now() + life,
            max_uses=request.uses,
        )

        def job(tokens: ProjectTokens) -> TokenView:
            project = GLOBAL if request.everywhere else tokens.project
            return tokens.view(tokens.store(draft, project))

        return await self._change(request.dir, job)

    @operation("tokens_get")
    async def get(self, request: Get) -> TokenView:
        reveal = (
            self._config.current.tokens.reveal_credentials
            if request.by == "agent"
            else request.reveal
        )
        wanted = request.type and one_of("token type", request.type, TYPES)
        return await self._in_project(
            request.dir, lambda tokens: tokens.get(request.key, reveal=reveal, token_type=wanted)
        )

    @operation("tokens_verify")
    async def verify(self, request: Verify) -> dict[str, bool]:
        def job(tokens: ProjectTokens) -> dict[str, bool]:
            return {"valid": tokens.verify(request.key, request.value)}

        return await self._in_project(request.dir, job)

    @operation("tokens_revoke")
    async def revoke(self, request: Revoke) -> TokenView:
        def job(tokens: ProjectTokens) -> TokenView:
            return tokens.view(tokens.revoke(request.key, by=request.by, reason=request.reason))

        return await self._change(request.dir, job)

    @operation("tokens_lineage")
    async def lineage(self, request: Named) -> list[TokenView]:
        return await self._in_project(
            request.dir, lambda tokens: list(map(tokens.view, tokens.lineage(request.key)))
        )

    @operation("tokens_erase")
    async def erase(self, request: Named) -> dict[str, int]:
        return await self._change(request.dir, lambda tokens: {"erased": tokens.erase(request.key)})

    @operation("tokens_list")
    async def select(self, request: Select) -> list[TokenView]:
        def job(tokens: ProjectTokens) -> list[TokenView]:
            found = tokens.select(_facets(request), include_revoked=request.include_revoked)
            return list(map(tokens.view, found))

        return await self._in_project(request.dir, job)

    @operation("tokens_search")
    async def search(self, request: Search) -> list[TokenView]:
        def job(tokens: ProjectTokens) -> list[TokenView]:
            among = tokens.select(_facets(request), include_revoked=request.include_revoked)
            return list(map(tokens.view, best_matches(request.query, among)))

        return await self._in_project(request.dir, job)

    @operation("tokens_stats")
    async def stats(self, request: InFolder) -> dict[str, object]:
        def job(tokens: ProjectTokens) -> dict[str, object]:
            found = tokens.select({}, include_revoked=True)
            return {
                "total": len(found),
                "by_status": Counter(map(tokens.status, found)),
                "by_category": Counter(token.category for token in found),
                "by_type": Counter(token.type for token in found),
                "by_origin": Counter(token.origin for token in found),
                "uses": sum(token.use_count for token in found),
                "vault": str(tokens.vault.file.path),
                "key_in": tokens.vault.keys.place_of(tokens.vault.key),
                "unsent": len(tokens.vault.unsent),
            }

        counts = await self._in_project(request.dir, job)
        synced = self._syncing.last_success
        return counts | {
            "capture": self._capturing.on,
            "sync": bool(self._syncing.url()),
            "last_sync": utc(synced) if synced else None,
        }

    @operation("tokens_run")
    async def run(self, request: Run) -> dict[str, str]:
        """The values for a command's environment. If one is not valid, no use is counted."""

        def job(tokens: ProjectTokens) -> dict[str, str]:
            found = {}
            for name, key in request.variables.items():
                try:
                    found[name] = tokens.valid(key)
                except UnknownToken:
                    raise UnknownToken(f" for {name}") from None
                if "\0" in found[name].value:
                    raise InvalidToken(
                        f"The value for {name} has a NUL, which no variable can hold."
                    )
            distinct = {token.id: token for token in found.values()}
            tokens.spend(list(distinct.values()))
            if request.attempt:
                self._attempts.append((request.attempt, list(distinct)))
            return {name: token.value for name, token in found.items()}

        return await self._in_project(request.dir, job)

    @operation("tokens_run_failed")
    async def run_failed(self, request: NotStarted) -> dict[str, bool]:
        """Give back the uses of a command that did not start, once."""

        def job(tokens: ProjectTokens) -> dict[str, bool]:
            attempt = next((each for each in self._attempts if each[0] == request.attempt), None)
            if attempt:
                self._attempts.remove(attempt)
                tokens.refund(attempt[1])
            return {"refunded": attempt is not None}

        return await self._vault.in_project(None, job)

    @operation("tokens_check")
    async def check(self, request: NoArguments) -> Check:
        return await self._vault.check()

    @operation("tokens_sync")
    async def sync(self, request: Sync) -> dict[str, int]:
        await self._in_project(None, lambda tokens: None)
        done = await self._syncing.sync(url=request.url, key=request.key)
        if request.save_key and request.key:
            await self._vault.use(
                lambda vault: vault.keys.keep_server_key(request.key.strip()), may_prompt=True
            )
        return {"pulled": done.pulled, "pushed": done.pushed}

    @operation("tokens_sql")
    async def sql(self, request: NoArguments) -> str:
        return files("skillmemd.tokens").joinpath("schema.sql").read_text(encoding="utf-8")

    @operation("tokens_key_export")
    async def key_export(self, request: NoArguments) -> dict[str, str]:
        return {"key": await self._vault.worker.export_key()}

    @operation("tokens_key_import")
    async def key_import(self, request: ImportKey) -> dict[str, str]:
        await self._vault.worker.import_key(
            request.key, reseal=request.reseal, to_file=request.key_file
        )
        key_id = await self._vault.use(lambda vault: vault.key.id, may_prompt=True)
        self._syncing.try_again()
        return {"key_id": key_id}

    @operation("tokens_enable")
    async def enable(self, request: Enable) -> dict[str, bool]:
        require_packages("cryptography", "keyring", *["kingfisher_sdk"] * bool(request.capture))
        capture = {} if request.capture is None else {"auto_persist_enabled": request.capture}
        if request.key_file:
            await self._vault.put_key_in_file()
        switches = await self._switch({"enabled": True, **capture})
        await self._vault.use(lambda vault: None, may_prompt=True)
        return switches

    @operation("tokens_disable")
    async def disable(self, request: NoArguments) -> dict[str, bool]:
        return await self._switch({"enabled": False})

    async def _switch(self, keys: dict[str, bool]) -> dict[str, bool]:
        await self._config.edit({("tokens", key): on for key, on in keys.items()})
        settings = self._config.current.tokens
        capture = settings.enabled and settings.auto_persist_enabled
        return {"enabled": settings.enabled, "capture": capture}


def _facets(request: Select) -> dict[str, str]:
    facets = {
        "type": request.type and one_of("token type", request.type, TYPES),
        "category": request.category and one_of("category", request.category, CATEGORIES),
        "tag": request.tag.lower(),
    }
    return {facet: value for facet, value in facets.items() if value}
