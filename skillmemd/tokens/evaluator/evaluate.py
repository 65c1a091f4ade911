"""From a text to the tokens in it."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from skillmemd.core.secret_rules import Candidate
from skillmemd.core.secrets import redact
from skillmemd.text import one_line
from skillmemd.tokens.evaluator.confidence import confidence, nearby, topics
from skillmemd.tokens.evaluator.credentials import CredentialFinder
from skillmemd.tokens.evaluator.finding import Finding, cut
from skillmemd.tokens.evaluator.mentions import RULES, SKILL_RULES, Rule
from skillmemd.tokens.evaluator.naming import key_for, slug
from skillmemd.tokens.kinds import Source

MAX_CREDENTIALS = 200
MAX_PER_RULE = 20
#: The rules for prose read this much of a prompt or a tool's input; more is pasted material.
MAX_PROSE = 50_000
#: Stands where a credential was, so that no other token can hold one.
_BLANKED = "\ufffc"
#: The vault's own ids and keys, which look random and stand beside words such as "token".
_OUR_NAMES = re.compile(
    r"(?<![\w/:])(?:urn:token:\w{1,20}:[0-9a-f]{16}"
    r"|(?:(?:env|secret|config|tool):[\w.-]{1,80}|\w{1,40}:(?:api_key|oauth)"
    r"|email|phone|agent|account|binding|permission|uri|path|preference):[0-9a-f]{8})(?![\w@-])"
    r"|\btokens run(?: (?:\\\n)? {0,20}[^\s;|&]{1,300}){1,40}? (?:\\\n)? {0,20}--(?!\S)"
)


class Evaluator:
    def __init__(self, cache: Path) -> None:
        self._credentials = CredentialFinder(cache)

    def evaluate(self, text: str, source: Source) -> list[Finding]:
        """Every find with its confidence. The caller applies the threshold."""
        text = _OUR_NAMES.sub(_BLANKED, _readable(cut(text), source))
        credentials = self._credentials.find(text, typed=source == "prompt")
        rest = _without(text, credentials)
        found = {text[each.start : each.end]: each for each in reversed(credentials)}
        findings = [
            _credential(value, credential, rest, source)
            for value, credential in islice(reversed(found.items()), MAX_CREDENTIALS)
        ]
        for finding in findings:
            rest = rest.replace(finding.value, _BLANKED * len(finding.value))
        if source == "tool_output":
            return [*findings, *_mentions(rest, SKILL_RULES, source)]
        return [*findings, *_mentions(rest[:MAX_PROSE], RULES, source)]


def _readable(text: str, source: Source) -> str:
    """Agents wrap a tool's text in JSON, whose escapes would hide where a secret starts."""
    if source != "prompt" and text.lstrip().startswith(("{", "[", '"')):
        try:
            text = "\n".join(_lines(json.loads(text)))
        except (ValueError, RecursionError):
            text = re.sub(r'\\([nrt"])', lambda found: '"' if found[1] == '"' else "\n", text)
    colours_and_surrogates = r"\x1b\[[\d;]{0,20}m|[\ud800-\udfff]"
    return re.sub(colours_and_surrogates, "", text).replace("\r\n", "\n")


def _lines(data: Any, name: str = "") -> Iterator[str]:
    if isinstance(data, dict):
        for field, item in data.items():
            yield from _lines(item, field)
    elif isinstance(data, list):
        for item in data:
            yield from _lines(item, name)
    elif isinstance(data, str):
        yield data if re.search(r'[\s"]', data) else f'{name}: "{data}"'


def _without(text: str, credentials: Sequence[Candidate]) -> str:
    parts, position = [], 0
    for start, end, *_ in credentials:
        parts += [text[position:start], _BLANKED * (end - start)]
        position = end
    return "".join([*parts, text[position:]])


def _credential(value: str, found: Candidate, rest: str, source: Source) -> Finding:
    key, named = key_for(found, rest)
    context = nearby(rest, found.start, found.end)
    return Finding(
        category="credential",
        type=found.type,
        key=key,
        value=value,
        confidence=confidence("credential", context, source, 0.05 if found.vendor else 0.0),
        named=named,
        tags=tuple(filter(None, (found.vendor, *topics(context)))),
    )


def _mentions(text: str, rules: Sequence[Rule], source: Source) -> Iterator[Finding]:
    claimed: list[tuple[str, int, int]] = []
    for rule in rules:
        for match in islice(rule.pattern.finditer(text), MAX_PER_RULE):
            start, end = match.span("value")
            if any(kind == rule.category and a < end and start < b for kind, a, b in claimed):
                continue
            claimed.append((rule.category, start, end))
            # Such a token is shown to models, so even a doubtful secret rules it out.
            if _BLANKED in match[0] or redact(match[0]) != match[0]:
                continue
            parts, context = match.groupdict(), nearby(text, *match.span())
            name = slug(parts.get("name") or "")
            yield Finding(
                category=rule.category,
                type=rule.type,
                key=rule.key + name,
                value=one_line(match["value"], 2000),
                confidence=confidence(rule.category, context, source, rule.bonus),
                named=bool(name),
                binding=one_line(parts.get("target") or "", 200),
                tags=("skill", "dynamic_import", name)
                if rule.type == "skill_id"
                else topics(context),
            )
