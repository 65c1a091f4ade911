"""Finding credentials: by a provider's format, or by the name that a value is given.

Redaction may take too much, but what is found here is stored and later handed to programs, so
each find must be the exact value and no look-alike.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

# Only the offline scanner is used. The package's validators and revokers contact providers.
from kingfisher_sdk import Rules, Scanner

from skillmemd.core.secrets import RULES, is_secret_name
from skillmemd.tokens.evaluator.lookalikes import (
    is_identifier,
    is_placeholder,
    is_textbook,
    looks_chosen,
    looks_generated,
)

#: For each rule in one text. Weighing them is the slow part, and a text can be nothing else.
MAX_CANDIDATES = 20_000
#: The shared rules that know where a secret sits, but not whose it is, and the type of each.
_POSITIONAL = {"url_password": "password", "bearer": "oauth", "basic_auth": "oauth"}
_PUBLIC_RULE = re.compile(r"-id$|-pub(?:lic)?-")
_OAUTH = re.compile(r"(?i)oauth|jwt|bearer|(?:refresh|access|id)[_ -]?token|^ya29\.|^gho_")
_PASSWORD = re.compile(r"(?i)(?:pass(?:word|wd|phrase|code)?|pwd?|psk)(?:[_.-]\w+)?$")
_BARE_NAMES = re.compile(
    r"pw|pwd|psk|(?!by|com|sur|tres|over|under)[a-z]*pass|passcode|key|auth|[A-Z][A-Z0-9_]*_(?:KEY|PAT|AUTH|PW)"
)
_NO_SECRET = re.compile(
    r"(?i)(?:page|next|continuation|cursor|sync|cancel\w*|csrf|xsrf|public|publishable|anon|cache"
    r"|idempotency|primary|foreign|partition|sort|site|design|commit|publickey|did:)"
    r"[_ .-]?(?:token|key)$"
)
_CUE = r"(?i:pass(?:word|wd|phrase|code)?|pwd?|psk|secret|token|key|credentials?|auth|pat)"
_VALUE = r"""(?:"([^"\n]{4,2000})"|'([^'\n]{4,2000})'|`([^`\s]{4,2000})`|([^\s"'`<]{4,2000}))"""
_ASSIGNED = re.compile(
    rf"""({_CUE}(?:[_.-]\w{{1,10}}){{0,2}})(?=["'`*\]]{{0,2}}"""
    rf"""(?:[ \t]{{0,20}}(?::=|=>|[:=])\*{{0,2}}[ \t]{{0,20}}|>(?=[^<\s]{{4,200}}</)"""
    rf"""|(?<=['"])(?:, ?| value=)(?=['"])){_VALUE})"""
)
_SPOKEN = re.compile(
    rf"({_CUE})(?=(?:(?: (?:for|of|on|from|to)(?: [\w'.-]{{1,30}}){{1,4}}?)?"
    rf"(?: is now| is| was| to| as|:|,| -):?)? +{_VALUE})"
)
#: What an agent's file reader puts before each line.
_LINE_NUMBER = r"(?: {0,8}\d{1,6}[:|\t→])?"
#: The name and the value are fields of their own, as in Kubernetes, ECS and Hadoop.
_PAIRED = re.compile(
    rf"""(?i:name|key)["']?[ \t]{{0,20}}[:=>][ \t]{{0,20}}["']?[\w./-]{{0,60}}?"""
    rf"""({_CUE}(?:[_.-]\w{{1,10}}){{0,2}})(?=["']?(?:</\w{{3,20}}>)?,?\n?{_LINE_NUMBER}"""
    rf"""[ \t]{{0,40}}["'<]?(?i:[a-z]{{0,10}}value)["']?[ \t]{{0,20}}[:=>][ \t]{{0,20}}{_VALUE})"""
)
#: A label, and below it a line of one word.
_BELOW = re.compile(
    r"(?i)(pass(?:word|phrase|code)|secret|token|(?:api|access|license)[ _-]?key)(?![a-z])"
    r"(?=([^\n:]{0,60}:(?: [|>]-?)?| is|)[* ]{0,4}\n"
    rf"(?:{_LINE_NUMBER}[ \t]{{0,40}}(?:```\w{{0,10}})?\n){{0,3}}{_LINE_NUMBER}[ \t]{{0,40}}"
    r"""["'`]?([^\s"'`=:]{6,200}={0,2})["'`]?[ \t]{0,40}(?:\n|$))"""
)
#: What follows a request for a password is the program's next output, since typing is hidden.
_ASKS = re.compile(r"(?i)\b(?:enter|retype|confirm|sudo|commit)\b|'s $")
_LOGIN = re.compile(
    r"(?<!\S)(?:(?:(?:-u|--user)[ =]|(?:creds|credentials|login)(?: are| is|:) )"
    r"""["']?[\w.@-]{1,80}(?::| / )|(?:sshpass|login)(?: \S{1,80}){0,6}? -p ?["']?"""
    # With a space after -p, MySQL asks for the password and takes the word for a database.
    r"""|mysql\w*(?: \S{1,80}){0,6}? -p["']?)"""
    r"""([^\s"']{6,200})(?<![.,])"""
)
#: However it is worded or laid out, a random word shortly after one of these is its value.
_ANNOUNCED = re.compile(
    r"(?i)(pass(?:word|phrase)|secret|token|credential|(?:api|access)[ _-]?key)s?(?![a-z])"
    r"(?=([^\n]{0,50}?)(?<![^\s\"'`(>|=])([a-z0-9][\w+/-]{15,200}={0,2})(?![^\s\"'`),.;<|]|\.\w))"
)
_EXPLAINED = re.compile(
    r"(?i)(?<![^\s\"'`(])([a-z0-9][\w+/-]{15,200}={0,2})[\"'`)]? (?:is|as) (?:the|my|our|your) "
    r"(?:\w{1,20} ){0,2}?(pass(?:word|phrase)|secret|token|key)\b"
)
_ANOTHER_THING = re.compile(
    r"(?i:(?<![a-z])(?:id|sid|name|hash|sha\d*|digest|fingerprint|prefix|version|address|mint"
    r"|public|nonce|salt|file|path|request)(?![a-z]))|[a-z]Id\b"
)
_SYNTAX = re.compile(r"[()\[\]{}|]|\*\*")
_NAME_START = re.compile(r"[\w.-]{0,60}$", re.ASCII)


class Credential(NamedTuple):
    start: int
    end: int
    type: str
    #: Whose format it has, if anyone's.
    vendor: str = ""
    #: The variable or field that it was assigned to.
    name: str = ""


class CredentialFinder:
    def __init__(self, cache: Path) -> None:
        self._scanner = Scanner(Rules(cache_dir=cache), base64=False)

    def find(self, text: str, *, typed: bool) -> list[Credential]:
        """In order and without overlaps. The more exact kind of rule decides a value's extent."""
        shaped, named = (
            [each for each in rules(text) if typed or not is_textbook(text[each.start : each.end])]
            for rules in (_by_shape, _by_name)
        )
        names = {credential.start: credential.name for credential in reversed(named)}
        kept: list[Credential] = []
        for found in (
            *(credential for credential in shaped if credential.vendor),
            *self._by_scanner(text),
            *(credential for credential in shaped if not credential.vendor),
            *named,
            *_by_nearness(text),
            *(_by_explanation(text) if typed else ()),
        ):
            place = bisect_left(kept, (found.end,))
            if not place or kept[place - 1].end <= found.start:
                kept.insert(place, found._replace(name=names.get(found.start, "")))
        return kept

    def _by_scanner(self, text: str) -> Iterator[Credential]:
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
                    yield Credential(start, end, "oauth" if "oauth" in rule else "api_key", vendor)


def _candidates(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    return islice(pattern.finditer(text), MAX_CANDIDATES)


def _by_shape(text: str) -> Iterator[Credential]:
    for rule in RULES:
        for match in _candidates(rule.pattern, text):
            start, end = match.span(match.lastindex or 0)
            value = text[start:end]
            if is_placeholder(value) or text.startswith(("...", "…"), end):
                continue
            if kind := _POSITIONAL.get(rule.kind):
                if _is_secret(value, password=kind == "password"):
                    yield Credential(start, end, kind)
            elif _has_body(value, rule.kind):
                is_oauth = rule.kind == "jwt" or _OAUTH.match(value)
                yield Credential(start, end, "oauth" if is_oauth else "api_key", rule.kind)
    for match in _candidates(_LOGIN, text):
        if _is_secret(match[1], password=True):
            yield Credential(*match.span(1), "password")


def _has_body(value: str, kind: str) -> bool:
    """Whether more follows a provider's prefix than a few words."""
    if kind == "private_key":
        return len(value) > 100
    return looks_generated(value[8:]) or re.search(r"[A-Za-z0-9]{20}", value) is not None


def _by_name(text: str) -> Iterator[Credential]:
    for pattern in (_ASSIGNED, _PAIRED, _SPOKEN):
        for match in _candidates(pattern, text):
            before = text[max(match.start(1) - 60, 0) : match.start(1)]
            stem = _NAME_START.search(before)
            name = ((stem[0] if stem else "") + match[1]).lstrip("-.")
            if not (is_secret_name(name) or _BARE_NAMES.fullmatch(name)):
                continue
            group = match.lastindex or 0
            start, value = match.start(group), match[group]
            if group == pattern.groups:
                value = _unpunctuated(value, spoken=pattern is _SPOKEN)
                if _SYNTAX.search(value):
                    continue
            # "Pass" is mostly the verb.
            password = bool(_PASSWORD.search(name)) and (name != "pass" or pattern is _ASSIGNED)
            # Alone, "key" is as likely a map's or a cache's, whose keys are often hashes.
            vague = name == "key" and not re.search(r"(?i)(?<!\bthe)(?<=[a-z]) $", before)
            if _NO_SECRET.search(before + match[1]) or (
                vague and value in (value.lower(), value.upper())
            ):
                continue
            if _is_secret(value, password=password):
                kind = "password" if password else "oauth" if _OAUTH.search(name) else "api_key"
                yield Credential(start, start + len(value), kind, name=name)
    yield from _by_label_above(text)


def _by_label_above(text: str) -> Iterator[Credential]:
    for match in _candidates(_BELOW, text):
        cue, rest, value = match.groups()
        before = text[max(match.start() - 40, 0) : match.start()].rpartition("\n")[2]
        if _NO_SECRET.search(before + cue) or _ANOTHER_THING.search(rest) or _ASKS.search(before):
            continue
        # Without a colon, only a heading of its own is a label.
        if not rest and not re.fullmatch(r"[\W\d]*(?:[A-Z][a-z]+ ){0,2}", before):
            continue
        password = bool(_PASSWORD.search(cue))
        if not _SYNTAX.search(value) and _is_secret(value, password=password):
            yield Credential(*match.span(3), "password" if password else "api_key")


def _by_nearness(text: str) -> Iterator[Credential]:
    for match in _candidates(_ANNOUNCED, text):
        cue, between, value = match.groups()
        named = text[max(match.start() - 20, 0) : match.end(1)]
        # So loose a rule takes no hexadecimal, which is mostly a hash.
        mixed = value not in (value.lower(), value.upper()) and value.count("/") < 3
        meant = not (_NO_SECRET.search(named) or _ANOTHER_THING.search(between))
        if mixed and meant and _is_secret(value, password=False):
            yield Credential(*match.span(3), "password" if _PASSWORD.search(cue) else "api_key")


def _by_explanation(text: str) -> Iterator[Credential]:
    for match in _candidates(_EXPLAINED, text):
        if not _NO_SECRET.search(match[0]) and _is_secret(match[1], password=False):
            yield Credential(
                *match.span(1), "password" if _PASSWORD.search(match[2]) else "api_key"
            )


def _unpunctuated(value: str, *, spoken: bool) -> str:
    """An unquoted value, without the next parameter or the end of its sentence."""
    value = re.split(r"[&;,]\w+=", value)[0]
    return value.rstrip(".,;:)}]?\\" if spoken else ".,;)}]\\")


def _is_secret(value: str, *, password: bool) -> bool:
    if is_placeholder(value) or is_identifier(value):
        return False
    return looks_generated(value) or (password and looks_chosen(value))
