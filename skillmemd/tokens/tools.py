"""The MCP tools for control tokens."""

from collections.abc import Awaitable, Callable
from typing import Any

from skillmemd.errors import SkillmemError
from skillmemd.mcp_tool import Caller, Tool
from skillmemd.text import plain
from skillmemd.tokens.errors import InvalidToken, UnknownToken
from skillmemd.tokens.kinds import CATEGORIES, METHODS, SCOPES, TYPES
from skillmemd.tokens.wording import Token, facts, source, totals

MAX_ROWS = 100
Arguments = dict[str, Any]


async def _ask(op: str, caller: Caller, **arguments: object) -> Any:
    return await caller.ask(f"tokens_{op}", dir=caller.dir or None, by="agent", **arguments)


async def _store(caller: Caller, given: Arguments) -> str:
    metadata = given.get("metadata") or {}
    tags = metadata.get("tags")
    token = await _ask(
        "store",
        caller,
        key=given["key"],
        value=given["value"],
        type=given["token_type"],
        binding=given["binding_target"],
        scopes=given.get("scopes"),
        source=given.get("provenance_source"),
        method=given.get("provenance_method"),
        metadata=metadata,
        tags=list(map(str, tags)) if isinstance(tags, list) else None,
        agent=caller.agent,
        session=caller.session,
        expires=given.get("expires_in"),
        uses=given.get("max_uses"),
        **{"global": given.get("global")},
    )
    return _block("Token stored", facts(token))


async def _get(caller: Caller, given: Arguments) -> str:
    try:
        token = await _ask("get", caller, key=given["key"], type=given.get("token_type"))
    except SkillmemError as error:
        if error.code == InvalidToken.code:
            return f"No valid token found. {error}"
        return _unless_unknown(error, "Token not found. search_memory finds keys.")
    text = _block("Token found", facts(token))
    if token["masked"]:
        text += (
            "\n\nThe value is masked. Hand it to a command with "
            "`skillmemctl tokens run NAME=KEY -- COMMAND`, which sets the variable NAME."
        )
    return text


async def _verify(caller: Caller, given: Arguments) -> str:
    try:
        checked = await _ask("verify", caller, key=given["key"], value=given["value"])
    except SkillmemError as error:
        return _unless_unknown(error, "Verification failed.")
    return "Verification passed." if checked["valid"] else "Verification failed."


async def _revoke(caller: Caller, given: Arguments) -> str:
    token = await _ask("revoke", caller, key=given["token_id"], reason=given.get("reason"))
    return f"Token revoked: {token['token_id']}"


async def _lineage(caller: Caller, given: Arguments) -> str:
    try:
        chain = await _ask("lineage", caller, key=given["token_id"])
    except SkillmemError as error:
        return _unless_unknown(error, "Token not found.")
    rows = (
        f"{place}. {token['token_id']}: {token['token_type']}, {token['status']}, "
        f"source {source(token)}, method {token['provenance']['method']}"
        for place, token in list(enumerate(chain, 1))[-MAX_ROWS:]
    )
    return plain("\n".join([f"Tokens in the lineage, oldest first: {len(chain)}", *rows]))


async def _list(caller: Caller, given: Arguments) -> str:
    filters = {"type": given.get("token_type"), "category": given.get("category")}
    return _rows(
        await _ask("list", caller, include_revoked=given.get("include_revoked"), **filters)
    )


async def _search(caller: Caller, given: Arguments) -> str:
    filters = {"category": given.get("category"), "tag": given.get("tag")}
    return _rows(await _ask("search", caller, query=given["query"], **filters))


async def _stats(caller: Caller, given: Arguments) -> str:
    return _block("Memory stats", totals(await _ask("stats", caller)))


def _unless_unknown(error: SkillmemError, answer: str) -> str:
    """A missing token is an answer. A vault that does not open must stay an error."""
    if error.code != UnknownToken.code:
        raise error
    return answer


def _block(title: str, found: dict[str, object]) -> str:
    return plain("\n".join([f"**{title}**", *(f"- {name}: {it}" for name, it in found.items())]))


def _rows(tokens: list[Token]) -> str:
    lines = [f"Tokens found: {len(tokens)}"]
    for token in tokens[:MAX_ROWS]:
        binding = f", binding {token['binding_target']}" if token["binding_target"] else ""
        lines.append(
            f"- {token['key']} ({token['status']}): {token['token_id']}{binding}, "
            f"uses {token['use_count']}, source {source(token)}"
        )
    if len(tokens) > MAX_ROWS:
        lines.append(f"{len(tokens) - MAX_ROWS} more are left out. Narrow it with search_memory.")
    return plain("\n".join(lines))


def _tool(
    name: str,
    description: str,
    run: Callable[[Caller, Arguments], Awaitable[str]],
    required: Arguments,
    optional: Arguments,
) -> Tool:
    schema = {"type": "object", "properties": required | optional, "required": list(required)}
    return Tool(name, description, schema, run, read_only=run in (_lineage, _list, _search, _stats))


def _text(description: str = "") -> Arguments:
    return {"type": "string", **({"description": description} if description else {})}


_FLAG = {"type": "boolean"}
# In descriptions and not enums: the daemon takes any case, as in the spec's `SKILL_ID`.
_CATEGORY = _text(", ".join(CATEGORIES))

TOOLS = [
    _tool(
        "store_control_token",
        "Keep a key, binding, identity, path or setting that must outlive this session.",
        _store,
        {
            "key": _text("Name to find it by, such as stripe:api_key"),
            "value": _text(),
            "token_type": _text(", ".join(TYPES)),
            "binding_target": _text("What it unlocks or is bound to"),
        },
        {
            "scopes": {"type": "array", "items": _text(", ".join(SCOPES))},
            "provenance_source": _text(),
            "provenance_method": _text(", ".join(METHODS)),
            "metadata": {"type": "object", "description": 'May hold "tags", a list'},
            "global": _FLAG | {"description": "For every project"},
            "expires_in": _text("Such as 90m or 7d"),
            "max_uses": {"type": "integer"},
        },
    ),
    _tool(
        "get_control_token",
        "Get a token by key. A credential's value is masked.",
        _get,
        {"key": _text()},
        {"token_type": _text()},
    ),
    _tool(
        "verify_control_token",
        "Check that a value is the valid one for a key.",
        _verify,
        {"key": _text(), "value": _text()},
        {},
    ),
    _tool(
        "revoke_control_token",
        "Revoke a token for good.",
        _revoke,
        {"token_id": _text()},
        {"reason": _text()},
    ),
    _tool(
        "get_token_lineage",
        "Show where a token and those before it came from.",
        _lineage,
        {"token_id": _text()},
        {},
    ),
    _tool(
        "list_tokens_by_type",
        'List stored tokens, all or by type or category. For "show skill activations": skill_id.',
        _list,
        {},
        {"token_type": _text(), "category": _CATEGORY, "include_revoked": _FLAG},
    ),
    _tool(
        "search_memory",
        'Search stored tokens. For "search memory for X" and "find credentials for X".',
        _search,
        {"query": _text()},
        {"category": _CATEGORY, "tag": _text()},
    ),
    _tool("memory_stats", 'Count the stored tokens. For "memory stats".', _stats, {}, {}),
]
