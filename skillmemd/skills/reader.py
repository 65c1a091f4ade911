"""Reading one SKILL.md, as leniently as its meaning allows."""

import codecs
import hashlib
import os
import re
from collections.abc import Iterator
from typing import Any
from zlib import crc32

from msgspec import Struct

from skillmemd.denials import cure_for
from skillmemd.errors import SkillmemError
from skillmemd.model import Affinity
from skillmemd.skills.files import read_quietly
from skillmemd.skills.frontmatter import BadFrontMatter, parse_front_matter
from skillmemd.skills.labels import labelled_fields
from skillmemd.text import decode_text, decodes, encoding_of, one_line, plain

MAX_BYTES = 2 * 1024 * 1024
#: The catalog keeps every description in memory. The Agent Skills format allows 1,024.
MAX_DESCRIPTION = 8192
MAX_NAME = 256
_MAX_AFFINITIES = 64

# Matched in the raw text, because `metadata` is often JSON5, which YAML cannot read.
_METADATA = re.compile(r"""^[ \t]*+["']?metadata["']?[ \t]*+:""", re.MULTILINE)
_REQUIREMENT = re.compile(r"""\b(?:requires|os)["']?[ \t]*:""")
_SETTINGS_KEY = re.compile(r"""\bskillKey["']?[ \t]*:[ \t]*["']?([\w.@/-]{1,256})""")
_TITLE = re.compile(r"\A\s*# .*")
_PROSE = ("name", "description", "when-to-use")
_STRUCTURED = ("triggers", "context", "paths", "disable-model-invocation")


class SkillFile(Struct, frozen=True):
    name: str
    description: str
    #: What `when_to_use` and `triggers` say.
    triggers: str
    body: str
    model_invocable: bool
    affinity: Affinity | None
    #: Of the decoded text, so copies that differ only in line endings or encoding are equal.
    digest: str
    #: What a strict agent may refuse: `no-front-matter`, `late-front-matter`, `invalid-yaml`,
    #: `duplicate-keys`, `no-name`, `no-description`, `bom`, `encoding` (not UTF-8),
    #: `lowercase-file`, `requirements` (`metadata` asks for a program or an operating system),
    #: `stray-bytes` (some did not decode, and were replaced), `cut-at-hash` (YAML takes the end of
    #: its description for a comment), `misplaced-description` (it was found outside its place).
    faults: tuple[str, ...] = ()
    #: Whether `paths` ties it to certain files.
    conditional: bool = False
    settings_key: str = ""
    #: Of the body below its title, which a rename may change too.
    body_checksum: int = 0
    body_length: int = 0


class UnreadableSkill(SkillmemError):
    code = "unreadable_skill"


def read_skill(path: str | os.PathLike[str]) -> SkillFile:
    """Read a skill's file. With no declared name, it has that of the folder in `path`."""
    try:
        data = read_quietly(path, MAX_BYTES + 1)
    except OSError as error:
        cure = cure_for(error, "Make it a readable file, or remove it.")
        raise UnreadableSkill(f"Cannot read {path}: {error.strerror}. {cure}") from None
    return parse_skill(data, os.fspath(path))


def parse_skill(data: bytes, path: str) -> SkillFile:
    if len(data) > MAX_BYTES:
        raise UnreadableSkill(
            f"{path} is larger than {MAX_BYTES >> 20} MB. Move reference material into files "
            "beside it."
        )
    # DOS editors end a file with Ctrl-Z, and a crash can pad one with zeros.
    text = decode_text(data).rstrip("\x1a\0")
    if not text.strip():
        raise UnreadableSkill(f"{path} is empty. Write the skill, or remove its folder.")
    if "\0" in text:
        raise UnreadableSkill(f"{path} is not text: it has zero bytes in it. Save it as UTF-8.")
    try:
        parsed = parse_front_matter(text, prose=_PROSE, structured=_STRUCTURED)
    except BadFrontMatter as error:
        raise UnreadableSkill(f"The front matter of {path} {error}") from None
    fields, body, faults, header = parsed
    folder, file_name = os.path.split(os.path.abspath(path))
    name = one_line(fields.get("name", ""), MAX_NAME)
    description = one_line(fields.get("description", ""), MAX_DESCRIPTION)
    whole = decodes(data)
    metadata = _METADATA.search(header)
    key = metadata and _SETTINGS_KEY.search(header, metadata.end())
    checks = {
        "no-name": not name,
        "no-description": not description,
        "bom": data.startswith(codecs.BOM_UTF8),
        "encoding": encoding_of(data) != "utf-8" or not whole,
        "stray-bytes": not whole,
        "lowercase-file": file_name != "SKILL.md",
        "requirements": bool(metadata and _REQUIREMENT.search(header, metadata.end())),
    }
    if not description and (misplaced := _misplaced(fields, body)):
        checks["misplaced-description"] = True
        description = one_line(misplaced["description"], MAX_DESCRIPTION)
        # With front matter, an agent goes by the name there, or else by the folder's.
        name = name or one_line("" if header else misplaced.get("name", ""), MAX_NAME)
        fields = misplaced | {key: value for key, value in fields.items() if value}
    untitled = _TITLE.sub("", body).strip()
    triggers = [fields.get("when-to-use", ""), *_texts(fields.get("triggers"))]
    manual = next(_texts(fields.get("disable-model-invocation")), "")
    return SkillFile(
        name=name or plain(os.path.basename(folder)),
        description=description or one_line(_first_paragraph(body), MAX_DESCRIPTION),
        triggers=one_line("; ".join(filter(None, triggers)), MAX_DESCRIPTION),
        body=body,
        model_invocable=manual.strip().lower() not in ("true", "yes", "on", "1"),
        affinity=_affinity(fields.get("context")),
        digest=hashlib.sha256(text.rstrip().encode()).hexdigest()[:32],
        faults=(*faults, *(fault for fault, found in checks.items() if found)),
        conditional=any(glob.strip() for glob in _texts(fields.get("paths"))),
        settings_key=key[1] if key else "",
        body_checksum=crc32(untitled.encode(errors="replace")),
        body_length=len(untitled),
    )


def _misplaced(fields: dict[str, Any], body: str) -> dict[str, str]:
    metadata = fields.get("metadata")
    nested = metadata.get("description") if isinstance(metadata, dict) else None
    return {"description": nested} if nested and isinstance(nested, str) else labelled_fields(body)


def _texts(value: Any) -> Iterator[str]:
    """The texts in a value that should be a list of them, but may be one."""
    items = value[:_MAX_AFFINITIES] if isinstance(value, list) else [value]
    return (item[:MAX_DESCRIPTION] for item in items if isinstance(item, str))


def _affinity(context: Any) -> Affinity | None:
    if not isinstance(context, dict):
        return None

    def names(key: str) -> tuple[str, ...]:
        parts = (part for text in _texts(context.get(key)) for part in text.split(","))
        cleaned = filter(None, (one_line(part, MAX_NAME).lower() for part in parts))
        return tuple(dict.fromkeys(cleaned))[:_MAX_AFFINITIES]

    affinity = Affinity(names("project-types"), names("frameworks"), names("task-signals"))
    return affinity if affinity != Affinity() else None


def _first_paragraph(body: str) -> str:
    """The first paragraph that is no heading, comment, rule or code."""
    paragraph: list[str] = []
    skip_until = ""
    for line in map(str.strip, body.split("\n")):
        if skip_until:
            skip_until = "" if skip_until in line else skip_until
        elif re.fullmatch("=+|-+", line):
            paragraph = []
        elif line and not re.match(r"#{1,6}(\s|$)|```|~~~|<!--", line):
            paragraph.append(line)
        elif paragraph:
            break
        elif line.startswith(("```", "~~~")):
            skip_until = line[:3]
        elif line.startswith("<!--") and "-->" not in line:
            skip_until = "-->"
    return " ".join(paragraph)
