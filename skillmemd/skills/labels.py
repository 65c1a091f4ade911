"""Fields that a writer labelled in a skill's text, where front matter should have been."""

import re

_KEY = r"(?:skill[ _-])?(name|description|when[ _-]to[ _-]use|disable[ _-]model[ _-]invocation)"
#: `**Name:** x`, `- name: x`, `## Description: x`, `| Name | x |`, or a heading above its text.
_LABEL = re.compile(
    rf"(?:[-*+>|#]++\s++)?[*_`]*+{_KEY}[*_`]*+\s*+(?:[:：=|](?:[*_]{{2}})?|$)(.*)", re.IGNORECASE
)
#: A line that cannot carry on a value: another label, a heading, a rule, a fence or a row.
_BREAK = re.compile(
    r"(?:[-*+>]\s+)?(?:\*\*[^*]{1,40}(?::\*\*|\*\*:)|[\w-]+:(?:\s|$))|[#|]|```|---|===|\+\+\+"
)
_BLOCK_MARK = re.compile(r"[|>][-+]?")
#: Further down, a label belongs to the skill's instructions.
_FIRST_LINES = 30


def labelled_fields(body: str) -> dict[str, str]:
    """Keyed as front matter is. Empty unless a description is among them."""
    lines = [line.strip() for line in body.split("\n", 2 * _FIRST_LINES)[: 2 * _FIRST_LINES]]
    fields: dict[str, str] = {}
    for number, line in enumerate(lines[:_FIRST_LINES]):
        if label := _LABEL.match(line):
            key = re.sub("[ _]", "-", label[1].lower())
            value = label[2].strip(" |") if line.startswith("|") else label[2].strip()
            parts = [] if not value or _BLOCK_MARK.fullmatch(value) else [value]
            for later in lines[number + 1 :]:
                is_whole = parts and (not later or key == "name")
                if is_whole or _BREAK.match(later) or _LABEL.match(later):
                    break
                parts += filter(None, [later])
            fields.setdefault(key, _unquoted(" ".join(parts)))
    return fields if fields.get("description") else {}


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'`" else text
