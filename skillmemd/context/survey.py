"""A bounded walk over a project: its languages and its manifests."""

import os
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from skillmemd.context.frameworks import lists_dependencies

MAX_ENTRIES = 10_000
MAX_MANIFESTS = 40
_MAX_ENTRIES_PER_FOLDER = 2000
_MAX_MANIFEST_DEPTH = 3

_SUFFIXES = {
    "c": "c h",
    "cpp": "cc cpp cxx hpp",
    "csharp": "cs",
    "css": "css scss less",
    "dart": "dart",
    "elixir": "ex exs",
    "go": "go",
    "html": "html",
    "java": "java",
    "javascript": "js jsx mjs cjs",
    "kotlin": "kt",
    "lua": "lua",
    "markdown": "md mdx",
    "php": "php",
    "python": "py pyi ipynb",
    "ruby": "rb erb",
    "rust": "rs",
    "scala": "scala",
    "shell": "sh bash zsh",
    "sql": "sql",
    "svelte": "svelte",
    "swift": "swift",
    "terraform": "tf",
    "typescript": "ts tsx mts cts",
    "vue": "vue",
    "zig": "zig",
}
_LANGUAGES = {f".{suffix}": name for name, listed in _SUFFIXES.items() for suffix in listed.split()}
_NOT_OURS = frozenset(
    (
        *("__pycache__", "bower_components", "build", "coverage", "dist", "node_modules", "obj"),
        *("site-packages", "target", "third_party", "vendor", "venv"),
    )
)
#: Their manifests describe a sample, not the project.
_SAMPLES = frozenset(("example", "examples", "fixtures", "samples", "templates", "testdata"))


class Survey(NamedTuple):
    #: Each language's share of the source files, largest first.
    languages: dict[str, float]
    #: Shallowest first.
    manifests: list[Path]


def survey(root: Path) -> Survey:
    counts: Counter[str] = Counter()
    manifests: list[Path] = []
    for parts, name in islice(_walk(root), MAX_ENTRIES):
        if language := _LANGUAGES.get(os.path.splitext(name)[1]):
            counts[language] += 1
        if (
            len(parts) <= _MAX_MANIFEST_DEPTH
            and lists_dependencies(name)
            and _SAMPLES.isdisjoint(parts)
        ):
            manifests.append(root.joinpath(*parts, name))
    total = counts.total()
    shares = {language: round(count / total, 3) for language, count in counts.most_common()}
    return Survey(
        {name: share for name, share in shares.items() if share}, manifests[:MAX_MANIFESTS]
    )


def _walk(root: Path) -> Iterator[tuple[tuple[str, ...], str]]:
    """Breadth first, so that a cut loses the deepest files. A folder yields an empty name."""
    queue: deque[tuple[str, ...]] = deque([()])
    while queue:
        parts = queue.popleft()
        listed: list[tuple[str, bool]] = []
        with suppress(OSError), os.scandir(os.path.join(root, *parts)) as entries:
            for entry in islice(entries, _MAX_ENTRIES_PER_FOLDER):
                listed.append((entry.name, entry.is_dir(follow_symlinks=False)))
        if parts and ("pyvenv.cfg", False) in listed:
            continue
        for name, is_folder in sorted(listed):
            if is_folder and not name.startswith(".") and name not in _NOT_OURS:
                queue.append((*parts, name))
            yield parts, "" if is_folder else name
