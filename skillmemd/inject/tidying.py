"""Making the changes of `tidy`, and taking them back. Each is in the manifest before it is made."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from skillmemd.core.entries import Contents, lookup
from skillmemd.core.plan import Change
from skillmemd.core.wants import Entry
from skillmemd.errors import SkillmemError
from skillmemd.inject import trees
from skillmemd.inject.editing import set_entries, swap_value
from skillmemd.inject.manifest import Move, Run, SettingsRecord, Tidied
from skillmemd.model import Skill
from skillmemd.settings.document import read_settings


def tidy(run: Run, steps: Sequence[Tidied]) -> list[Tidied]:
    """Make these changes. Returns those that are in place afterwards."""
    _forget_reversed(run)
    for step in steps:
        # A file that cannot be read is reported when it is written to.
        with suppress(SkillmemError):
            if step.entry and not step.entry.item:
                step.displaced = lookup(read_settings(Path(step.file)), step.entry.keys)
    run.manifest.tidied += steps
    run.save()
    for step in steps:
        try:
            if step.entry and step.displaced is not None:
                swap_value(run, Path(step.file), step.entry.keys, step.displaced, step.entry.value)
            _to_trash(run, step)
        except (OSError, SkillmemError) as error:
            run.fail(step.file or step.target, error)
    _set_added(run)
    _forget_reversed(run)
    failed = {problem.path for problem in run.outcome.problems}
    return [s for s in steps if s in run.manifest.tidied and (s.file or s.target) not in failed]


def undo(run: Run, wanted: Callable[[Tidied], bool] = lambda _: True) -> list[Tidied]:
    """Take back the `wanted` changes. One that fails stays in the manifest, for another try."""
    _forget_reversed(run)
    steps = list(filter(wanted, run.manifest.tidied))
    if run.dry:
        return steps
    for step in steps:
        try:
            if step.entry and step.displaced is not None:
                swap_value(run, Path(step.file), step.entry.keys, step.entry.value, step.displaced)
            _from_trash(run, step)
        except (OSError, SkillmemError) as error:
            run.fail(step.file or step.target, error)
    _set_added(run, without=steps)
    _forget_reversed(run)
    return [step for step in steps if step not in run.manifest.tidied]


def in_place(step: Tidied) -> bool:
    """Whether any of it is left to take back. A file that cannot be read may still hold it."""
    if step.entry is None:
        moved = any(os.path.lexists(move.kept_at) for move in step.moves)
        return moved or not all(map(os.path.lexists, step.links))
    try:
        return Contents(read_settings(Path(step.file))).holds(step.entry)
    except SkillmemError:
        return True


def trashing(skill: Skill, trash: Path) -> tuple[list[Move], dict[str, str]]:
    """Where each of a skill's folders would go, and what each link to it says."""
    # One folder may be met under two paths, as when an agent's skills folder is a link.
    places = {
        Path(os.path.realpath(os.path.dirname(copy.folder)), os.path.basename(copy.folder))
        for copy in skill.copies
    }
    free = (path for n in range(10**6) if not os.path.lexists(path := trash / str(n) / skill.ref))
    moves = [Move(str(path), str(next(free))) for path in sorted(places) if not path.is_symlink()]
    return moves, {str(path): os.readlink(path) for path in sorted(places) if path.is_symlink()}


def _forget_reversed(run: Run) -> None:
    """What the user has turned on again is theirs, and is not turned off a second time."""

    def is_ours(step: Tidied) -> bool:
        if step.entry is None or step.displaced is not None:
            return True
        return step.entry in run.manifest.settings.get(step.file, SettingsRecord()).claims

    run.manifest.tidied = [step for step in run.manifest.tidied if is_ours(step) and in_place(step)]


def _set_added(run: Run, without: Sequence[Tidied] = ()) -> None:
    wanted: dict[str, list[Entry]] = {}
    for step in run.manifest.tidied:
        if (claim := step.entry) and step.displaced is None and step not in without:
            entry = Entry(Path(step.file), claim.keys, claim.value, claim.item)
            wanted.setdefault(claim.agent, []).append(entry)
    set_entries(run, "tidying", wanted)


def _to_trash(run: Run, step: Tidied) -> None:
    for link, target in step.links.items():
        if os.path.islink(link) and os.readlink(link) == target:
            os.unlink(link)
    for move in step.moves:
        trees.move(Path(move.origin), Path(move.kept_at))
        run.outcome.changes.append(Change("trash", move.origin, "", move.kept_at))


def _from_trash(run: Run, step: Tidied) -> None:
    for move in step.moves:
        try:
            trees.move(Path(move.kept_at), Path(move.origin))
        except FileExistsError:
            raise SkillmemError(
                f"{move.origin} exists again, so the skill stays in {move.kept_at}. "
                "Move one of the two away, then try again."
            ) from None
        run.outcome.changes.append(Change("move", move.kept_at, "", move.origin))
    for link, target in step.links.items():
        if not os.path.lexists(link):
            os.makedirs(os.path.dirname(link), exist_ok=True)
            os.symlink(target, link)
