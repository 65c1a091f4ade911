"""Keeping what the evaluator found. The text may be hostile, so a find displaces nothing."""

import os
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from skillmemd.errors import BadRequest, SkillmemError
from skillmemd.model import utc
from skillmemd.tokens.draft import Draft
from skillmemd.tokens.evaluator.finding import SKILL_FOLDER, Finding
from skillmemd.tokens.project_tokens import ProjectTokens
from skillmemd.tokens.record import Provenance, Token, stem

#: In one project, so that a flood of text cannot fill the disk.
MAX_CAPTURED = 10_000


def capture(tokens: ProjectTokens, found: Iterable[Finding], provenance: Provenance) -> list[str]:
    """Store the new ones. Gives the ids of those that the vault already had."""
    index, seen_again = tokens.index, []
    new: dict[str, Token] = {}
    for finding in found:
        known = index.labelled("value", finding.value)
        is_setting = finding.named and finding.category == "configuration"
        erased = index.was_erased(finding.value, finding.key if is_setting else None)
        if erased or _is_barred(finding, known, tokens):
            continue
        if same := [token.id for token in known if _stands_for(token, finding, tokens)]:
            seen_again += same
        elif key := _key_for(finding, tokens, new, provenance):
            try:
                new[key] = tokens.prepare(_draft(key, finding, provenance), tokens.project)
            except BadRequest:
                continue
    if new and index.captured_in[tokens.project] >= MAX_CAPTURED:
        raise SkillmemError(
            f"{tokens.project or 'The vault'} has {MAX_CAPTURED} captured tokens, so no more are "
            "kept. Make room with `skillmemctl tokens erase`."
        )
    tokens.vault.save(new.values())
    return seen_again


def consolidate(tokens: ProjectTokens, sightings: Mapping[str, int]) -> None:
    """Add a session's repeat sightings to their tokens in one write, in place of one each."""
    changed = []
    for token_id, count in sightings.items():
        token = tokens.index.by_id.get(token_id)
        if token and token.origin == "captured" and not token.erased:
            tally = {
                "times_seen": token.metadata.get("times_seen", 1) + count,
                "last_seen": utc(tokens.now).isoformat(),
            }
            changed.append(
                replace(token, metadata=token.metadata | tally, edition=token.edition + 1)
            )
    tokens.vault.save(changed)


def _is_barred(finding: Finding, known: Iterable[Token], tokens: ProjectTokens) -> bool:
    """Whether it was revoked, or is a secret that this finding would leave unmasked."""
    for token in known:
        if token.secret and (token.revocation or finding.category != "credential"):
            return True
        same_thing = not finding.named or stem(token.key) == finding.key
        if token.revocation and tokens.sees(token) and same_thing:
            return True
    return False


def _stands_for(token: Token, finding: Finding, tokens: ProjectTokens) -> bool:
    if not tokens.sees(token):
        return False
    if finding.category == "credential":
        return token.secret
    # Two settings may well have one value, and a setting may go back to an earlier one.
    if finding.named and finding.type != "skill_id":
        return stem(token.key) == finding.key and tokens.status(token) != "replaced"
    return token.category == finding.category and finding.binding in ("", token.binding)


def _key_for(
    finding: Finding, tokens: ProjectTokens, new: Mapping[str, Token], provenance: Provenance
) -> str | None:
    """The finding's own key if it may have that, else one beside it; None for nothing to add."""
    same_text = (token for token in new.values() if token.value == finding.value)
    if any(stem(token.key) == finding.key or not finding.named for token in same_text):
        return None
    holder = new.get(finding.key) or tokens.resolve(finding.key)
    if finding.key.startswith(SKILL_FOLDER):
        return None if holder else finding.key
    if holder is None and ":" in finding.key:
        return finding.key
    # The user's own words may update what was captured earlier; the lineage keeps the old value.
    restated = finding.named and provenance.source == "prompt" and finding.key not in new
    if holder and restated and holder.origin == "captured" and holder.project == tokens.project:
        return finding.key
    return f"{finding.key}:{os.urandom(4).hex()}"


def _draft(key: str, finding: Finding, provenance: Provenance) -> Draft:
    return Draft(
        key=key,
        value=finding.value,
        type=finding.type,
        category=finding.category,
        origin="captured",
        provenance=replace(provenance, confidence=finding.confidence),
        binding=finding.binding,
        tags=finding.tags,
    )
