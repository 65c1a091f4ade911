"""Bringing our entries in settings files to the wanted state."""

import json
import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from skillmemd.atomic import write_atomic
from skillmemd.core.entries import (
    Claim,
    Contents,
    EntryPlan,
    Keys,
    Purpose,
    identity,
    lookup,
    plan_entries,
)
from skillmemd.core.plan import Action, Change
from skillmemd.core.wants import Entry
from skillmemd.errors import SkillmemError
from skillmemd.inject.manifest import Run, SettingsRecord, digest, merged, version_of
from skillmemd.paths import Paths
from skillmemd.settings.document import Settings, read_settings
from skillmemd.settings.files import (
    SettingsError,
    read_bytes,
    refuse_if_read_only,
    replace_if_unchanged,
    temporary_beside,
)

_ATTEMPTS = 8
_VERSIONS_KEPT = 200


def set_entries(
    run: Run,
    purpose: Purpose,
    wanted: Mapping[str, Sequence[Entry]],
    skipped: Collection[str] = (),
) -> None:
    """Make `wanted`, by agent, our only entries of this purpose. `skipped` agents keep theirs."""
    by_file: dict[str, list[Claim]] = defaultdict(list)
    for agent, entries in wanted.items():
        for entry in entries:
            by_file[str(entry.file)].append(Claim.of(entry, agent, purpose))
    # Withdrawals go first: a file that we leave may have become a link to one that we keep.
    files = by_file.keys() | run.manifest.settings.keys()
    for file in sorted(files, key=lambda file: (file in by_file, file)):
        record = run.manifest.settings.get(file, SettingsRecord())
        known = [*record.claims, *record.waived]
        concerned = any(c.purpose == purpose and c.agent not in skipped for c in known)
        if not (by_file[file] or concerned):
            continue
        try:
            # Agents write these files too. Each attempt starts from what is there now.
            for _ in range(_ATTEMPTS):
                if _edit(run, Path(file), purpose, by_file[file], skipped):
                    break
            else:
                raise SettingsError(f"Another program keeps rewriting {file}. Try again later.")
        except (OSError, SkillmemError) as error:
            run.fail(file, error)


def swap_value(run: Run, path: Path, keys: Keys, old: Any, new: Any) -> None:
    """Put `new` in the very place of `old`, if that is what the file still has at `keys`."""
    for _ in range(_ATTEMPTS):
        settings = Settings(path, content := read_bytes(path))
        if lookup(settings.data, keys) != old:
            return
        settings.swap(keys, new)
        _back_up(run.paths, path, content)
        if replace_if_unchanged(path, content, settings.encode()):
            claim = Claim(keys, new, "")
            run.outcome.changes.append(_change("write", path, claim))
            return
    raise SettingsError(f"Another program keeps rewriting {path}. Try again later.")


def _edit(
    run: Run, path: Path, purpose: Purpose, wanted: list[Claim], skipped: Collection[str]
) -> bool:
    """One attempt. False if the file changed under us."""
    old, data = read_bytes(path), read_settings(path)
    record = run.manifest.settings.get(str(path), SettingsRecord())
    claims, untouched = [], []
    for claim in record.claims:
        if claim.purpose == purpose and claim.agent not in skipped:
            claims.append(claim)
        else:
            untouched.append(claim)
    others_hide = any(claim.purpose == "hiding" for claim in untouched)
    if purpose == "hiding" and not (wanted or others_hide):
        # Showing every skill starts afresh.
        record = replace(record, waived=[])
    waived = set(map(identity, record.waived))
    wanted = [claim for claim in wanted if not claim.item or identity(claim) not in waived]
    plan = plan_entries(data, claims, wanted, untouched)
    overruled = _overruled_wiring(data, claims, plan) if purpose == "wiring" else []
    after = record
    if plan.add or plan.remove or len(plan.claims) < len(record.claims):
        settings = Settings(path, old)
        during = _splice(settings, record, plan, exists=old is not None)
        new = None if during.created and not settings.text else settings.encode()
        if new != old:
            refuse_if_read_only(path)
        if not run.dry and not _write(run, path, old, new, before=record, during=during):
            return False
        after = replace(
            during,
            created=during.created and new is not None,
            seeded=during.seeded and bool(settings.data),
        )
    after = replace(
        after,
        claims=sorted(plan.claims, key=lambda claim: (claim.purpose, claim.agent)),
        writing=record.writing and others_hide,
    )
    _keep(run, path, _remembering(after, claims) if purpose == "hiding" else after)
    run.outcome.changes += [_change("remove", path, claim) for claim in plan.remove]
    run.outcome.changes += [_change("add", path, claim) for claim in plan.add]
    for keys in overruled:
        run.note(path, f"{path} has your own value for {'.'.join(keys)}, which was left as it is.")
    return True


def _remembering(record: SettingsRecord, before: Sequence[Claim]) -> SettingsRecord:
    """With what tells our switches from the user's in an older copy of the file."""
    now = [claim for claim in record.claims if claim.purpose == "hiding"]
    current = set(map(identity, now))
    former = [claim for claim in merged(record.former, before) if identity(claim) not in current]
    versions = list(dict.fromkeys([*record.versions, version_of(now)]))
    return replace(record, former=former, versions=versions[-_VERSIONS_KEPT:])


def _write(
    run: Run,
    path: Path,
    old: bytes | None,
    new: bytes | None,
    *,
    before: SettingsRecord,
    during: SettingsRecord,
) -> bool:
    with suppress(OSError):
        temporary_beside(Path(os.path.realpath(path))).unlink()
    if new == old:
        return True
    written = False
    try:
        _keep(run, path, during)
        run.save()
        _back_up(run.paths, path, None if during.created else old)
        run.make_folder(path.parent)
        written = replace_if_unchanged(path, old, new)
        run.overtaken |= not written or read_bytes(path) != new
    finally:
        # Claiming what we never wrote would make the same value ours once the user set it.
        if not written:
            _keep(run, path, before)
    return written


def _keep(run: Run, path: Path, record: SettingsRecord) -> None:
    run.manifest.settings[str(path)] = record
    if record == SettingsRecord():
        del run.manifest.settings[str(path)]


def _splice(
    settings: Settings, record: SettingsRecord, plan: EntryPlan, *, exists: bool
) -> SettingsRecord:
    """Edit the text. Returns a record that is true both before and after it is written."""
    containers = set(record.containers)
    contents = Contents(settings.data)
    gone: dict[Keys, set[str | int]] = defaultdict(set)
    for claim in plan.remove:
        if (place := contents.place_of(claim)) is not None:
            gone[claim.container].add(place)
    for keys, places in gone.items():
        settings.remove(keys, places)
    seeded = (bool(plan.add) and settings.seed()) or record.seeded
    new: dict[Keys, Any] = {}
    for claim in plan.add:
        if claim.item:
            new.setdefault(claim.container, []).append(claim.value)
        else:
            new.setdefault(claim.container, {})[claim.keys[-1]] = claim.value
    for keys, members in new.items():
        parents = (keys[:length] for length in range(1, len(keys) + 1))
        containers.update(path for path in parents if lookup(settings.data, path) is None)
        settings.add(keys, members)
    for keys in sorted(containers, reverse=True):
        settings.prune(keys)
    if seeded and not settings.data:
        settings.unseed()
    return replace(
        record,
        claims=merged(record.claims, plan.add),
        containers=sorted(containers),
        created=record.created or not exists,
        seeded=seeded,
        writing=True,
    )


def _overruled_wiring(data: Mapping[str, Any], claims: list[Claim], plan: EntryPlan) -> list[Keys]:
    contents, ours = Contents(data), frozenset(map(identity, claims))
    edited = [c for c in claims if not contents.holds(c) and contents.is_taken(c, ours)]
    return sorted({claim.keys for claim in (*edited, *plan.overruled)})


def _change(action: Action, path: Path, claim: Claim) -> Change:
    value = json.dumps(claim.value, ensure_ascii=False)
    detail = f"{'.'.join(claim.keys)}{'[]' * claim.item} = {value}"
    return Change(action, str(path), claim.agent, detail)


def backup_path(paths: Paths, file: Path) -> Path:
    return paths.state / "backups" / f"{digest(os.fsencode(file))[:8]}-{file.name}"


def _back_up(paths: Paths, file: Path, content: bytes | None) -> None:
    # Only the first backup shows the file as it was before us.
    if content is not None and not (backup := backup_path(paths, file)).exists():
        write_atomic(backup, content)
