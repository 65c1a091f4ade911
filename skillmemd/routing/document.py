"""The parts of a skill that say what it is for."""

import re

from msgspec import Struct

from skillmemd.skills.reader import parse_skill

#: Past this, a body is reference material, and only slows the index down.
_BODY_CHARACTERS = 64_000
_CODE = re.compile(r"```.*?(?:```|\Z)|<!--.*?(?:-->|\Z)", re.DOTALL)
_LINK = re.compile(r"\]\([^)\s]{0,500}\)|https?://\S+")
_MARKUP = re.compile(r"[*`#|>\[\]_]+|-{2,}")
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|(?<=[。！？；])|\n")
_DISCLAIMER = re.compile(
    r"\b(?:(?:do not|don't|never) (?:use|trigger|invoke|activate|load)|not (?:intended )?for"
    r"|does not (?:cover|handle|apply)|skip (?:for|when|if))\b.*?(?:[.!?](?=\s)|$)",
    re.IGNORECASE,
)
_SECTION_START = re.compile(r"^(?=#{1,6} |\*\*[^*\n]{3,40}\*\*)", re.MULTILINE)
_ABOUT_USE = re.compile(
    r"when to (?:use|apply|activate|invoke)|use (?:this skill )?when|use cases|trigger|purpose"
    r"|overview|example (?:prompts|requests|questions)",
    re.IGNORECASE,
)
_NEGATION = re.compile(r"\b(?:not?|don't|never|anti)\b", re.IGNORECASE)
_HEADING_CHARACTERS = 60
_SECTION_CHARACTERS = 1500


def content_id(ref: str, digest: str) -> str:
    """Names all that a `Document` is made from, so that work done on it can be found again."""
    return f"{digest}:{ref}"


class Document(Struct, frozen=True):
    id: str
    title: str
    #: Description and triggers, less "do not use for X", which would draw prompts about X.
    purpose: str
    body: str

    @classmethod
    def parse(cls, ref: str, path: str, data: bytes) -> "Document":
        file = parse_skill(data, path)
        # A project's name says nothing of what its skills do.
        names = re.sub(r"[-_:]+", " ", f"{ref.rpartition('/')[2]} {file.name}").lower()
        purposes = (_DISCLAIMER.sub(" ", text) for text in (file.description, file.triggers))
        return cls(
            id=content_id(ref, file.digest),
            title=" ".join(dict.fromkeys(names.split())),
            purpose="\n".join(purposes),
            body=file.body[:_BODY_CHARACTERS],
        )

    @property
    def prose(self) -> str:
        """The body without code, links and markup."""
        return _unmarked(_CODE.sub(" ", self.body))

    @property
    def occasions(self) -> str:
        """The prose of the sections that say when to use the skill."""
        sections = _SECTION_START.split(_CODE.sub(" ", self.body))
        chosen = (section[:_SECTION_CHARACTERS] for section in sections if _is_about_use(section))
        return _unmarked("\n".join(chosen))


def _is_about_use(section: str) -> bool:
    heading = section[:_HEADING_CHARACTERS].partition("\n")[0]
    return bool(_ABOUT_USE.search(heading)) and not _NEGATION.search(heading)


def _unmarked(text: str) -> str:
    return _MARKUP.sub(" ", _LINK.sub(" ", text))


def sentences(text: str) -> list[str]:
    parts = (part.strip(" \t-") for part in _SENTENCE_END.split(text))
    return [part for part in parts if part]
