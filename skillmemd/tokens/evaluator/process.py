"""Running the evaluator apart from the daemon.

Its rules take tens of megabytes, which this way are given back when it is idle, and a text that
stalls or crashes it cannot hold up a hook.
"""

import subprocess
import sys
from pathlib import Path

import anyio
import msgspec
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream

from skillmemd.errors import SkillmemError
from skillmemd.tokens.evaluator.finding import Finding, Job

#: For one text. The first also pays for compiling the scanner's rules, which takes seconds.
DEADLINE_S = 120.0
_MAX_REPLY_BYTES = 64 * 1024 * 1024


class EvaluatorProcess:
    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._process: Process | None = None

    async def evaluate(self, job: Job) -> list[Finding]:
        """One call at a time."""
        try:
            with anyio.fail_after(DEADLINE_S):
                return await self._ask(job)
        except anyio.ClosedResourceError:
            # `stop` came in the middle, as it does when the daemon ends.
            return []
        except (OSError, anyio.BrokenResourceError, anyio.IncompleteRead, anyio.DelimiterNotFound):
            await self.stop()
            raise SkillmemError(
                "The secret scanner stopped or ran out of time, so one text was not scanned. "
                "It starts again with the next."
            ) from None

    async def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            # Closing in a cancelled scope kills the process and reaps it.
            with anyio.CancelScope() as scope:
                scope.cancel()
                await process.aclose()

    async def _ask(self, job: Job) -> list[Finding]:
        if self._process is None or self._process.returncode is not None:
            await self.stop()
            command = [sys.executable, "-P", "-m", f"{__package__}.worker", str(self._cache)]
            # A traceback could quote the text, so standard error goes nowhere.
            self._process = await anyio.open_process(command, stderr=subprocess.DEVNULL)
        assert self._process.stdin and self._process.stdout
        await self._process.stdin.send(msgspec.json.encode(job) + b"\n")
        replies = BufferedByteReceiveStream(self._process.stdout)
        line = await replies.receive_until(b"\n", _MAX_REPLY_BYTES)
        return msgspec.json.decode(line, type=list[Finding])
