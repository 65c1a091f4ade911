"""What is wrong now, for `status`."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from skillmemd.denials import cure_for
from skillmemd.errors import NewerFormat, SkillmemError
from skillmemd.logs import log


class Troubles:
    """Messages by key. Only `status` reads them: a part that acts on a failure remembers it."""

    def __init__(self) -> None:
        self._messages: dict[str, str] = {}
        #: The keys that can expire, and whether each has recurred lately.
        self._expiring: dict[str, bool] = {}

    def messages(self) -> list[str]:
        return list(self._messages.values())

    def report(self, key: str, message: str) -> None:
        """Show a message until its key is cleared. An empty one clears it."""
        if message and self._messages.get(key) != message:
            log.warning("trouble", message=message)
        self._expiring.pop(key, None)
        if message:
            self._messages[key] = message
        else:
            self._messages.pop(key, None)

    def clear(self, key: str) -> None:
        self.report(key, "")

    @contextmanager
    def catching(self, key: str, *, expires: bool = True) -> Iterator[None]:
        """Report a failure of the block and go on after it. Its success clears the key."""
        try:
            yield
        except (SkillmemError, OSError) as error:
            self.report(key, describe_os_error(error) if isinstance(error, OSError) else str(error))
            # A file that we may not touch stays as it is.
            if expires and not isinstance(error, NewerFormat):
                self._expiring[key] = True
        except Exception as error:
            self.report(key, report_bug(key, error))
        else:
            self.clear(key)

    def expire(self) -> None:
        """Drop failures that did not recur since the last call: their work may not run again."""
        for key, recent in list(self._expiring.items()):
            self._expiring[key] = False
            if not recent:
                self.clear(key)


def describe_os_error(error: OSError) -> str:
    where = f" at {error.filename}" if error.filename else ""
    cure = cure_for(error, "Check the disk's free space and permissions.")
    return f"{error.strerror or error}{where}. {cure}"


def report_bug(work: str, error: BaseException) -> str:
    """Log where it happened. Its message is left out, since that could quote a prompt."""
    kind = type(error).__name__
    log.error("bug", work=work, error=kind, at="".join(traceback.format_tb(error.__traceback__)))
    return f"A bug in skillmem ({kind} in {work}). Please report it with the daemon's log."
