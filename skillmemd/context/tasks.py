"""What kind of work is going on, from the branch and the latest commits."""

import re
from collections.abc import Iterable

_WORDS = {
    "debugging": "fix fixes fixed fixing hotfix hotfixes bug bugs bugfix bugfixes debug debugging",
    "feature": "feat feature features",
    "testing": "test tests testing",
    "refactor": "refactor refactors refactored refactoring cleanup cleanups",
}
#: Nearly every history has a fix and a feature, so only the branch can signal those.
_FROM_COMMITS = ("testing", "refactor")
_TEST_FILE = re.compile(
    r"(^|/)(tests?|__tests__)/|(^|/)test_[^/]*$|[._](test|spec)\.\w+$|[a-z]Tests?\.(java|kt|cs)$"
)


def task_signals(branch: str, subjects: Iterable[str], changed: Iterable[str]) -> tuple[str, ...]:
    """Whole words only: `prefix-tree` is no fix, and `latest` no test."""
    found = _signals(branch)
    for subject in subjects:
        found.update(_signals(subject).intersection(_FROM_COMMITS))
    if any(_TEST_FILE.search(path) for path in changed):
        found.add("testing")
    return tuple(signal for signal in _WORDS if signal in found)


def _signals(text: str) -> set[str]:
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text[:500]).lower()
    words = set(re.findall(r"[^\W\d_]+", re.sub(r"\bclean[ _-]up\b", "cleanup", parted)))
    return {signal for signal, known in _WORDS.items() if not words.isdisjoint(known.split())}
