"""Reading the user's history, which `setup` starts and then follows."""

from msgspec import Struct

from skillmemd.engine.state import Engine
from skillmemd.engine.transcripts import Progress, Transcripts
from skillmemd.handlers.registry import operation


class ReadHistory(Struct, frozen=True):
    start: bool = False


@operation("transcripts")
async def transcripts(engine: Engine, request: ReadHistory) -> Progress:
    part = engine.part(Transcripts)
    if request.start:
        part.read_history()
    return part.progress
