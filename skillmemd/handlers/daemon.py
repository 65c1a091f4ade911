"""The daemon's own state and switches."""

import os
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from skillmemd import __version__
from skillmemd.agents.base import Agent
from skillmemd.config import ConfigError
from skillmemd.durations import MINUTE, spoken
from skillmemd.engine.attending import Attending
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.placing import Placing
from skillmemd.engine.ranking import Ranking
from skillmemd.engine.state import Engine
from skillmemd.errors import SkillmemError
from skillmemd.handlers.registry import NoArguments, operation
from skillmemd.inject.launch import launch_for
from skillmemd.model import utc

_CLOCKS_DIFFER_BY = 10 * MINUTE


class SetAdaptive(Struct, frozen=True):
    state: Literal["on", "off"] | bool


@operation("ping")
async def ping(engine: Engine, request: NoArguments) -> dict[str, object]:
    return {"pid": os.getpid(), "version": __version__}


@operation("status")
async def status(engine: Engine, request: NoArguments) -> dict[str, object]:
    result = {
        **await ping(engine, request),
        **_switches(engine),
        "project": engine.project.root if engine.project else None,
        "skills": len(engine.catalog.offered(engine.project)),
        "skill_problems": len(engine.catalog.problems),
        "working_set": engine.part(Ranking).board(engine.project).members,
        "sessions": len(engine.sessions),
        "agents": [_agent_status(engine, agent) for agent in engine.agents.values()],
        "problems": list(dict.fromkeys([*engine.troubles.values(), *engine.ledger.problems])),
        "warnings": engine.part(Configuring).warnings + _clock_warnings(engine),
    }
    for part in engine.parts:
        result |= part.status()
    return result


@operation("stop")
async def stop(engine: Engine, request: NoArguments) -> dict[str, object]:
    engine.stopping.set()
    return await ping(engine, request)


@operation("reload")
async def reload(engine: Engine, request: NoArguments) -> dict[str, bool]:
    await engine.part(Configuring).follow(force=True)
    if refusal := engine.troubles.get("config"):
        raise ConfigError(refusal)
    return _switches(engine)


@operation("enable")
async def enable(engine: Engine, request: NoArguments) -> dict[str, bool]:
    return await _switch(engine, "enabled", True)


@operation("disable")
async def disable(engine: Engine, request: NoArguments) -> dict[str, bool]:
    return await _switch(engine, "enabled", False)


@operation("set_adaptive")
async def set_adaptive(engine: Engine, request: SetAdaptive) -> dict[str, bool]:
    return await _switch(engine, "adaptive_inject", request.state in ("on", True))


async def _switch(engine: Engine, key: str, value: bool) -> dict[str, bool]:
    await engine.part(Configuring).edit({("memory", key): value})
    # Nobody may be told that every skill is visible while some are not.
    if not value and (await engine.part(Placing).refresh()).problems:
        trouble = engine.troubles["placing"]
        raise SkillmemError(
            f"It is switched off, but not every skill is visible yet. {trouble}", code="incomplete"
        )
    return _switches(engine)


def _switches(engine: Engine) -> dict[str, bool]:
    memory = engine.config.memory
    return {"enabled": memory.enabled, "adaptive": memory.adaptive_inject}


def _clock_warnings(engine: Engine) -> list[str]:
    """Not a problem of ours: an import from a machine with a fast clock does this too."""
    last_uses = (usage.last_use for usage in engine.ledger.totals.usage.values())
    moments = filter(None, (*last_uses, engine.choices.purged_at, engine.choices.setup_at))
    if (ahead := max(moments, default=0) - engine.now()) <= _CLOCKS_DIFFER_BY:
        return []
    return [
        f"The history runs {spoken(ahead)} ahead of the clock. Until the clock gets there, "
        "those uses count as fresh. Check the system's date."
    ]


def _agent_status(engine: Engine, agent: Agent) -> dict[str, object]:
    placing = engine.part(Placing)
    heard = engine.part(Attending).heard.get(agent.name)
    if not agent.has_hooks:
        hooks = "none"
    elif not placing.wired(agent.name) or not agent.hooks_in_place(launch_for(engine.paths)):
        hooks = "not installed"
    else:
        hooks = "working" if heard else "not heard from"
    return {
        "agent": agent.name,
        "hooks": hooks,
        "last_heard": utc(heard) if heard else None,
        "advice": agent.setup_advice() if hooks == "not heard from" else "",
        **asdict(placing.summary(agent.name)),
    }
