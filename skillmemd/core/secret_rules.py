"""The rules that find secrets: by a provider's format, or by the label that a value is given.

Redaction takes every candidate, since it may take too much. What the vault stores is later handed
to programs, so it takes only the `exact` ones: the very value, and no look-alike.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from skillmemd.core.lookalikes import is_identifier, is_placeholder, looks_chosen, looks_generated


class Rule(NamedTuple):
    kind: str
    #: The secret is the last group that matched, or else the whole match.
    pattern: re.Pattern[str]


class Candidate(NamedTuple):
    start: int
    end: int
    #: The kind of its rule, or "field" for one that is known by its label.
    kind: str = "field"
    exact: bool = True
    #: `api_key`, `oauth` or `password`.
    type: str = "api_key"
    #: Whose format it has, if anyone's.
    vendor: str = ""
    #: The variable or field that it was assigned to.
    name: str = ""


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
    _key("digitalocean", r"do[opr]_v1_[0-9a-f]{64}"),
    _key("shopify", r"shp(?:at|ca|pa|ss)_[0-9a-f]{32}"),
    _key("linear", r"lin_api_[A-Za-z0-9]{40}"),
    _key("groq", r"gsk_[A-Za-z0-9]{52}"),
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

#: The rules that know where a secret sits, but not whose it is, and the type of each.
_POSITIONAL = {"url_password": "password", "bearer": "oauth", "basic_auth": "oauth"}

_NAME = (
    r"(?:pass(?:word|wd|phrase)|(?<=[_.-])(?:pwd?|pass)|secret|token|credentials?"
    r"|(?:api|access|secret|private|signing|encryption|auth|license|master|account|role)[_. -]?key)"
    r"(?:[_.-](?:key|base|value|prod|production|staging|dev|\d{1,3})){0,2}"
)
_SECRET_NAME = re.compile(rf"{_NAME}$", re.IGNORECASE)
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
_ANY_CUE = re.compile(_CUE)
_VALUE = (
    r"""(?:\\?"([^"\n]{1,2000}?)\\?"|'([^'\n]{1,2000})'|`([^`\n]{1,2000})`|([^\s"'`<]{1,2000}))"""
)
_ASSIGNED = re.compile(
    rf"""({_CUE}(?:[_.-]\w{{1,10}}){{0,2}})(?=\\?["'`*\]]{{0,2}}"""
    rf"""(?:[ \t]{{0,40}}(?::=|=>|[:=])\*{{0,2}}[ \t]{{0,40}}|>(?=[^<\s]{{4,200}}</)"""
    rf"""|(?<=['"])(?:, ?| value=)(?=['"])){_VALUE})"""
)
_SPOKEN = re.compile(
    rf"""({_CUE}(?:[_.-]\w{{1,10}}){{0,2}})(?=["'`*]{{0,2}}"""
    rf"(?:(?: (?:for|of|on|from|to)(?: [\w'.-]{{1,30}}){{1,4}}?)?"
    rf"(?: is now| is| was| to| as|:|,| -):?)? +(?=\S{{4}}|[\"'`]){_VALUE})"
)
#: What an agent's file reader puts before each line.
_LINE_NUMBER = r"(?: {0,8}\d{1,6}[:|\t→])?"
#: The name and the value are fields of their own, as in Kubernetes, ECS and Hadoop.
_PAIRED = re.compile(
    rf"""(?i:name|key)["']?[ \t]{{0,20}}[:=>][ \t]{{0,20}}["']?[\w./-]{{0,60}}?"""
    rf"""({_CUE}(?:[_.-]\w{{1,10}}){{0,2}})(?=["']?(?:</\w{{3,20}}>)?,?(?:\r?\n|\\n)?{_LINE_NUMBER}"""
    rf"""[ \t]{{0,40}}["'<]?(?i:[a-z]{{0,10}}value)["']?[ \t]{{0,20}}[:=>][ \t]{{0,20}}{_VALUE})"""
)
#: A label, and below it a line of one word.
_BELOW = re.compile(
    rf"(?i)({_NAME}|passcode)(?![a-z])(?=([^\n:]{{0,60}}:(?: [|>]-?)?| is|)[* ]{{0,4}}\r?\n"
    rf"(?:{_LINE_NUMBER}[ \t]{{0,40}}(?:```\w{{0,10}})?\r?\n){{0,3}}{_LINE_NUMBER}[ \t]{{0,60}}"
    r"""["'`]?([^\s"'`=:]{6,200}={0,2})["'`]?[ \t\r]{0,40}(?:\n|$))"""
)
#: What follows a request for a password is the program's next output, since typing is hidden.
_ASKS = re.compile(r"(?i)\b(?:enter|retype|confirm|sudo|commit)\b|'s $")
_LOGIN = re.compile(
    r"""(?<![^\s"'`(/])(?:(?:(?:-u|--user)[ =]|(?:creds|credentials|login)(?: are| is|:) )"""
    r"""["']?[\w.@-]{1,80}(?::| / )|(?:sshpass|login)(?: \S{1,80}){0,6}? -p ?["']?"""
    # With a space after -p, MySQL asks for the password and takes the word for a database.
    r"""|(?:mysql|mariadb)[\w-]{0,10}(?: \S{1,80}){0,8}? -p["']?)"""
    r"""([^\s"'`]{3,200})(?<![.,;])"""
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
#: Labels inside another's value, as in a URL's query. Weighing each reads the whole rest.
_MOST_NESTED = 8
_VARIABLE_SET = re.compile(r"([A-Za-z_][\w.-]{2,60})=(?!=)")
_UNQUOTED = re.compile(r"""(?:[^\s"'`<]|<(?!/)){1,20000}""")
_IN_ELEMENT = re.compile(r"[^<\n]{1,2000}(?=</)")
_WORDS_OR_NUMBER = re.compile(r"[^\W\d]+(?:[-/'’.][^\W\d]+)*[?!:]?|\d{1,5}|v?\d+(?:\.\d+)+")
_NO_VALUE = re.compile(
    r"\[REDACTED|\$\{|\$\(|\$[A-Z_]+$|\{\{|<[^>]*>?$|[*x.…=]+$|(?:os|process)\.(?:env|getenv)"
    r"|(?i:true|false|none|null|nil|str|string)$"
)


def is_secret_name(name: str) -> bool:
    """Whether a field so named, such as `db.password` or `apiKey`, holds a secret."""
    return _SECRET_NAME.search(name[-100:]) is not None


def by_format(text: str, limit: int | None = None) -> Iterator[Candidate]:
    """Here and below, `limit` is how many matches of each rule are weighed."""
    for rule in RULES:
        for match in islice(rule.pattern.finditer(text), limit):
            start, end = match.span(match.lastindex or 0)
            value = text[start:end]
            whole = not (is_placeholder(value) or text.startswith(("...", "…"), end))
            if type_ := _POSITIONAL.get(rule.kind):
                exact = whole and _is_secret(value, password=type_ == "password")
                yield Candidate(start, end, rule.kind, exact, type_)
            else:
                type_ = "oauth" if rule.kind == "jwt" or _OAUTH.match(value) else "api_key"
                exact = whole and _has_body(value, rule.kind)
                yield Candidate(start, end, rule.kind, exact, type_, vendor=rule.kind)
    for match in islice(_LOGIN.finditer(text), limit):
        value = match[1]
        exact = _is_secret(value, password=True) and not value.startswith("//")
        # `docker run -u 1000:1000` names a group.
        after_option = re.match(r"mysql|mariadb|sshpass|-(?!\S+.[\d:]+$)", match[0])
        if exact or (after_option and not _NO_VALUE.match(value) and not value.startswith("//")):
            yield Candidate(*match.span(1), exact=exact, type="password")


def by_label(text: str, limit: int | None = None) -> Iterator[Candidate]:
    if _ANY_CUE.search(text):
        for pattern in (_ASSIGNED, _PAIRED, _SPOKEN):
            yield from _by_name(pattern, text, limit)
        yield from _by_label_above(text, limit)


def by_nearness(text: str, limit: int | None = None) -> Iterator[Candidate]:
    for match in islice(_ANNOUNCED.finditer(text), limit):
        cue, between, value = match.groups()
        named = text[max(match.start() - 20, 0) : match.end(1)]
        # So loose a rule takes no hexadecimal, which is mostly a hash.
        mixed = value not in (value.lower(), value.upper()) and value.count("/") < 3
        meant = not (_NO_SECRET.search(named) or _ANOTHER_THING.search(between))
        if mixed and meant and _is_secret(value, password=False):
            yield Candidate(*match.span(3), type=_type_of(cue))


def by_explanation(text: str, limit: int | None = None) -> Iterator[Candidate]:
    """As in "... is my password", which people write and programs do not."""
    for match in islice(_EXPLAINED.finditer(text), limit):
        if not _NO_SECRET.search(match[0]) and _is_secret(match[1], password=False):
            yield Candidate(*match.span(1), type=_type_of(match[2]))


def _by_name(pattern: re.Pattern[str], text: str, limit: int | None) -> Iterator[Candidate]:
    outer_end = nested = 0
    for match in islice(pattern.finditer(text), limit):
        if match.start() >= outer_end:
            outer_end, nested = match.end(match.lastindex or 0), 0
        elif (nested := nested + 1) > _MOST_NESTED:
            continue
        before = text[max(match.start(1) - 60, 0) : match.start(1)]
        stem = _NAME_START.search(before)
        name = ((stem[0] if stem else "") + match[1]).lstrip("-.")
        names_secret = is_secret_name(before[-20:] + match[1])
        if not (names_secret or _BARE_NAMES.fullmatch(name)):
            continue
        if exact := _exact_value(match, before, name):
            yield exact
        is_variable = name.isupper() and "_" in name and not _NO_SECRET.search(name)
        if (names_secret or is_variable) and (
            doubtful := _doubtful_value(match, any_value=names_secret)
        ):
            yield doubtful


def _exact_value(match: re.Match[str], before: str, name: str) -> Candidate | None:
    group, spoken = match.lastindex or 0, match.re is _SPOKEN
    start, value = match.start(group), match[group]
    if _NO_SECRET.search(before + match[1]) or not (
        is_secret_name(name) or _BARE_NAMES.fullmatch(name)
    ):
        return None
    # Alone, "key" is as likely a map's or a cache's, whose keys are often hashes.
    vague = name == "key" and not re.search(r"(?i)(?<!\bthe)(?<=[a-z]) $", before)
    # "My key: CART_KEY=..." gives the variable's value, not the assignment.
    inner = _VARIABLE_SET.match(value)
    if inner and (is_secret_name(inner[1]) or re.fullmatch(r"[A-Z\d]+(?:_[A-Z\d]+)+", inner[1])):
        name, start, value = inner[1], start + inner.end(), value[inner.end() :]
    if group == match.re.groups:
        # It is not quoted, so the next parameter or the end of the sentence may cling to it.
        value = re.split(r"[&;,]\w+=|\\n$", value)[0].rstrip(".,;:)}]?\\" if spoken else ".,;)}]\\")
        if _SYNTAX.search(value):
            return None
    # "Pass" is mostly the verb.
    password = bool(_PASSWORD.search(name)) and (name != "pass" or match.re is _ASSIGNED)
    if (vague and value in (value.lower(), value.upper())) or not _is_secret(
        value, password=password
    ):
        return None
    type_ = "password" if password else "oauth" if _OAUTH.search(name) else "api_key"
    return Candidate(start, start + len(value), type=type_, name=name)


def _doubtful_value(match: re.Match[str], *, any_value: bool) -> Candidate | None:
    """Tell `password: hunter` from prose such as `token: a unit of text`."""
    text, group = match.string, match.lastindex or 0
    start, value = match.start(group), match[group]
    joint, bare = text[match.end(1) : start], group == match.re.groups
    if bare:
        in_element = joint.endswith(">") and _IN_ELEMENT.match(text, start)
        if whole := in_element or _UNQUOTED.match(text, start):
            value = whole[0].rstrip(".,;)}]")
    if not value or _NO_VALUE.match(value) or (not any_value and is_identifier(value)):
        return None
    wordy = _WORDS_OR_NUMBER.fullmatch(value)
    if match.re is _PAIRED or "=" in joint or ">" in joint:
        taken = True
    elif match.re is _ASSIGNED and ":" in joint:
        ends_line = text[match.end(group) : match.end(group) + 1] in ("", "\n", "\r")
        is_password = _PASSWORD.search(match[1])
        taken = not bare or not wordy or bool(is_password and ends_line) or len(value) >= 20
    else:
        has_digit = re.fullmatch(r"(?=.*\d)\S{6,}", value) and not wordy
        taken = bool(has_digit) and joint.strip(" \"'`*") in ("", "is", "was", "to")
    return Candidate(start, start + len(value), exact=False) if taken else None


def _by_label_above(text: str, limit: int | None) -> Iterator[Candidate]:
    for match in islice(_BELOW.finditer(text), limit):
        cue, rest, value = match.groups()
        before = text[max(match.start() - 40, 0) : match.start()].rpartition("\n")[2]
        exact = (
            not (_NO_SECRET.search(before + cue) or _ANOTHER_THING.search(rest))
            and not (_ASKS.search(before) or _SYNTAX.search(value))
            # Without a colon, only a heading of its own is a label.
            and bool(rest or re.fullmatch(r"[\W\d]*(?:[A-Z][a-z]+ ){0,2}", before))
            and _is_secret(value, password=_type_of(cue) == "password")
        )
        labelled = rest.startswith(":") or rest == " is"
        if exact or (labelled and re.search(r"\d", value) and not _NO_VALUE.match(value)):
            yield Candidate(*match.span(3), exact=exact, type=_type_of(cue))


def _type_of(cue: str) -> str:
    return "password" if _PASSWORD.search(cue) else "api_key"


def _has_body(value: str, kind: str) -> bool:
    """Whether more follows a provider's prefix than a few words."""
    if kind == "private_key":
        return len(value) > 100
    return looks_generated(value[8:]) or re.search(r"[A-Za-z0-9]{20}", value) is not None


def _is_secret(value: str, *, password: bool) -> bool:
    if is_placeholder(value) or is_identifier(value):
        return False
    return looks_generated(value) or (password and looks_chosen(value))
