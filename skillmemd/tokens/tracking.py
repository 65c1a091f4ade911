"""Recording, as tokens, the skills that sessions use."""

from msgspec.structs import replace

from skillmemd.errors import SkillmemError
from skillmemd.model import utc
from skillmemd.tokens.draft import Draft
from skillmemd.tokens.evaluator.finding import SKILL_FOLDER
from skillmemd.tokens.project_tokens import ProjectTokens
from skillmemd.tokens.record import Provenance, Token

SKILL_ACTIVATED = "skill:activated:"
_SESSIONS_KEPT = 16


def track(tokens: ProjectTokens, name: str, folder: str, provenance: Provenance) -> list[str]:
    """Record that a skill was used. Gives the ids to count as seen again, if that was known."""
    activated = tokens.resolve(SKILL_ACTIVATED + name)
    is_ours = activated and activated.origin == "captured" and activated.project == tokens.project
    sessions = activated.metadata.get("sessions", []) if activated and is_ours else []
    if activated and activated.value == folder and provenance.session in filter(None, sessions):
        return [activated.id]
    activation = {
        "activated_at": utc(tokens.now).isoformat(),
        "sessions": list(dict.fromkeys([provenance.session, *sessions]))[:_SESSIONS_KEPT],
    }
    draft = Draft(
        key=SKILL_FOLDER + name,
        value=folder,
        type="skill_id",
        origin="captured",
        provenance=provenance,
        binding=name,
        scopes=("read", "execute"),
        tags=("skill", "dynamic_import", name),
    )
    active = replace(
        draft, key=SKILL_ACTIVATED + name, tags=("skill", "activated", name), metadata=activation
    )
    tokens.vault.save(filter(None, (_tracked(tokens, each) for each in (draft, active))))
    return []


def _tracked(tokens: ProjectTokens, draft: Draft) -> Token | None:
    holder = tokens.resolve(draft.key)
    if holder and holder.origin != "captured":
        return None
    try:
        return tokens.prepare(draft, tokens.project)
    except SkillmemError:
        # It was revoked, or the skill's name makes no key.
        return None
