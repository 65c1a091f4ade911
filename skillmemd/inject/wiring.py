"""Our hooks, plugins and MCP server in agents' settings."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from skillmemd.agents.base import OUR_NAME, Agent
from skillmemd.core.entries import Claim, Contents, identity, lookup, strings
from skillmemd.core.wants import Entry, Launch, OwnedFile
from skillmemd.errors import SkillmemError
from skillmemd.inject.editing import set_entries
from skillmemd.inject.manifest import Manifest, OwnedRecord, Run, SettingsRecord, digest
from skillmemd.inject.owned_files import set_files
from skillmemd.inject.views import Agents
from skillmemd.model import Skill
from skillmemd.settings.document import read_settings
from skillmemd.settings.files import read_bytes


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
    entries = {name: [w for w in own if isinstance(w, Entry)] for name, own in wants.items()}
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


def missing_wiring(manifest: Manifest, agent: str) -> bool:
    """Whether the agent has no wiring of ours, or has lost some."""
    found = False
    for file, record in manifest.settings.items():
        claims = [c for c in record.claims if c.agent == agent and c.purpose == "wiring"]
        try:
            if claims and not all(map(Contents(read_settings(Path(file))).holds, claims)):
                return True
        except SkillmemError:
            return True
        found = found or bool(claims)
    return not found


def foreign_files(manifest: Manifest, agents: Agents, launch: Launch) -> list[str]:
    """The files with wiring by a skillmem other than this one, as dotfiles in git bring."""
    found = {path for a in agents.values() for path, _ in _foreign_wiring(manifest, a, launch)}
    return sorted(map(str, found))


def take_over(run: Run, agents: Agents, launch: Launch) -> None:
    """Record another skillmem's wiring as ours, and with it the switches that it would have set."""
    for agent in agents.values():
        wiring = list(_foreign_wiring(run.manifest, agent, launch))
        for path, found in (*wiring, *(_switches(agent) if wiring else ())):
            if isinstance(found, OwnedRecord):
                run.manifest.files[str(path)] = found
                continue
            record = run.manifest.settings.setdefault(str(path), SettingsRecord())
            record.claims = list({identity(c): c for c in (found, *record.claims)}.values())
            parents = (found.container[: n + 1] for n in range(len(found.container)))
            record.containers = sorted({*record.containers, *parents})


def _foreign_wiring(
    manifest: Manifest, agent: Agent, launch: Launch
) -> Iterator[tuple[Path, Claim | OwnedRecord]]:
    calls_hook = re.compile(rf"hook\.py'? {re.escape(agent.name)} \w").search
    for want in agent.wiring(launch, capture=True):
        with suppress(SkillmemError):
            if isinstance(want, OwnedFile):
                content = read_bytes(want.path) or b""
                if b"hook.py" in content and str(want.path) not in manifest.files:
                    yield want.path, OwnedRecord(agent.name, (digest(content),))
                continue
            record = manifest.settings.get(str(want.file), SettingsRecord())
            ours = set(map(identity, record.claims))
            there = lookup(read_settings(want.file), want.keys)
            if want.item and isinstance(there, list):
                # A group that also runs a command of the user's is the user's.
                values = [item for item in there if _only_runs(item, calls_hook)]
            else:
                values = [there] if there is not None and OUR_NAME in want.keys else []
            for value in values:
                claim = Claim(want.keys, value, agent.name, "wiring", want.item)
                if identity(claim) not in ours:
                    yield want.file, claim


def _only_runs(item: object, calls_hook: Callable[[str], object]) -> bool:
    inner = item.get("hooks") if isinstance(item, dict) else None
    hooks = inner if isinstance(inner, list) and inner else [item]
    return all(any(map(calls_hook, strings(hook))) for hook in hooks)


def _switches(agent: Agent) -> Iterator[tuple[Path, Claim]]:
    """The entries now set that `hide` could have written: each switch, and a listing budget."""
    switches = agent.turned_off()
    named = [Skill(name, name, "", "") for name in switches]
    wordy = [Skill(f"{n}", f"{n}", "x" * 1000, "") for n in range(100)]
    set_now = set(map(identity, switches.values()))
    for entry in agent.hide(named, []):
        if identity(entry) in set_now:
            yield entry.file, Claim.of(entry, agent.name, "hiding")
    for entry in agent.hide([], wordy):
        if (value := lookup(read_settings(entry.file), entry.keys)) is not None:
            yield entry.file, Claim(entry.keys, value, agent.name)
