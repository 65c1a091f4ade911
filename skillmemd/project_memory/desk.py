"""The names under which the daemon's wiring still knows `open_memory`."""

from skillmemd.project_memory.open_memory import OpenMemory as Desk
from skillmemd.project_memory.open_memory import writing

__all__ = ["Desk", "writing"]
