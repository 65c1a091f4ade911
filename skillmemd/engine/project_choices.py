"""The pins and blocks that hold in each project: the user's own, and those of its shared file."""

from collections.abc import Iterable
from dataclasses import dataclass

from anyio.to_thread import run_sync

from skillmemd.core.choices import InForce
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.choices import StoredChoices
from skillmemd.engine.part import Part
from skillmemd.engine.troubles import Troubles
from skillmemd.model import Project
from skillmemd.store.shared_choices import Shared, choices_in, key_of, read_shared, shared_path
from skillmemd.text import one_line

_PROJECTS_KEPT = 256
_NAMES_SHOWN = 20
_NO_FILE = Shared()


@dataclass
class ProjectChoices(Part):
    _troubles: Troubles
    _choices: StoredChoices
    _catalog: Cataloguing

    def __post_init__(self) -> None:
        #: By root, the projects seen lately, the latest last.
        self._seen: dict[str, tuple[Project, Shared]] = {}
        self._last: tuple[tuple[object, ...], InForce] | None = None

    def of(self, project: Project | None) -> InForce:
        """Remembered, since a router asks once for each skill."""
        basis = (project, self._choices.current, self.shared(project), self._catalog.current)
        last = self._last
        if last is None or last[0] != basis:
            last = self._last = basis, choices_in(*basis)
        return last[1]

    def shared(self, project: Project | None) -> Shared:
        seen = self._seen.get(project.root) if project else None
        return seen[1] if seen else _NO_FILE

    def lacking(self, project: Project) -> list[str]:
        """The skills that the shared file pins and that are not installed."""
        names, catalog = self.shared(project).pins, self._catalog.current
        return [one_line(name, 100) for name in names if not key_of(name, catalog, project)]

    async def read(self, project: Project) -> None:
        """Take up the project's shared file as it is now."""
        path = shared_path(project)
        shared = await run_sync(read_shared, path)
        self._seen.pop(project.root, None)
        self._seen[project.root] = project, shared
        self._troubles.report(str(path), shared.fault)
        if len(self._seen) > _PROJECTS_KEPT:
            oldest, _ = self._seen.pop(next(iter(self._seen)))
            self._troubles.clear(str(shared_path(oldest)))

    async def tick(self) -> None:
        """A pull can change the file under a live session."""
        seen = list(self._seen.values())

        def changed() -> list[Project]:
            return [one for one, shared in seen if read_shared(shared_path(one)) != shared]

        for project in await run_sync(changed) if seen else ():
            await self.read(project)

    def warnings(self) -> list[str]:
        found = []
        for project, shared in self._seen.values():
            path = shared_path(project)
            if lacking := self.lacking(project):
                found.append(
                    f"{path} pins skills that you lack: {_some(lacking)}. Install them, or look "
                    "for them with `skillmemctl search --available NAME`."
                )
            if shared.unknown_keys:
                keys = _some(shared.unknown_keys)
                found.append(f"{path}: only pins and blocks are read. Ignored: {keys}.")
        return found


def _some(names: Iterable[str]) -> str:
    shown = [one_line(name, 100) for name in names]
    more = f" and {len(shown) - _NAMES_SHOWN} more" if len(shown) > _NAMES_SHOWN else ""
    return ", ".join(shown[:_NAMES_SHOWN]) + more
