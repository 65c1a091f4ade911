"""Bringing our links and copies in agents' folders to the wanted state."""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from skillmemd.config import load_config
from skillmemd.core.plan import Action, Change, Found, Placement, is_intact, plan_placements
from skillmemd.errors import SkillmemError
from skillmemd.inject import trees
from skillmemd.inject.manifest import Manifest, Run
from skillmemd.paths import Paths
from skillmemd.settings.files import temporary_beside
from skillmemd.skills.roots import user_roots


def look_at(path: str, *, digest: bool) -> Found | None:
    if os.path.islink(path):
        return Found("link", os.readlink(path))
    if os.path.isdir(path):
        # A copy that we cannot read counts as edited, and so stays.
        with suppress(OSError):
            return Found("folder", trees.tree_digest(Path(path)) if digest else "")
        return Found("folder")
    return Found("other") if os.path.lexists(path) else None


def placed_folders(manifest: Manifest) -> frozenset[str]:
    return still_ours(manifest.placements)


def still_ours(placements: Mapping[str, Placement]) -> frozenset[str]:
    """Our links and copies, without those that an installer has replaced by its own."""

    def is_ours(path: str, placement: Placement) -> bool:
        found = look_at(path, digest=False)
        return found in (
            None,
            Found("folder") if placement.digest else Found("link", placement.source),
        )

    return frozenset(path for path, p in placements.items() if is_ours(path, p))


def is_given_up(paths: Paths, root: str) -> bool:
    """Whether the config no longer has this folder as a library."""
    try:
        config, _ = load_config(paths.config)
    except SkillmemError:
        return False
    return all(str(known.path) != root for known in user_roots(paths, config, ()))


def set_placements(
    run: Run,
    wanted: Mapping[str, Placement],
    untouched: Collection[str] = (),
    among: Mapping[str, Placement] | None = None,
) -> set[str]:
    """Make `wanted`, by path, our only links and copies, or all that is left `among` these.

    `untouched` paths stay as they are. Gives the paths that the next pass must look at again:
    those that are not as wanted.
    """
    others = run.manifest.placements.copy()
    placed = dict(others if among is None else among)
    for path in placed:
        del others[path]
    placed = _recorded_once(placed, wanted, frozenset(untouched))
    copies = {path for both in (wanted, placed) for path in both if both[path].digest}
    found = {path: look_at(path, digest=path in copies) for path in {*wanted, *placed}}
    plan = plan_placements(wanted, placed, found, untouched)
    gone = [path for path in placed if found[path] is None and os.path.isdir(os.path.dirname(path))]
    # A link that is recorded and absent may also be one that a kill kept us from making.
    if not run.manifest.unfinished:
        run.outcome.deleted += [placed[path].ref for path in gone]
    # Where it is not made again, its record would pass for a new deletion at a later pass.
    for path in set(gone).difference(plan.place):
        plan.placements.pop(path, None)
    for path in plan.edited:
        run.note(
            path,
            f"The copy {path} has been edited, so it is neither refreshed nor withdrawn. "
            f"Carry the edit over to {placed[path].source}, then delete the copy.",
        )
    for path in plan.occupied:
        run.note(path, f"{path} is not skillmem's, so the library's skill was not placed there.")
    if not run.dry:
        for path in copies & placed.keys():
            with suppress(OSError):
                trees.clear_temporary(Path(path))
    recorded = False
    if plan.withdraw:
        run.manifest.placements, run.manifest.unfinished = others | plan.placements | placed, True
        # Withdrawing needs no record, and may be what frees a full disk.
        with suppress(SkillmemError):
            run.save()
            # One path cannot be recorded as two things, so its new one is saved apart.
            recorded = placed.keys().isdisjoint(plan.place)
    after, placing = others | plan.placements, set(plan.place)
    withdrawn = set()
    for path in plan.withdraw:
        try:
            _withdraw(run, Path(path), placed[path], refreshing=path in placing)
            withdrawn.add(path)
        except OSError as error:
            run.fail(path, error)
            after[path] = placed[path]
            placing.discard(path)
    run.manifest.placements = after
    try:
        if placing and not recorded:
            run.manifest.unfinished = True
            run.save()
        for path in sorted(placing):
            try:
                _place(run, Path(path), after[path], refreshing=path in withdrawn)
                placing.remove(path)
            except OSError as error:
                run.fail(os.path.dirname(path), error)
    finally:
        # Also when it cannot be saved, the manifest says which links the model may count on.
        for path in placing:
            del after[path]
    run.manifest.unfinished = False
    return set(plan.edited).union(
        (path for path in found if after.get(path) != wanted.get(path)),
        (p for p in placed.keys() & untouched if not is_intact(placed[p], found[p])),
    )


def _recorded_once(
    placed: dict[str, Placement], wanted: Mapping[str, Placement], untouched: frozenset[str]
) -> dict[str, Placement]:
    """Where two agents' paths lead to one folder, a link has two paths. It keeps the wanted one."""
    real = cache(os.path.realpath)

    def spot(path: str) -> tuple[str, str]:
        return real(os.path.dirname(path)), os.path.basename(path)

    unwanted = sorted(placed.keys() - wanted.keys(), key=lambda path: (path in untouched, path))
    refs = {placed[path].ref for path in unwanted}
    # Of the paths to one spot, the last stands.
    paths = [*unwanted, *(path for path, placement in wanted.items() if placement.ref in refs)]
    standing, once = {spot(path): path for path in paths}, dict(placed)
    for path in unwanted:
        if (other := standing[spot(path)]) != path:
            record = once.pop(path)
            if other not in once or is_intact(record, look_at(path, digest=bool(record.digest))):
                once[other] = record
    return once


def with_digest(placement: Placement) -> Placement:
    """The placement as a copy of its source's present content."""
    return replace(placement, digest=trees.tree_digest(Path(placement.source), source=True))


def _withdraw(run: Run, path: Path, placement: Placement, *, refreshing: bool) -> None:
    if not placement.digest:
        if not run.dry:
            path.unlink()
        run.outcome.changes.append(Change("unlink", str(path), placement.agent, placement.ref))
        return
    # Named by content, so a skill that comes and goes is in the trash once.
    trashed = run.paths.data / "trash" / placement.digest[:12] / path.name
    if not run.dry:
        trees.move(path, trashed)
    if not refreshing:
        run.outcome.changes.append(Change("trash", str(path), placement.agent, str(trashed)))


def _place(run: Run, path: Path, placement: Placement, *, refreshing: bool) -> None:
    action: Action = "link" if not placement.digest else "refresh" if refreshing else "copy"
    if not run.dry:
        run.make_folder(path.parent)
        if placement.digest:
            _copy(Path(placement.source), path, placement.digest)
        else:
            path.symlink_to(placement.source, target_is_directory=True)
    run.outcome.changes.append(Change(action, str(path), placement.agent, placement.ref))


def _copy(source: Path, path: Path, digest: str) -> None:
    temporary = temporary_beside(path)
    trees.clear_temporary(path)
    try:
        trees.copy_for_agent(source, temporary)
        # Otherwise the copy would pass for one that the user edited, and never be refreshed.
        if trees.tree_digest(temporary) != digest:
            raise OSError(0, f"{source} changed while it was being copied")
        temporary.rename(path)
    finally:
        trees.clear_temporary(path)
