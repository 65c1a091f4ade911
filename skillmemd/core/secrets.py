"""Finding secrets in text by their shape or their field's name, with no scanner installed."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from skillmemd.core.known_secrets import NO_SECRETS, KnownSecrets

REDACTED = "[REDACTED]"


class Rule(NamedTuple):
    kind: str
    #: The secret is the last group that matched, or else the whole match.
    pattern: re.Pattern[str]


class Secret(NamedTuple):
    start: int
    end: int
    kind: str


def _key(kind: str, pattern: str) -> Rule:
    return Rule(kind, re.compile(rf"(?<![A-Za-z0-9_-])(?:{pattern})", re.ASCII))


# Keys may contain dots, but a dot at the end belongs to the sentence.
_TAIL = r"[\w-]*(?:\.[\w-]+)*"

#: The more specific rule comes first, and names a secret that two rules find.
RULES = (
    Rule(
        "private_key",
        re.compile(
            r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
            r"(?:(?:(?!-----BEGIN ).){0,20000}?-----END [A-Z ]{1,50}-----"
            r"|(?:(?:\s|\\n)*[A-Za-z0-9+/=]{16,})*)",
            re.DOTALL,
        ),
    ),
    _key("anthropic", rf"sk-ant-[\w-]{{12}}{_TAIL}"),
    _key("openai", rf"sk-(?=[a-z_-]{{0,40}}[A-Z0-9])[\w-]{{20}}{_TAIL}"),
    _key("github", rf"(?:gh[pousr]_|github_pat_)\w{{20}}{_TAIL}"),
    _key("gitlab", rf"gl(?:pat|rt|dt|ptt)-[\w-]{{16}}{_TAIL}"),
    _key("aws", r"(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    _key("google", rf"(?:AIza|GOCSPX-|ya29\.)[\w-]{{20}}{_TAIL}"),
    _key("slack", rf"(?:xox[abeprs]|xapp)[-.][\w.-]{{9}}\w{_TAIL}"),
    _key("stripe", r"(?:[sr]k_(?:live|test)_|whsec_)\w{16,}"),
    _key("supabase", rf"(?:sb_secret_|sbp_)[\w-]{{16}}{_TAIL}"),
    _key("huggingface", r"hf_[A-Za-z0-9]{30,}"),
    _key("npm", r"npm_[A-Za-z0-9]{30,}"),
    _key("pypi", r"pypi-AgE[\w-]{30,}"),
    _key("sendgrid", r"SG\.[\w-]{16,}\.[\w-]{16,}"),
    _key("facebook", r"EAA(?![A-Z]{6})[A-Za-z0-9]{90,}(?![+/=\w])"),
    _key("telegram", r"\d{8,10}:AA[\w-]{33}(?![\w-])"),
    _key("jwt", r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"),
    _key("webhook", r"https://(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]+)"),
    Rule("url_password", re.compile(r"://[^\s/:@]{0,200}:(?![$<{])([^\s/]{1,200})@")),
    _key("bearer", r"(?i:bearer) +(?=[\w.~+/-]{0,40}\d)([\w.~+/-]{15,}[\w=]=*)"),
    _key(
        "basic_auth",
        r"(?i:(?:proxy-)?authorization)[\"']?: *[\"']?(?i:basic|token|bearer)"
        r" +([\w.+/=-]{7,}[\w=])",
    ),
)

_NAME = (
    r"(?:pass(?:word|wd|phrase)|(?<=[_.-])(?:pwd|pass)|secret|token|credentials?"
    r"|(?:api|access|secret|private|signing|encryption|auth|license|master|account|role)[_. -]?key)"
    r"(?:[_.-](?:key|base|value|prod|production|staging|dev|\d{1,3})){0,2}"
)
_SECRET_NAME = re.compile(rf"{_NAME}$", re.IGNORECASE)
_VALUE = r"""(?:\\?"([^"\n]{1,2000}?)\\?"|'([^'\n]{1,2000})'|`([^`\n]{1,2000})`|([^\s"'`]+))"""
_FIELD = re.compile(
    rf"""(?P<name>{_NAME})(?:\\?["']|[`*]{{1,2}})?"""
    rf"(?P<joint>[ \t]{{0,40}}(?::=|=>|[:=])\*{{0,2}}[ \t]{{0,40}}| (?:is |was |to )?){_VALUE}",
    re.IGNORECASE,
)
#: The name and the value are fields of their own, as in Kubernetes and Hadoop.
_PAIRED = re.compile(
    rf"""(?:name|key)["']? ?[:=>] ?["']?[\w./-]{{0,60}}?{_NAME}["']?(?:</\w{{3,20}}>)?,?"""
    rf"""\s{{0,60}}(?:<value>([^<\n]{{1,2000}})|["']?value["']? ?[:=] ?{_VALUE})""",
    re.IGNORECASE,
)
#: A label, and below it a line of one word that has a digit.
_BELOW = re.compile(
    rf"{_NAME}(?::(?: [|>]-?)?| is)[* ]{{0,4}}\r?\n\s{{0,60}}(?:```\w{{0,10}}\s{{1,60}})?"
    r"""["'`]?(?=\S{0,200}\d)([^\s"'`=:]{6,200}={0,2})["'`]?[ \t\r]{0,40}$""",
    re.IGNORECASE | re.MULTILINE,
)
_PLACEHOLDER = re.compile(
    r"\[REDACTED|\$\{|\$\(|\$[A-Z_]+$|\{\{|<[^>]*>?$|[*x.…=]+$|(?:os|process)\.(?:env|getenv)"
    r"|(?i:true|false|none|null|nil|str|string)$"
)


def is_secret_name(name: str) -> bool:
    """Whether a field so named, such as `db.password` or `apiKey`, holds a secret."""
    return _SECRET_NAME.search(name[-100:]) is not None


def find_secrets(text: str, known: KnownSecrets = NO_SECRETS) -> list[Secret]:
    """The secrets in `text`, in order and without overlaps."""
    found = [
        Secret(*match.span(match.lastindex or 0), rule.kind)
        for rule in RULES
        for match in rule.pattern.finditer(text)
    ]
    held = (Secret(*span, "known") for span in known.spans(text))
    return _merged([*found, *_named_secrets(text), *_parted_secrets(text), *held])


def _merged(secrets: Iterable[Secret]) -> list[Secret]:
    """Join overlapping finds. Of those that start together, the first given names the kind."""
    merged: list[Secret] = []
    for secret in sorted(secrets, key=lambda secret: secret.start):
        if merged and secret.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, secret.end))
        else:
            merged.append(secret)
    return merged


def redact(text: str, known: KnownSecrets = NO_SECRETS) -> str:
    """Replace each secret. Call this before cutting text short: half a key matches no rule."""
    parts, position = [], 0
    for secret in find_secrets(text, known):
        parts += [text[position : secret.start], REDACTED]
        position = secret.end
    return "".join([*parts, text[position:]])


def _named_secrets(text: str) -> Iterable[Secret]:
    position = 0
    while match := _FIELD.search(text, position):
        group = match.lastindex or 0
        start, end = match.span(group)
        bare = group == _FIELD.groups
        value = match[group].rstrip(".,;)}]") if bare else match[group]
        if value and not _PLACEHOLDER.match(value) and _is_value(match, value, bare=bare):
            yield Secret(start, start + len(value), "field")
            position = end
        else:
            # What was taken for a value may be the next field's name.
            position = max(start, end - 100)


def _parted_secrets(text: str) -> Iterable[Secret]:
    for pattern in (_PAIRED, _BELOW):
        for match in pattern.finditer(text):
            if not _PLACEHOLDER.match(match[group := match.lastindex or 0]):
                yield Secret(*match.span(group), "field")


def _is_value(match: re.Match[str], value: str, *, bare: bool) -> bool:
    """Tell `password: hunter2` from prose such as `token: a unit of text`."""
    joint = match["joint"]
    if "=" in joint:
        return True
    wordy = re.fullmatch(r"[^\W\d]+(?:[-/'’.][^\W\d]+)*[?!:]?|\d{1,5}|v?\d+(?:\.\d+)+", value)
    if ":" in joint:
        ends_line = match.string[match.end() : match.end() + 1] in ("", "\n", "\r")
        is_password = match["name"].lower().startswith(("pass", "pwd"))
        return not bare or not wordy or (is_password and ends_line) or len(value) >= 20
    return not wordy and len(value) >= 6 and any(c.isdigit() for c in value) and " " not in value
