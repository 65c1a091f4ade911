"""From a request's line to the handler of its operation."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.tasks import Tasks
from skillmemd.errors import BadRequest, UnknownSkill
from skillmemd.handlers.features import Features
from skillmemd.handlers.operations import Handlers
from skillmemd.json_text import decode_json

_NULL = msgspec.Raw(b"null")


@dataclass
class Dispatcher:
    _tasks: Tasks
    _config: Configuring
    _catalog: Cataloguing
    _features: Features
    _handlers: Sequence[Handlers]

    async def answer(self, name: str, line: bytes) -> object:
        families = (*self._handlers, *self._features.handlers_for(name))
        known = {op: family for family in families for op in family.operations}
        if name not in known:
            close = difflib.get_close_matches(name[:100], known, n=1)
            advice = f"Did you mean {close[0]!r}?" if close else "docs/formats.md names them."
            raise BadRequest(f"There is no operation {name[:100]!r}. {advice}", code="unknown_op")
        method, request_type = known[name].operations[name]
        try:
            request = decode_json(_respelled(line), request_type, strict=True)
        except ValueError as error:
            raise BadRequest(f"Wrong arguments for {name}: {error}.") from None
        # An answer covers the hook calls and the edits that its caller made before asking.
        await self._tasks.caught_up()
        await self._config.follow()
        await self._catalog.refresh_if_stale()
        try:
            return await method(known[name], request)
        except UnknownSkill:
            before = self._catalog.current
            await self._catalog.refresh()
            if self._catalog.current.same_as(before):
                raise
        return await method(known[name], request)


def _respelled(line: bytes) -> bytes:
    """Take `dry-run` for `dry_run`, and null for an argument left out."""
    given = decode_json(line, dict[str, msgspec.Raw], strict=True)
    return msgspec.json.encode(
        {key.replace("-", "_"): value for key, value in given.items() if value != _NULL}
    )
