"""Control tokens for people."""

from typing import Any

from skillmemctl.render.table import ago, print_table, say
from skillmemd.tokens.wording import Token, facts, source, totals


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
