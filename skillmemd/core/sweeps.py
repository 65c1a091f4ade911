"""Telling a lone read of a skill from a sweep over many."""

from collections.abc import Callable, Collection

#: A read is lone once this long has passed with too few others beside it.
HOLD_S = 0.35
#: Reading this many skills at once is a sweep in a folder of any size.
SWEEP_FILES = 3
# Codex opens a skill for real 0.4 s after its scan, so a file that a sweep has already read
# soon counts again. One that it has not is most likely a straggler on a busy machine.
_REPEAT_GAP_S = 0.25
_STRAGGLER_GAP_S = 1.5
_AFTER_WRITE_S = 0.05


class Reads:
    """Takes reads in time order, and gives back the lone ones."""

    def __init__(self, whole_folder: Callable[[Collection[str]], bool]) -> None:
        self._whole_folder = whole_folder
        self._held: dict[str, float] = {}
        self._swept: set[str] = set()
        self._swept_at = 0.0
        self._written: tuple[str, float] = ("", 0.0)
        self._lone: list[tuple[str, float]] = []

    @property
    def due(self) -> float | None:
        """When `settle` will next have something to say."""
        if self._lone:
            return self._lone[0][1]
        return max(self._held.values()) + HOLD_S if self._held else None

    def read(self, file: str, at: float) -> None:
        self._release(at)
        if file == self._written[0] and at - self._written[1] < _AFTER_WRITE_S:
            return
        gap = _REPEAT_GAP_S if file in self._swept else _STRAGGLER_GAP_S
        if self._swept and at - self._swept_at <= gap:
            self._swept.add(file)
            self._swept_at = at
            return
        self._held.setdefault(file, at)
        if len(self._held) >= SWEEP_FILES or (
            len(self._held) > 1 and self._whole_folder(self._held)
        ):
            self._swept, self._swept_at, self._held = set(self._held), at, {}

    def wrote(self, file: str, at: float) -> None:
        """An edit reads the file just before, and often just after."""
        self._release(at)
        self._held.pop(file, None)
        self._written = (file, at)

    def lost(self) -> None:
        """Events were dropped, so what looks lone may not be."""
        self._held = {}

    def settle(self, now: float) -> list[tuple[str, float]]:
        self._release(now)
        lone, self._lone = self._lone, []
        return lone

    def _release(self, now: float) -> None:
        if self._held and now >= max(self._held.values()) + HOLD_S:
            self._lone += self._held.items()
            self._held = {}
