"""The daemon's state. Only the event loop's thread reads or changes it."""

import time
import traceback
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

import anyio
from anyio.abc import TaskGroup

from skillmemd.agents.base import Agent
from skillmemd.config import Config
from skillmemd.context.cache import ProfileCache
from skillmemd.engine.part import Part
from skillmemd.errors import BadRequest, NewerFormat, SkillmemError
from skillmemd.logs import log
from skillmemd.model import UNKNOWN_AGENT, Event, EventContext, Project, Skill, new_id, utc
from skillmemd.observe.sessions import Sessions
from skillmemd.paths import Paths, expand
from skillmemd.skills.catalog import Catalog
from skillmemd.store.choices import Choices, save_choices
from skillmemd.store.ledger import Ledger

_Part = TypeVar("_Part", bound=Part)


class Engine:
    def __init__(
        self, paths: Paths, config: Config, tasks: TaskGroup, clock: Callable[[], float] = time.time
    ) -> None:
        self.paths = paths
        self.config = config
        self.now = clock
        #: The agents that are present and enabled.
        self.agents: dict[str, Agent] = {}
        self.catalog = Catalog()
        self.ledger = Ledger(paths)
        self.choices = Choices()
        self.sessions = Sessions()
        #: The project that the user last turned to.
        self.project: Project | None = None
        #: The skills that the user turned off in an agent's own settings.
        self.user_hidden: frozenset[str] = frozenset()
        #: What is wrong now, for `status`. Whoever sets a key clears it.
        self.troubles: dict[str, str] = {}
        #: When a client or a hook last called.
        self.last_asked = clock()
        self.started = False
        self.stopping = anyio.Event()
        #: Awaited with each project that is looked up, so that its own skills are known.
        self.on_project: Callable[[Project], Awaitable[None]] | None = None
        self._tasks = tasks
        self._parts: dict[type[Part], Part] = {}
        self._profiles = ProfileCache(paths.home)
        self._choosing = anyio.Lock()
        self._taking_in: set[anyio.Event] = set()
        #: The keys of `troubles` that can lapse, and whether each has recurred lately.
        self._lapsing: dict[str, bool] = {}

    @property
    def parts(self) -> list[Part]:
        return list(self._parts.values())

    def part(self, kind: type[_Part]) -> _Part:
        """The one instance of a part, made on first use."""
        if kind not in self._parts:
            self._parts[kind] = kind(self)
            if self.started:
                self.spawn(self._parts[kind].start)
        return cast(_Part, self._parts[kind])

    def spawn(self, work: Callable[..., Awaitable[object]], *args: object) -> None:
        """Run `work` in the background. A failure is reported and does not end the daemon."""
        self._tasks.start_soon(self.attempt, work, *args)

    def take_in(self, work: Callable[..., Awaitable[object]], *args: object) -> None:
        """`spawn`, for a report whose sender does not wait. `caught_up` waits for it."""
        self._taking_in.add(done := anyio.Event())

        async def run() -> None:
            try:
                await self.attempt(work, *args)
            finally:
                self._taking_in.remove(done)
                done.set()

        self._tasks.start_soon(run)

    async def caught_up(self, patience: float = 5.0) -> None:
        """Return once what was reported before this call has been acted on."""
        with anyio.move_on_after(patience):
            for done in list(self._taking_in):
                await done.wait()

    async def attempt(self, work: Callable[..., Awaitable[object]], *args: object) -> None:
        """Run `work`. A failure is in `status` until the same work succeeds, or it lapses."""
        name = getattr(work, "__qualname__", "work")
        try:
            await work(*args)
        except (SkillmemError, OSError) as error:
            message = describe_os_error(error) if isinstance(error, OSError) else str(error)
            self.trouble(name, message)
            # A part that could not start, or a file that we may not touch, stays as it is.
            if not (name.endswith(".start") or isinstance(error, NewerFormat)):
                self._lapsing[name] = True
        except Exception as error:
            self._lapsing.pop(name, None)
            self.troubles[name] = report_bug(name, error)
        else:
            self.troubles.pop(name, None)

    def lapse_failures(self) -> None:
        """Drop those that have not recurred since the last call: their work may never run again."""
        for name, recent in self._lapsing.items():
            if not recent:
                self.troubles.pop(name, None)
        self._lapsing = {name: False for name, recent in self._lapsing.items() if recent}

    async def tell_parts(self, callback: str, *args: object) -> None:
        """Run one of `Part`'s callbacks on every part, in order."""
        for part in self.parts:
            if getattr(type(part), callback) is not getattr(Part, callback):
                await self.attempt(getattr(part, callback), *args)

    def trouble(self, key: str, message: str) -> None:
        """Show a message in `status`; an empty one clears it."""
        if not message:
            self.troubles.pop(key, None)
        elif self.troubles.get(key) != message:
            self.troubles[key] = message
            log.warning("trouble", message=message)

    async def choose(self, change: Callable[[Choices], Choices]) -> None:
        """Replace `choices` by `change(choices)`, once that is on disk."""
        async with self._choosing:
            if (changed := change(self.choices)) != self.choices:
                await anyio.to_thread.run_sync(save_choices, self.paths, changed)
                self.choices = changed

    def ref_of(self, key: str) -> str:
        """The ref behind a `Skill.key`, also of a skill that is gone."""
        if skill := self.catalog.skills.get(key):
            return skill.ref
        # A project's own skill is filed as `project/name@owner`, and any part may hold an `@`.
        project, slash, rest = key.partition("/")
        return project + slash + rest.partition("@")[0]

    def absolute(self, text: str) -> Path:
        """A path from a request. The daemon's own folder means nothing to its caller."""
        path = expand(text, self.paths.home) if text.startswith("~") else Path(text)
        if not path.is_absolute() or "\0" in text or len(text) > 4096:
            raise BadRequest(f"{text[:200]!r} is no absolute path. Give the path in full.")
        return path

    async def project_at(self, folder: str | None, *, fresh: bool = False) -> Project | None:
        """The project that holds this folder. Its own skills are in the catalog on return."""
        if not folder:
            return None
        path = str(self.absolute(folder))
        project = await anyio.to_thread.run_sync(
            lambda: self._profiles.project_at(path, fresh=fresh)
        )
        if project and self.on_project:
            await self.on_project(project)
        return project

    def new_event(
        self,
        skill: Skill,
        kind: str,
        *,
        method: str,
        agent: str = UNKNOWN_AGENT,
        session: str = "",
        project: Project | None = None,
        at: float | None = None,
        **fields: Any,
    ) -> Event:
        at = self.now() if at is None else at
        fields |= {"method": method, "session": session[:200], "owner": skill.owner}
        context = EventContext()
        if project:
            context = EventContext(
                project_root=project.root,
                project_id=project.id,
                project_type=project.project_type or "",
                task_type=next(iter(project.task_signals), ""),
            )
        return Event(
            id=new_id(at),
            timestamp=utc(at),
            skill_ref=skill.ref,
            agent=agent[:100] or UNKNOWN_AGENT,
            kind=kind,
            scope="project" if skill.owner else "global",
            context=context,
            fields={name: str(value) for name, value in fields.items() if value},
        )

    def require_enabled(self) -> None:
        if not self.config.memory.enabled:
            raise SkillmemError(
                "skillmem is disabled, so it records nothing. Run `skillmemctl enable`.",
                code="disabled",
            )

    async def record(self, events: Sequence[Event]) -> None:
        """Durable on return. Nothing is recorded while skillmem is disabled."""
        if not events or not self.config.memory.enabled:
            return
        await self.ledger.record(events)
        self.spawn(self.tell_parts, "recorded", events)


def describe_os_error(error: OSError) -> str:
    where = f" at {error.filename}" if error.filename else ""
    return f"{error.strerror or error}{where}. Check the disk's free space and permissions."


def report_bug(work: str, error: BaseException) -> str:
    """Log where it happened. Its message is left out, since that could quote a prompt."""
    kind = type(error).__name__
    log.error("bug", work=work, error=kind, at="".join(traceback.format_tb(error.__traceback__)))
    return f"A bug in skillmem ({kind} in {work}). Please report it with the daemon's log."
