"""The rules for everything but credentials: bindings, identities, capabilities, paths, settings."""

import re
from typing import NamedTuple

from skillmemd.tokens.evaluator.finding import SKILL_FOLDER
from skillmemd.tokens.kinds import Category


class Rule(NamedTuple):
    category: Category
    type: str
    #: With the group `name` after it, where the pattern has one.
    key: str
    #: Its group `value` is what is kept, and `target` what that is bound to.
    pattern: re.Pattern[str]
    #: Added to the category's priority, for a form that says more or less than most.
    bonus: float = 0.0


def _rule(category: Category, kind: str, key: str, pattern: str, bonus: float = 0.0) -> Rule:
    return Rule(category, kind, key, re.compile(pattern, re.IGNORECASE), bonus)


#: The rest of a clause. A dot inside a word, as in a host name, does not end it.
_CLAUSE = r"(?:[^\n.,;!?]|\.(?=\w)){2,120}"
_IN_SENTENCE = r"(?:[^\n.!?]|\.(?=\w))"
_PHONE = r"\+\d{1,3}(?:[ .-]?\(?\d{1,4}\)?){2,5}(?<=\d\d)"
_EMAIL = r"[\w.+-]{1,64}@[a-z0-9-]{1,63}(?:\.[a-z0-9-]{1,63}){0,6}\.[a-z]{2,24}"
_SERVICE = r"slack|discord|telegram|whatsapp|signal|teams|matrix|sms|imessage|irc|wechat|webhook"
_CHANNEL = (
    rf"(?:(?<![\w&])#[a-z][\w-]{{1,60}}"
    rf"|\b(?:{_SERVICE})(?: (?:channel|chat|room|user|group|number|account|id)){{0,2}}"
    rf"[: ]{{1,2}}(?:{_PHONE}|[#!@]?[\w:.@-]{{2,80}})"
    rf"|\b(?:channel|chat|room)(?: id)?[: ]{{1,2}}[#!@]?[\w:.@-]{{2,80}}"
    rf"|\b[\w-]{{2,30}} channel\b)"
)
_BINDS = r"bind|map|link|route|associate|assign|connect|pair|forward|treat|tie"
_IS_BOUND = (
    r"(?:->|=>|→)|(?:maps|belongs|corresponds|goes|routes|should (?:go|map|route)) to"
    r"|(?:(?:is|are|gets) )?(?:(?:bound|mapped|linked|assigned|routed|tied) to|owned by)"
)
_NOT_A_NAME = (
    r"(?!(?:an?|the|this|that|these|those|my|our|your|its|any|some|each|every|new|same|right|other"
    r"|which|what|one|is|are|to|for|in|on|of|and|or|it|not|be|folder|file|called|named|wrong)\b(?!-))"
)
_SKILL = rf"[`'\"]?{_NOT_A_NAME}(?P<name>(?P<value>[a-z0-9][\w-]{{1,63}}))[`'\"]?"
_TAKES_SKILL = (
    r"(?:us(?:e|ing)|(?:load|import|install|assign|add)(?:ed|ing)?"
    r"|(?:activat|creat|enabl|invok)(?:e|ed|ing)|run|try|apply|call)"
)
_SEGMENT = r"[\w.@+-]{1,100}"
_SETTING = (
    r"time ?out|time ?zone|region|port|locale|language|branch|model|log(?:ging)? level|version"
    r"|environment|mode|format|encoding|editor|shell|profile|namespace|theme|currency|threshold"
    r"|(?:\w{2,20} )(?:size|length|limit|count|interval|width|manager)|retries|workers|indent\w*"
)
_NAME = r"(?P<name>[a-z][\w.-]{1,40}(?: [a-z][\w.-]{1,30}){0,2}?)"
_CODE_NAME = r"[a-z]\w{0,30}[_.]\w[\w.]{0,30}"
_SET_TO = rf"[`'\"]?{_NOT_A_NAME}(?P<value>[\w/+-](?:[\w/.:+-]{{0,80}}[\w%])?)"

SKILL_RULES = (
    _rule(
        "capability",
        "skill_id",
        SKILL_FOLDER,
        # The look-behind keeps a long word from being tried at each of its letters.
        rf"(?<![\w./~@+-])(?P<value>[~/]{{0,2}}(?:{_SEGMENT}/){{0,20}}?"
        rf"skills/(?P<name>[a-z0-9][\w-]{{0,63}}))(?=/SKILL\.md)",
        0.15,
    ),
    _rule(
        "capability",
        "skill_id",
        SKILL_FOLDER,
        rf"(?<![\w./~@+-])(?P<value>[~/]{{0,2}}(?:{_SEGMENT}/){{0,20}}?"
        r"\.[\w-]{2,20}/skills/(?P<name>[a-z0-9][\w-]{0,63}))(?![\w-]|\.\w)",
        0.15,
    ),
    _rule(
        "capability",
        "skill_id",
        SKILL_FOLDER,
        rf"\b(?:loaded|imported|installed|created|activated|launching|assigned) skill: ?{_SKILL}",
        0.15,
    ),
)

#: Within a category, the first rule to claim a stretch of text has it.
RULES = (
    _rule(
        "binding",
        "channel_binding",
        "binding",
        rf"\b(?:{_BINDS}) (?:\w{{1,20}} ){{0,4}}?(?P<value>{_CHANNEL})"
        rf" (?:to|with|as) (?P<target>{_CLAUSE})",
    ),
    _rule(
        "binding",
        "channel_binding",
        "binding",
        rf"(?P<value>{_CHANNEL}) (?:{_IS_BOUND}) (?P<target>{_CLAUSE})",
    ),
    # Any other sentence that names both a channel and whose it is, kept whole.
    _rule(
        "binding",
        "channel_binding",
        "binding",
        rf"(?:^|(?<=\n)|(?<=[.!?] ))(?={_IN_SENTENCE}{{0,160}}?(?:{_CHANNEL}))"
        rf"(?={_IN_SENTENCE}{{0,160}}?\b(?:binding|bound|principal|owner|is from|speaks for)\b)"
        rf"(?P<value>{_IN_SENTENCE}{{10,240}})(?![^\n.!])",
        -0.15,
    ),
    _rule("identity", "email", "email", rf"(?<![\w.+/:-])(?!git@)(?P<value>{_EMAIL})\b(?!:\w)"),
    _rule(
        "identity", "phone", "phone", rf"(?<![\w+])(?P<value>(?=(?:\D{{0,2}}\d){{8}}){_PHONE})\b"
    ),
    _rule(
        "identity",
        "phone",
        "phone",
        r"(?<![\w.-])(?P<value>(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[.-]\d{4})\b",
    ),
    _rule(
        "identity",
        "phone",
        "phone",
        r"\b(?:phone|mobile|cell|tel|call|text|my number)\b[a-z ,:]{1,20}"
        r"(?P<value>\d(?:[ .-]?\d){8,13})\b",
    ),
    _rule(
        "identity",
        "agent_uri",
        "agent",
        r"\b(?P<value>(?:(?:agent|a2a|spiffe|p3394)://|did:[a-z]+:|urn:(?:agent|principal):)"
        r"[\w./:@%-]{1,200}\w)",
    ),
    _rule(
        "identity",
        "agent_uri",
        "account",
        r"\b(?:user ?name|handle|login|(?:user|account|agent) id)(?: on \w+)?(?: is|:) "
        rf"[`'\"]?{_NOT_A_NAME}(?P<value>@?\w[\w.-]{{1,60}}\w)",
        -0.1,
    ),
    _rule(
        "identity",
        "agent_uri",
        "account",
        r"\b(?:I'm|I am|as|is) (?P<value>@\w[\w.-]{1,60}\w) (?:on|in|at)\b",
    ),
    *SKILL_RULES,
    _rule("capability", "skill_id", SKILL_FOLDER, rf"\b{_TAKES_SKILL} (?:\w+ )?{_SKILL} skill\b"),
    _rule(
        "capability",
        "skill_id",
        SKILL_FOLDER,
        rf"\b(?:{_TAKES_SKILL} (?:the )?skill:?|skill (?:called|named)) {_SKILL}",
    ),
    _rule("capability", "mcp_tool", "tool:", r"\b(?P<name>(?P<value>mcp__[\w-]{1,30}__\w{1,40}))"),
    _rule(
        "capability",
        "permission",
        "permission",
        r"\b(?P<value>(?:you(?:'re| are| have| now have)|(?:the )?\w{2,20} (?:is|are|has)) "
        rf"(?:not |never |no )?(?:allowed|permitted|authori[sz]ed|permission) to {_CLAUSE}"
        rf"|(?:you may|feel free to) {_CLAUSE}|grant(?:ed)? {_CLAUSE})",
    ),
    _rule(
        "capability",
        "permission",
        "permission",
        r"\b(?P<value>(?:allow|deny|permit) `?\w{2,30}\([^)\n]{1,100}\)"
        r"|(?:scopes?|permissions?)(?: are| is|:)? `?[\w-]{1,40}[:.][\w:.*-]{0,60}[\w*]"
        r"|[\w-]{1,40}[:.][\w:.*-]{1,60}`? (?:permission|scope|access)\b)",
    ),
    _rule(
        "path",
        "agent_uri",
        "uri",
        r"\b(?P<value>(?!agent:|a2a:|spiffe:|p3394:)[a-z][a-z0-9+]{1,15}://[^\s<>\"'`]{2,1000}"
        r"(?<![.,;:!?)\]])|git@[\w.-]{1,100}:[\w./-]{1,200}\w)",
    ),
    _rule(
        "path",
        "file_path",
        "path",
        rf"(?<![\w./:<~-])(?P<value>(?:(?:~|\.\.?|\$\w{{1,30}})|/{_SEGMENT})"
        rf"(?:/{_SEGMENT}){{1,30}}/?(?<!\.)|[a-z]:(?:\\{_SEGMENT}){{1,30}}(?<!\.))",
    ),
    _rule(
        "path",
        "agent_uri",
        "uri",
        r"(?<![\w./@-])(?P<value>(?:localhost|\d{1,3}(?:\.\d{1,3}){3}"
        r"|(?<=at )[\w-]{1,63}(?:\.[\w-]{1,63}){1,5}):\d{2,5})\b",
    ),
    # Most relative paths are just the file at hand, and some are words such as "and/or".
    _rule(
        "path",
        "file_path",
        "path",
        rf"\b(?:in|at|under|to|from|is) `?(?P<value>{_SEGMENT}(?:/{_SEGMENT}){{1,30}}(?<!\.))",
        -0.1,
    ),
    _rule(
        "configuration",
        "manifest",
        "config:",
        rf"\b(?:set|keep|configure|change) (?:the |my |our )?{_NAME}`? (?:to|at|as) {_SET_TO}",
    ),
    _rule(
        "configuration",
        "manifest",
        "config:",
        rf"\b(?P<name>(?:default )?(?:{_SETTING})|default \w{{2,20}}|{_CODE_NAME})`?"
        rf"(?: is| should be| must be| has to be| stays|:| =) {_SET_TO}",
    ),
    _rule(
        "configuration",
        "manifest",
        "config:",
        rf"(?<![\w?&.-])(?P<name>{_CODE_NAME}|(?-i:[A-Z]{{2,30}}))={_SET_TO}",
    ),
    _rule(
        "configuration",
        "manifest",
        "config:",
        rf"\b(?:turn|switch) (?:the )?{_NAME} (?P<value>on|off)\b",
    ),
    _rule(
        "configuration",
        "manifest",
        "preference",
        rf"\b(?P<value>(?:(?:always|never|only|we) use|(?:I|we) prefer|default to) {_CLAUSE})",
    ),
)
