"""Telling our entries from the user's after somebody else has saved a settings file.

Agents and editors save older copies, and dotfiles bring another machine's. What skillmem ever
wrote is ours when it turns up again; in doubt, a skill is dormant and not forbidden.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from skillmemd.agents.base import OUR_NAME, Agent
from skillmemd.agents.spellings import spelled_out
from skillmemd.core.entries import Claim, Contents, identity, lookup, strings, struck_out
from skillmemd.core.wants import Entry, Launch, OwnedFile
from skillmemd.errors import SkillmemError
from skillmemd.inject.manifest import (
    Manifest,
    OwnedRecord,
    SettingsRecord,
    digest,
    merged,
    version_of,
)
from skillmemd.inject.views import Agents
from skillmemd.json_text import json_or_none
from skillmemd.settings.document import read_settings
from skillmemd.settings.files import read_bytes

_HOOK_CALL = re.compile(r"hook\.py (\S+) \w")


class Stray(NamedTuple):
    """A hook, plugin or server of skillmem's that the manifest does not list."""

    path: Path
    found: Claim | OwnedRecord
    #: It starts the programs of another installation.
    foreign: bool
    #: It starts ours, and the user has changed something else about it.
    edited: bool = False


def follow_saves(manifest: Manifest, agents: Agents, launch: Launch) -> bool:
    """Take back what is ours in the agents' settings. Says if some must be wired again."""
    rewire = False
    for name in agents.keys() - manifest.wired.keys():
        _reclaim_switches(manifest, agents[name])
    for name in agents.keys() & manifest.wired.keys():
        strays = [s for s in _strays(manifest, agents[name], launch, quick=True) if not s.edited]
        foreign = any(stray.foreign for stray in strays)
        _claim(manifest, strays, agents[name].user_home)
        _sort_switches(manifest, agents[name], foreign=foreign)
        if foreign:
            manifest.wired[name], rewire = "", True
    return rewire


def meet(manifest: Manifest, agent: Agent, launch: Launch, *, take_over: bool) -> None:
    """Before wiring an agent, settle whose the entries in its settings are."""
    strays = [stray for stray in _strays(manifest, agent, launch) if not stray.edited]
    new = agent.name not in manifest.wired
    if new and not (strays and take_over):
        _leave_to_user(manifest, agent, [s for s in strays if s.foreign])
        _claim(manifest, [s for s in strays if not s.foreign], agent.user_home)
        return
    _claim(manifest, strays, agent.user_home)
    _sort_switches(manifest, agent, foreign=new or any(stray.foreign for stray in strays))


def claim_all(manifest: Manifest, agent: Agent, launch: Launch) -> None:
    """Before uninstalling: all that starts skillmem is ours, and the switches that came with it."""
    strays = list(_strays(manifest, agent, launch))
    _claim(manifest, strays, agent.user_home)
    if strays or agent.name in manifest.wired:
        _sort_switches(manifest, agent, foreign=any(stray.foreign for stray in strays))
    else:
        _reclaim_switches(manifest, agent)


def foreign_files(manifest: Manifest, agents: Agents, launch: Launch) -> list[str]:
    """The files that another skillmem has wired, of the agents that this one has not."""
    new = (agent for name, agent in agents.items() if name not in manifest.wired)
    return sorted({str(s.path) for agent in new for s in _strays(manifest, agent, launch)})


def _record(manifest: Manifest, file: Path) -> SettingsRecord:
    return manifest.settings.setdefault(str(file), SettingsRecord())


def _strays(
    manifest: Manifest, agent: Agent, launch: Launch, *, quick: bool = False
) -> Iterator[Stray]:
    """`quick` leaves out the files that hold only our server: one of them changes all the time."""
    home, ours = agent.user_home, str(Path(launch.hook[-1]).parent)
    wants = [*agent.wiring(launch, capture=False), *agent.wiring(launch, capture=True)]
    entries = [want for want in wants if isinstance(want, Entry)]
    expected = {spelled_out(want.value, home) for want in entries}
    names = {name for text in expected for name in _HOOK_CALL.findall(text)}
    files = {*agent.switch_files(), *(e.file for e in entries if "hook.py" in str(e.value))}
    for file, keys, item in dict.fromkeys((e.file, e.keys, e.item) for e in entries):
        if quick and file not in files:
            continue
        record = manifest.settings.get(str(file), SettingsRecord())
        known = set(map(identity, (*record.claims, *(record.theirs or ()))))
        with suppress(SkillmemError):
            there = lookup(read_settings(file), keys)
            for value in there if item and isinstance(there, list) else [there] * (not item):
                claim, text = (
                    Claim(keys, value, agent.name, "wiring", item),
                    spelled_out(value, home),
                )
                if identity(claim) in known:
                    continue
                if _starts_skillmem(claim):
                    # One that was copied with the folder gives the name of the first.
                    other = text not in expected and not (ours in text and _misnamed(text, names))
                    yield Stray(file, claim, other and ours not in text, other and ours in text)
                elif (
                    OUR_NAME in keys
                    and value is not None
                    and _is_ours_by_name(value, text, expected)
                ):
                    yield Stray(file, claim, foreign=False)
    whole = [want for want in wants if isinstance(want, OwnedFile)]
    for path in dict.fromkeys(want.path for want in whole):
        with suppress(SkillmemError):
            content, owned = read_bytes(path) or b"", manifest.files.get(str(path))
            if b"hook.py" in content and not (owned and digest(content) in owned.digests):
                foreign = ours not in spelled_out(content.decode(errors="replace"), home)
                found = OwnedRecord(
                    agent.name, (*(owned.digests if owned else ()), digest(content))
                )
                texts = (_whole_text(want.text.encode(), home) for want in whole)
                if foreign or not owned or _whole_text(content, home) in texts:
                    yield Stray(path, found, foreign)


def _whole_text(content: bytes, home: Path) -> str:
    return spelled_out(json_or_none(content) or content.decode(errors="replace"), home)


def _misnamed(text: str, names: set[str]) -> bool:
    return not names.issuperset(_HOOK_CALL.findall(text))


def _is_ours_by_name(value: object, text: str, expected: set[str]) -> bool:
    """An entry under our name that holds no path, as we write it or wrote it before."""
    return text in expected or (isinstance(value, dict) and "hooks" in value)


def _starts_skillmem(claim: Claim) -> bool:
    agent = re.escape(claim.agent.partition("@")[0])
    ours = re.compile(rf"""hook\.py['"]? {agent}(@\S+)? \w|/bin/skillmemctl$|/{OUR_NAME}-plugin$""")
    inner = claim.value.get("hooks") if isinstance(claim.value, dict) else None
    # A group that also runs a command of the user's is the user's.
    parts = inner if isinstance(inner, list) and inner else [claim.value]
    return all(any(map(ours.search, strings(part))) for part in parts)


def _claim(manifest: Manifest, strays: Sequence[Stray], home: Path) -> None:
    for path, found, *_ in strays:
        if isinstance(found, OwnedRecord):
            manifest.files[str(path)] = found
            continue
        record, contents = _record(manifest, path), Contents(read_settings(path))
        text = spelled_out(found.value, home)
        # One that the user wrote again with `$HOME` takes the place of the one that we wrote.
        record.claims = [
            claim
            for claim in record.claims
            if claim.keys != found.keys
            or contents.holds(claim)
            or spelled_out(claim.value, home) != text
        ]
        _adopt(record, [found])


def _adopt(record: SettingsRecord, claims: Sequence[Claim]) -> None:
    """With the objects and lists that hold them, which go once they are empty."""
    parents = (c.container[: n + 1] for c in claims for n in range(len(c.container)))
    record.containers = sorted({*record.containers, *parents})
    record.claims = merged(record.claims, claims)


def _switches(agent: Agent) -> dict[Path, list[Claim]]:
    found: dict[Path, list[Claim]] = defaultdict(list, {f: [] for f in agent.switch_files()})
    for entry in agent.switches_like_ours():
        found[entry.file].append(Claim.of(entry, agent.name, "hiding"))
    return found


def _leave_to_user(manifest: Manifest, agent: Agent, strays: Sequence[Stray]) -> None:
    found = _switches(agent)
    for stray in strays:
        if isinstance(stray.found, Claim):
            found[stray.path].append(stray.found)
    for file, claims in found.items():
        with suppress(SkillmemError):
            contents, record = Contents(read_settings(file)), _record(manifest, file)
            ours = set(map(identity, record.claims))
            record.theirs = [claim for claim in claims if identity(claim) not in ours]
            record.former = [claim for claim in record.former if not contents.holds(claim)]


def _reclaim_switches(manifest: Manifest, agent: Agent) -> None:
    """`inject` and `block` also set switches in an agent that `setup` never wired."""
    for file in agent.switch_files() if manifest.placing else ():
        if (record := manifest.settings.get(str(file))) and record.former:
            with suppress(SkillmemError):
                returned = filter(Contents(read_settings(file)).holds, record.former)
                record.claims = merged(record.claims, returned)


def _sort_switches(manifest: Manifest, agent: Agent, *, foreign: bool) -> None:
    """`foreign` says that the settings have come from another skillmem."""
    for file, present in _switches(agent).items():
        with suppress(SkillmemError):
            if data := read_settings(file):
                _sort_file(_record(manifest, file), data, present, foreign=foreign)


def _sort_file(
    record: SettingsRecord, data: dict[str, object], present: Sequence[Claim], *, foreign: bool
) -> None:
    contents = Contents(data)
    claims = [claim for claim in record.claims if claim.purpose == "hiding"]
    held = [claim for claim in claims if contents.holds(claim)]
    returned = [claim for claim in record.former if contents.holds(claim)]
    known = set(map(identity, (*record.claims, *returned, *(record.theirs or ()))))
    unknown = [claim for claim in present if identity(claim) not in known]
    # After a kill, an entry that is missing may be one that we never got to write.
    missing = 0 if record.writing else len(claims) - len(held)
    older_copy = version_of([*held, *returned]) in (version_of([]), *record.versions)
    # A user adds to our list. Another skillmem's has other members, so lacks some of ours.
    swapped = record.theirs is not None and not older_copy
    ours = [c for c in unknown if foreign or (swapped and (returned or (missing and c.item)))]
    record.theirs = merged(record.theirs or (), [c for c in unknown if c not in ours])
    if returned or ours:
        record.claims = merged(record.claims, returned)
        _adopt(record, ours)
    elif missing == 1 or (missing and not older_copy):
        record.waived = merged(record.waived, struck_out(data, claims, ()))
