"""Finding the credentials to store: by the shared rules, and by a scanner's many more formats."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path

# Only the offline scanner is used. The package's validators and revokers contact providers.
from kingfisher_sdk import Rules, Scanner

from skillmemd.core.lookalikes import is_identifier, is_placeholder, is_textbook
from skillmemd.core.secret_rules import Candidate, by_explanation, by_format, by_label, by_nearness

#: For each rule in one text. Weighing them is the slow part, and a text can be nothing else.
MAX_CANDIDATES = 20_000
_PUBLIC_RULE = re.compile(r"-id$|-pub(?:lic)?-")


class CredentialFinder:
    def __init__(self, cache: Path) -> None:
        self._scanner = Scanner(Rules(cache_dir=cache), base64=False)

    def find(self, text: str, *, typed: bool) -> list[Candidate]:
        """In order and without overlaps. The more exact kind of rule decides a value's extent."""
        shaped, named = (
            [
                each
                for each in rules(text, MAX_CANDIDATES)
                if each.exact and (typed or not is_textbook(text[each.start : each.end]))
            ]
            for rules in (by_format, by_label)
        )
        names = {credential.start: credential.name for credential in reversed(named)}
        kept: list[Candidate] = []
        for found in (
            *(credential for credential in shaped if credential.vendor),
            *self._by_scanner(text),
            *(credential for credential in shaped if not credential.vendor),
            *named,
            *by_nearness(text, MAX_CANDIDATES),
            *(by_explanation(text, MAX_CANDIDATES) if typed else ()),
        ):
            place = bisect_left(kept, (found.end,))
            if not place or kept[place - 1].end <= found.start:
                kept.insert(place, found._replace(name=names.get(found.start, "")))
        return kept

    def _by_scanner(self, text: str) -> Iterator[Candidate]:
        # One byte for each character, so that its offsets are ours; without NULs, which it
        # would take for UTF-16.
        for finding in self._scanner.scan(text.encode("ascii", "replace").replace(b"\0", b" ")):
            rule = re.sub(r"^\w+\.(?:secrets/)?", "", finding.rule_id)
            start, end = finding.location["start_offset"], finding.location["end_offset"]
            value = text[start:end]
            usable = finding.visible and value == finding.secret and not _PUBLIC_RULE.search(rule)
            # Of a connection string we keep the password, which another rule finds.
            if usable and not (is_placeholder(value) or is_identifier(value) or "://" in value):
                vendor = re.split(r"[-.]|api|access", rule)[0]
                if vendor not in ("", "generic", "curl") and len(value) >= 16:
                    type_ = "oauth" if "oauth" in rule else "api_key"
                    yield Candidate(start, end, rule, type=type_, vendor=vendor)
