"""Control tokens in words, for people and for models."""

from typing import Any

from skillmemctl.render.table import ago, print_table, say

Token = dict[str, Any]


def source(token: Token) -> str:
    """Where a token came from. Its origin is the daemon's word, and so comes first."""
    provenance = token["provenance"]
    named = provenance["source"]
    details = [named] if named != token["origin"] else []
    details += [provenance["agent"], provenance["tool"]]
    text = ", ".join(filter(None, details))
    return f"{token['origin']} ({text})" if text else str(token["origin"])


def facts(token: Token) -> dict[str, object]:
    left = token["remaining_uses"]
    found = {
        "Key": token["key"],
        "ID": token["token_id"],
        "Type": f"{token['token_type']} ({token['category']})",
        "Value": token["value"],
        "Binding": token["binding_target"],
        "Scopes": ", ".join(token["scopes"]),
        "Tags": ", ".join(token["tags"]),
        "Project": token["project"] or "global",
        "Source": source(token),
        "Status": token["status"],
        "Valid until": token["valid_until"],
        "Use count": f"{token['use_count']}" + ("" if left is None else f" ({left} left)"),
        "Created": token["created_at"],
    }
    return {name: value for name, value in found.items() if value}


def totals(stats: dict[str, Any]) -> dict[str, object]:
    found: dict[str, object] = {"Tokens": stats["total"]}
    for facet in ("status", "category", "type", "origin"):
        if counts := sorted(stats[f"by_{facet}"].items()):
            found[f"By {facet}"] = ", ".join(f"{name} {count}" for name, count in counts)
    synced = f"last {ago(stats['last_sync'])}, {stats['unsent']} waiting"
    return found | {
        "Uses": stats["uses"],
        "Capture": "on" if stats["capture"] else "off",
        "Sync": synced if stats["sync"] or stats["last_sync"] else "off",
    }


def print_token(token: Token) -> None:
    _print_facts(facts(token))


def print_stats(stats: dict[str, Any]) -> None:
    _print_facts(totals(stats) | {"Vault": stats["vault"], "Its key": stats["key_in"]})


def print_tokens(tokens: list[Token]) -> None:
    print_table(
        ("KEY", "TYPE", "STATUS", "USES", "FOR", "SOURCE"),
        (
            (
                *(token[name] for name in ("key", "token_type", "status", "use_count")),
                "project" if token["project"] else "global",
                source(token),
            )
            for token in tokens
        ),
        right=("USES",),
        empty="No tokens.",
    )


def print_lineage(tokens: list[Token]) -> None:
    print_table(
        ("ID", "STATUS", "STORED", "SOURCE"),
        ((t["token_id"], t["status"], ago(t["created_at"]), source(t)) for t in tokens),
    )


def _print_facts(found: dict[str, object]) -> None:
    width = max(map(len, found))
    for name, value in found.items():
        say(f"{name:<{width}}  {value}")
