"""The key under which a captured credential can be found again."""

import re
from itertools import takewhile

from skillmemd.core.lookalikes import looks_chosen, looks_generated
from skillmemd.core.secret_rules import Candidate

#: Keys are read to the agent at each start, so a text may put no sentence in one.
_MOST_WORDS = 3
_REACH = 120
_CUES = r"pass(?:word|wd|phrase|code)?|pwd?|secret|token|key|credentials?|creds|login"
_LABEL = re.compile(rf"(?i)(?<![\w.-])(?:{_CUES})(?![\w-])")
_OWNER = re.compile(r"(?i) (?:for|of|on|to) (?:(?:the|my|our|your) )?(.*)")
_PROGRAM = re.compile(r"([a-z]{2,20})[\w+]{0,20}://[^\s/]*$|\b(mysql|mariadb|ssh)\S* [^\n]*-p\W*$")
_WORD = re.compile(r"[A-Za-z][A-Za-z0-9]{0,19}(?:-[A-Za-z0-9]{1,20})?(?:['’]s)?")
_NAMES_NOTHING = re.compile(
    r"(?i)an?|the|this|that|these|those|my|our|your|his|her|its|their|it|i|we|you"
    r"|and|or|but|so|if|is|are|was|be|has|have|to|for|of|on|in|at|as|by|with|from|now|then|also"
    r"|please|ok|fyi|btw|use[sd]?|using|try|set|remember|save|store|keep|note|enter|changed?|reset"
    r"|rotated?|updated?|new|current|same|following|generated|export|echo"
    r"|(?:t?here|it|that)(?:['’]s)?"
)
_REPLACES = re.compile(r"(?i)\b(?:new|now|changed?|rotated?|updated?|reset)\b")


def key_for(found: Candidate, text: str) -> tuple[str, bool]:
    """The key, and whether a later value under it is an update. `text` holds no credential."""
    if re.fullmatch(r"[A-Z][A-Z0-9_]{2,60}", found.name):
        return f"env:{found.name}", True
    if found.vendor:
        return f"{found.vendor}:{found.type}", False
    if found.name and not _LABEL.fullmatch(found.name):
        return f"secret:{slug(found.name)}", False
    # The label may stand on the line above.
    before = text[max(found.start - _REACH, 0) : found.start].rstrip("\n `").rpartition("\n")[2]
    if not found.name and (program := _PROGRAM.search(before)):
        return f"secret:{program[1] or program[2]}_{found.type}", False
    after = text[found.end : found.end + _REACH].partition("\n")[0]
    labels = [*_LABEL.finditer(before)][-1:] or [*_LABEL.finditer(after)][:1]
    if labels and (service := _service(labels[0])):
        # Two services may go by the same words, so only "the new password" replaces one.
        name = slug("_".join([*service, labels[0][0]]).lower())
        return f"secret:{name}", _REPLACES.search(before) is not None
    return f"secret:{slug(found.name) or found.type}", False


def slug(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII).strip("_")[:64]


def _service(label: re.Match[str]) -> list[str]:
    """The words that say whose it is: "the Grafana admin password", "the password for Grafana"."""
    ahead = _names(label.string[: label.start()].replace("*", "").split()[::-1])[::-1]
    owner = _OWNER.match(label.string, label.end())
    behind = _names(owner[1].rstrip(":=.,*'\" ").split()) if owner else []
    return [*behind, *ahead][:_MOST_WORDS]


def _names(words: list[str]) -> list[str]:
    """Up to the first that could be an address, a number, a path or another secret."""

    def is_name(word: str) -> bool:
        doubtful = _NAMES_NOTHING.fullmatch(word) or looks_chosen(word) or looks_generated(word)
        return bool(_WORD.fullmatch(word)) and not doubtful

    return [re.sub("['’]s$", "", word) for word in takewhile(is_name, words[:_MOST_WORDS])]
