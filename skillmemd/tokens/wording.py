"""Control tokens in words, for people and for models."""

import time
from datetime import datetime
from typing import Any

from skillmemd.durations import spoken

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
    last = "never"
    if at := stats["last_sync"]:
        last = f"{spoken(time.time() - datetime.fromisoformat(at).timestamp())} ago"
    synced = f"last {last}, {stats['unsent']} waiting"
    return found | {
        "Uses": stats["uses"],
        "Capture": "on" if stats["capture"] else "off",
        "Sync": synced if stats["sync"] or stats["last_sync"] else "off",
    }
