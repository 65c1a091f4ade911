"""Our hooks, plugins and MCP server in agents' settings."""

from collections.abc import Collection, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from skillmemd.core.wants import Entry, Launch, OwnedFile
from skillmemd.inject.editing import set_entries
from skillmemd.inject.manifest import Manifest, Run, SettingsRecord, digest
from skillmemd.inject.owned_files import set_files
from skillmemd.inject.ownership import spelled_out
from skillmemd.inject.views import Agents


def set_wiring(
    run: Run, agents: Agents, launch: Launch, *, capture: bool, skipped: Collection[str] = ()
) -> None:
    """Wire these agents and no others. `skipped` agents stay as they are."""
    wants = {
        name: agent.wiring(launch, capture=capture)
        for name, agent in agents.items()
        if name not in skipped
    }
    files = {name: [w for w in own if isinstance(w, OwnedFile)] for name, own in wants.items()}
    entries = {
        name: [_as_spelled(w, run.manifest, run.paths.home) for w in own if isinstance(w, Entry)]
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


def _as_spelled(want: Entry, manifest: Manifest, home: Path) -> Entry:
    """The entry that we hold already, if that only has `$HOME` or `~` in place of the path."""
    record = manifest.settings.get(str(want.file), SettingsRecord())
    text = spelled_out(want.value, home)
    same = (c.value for c in record.claims if c.keys == want.keys)
    return replace(want, value=next((v for v in same if spelled_out(v, home) == text), want.value))
