"""Telling a secret from what stands in a secret's place: placeholders, code, hashes and UUIDs."""

import re
from itertools import pairwise

_FILLER = re.compile(
    r"(?i:x{5}|example|placeholder|redacted|change[_-]?(?:me|this)|replace[_-]?(?:me|with|this))"
    r"|\*{3}|\.{3}|…|•|0{10}|<[\w -]+>|\$\{|\$\(|\{\{|^\$[A-Za-z_]+$|^%\w+%$|^[{\[<].*[}\]>]$"
)
_STAND_IN_WORDS = frozenset(("your", "here", "dummy", "sample", "insert", "todo", "xxx", "fake"))
_VOCABULARY = re.compile(
    r"(?i)(?>pass(?:word|wd)?|p@ssw[o0]rd|secret|token|key|api|test(?:ing)?|my|new|old|user|admin"
    r"|root|demo|dev|local|some|valid|invalid|wrong|secure|strong|value|abc|foo|bar|[\W\d_])*"
)
_UUID = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_HASH = re.compile(r"(?i)(?:sha\d+|md5)[:-]|\$(?:2[abxy]|argon2\w*|[156y]|pbkdf2[\w-]*|scrypt)\$")
_CODE = re.compile(
    r"[A-Za-z_$][\w$]*(?:(?:\??\.|::|->)[A-Za-z_$][\w$]*)*(?:[(\[<].*)"
    r"|[A-Za-z_$]+\d?(?:(?:\??\.|::|->)[A-Za-z_$]{2,}\d?)+!?"
    r"|[A-Z]+(?:_[A-Z]+\d?)+|(?:~|\.{1,2})?(?:/[a-z_.][\w.-]*){2,}|\w+://.*|arn:.*"
    r"|(?:env|secret|config|tool|skill:folder|skill:activated):[\w.-]+"
    r"|[\^~v]?\d+(?:\.\d+)+\S*|[\w./-]+\.(?:json|txt|pem|key|ya?ml|env|md|js|ts|py)"
)


def is_placeholder(value: str) -> bool:
    words = set(re.split(r"[^a-z]+", value.lower()))
    counting = sum(ord(after) - ord(before) == 1 for before, after in pairwise(value))
    has_random_part = any(map(looks_generated, re.findall(r"[A-Za-z0-9]{20,}", value)))
    return bool(
        _FILLER.search(value)
        or (words & _STAND_IN_WORDS and not has_random_part)
        or counting * 2 > len(value)
        or re.search(r"(.)\1{9}$", value)
    )


def is_textbook(value: str) -> bool:
    """Whether it is the `password123` of a manual. A person who types one may well mean it."""
    return _VOCABULARY.fullmatch(value) is not None


def is_identifier(value: str) -> bool:
    """Whether it names something, as a UUID, a hash, a path or an expression does."""
    return bool(_UUID.fullmatch(value) or _HASH.match(value) or _CODE.fullmatch(value))


def looks_generated(value: str) -> bool:
    """Whether a machine made it up: long, varied, and not spelt from words."""
    if len(value) < 12 or len(set(value)) < 8 or not re.fullmatch(r"[\x21-\x7e]+", value):
        return False
    if re.fullmatch(r"[a-z0-9]{1,7}(?:[-_.:/][a-z0-9]{1,7}){2,}", value):
        return False
    runs = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", value)
    choppy = len(runs) >= 5 and sum(map(len, runs)) / len(runs) < 3.6
    unspeakable = len(re.findall(r"[b-df-hj-np-tv-xz]{5}|[B-DF-HJ-NP-TV-XZ]{5}", value)) >= 2
    return choppy or unspeakable or re.fullmatch(r"[0-9a-f]{32,}", value) is not None


def looks_chosen(value: str) -> bool:
    """Whether a person could have picked it as a password, and it is not just a word."""
    if re.fullmatch(r"[a-z]{3,}(?:-[a-z]{3,}){3,}|[a-z]{20,}", value):
        return True
    if len(value) < 6 or re.search(r"\s", value) or not re.search(r"[^\W\d_]", value):
        return False
    return re.search(r"\d|\w[!#%&*@^$+]", value) is not None
