"""The token tools, through the real MCP server and the official client."""

import re
from contextlib import asynccontextmanager

import pytest
from mcp import Client, StdioServerParameters

from tests.support.home import BIN
from tests.tokens.fakes import fake
from tests.tokens.vaults import keys, with_tokens

SECRET, OTHER = fake("openai", 1), fake("openai", 2)
TOOLS = {
    *(f"{verb}_control_token" for verb in ("store", "get", "verify", "revoke")),
    *("get_token_lineage", "list_tokens_by_type", "search_memory", "memory_stats"),
}


@pytest.fixture
def anyio_backend():
    return "asyncio"


@asynccontextmanager
async def connected(home, cwd):
    server = StdioServerParameters(
        command=str(BIN / "skillmemctl"), args=["mcp"], env=home.env, cwd=cwd
    )
    async with Client(server) as client:

        async def ask(tool, *, error=False, **arguments):
            result = await client.call_tool(tool, arguments)
            assert bool(result.is_error) == error, result.content
            return result.content[0].text

        yield client, ask


@pytest.mark.anyio
async def test_the_eight_tools(home):
    with_tokens(home).start()
    shop = home.add_project("shop")
    key = {"key": "openai", "token_type": "api_key", "binding_target": "api.openai.com"}
    async with connected(home, shop) as (client, ask):
        assert {tool.name for tool in (await client.list_tools()).tools} >= TOOLS
        await ask("store_control_token", value=OTHER, provenance_source="user", **key)
        stored = await ask("store_control_token", value=SECRET, metadata={"tags": ["llm"]}, **key)
        token_id = re.search(r"urn:token:api_key:\w+", stored)[0]
        docs = {"key": "docs", "value": "/srv/handbook", "binding_target": "", "global": True}
        await ask("store_control_token", token_type="FILE_PATH", **docs)
        await ask("store_control_token", token_type="nonsense", error=True, **docs)
        assert keys(home) == ["docs"]

        assert "/srv/handbook" in await ask("get_control_token", key="docs")
        await ask("get_control_token", key="openai", reveal=True, by="user", error=True)
        masked = await ask("get_control_token", key="openai")
        assert "tokens run" in masked
        lineage = await ask("get_token_lineage", token_id=token_id)
        assert "oldest first: 2" in lineage and "source agent (user" in lineage
        listed = await ask("list_tokens_by_type", category="CREDENTIAL")
        assert token_id in listed and "docs" not in listed
        assert token_id in await ask("search_memory", query="llm")
        assert "Tokens: 2" in await ask("memory_stats")
        assert not any(SECRET in text for text in (stored, masked, lineage, listed))
        home.configure({"tokens.reveal_credentials": True})
        assert SECRET in await ask("get_control_token", key="openai", token_type="api_key")

        assert "passed" in await ask("verify_control_token", key="openai", value=SECRET)
        await ask("revoke_control_token", token_id="urn:token:api_key:0", error=True)
        await ask("revoke_control_token", token_id=token_id, reason="leaked")
        for name in ("openai", "nothing"):
            assert "failed" in await ask("verify_control_token", key=name, value=SECRET)
        assert "revoked" in await ask("get_control_token", key="openai")
        assert "not found" in await ask("get_control_token", key="nothing")
        assert "found: 0" in await ask("list_tokens_by_type", token_type="api_key")
        assert "revoked" in await ask("list_tokens_by_type", include_revoked=True)

        (home.paths.data / "tokens/vault.db").write_bytes(b"")
        assert "damaged" in await ask("get_control_token", key="docs", error=True)
        await ask("verify_control_token", key="docs", value="/srv/handbook", error=True)
        home.stop()
        assert "not running" in await ask("get_control_token", key="docs", error=True)


@pytest.mark.anyio
async def test_no_tool_is_listed_while_tokens_are_off(home):
    async with connected(home.start(), home.path) as (client, _):
        assert not TOOLS & {tool.name for tool in (await client.list_tools()).tools}
