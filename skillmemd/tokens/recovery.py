"""The note that reminds an agent of its skills and keys after a restart or a compaction."""

from collections.abc import Sequence
from typing import NamedTuple

from skillmemd.text import one_line
from skillmemd.tokens.evaluator.finding import SKILL_FOLDER
from skillmemd.tokens.kinds import CATEGORIES
from skillmemd.tokens.project_tokens import ProjectTokens
from skillmemd.tokens.record import Token
from skillmemd.tokens.tracking import SKILL_ACTIVATED

NOTE_SKILLS = 10
NOTE_KEYS = 20


class Recalled(NamedTuple):
    #: The latest first.
    skills: list[str]
    #: Each key as the note words it, credentials first, and how many there are in all.
    keys: list[str]
    key_count: int


def recall(tokens: ProjectTokens, session: str) -> Recalled:
    """The skills of this session if it has used any, else those of the latest sessions here."""
    active = [token for token in tokens.select({}) if tokens.status(token) == "active"]
    activated = [token for token in active if token.key.startswith(SKILL_ACTIVATED)]
    activated.sort(key=lambda token: str(token.metadata.get("activated_at", "")), reverse=True)
    own = [token for token in activated if session and session in _sessions(token)]
    # One key may be both the project's and global, and only one of the two can be read here.
    names = dict.fromkeys(token.key.removeprefix(SKILL_ACTIVATED) for token in own or activated)
    readable = (token for token in active if tokens.resolve(token.key) is token)
    others = [t for t in readable if not t.key.startswith((SKILL_ACTIVATED, SKILL_FOLDER))]
    others.sort(key=_claim_to_a_place)
    return Recalled(
        skills=list(names),
        keys=[_worded(token) for token in others[:NOTE_KEYS]],
        key_count=len(others),
    )


def note(skills: Sequence[str], found: Recalled) -> str:
    """Never holds a value."""
    lines = []
    if skills:
        names = ", ".join(one_line(name, 64) for name in skills[:NOTE_SKILLS])
        lines.append(f"Skills active earlier here (load one again if you need it): {names}.")
    if found.keys:
        more = found.key_count - len(found.keys)
        rest = f", and {more} more (search_memory)" if more else ""
        lines += [
            f"Stored control tokens: {', '.join(found.keys)}{rest}.",
            "Read one with get_control_token. Hand a credential to a command with "
            "`skillmemctl tokens run NAME=KEY -- COMMAND`.",
        ]
    return "\n".join(lines)


def _claim_to_a_place(token: Token) -> tuple[int, bool, bool, float]:
    """By category. Within one, tool output, which may be hostile, crowds out nothing else."""
    captured = token.origin == "captured"
    return CATEGORIES.index(token.category), captured, _from_tool(token), -token.created_at


def _from_tool(token: Token) -> bool:
    return token.origin == "captured" and token.provenance.source == "tool_output"


def _sessions(token: Token) -> list[object]:
    sessions = token.metadata.get("sessions")
    return sessions if isinstance(sessions, list) else []


def _worded(token: Token) -> str:
    source = ", from tool output" if _from_tool(token) else ""
    return f"{one_line(token.key, 80)} ({token.type}{source})"
