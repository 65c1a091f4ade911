"""The table of sealed tokens on Supabase, reached through PostgREST."""

import re
from collections.abc import Sequence
from typing import Any

import httpx
import msgspec
from msgspec import Struct

from skillmemd.json_text import decode_json
from skillmemd.text import one_line
from skillmemd.tokens.errors import ServerUnreachable, SyncFailed

TABLE = "skillmem_tokens"
PAGE_ROWS = 500
TIMEOUT_S = 15.0
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_KEPT = "Your tokens are safe on this machine, and changes wait for the next sync."
_RUN_SQL = "Run what `skillmemctl tokens sql` prints in the project's SQL editor."


class ServerRow(Struct, frozen=True, kw_only=True):
    token_id: str
    format: int
    key_id: str
    key_hash: str
    token_type: str
    category: str
    tag_hashes: list[str]
    parent_token_id: str | None
    standing: int
    sealed: bytes
    #: Set by the server at every write.
    revision: int = 0


class Supabase:
    def __init__(self, url: str, key: str) -> None:
        address = _checked_address(url)
        if not (key.isascii() and key.isprintable()) or " " in key:
            raise SyncFailed("The Supabase key has characters that no key has. Copy it again.")
        if key.startswith("sb_publishable_"):
            raise SyncFailed("That is Supabase's publishable key. Sync needs the secret key.")
        self.host = address.host
        headers = {"apikey": key, "User-Agent": "skillmem"}
        # The newer keys are not JWTs, and are refused as bearer tokens.
        if not key.startswith("sb_"):
            headers["Authorization"] = f"Bearer {key}"
        base = address.path.rstrip("/").removesuffix("/rest/v1")
        self._table = address.copy_with(path=f"{base}/rest/v1/{TABLE}", query=None)
        try:
            self._http = httpx.AsyncClient(
                headers=headers, timeout=TIMEOUT_S, trust_env=self.host not in _LOOPBACK
            )
        except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:
            # Its message would repeat the proxy's address, which may hold a password.
            raise SyncFailed(
                f"The daemon's proxy or certificate settings are unusable ({type(error).__name__})"
                ". Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE where it is started; a SOCKS "
                f"proxy needs the package socksio. {_KEPT}"
            ) from None

    async def aclose(self) -> None:
        await self._http.aclose()

    async def page_after(self, revision: int) -> list[ServerRow]:
        """The next rows. A project may cap a page, so only an empty one is the last."""
        query = {"revision": f"gt.{revision}", "order": "revision.asc", "limit": PAGE_ROWS}
        response = await self._request("GET", params=query)
        try:
            rows = decode_json(response.content, list[ServerRow], strict=True)
        except ValueError:
            rows = None
        if rows is None or any(row.revision <= revision for row in rows):
            raise SyncFailed(
                f"{self.host} did not answer with skillmem's table. Check supabase_url. {_KEPT}"
            )
        return rows

    async def upsert(self, rows: Sequence[ServerRow]) -> None:
        headers = {"Content-Type": "application/json", "Prefer": "resolution=merge-duplicates"}
        await self._request("POST", content=msgspec.json.encode(rows), headers=headers)

    async def _request(self, method: str, **options: Any) -> httpx.Response:
        try:
            response = await self._http.request(method, self._table, **options)
        except httpx.HTTPError as error:
            raise ServerUnreachable(
                f"Cannot reach the server {self.host} ({type(error).__name__}). "
                f"Check the network and supabase_url. {_KEPT}"
            ) from None
        if not response.is_success:
            raise self._refusal(response)
        return response

    def _refusal(self, response: httpx.Response) -> SyncFailed:
        # The body's message and details can repeat a row, so only its code is passed on.
        try:
            code = one_line(str(response.json()["code"]), 12)
        except (ValueError, KeyError, TypeError):
            code = ""
        status = response.status_code
        answer = f"{self.host} answered {status}" + (f" ({code})" if code else "")
        if status >= 500 or status in (408, 429):
            return ServerUnreachable(f"The server is unavailable: {answer}. Try later. {_KEPT}")
        if code in ("PGRST205", "PGRST204", "42P01", "42703"):
            advice = f"the table {TABLE} or one of its columns is missing. {_RUN_SQL}"
        elif status in (401, 403):
            advice = "it refuses the key. Set SUPABASE_KEY to the project's secret key."
        else:
            advice = "check that supabase_url is the project's URL."
        return SyncFailed(f"{answer}: {advice} {_KEPT}")


def _checked_address(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url.strip())
        secure = address.scheme == "https" or (address.scheme, address.host) in (
            ("http", host) for host in _LOOPBACK
        )
        is_host = re.fullmatch(r"[\w.:-]+", address.host)
        if secure and is_host and not address.userinfo and (address.port or 0) < 2**16:
            return address
    except (httpx.InvalidURL, ValueError):
        pass
    raise SyncFailed(
        "supabase_url must be the project's https:// address, such as "
        "https://PROJECT.supabase.co. Plain http would expose the key."
    )
