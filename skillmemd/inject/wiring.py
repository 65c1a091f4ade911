"""Our hooks, plugins and MCP server in agents' settings."""

import json
from collections.abc import Collection, Sequence

import msgspec
from msgspec.structs import replace

from skillmemd.agents.base import Agent, saved_text, setting
from skillmemd.agents.spellings import respelled
from skillmemd.core.wants import Entry, Launch, OwnedFile
from skillmemd.inject.editing import set_entries
from skillmemd.inject.manifest import Run, digest
from skillmemd.inject.owned_files import set_files
from skillmemd.inject.views import Agents
from skillmemd.json_text import json_or_none


def set_wiring(
    run: Run, agents: Agents, launch: Launch, *, capture: bool, skipped: Collection[str] = ()
) -> None:
    """Wire these agents and no others. `skipped` agents stay as they are."""
    wants = {
        name: agent.wiring(launch, capture=capture)
        for name, agent in agents.items()
        if name not in skipped
    }
    files = {
        name: [_file_as_spelled(w, agents[name]) for w in own if isinstance(w, OwnedFile)]
        for name, own in wants.items()
    }
    entries = {
        name: [_as_spelled(w, agents[name]) for w in own if isinstance(w, Entry)]
        for name, own in wants.items()
    }
    # Until it is done, the record says "to be wired", which the next start takes up.
    wired, before = run.manifest.wired, dict(run.manifest.wired)
    for name, own in wants.items():
        if before.get(name) != _signature(own):
            wired[name] = ""
    set_files(run, files, skipped)
    set_entries(run, "wiring", entries, skipped)
    failed = {problem.path for problem in run.outcome.problems}
    for name in wired.keys() - skipped:
        if name in wants:
            paths = {str(w.path if isinstance(w, OwnedFile) else w.file) for w in wants[name]}
            wired[name] = "" if paths & failed else _signature(wants[name])
        elif not failed:
            wired[name] = ""


def keep_in_step(run: Run, agents: Agents, launch: Launch, *, capture: bool) -> None:
    """Follow the config for the agents that the user had wired.

    Wiring whose wanted form is unchanged is not looked at: if it is gone, the user removed it,
    and only `setup` or `doctor --fix` puts it back.
    """
    wired = run.manifest.wired
    chosen = {name: agent for name, agent in agents.items() if name in wired}
    now = {name: _signature(a.wiring(launch, capture=capture)) for name, a in chosen.items()}
    settled = {name for name in wired if wired[name] == now.get(name, "")}
    if settled != wired.keys():
        set_wiring(run, chosen, launch, capture=capture, skipped=settled)


def _signature(wants: Sequence[Entry | OwnedFile]) -> str:
    return digest(msgspec.json.encode(wants, enc_hook=str))


def _as_spelled(want: Entry, agent: Agent) -> Entry:
    """With `$HOME` or `~` where the user has put that in place of the path, if it works."""
    found = setting(want.file, *want.keys)
    return replace(want, value=respelled(want.value, found, agent.user_home, agent.expands))


def _file_as_spelled(want: OwnedFile, agent: Agent) -> OwnedFile:
    text, home = saved_text(want.path), agent.user_home
    ours, found = json_or_none(want.text), json_or_none(text)
    if ours is None or (spelled := respelled(ours, found, home)) == ours:
        return want
    return replace(want, text=text if spelled == found else json.dumps(spelled, indent=2) + "\n")
