"""Bringing whole files of ours, such as plugins, to the wanted state."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from skillmemd.core.plan import Change
from skillmemd.core.wants import OwnedFile
from skillmemd.errors import SkillmemError
from skillmemd.inject.manifest import OwnedRecord, Run, digest
from skillmemd.settings.files import (
    SettingsError,
    read_bytes,
    replace_if_unchanged,
    temporary_beside,
)


def set_files(
    run: Run, wanted: Mapping[str, Sequence[OwnedFile]], skipped: Collection[str] = ()
) -> None:
    """Make `wanted`, by agent, the only files of ours. One that the user changed stays."""
    files = {str(file.path): (agent, file) for agent, own in wanted.items() for file in own}
    for path in sorted(files.keys() | run.manifest.files.keys()):
        record = run.manifest.files.get(path)
        try:
            if path in files:
                agent, file = files[path]
                _set_file(run, Path(path), agent, file.text.encode())
            elif record and record.agent not in skipped:
                _set_file(run, Path(path), record.agent, None)
        except (OSError, SkillmemError) as error:
            run.fail(path, error)


def _set_file(run: Run, path: Path, agent: str, new: bytes | None) -> None:
    records = run.manifest.files
    old, record = read_bytes(path), records.get(str(path), OwnedRecord(agent, ()))
    if old is not None and digest(old) not in record.digests:
        if old != new:
            run.note(path, f"{path} is not as skillmem wrote it, so it was left as it is.")
        if new is None:
            records.pop(str(path), None)
        return
    digests = () if new is None else (digest(new),)
    if not run.dry:
        with suppress(OSError):
            temporary_beside(path).unlink()
        if old != new:
            records[str(path)] = OwnedRecord(agent, tuple(sorted({*record.digests, *digests})))
            run.save()
            run.make_folder(path.parent)
            if not replace_if_unchanged(path, old, new):
                raise SettingsError(f"Another program is rewriting {path}. Try again later.")
    if old != new:
        run.outcome.changes.append(Change("delete" if new is None else "write", str(path), agent))
    if new is None:
        records.pop(str(path), None)
    else:
        records[str(path)] = OwnedRecord(agent, digests)
