"""Moving a skill from agents' folders into the library, and giving it back."""

import os
from collections.abc import Sequence
from pathlib import Path

from skillmemd.core.plan import Change
from skillmemd.errors import SkillmemError
from skillmemd.inject import trees
from skillmemd.inject.links import set_placements
from skillmemd.inject.manifest import Adoption, Move, Run
from skillmemd.model import Skill


def adopt(run: Run, chosen: Sequence[Skill], catalog: Sequence[Skill]) -> None:
    """Move these skills into the library. If one must be refused, none is moved."""
    adoptions = {skill.ref: _plan(run, skill, catalog) for skill in chosen}
    run.manifest.adoptions |= adoptions
    run.manifest.placing = True
    run.save()
    finish_moves(run)


def release(run: Run, refs: Sequence[str]) -> None:
    """Move adopted skills back to where they were."""
    for ref in refs:
        if ref not in run.manifest.adoptions:
            raise SkillmemError(
                f"{ref} was not adopted, so there is nowhere to give it back to. "
                f"Adopted skills: {', '.join(run.manifest.adoptions) or 'none'}."
            )
    for ref in refs:
        run.manifest.adoptions[ref].state = "leaving"
    run.save()
    finish_moves(run)


def finish_moves(run: Run) -> None:
    """Carry out the moves that the manifest says have begun."""
    adoptions, placements = run.manifest.adoptions, run.manifest.placements
    leaving = {ref for ref, adoption in adoptions.items() if adoption.state == "leaving"}
    if leaving:
        # Our link may stand in the very place that the skill goes back to.
        set_placements(run, {}, [p for p in placements if placements[p].ref not in leaving])
        run.save()
    for ref, adoption in list(adoptions.items()):
        if adoption.state == "arriving":
            adoption.moves = _arrive(run, adoption.moves)
        elif adoption.state == "leaving":
            adoption.moves = [move for move in adoption.moves if not _leave(run, move)]
        adoption.state = "held"
        if not adoption.moves:
            del adoptions[ref]


def _arrive(run: Run, moves: Sequence[Move]) -> list[Move]:
    made: list[Move] = []
    for move in moves:
        try:
            # The spare copies go only once the library has the skill.
            if made or move is moves[0]:
                trees.move(Path(move.origin), Path(move.kept_at))
                run.outcome.changes.append(Change("move", move.origin, "", move.kept_at))
        except OSError as error:
            run.fail(move.origin, error)
        if os.path.isdir(move.kept_at):
            made.append(move)
    return made


def _leave(run: Run, move: Move) -> bool:
    try:
        if not os.path.lexists(move.kept_at) and not os.path.lexists(move.origin):
            # A library that cannot be read has not lost the skill.
            os.scandir(os.path.dirname(move.kept_at)).close()
            run.note(move.kept_at, f"{move.kept_at} is gone, so there was nothing to give back.")
            return True
        trees.move(Path(move.kept_at), Path(move.origin))
    except FileExistsError:
        message = (
            f"{move.origin} exists again, so the adopted skill stays in {move.kept_at}. "
            "Move one of the two away, then try again."
        )
        run.fail(move.origin, SkillmemError(message))
        return False
    except OSError as error:
        run.fail(move.origin, error)
        return False
    run.outcome.changes.append(Change("move", move.kept_at, "", move.origin))
    return True


def _plan(run: Run, skill: Skill, catalog: Sequence[Skill]) -> Adoption:
    def refusal(reason: str) -> SkillmemError:
        return SkillmemError(f"Cannot adopt {skill.ref}: {reason} Nothing was moved.")

    target = run.paths.library / skill.ref
    if skill.origin in ("library", "path"):
        raise refusal(f"it is in a library already, at {os.path.dirname(skill.path)}.")
    if not skill.user_level:
        raise refusal(f"it belongs to a {skill.origin}, which keeps it in its own folder.")
    if skill.is_command:
        raise refusal("it is a command, and only a skill's folder can be linked back.")
    if os.path.lexists(target) or skill.ref in run.manifest.adoptions:
        raise refusal(f"the library has, or had, {target}. Move that away or release it first.")
    places = list({_place(copy.folder): Path(copy.folder) for copy in skill.copies}.values())
    folders = [place for place in places if not place.is_symlink()]
    if links := _links_to(folders, catalog) or [str(p) for p in places if p.is_symlink()]:
        raise refusal(
            f"another program's links lead to it: {', '.join(links)}. "
            "Leave the skill where it is, or remove those links first."
        )
    try:
        for folder in folders:
            if trees.overlap(folder.parent, run.paths.library):
                raise refusal(f"{folder.parent} and the library overlap. Keep the two apart.")
            if loose := _links_out_of(folder):
                raise refusal(f"the link {loose[0]} would break. Make it absolute, or a real file.")
        if len(set(map(trees.tree_digest, folders))) > 1:
            listed = " and ".join(map(str, folders))
            raise refusal(f"{listed} differ. Make them equal, or remove one.")
    except OSError as error:
        raise refusal(f"{error}. Make it readable.") from None
    spares = run.paths.state / "adopted"
    return Adoption(
        [
            Move(str(folder), str(spares / f"{skill.ref}.{number}" if number else target))
            for number, folder in enumerate(folders)
        ]
    )


def _place(folder: str | Path) -> str:
    """A folder's own entry, however its parent was reached."""
    return os.path.join(os.path.realpath(os.path.dirname(folder)), os.path.basename(folder))


def _links_to(folders: Sequence[Path], catalog: Sequence[Skill]) -> list[str]:
    own = set(map(_place, folders))
    inside = tuple(place + os.sep for place in own)
    return sorted(
        copy.folder
        for skill in catalog
        for copy in skill.copies
        if copy.real.startswith(inside) and _place(copy.folder) not in own
    )


def _links_out_of(folder: Path) -> list[Path]:
    """The links in a folder that would lead somewhere else after a move."""
    real = os.path.realpath(folder)
    return [
        path
        for path in trees.walk(folder)
        if path.is_symlink()
        and os.path.isabs(os.readlink(path)) == Path(os.path.realpath(path)).is_relative_to(real)
    ]
