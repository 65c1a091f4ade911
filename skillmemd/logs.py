"""The daemon's own log."""

import logging
import logging.handlers
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from skillmemd.atomic import private_dir

# structlog imports rich wherever it is installed, for coloured tracebacks that we never print.
# That would stay in the daemon's memory for good.
_hidden = [name for name in ("rich",) if name not in sys.modules]
cast(dict[str, Any], sys.modules).update(dict.fromkeys(_hidden))
try:
    import structlog
finally:
    for _name in _hidden:
        del sys.modules[_name]

#: The log file is cut at this size, and one older file is kept.
LOG_BYTES = 2**20
_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4}

log = structlog.get_logger()


class _JournalFormatter(logging.Formatter):
    """Starts each line with its priority, as sd-daemon(3) has it."""

    def format(self, record: logging.LogRecord) -> str:
        priority = _PRIORITIES.get(record.levelno, 3)
        return "\n".join(f"<{priority}>{line}" for line in super().format(record).split("\n"))


def _goes_to_journal() -> bool:
    # The variable is inherited also by programs whose output was sent elsewhere.
    with suppress(OSError):
        stream = os.fstat(2)
        return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
    return False


def start_logging(file: Path | None) -> None:
    """Log to a size-capped file, or else to standard error."""
    handler: logging.Handler = logging.StreamHandler()
    if file:
        private_dir(file.parent)
        handler = logging.handlers.RotatingFileHandler(
            file, maxBytes=LOG_BYTES, backupCount=1, encoding="utf-8", errors="replace"
        )
    elif _goes_to_journal():
        handler.setFormatter(_JournalFormatter())
    # A full disk must not turn each log line into a traceback.
    logging.raiseExceptions = False
    logging.basicConfig(format="%(message)s", level=logging.WARNING, handlers=[handler])
    logging.getLogger("skillmemd").setLevel(logging.INFO)
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.LogfmtRenderer(key_order=["timestamp", "level", "event"]),
        ],
        logger_factory=lambda *_: logging.getLogger("skillmemd"),
    )
