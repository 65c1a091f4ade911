"""From an operation's name to its typed handler."""

import difflib
import importlib
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, get_type_hints

import msgspec

from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.state import Engine
from skillmemd.errors import BadRequest, UnknownSkill

FAMILIES = (
    "daemon",
    "doctor",
    "exchange",
    "feedback",
    "history",
    "insight",
    "observing",
    "placing",
    "routing",
    "scores",
    "skills",
    "transcripts",
)
#: By the start of their operations' names. Imported on first use, so they cost nothing while off.
OPTIONAL_FAMILIES = {"tokens_": "tokens.handlers", "memory_": "project_memory.handlers"}
_NULL = msgspec.Raw(b"null")

Handler = Callable[[Engine, Any], Awaitable[object]]
_Handler = TypeVar("_Handler", bound=Handler)

OPERATIONS: dict[str, tuple[Handler, msgspec.json.Decoder[Any]]] = {}


class NoArguments(msgspec.Struct, frozen=True):
    pass


class InFolder(msgspec.Struct, frozen=True):
    dir: str | None = None


class Named(msgspec.Struct, frozen=True):
    """One skill or several, under either key."""

    skill: str | tuple[str, ...] = ()
    skills: str | tuple[str, ...] = ()

    def names(self) -> list[str]:
        given = ((v,) if isinstance(v, str) else v for v in (self.skill, self.skills))
        if names := [name for some in given for name in some]:
            return names
        raise BadRequest("No skill was named. Give `skills`, a list of names.")


def operation(name: str) -> Callable[[_Handler], _Handler]:
    """Serve `name` by this function. Its parameter `request` gives the arguments' type."""

    def register(handler: _Handler) -> _Handler:
        OPERATIONS[name] = (handler, msgspec.json.Decoder(get_type_hints(handler)["request"]))
        return handler

    return register


def load_families() -> None:
    for family in FAMILIES:
        importlib.import_module(f"skillmemd.handlers.{family}")


async def dispatch(engine: Engine, name: str, line: bytes) -> object:
    for prefix, family in OPTIONAL_FAMILIES.items():
        if name.startswith(prefix):
            importlib.import_module(f"skillmemd.{family}")
    if name not in OPERATIONS:
        close = difflib.get_close_matches(name[:100], OPERATIONS, n=1)
        advice = f"Did you mean {close[0]!r}?" if close else "docs/formats.md names them."
        raise BadRequest(f"There is no operation {name[:100]!r}. {advice}", code="unknown_op")
    handler, decoder = OPERATIONS[name]
    try:
        request = decoder.decode(_respelled(line))
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise BadRequest(f"Wrong arguments for {name}: {error}.") from None
    # An answer covers the hook calls and the edits that its caller made before asking.
    await engine.caught_up()
    await engine.part(Configuring).follow()
    await engine.part(Cataloguing).settle()
    try:
        return await handler(engine, request)
    except UnknownSkill:
        before = engine.catalog
        await engine.part(Cataloguing).refresh()
        if engine.catalog.same_as(before):
            raise
    return await handler(engine, request)


def _respelled(line: bytes) -> bytes:
    """Take `dry-run` for `dry_run`, and null for an argument left out."""
    given = msgspec.json.decode(line, type=dict[str, msgspec.Raw])
    return msgspec.json.encode(
        {key.replace("-", "_"): value for key, value in given.items() if value != _NULL}
    )
