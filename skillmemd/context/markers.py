"""The files that mark a project, and what they say about its type and build system."""

import os
import stat
from collections.abc import Collection
from itertools import islice
from pathlib import Path

from skillmemd.text import decode_text

_MAX_ENTRIES = 5000
_MAX_MANIFEST_BYTES = 512 * 1024

#: A name that starts with a dot is a suffix. With no source files to weigh, the first type wins.
TYPE_MARKERS = {
    "go": ("go.mod", "go.sum", "go.work"),
    "rust": ("Cargo.toml",),
    "python": ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile"),
    "java": ("pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle"),
    "ruby": ("Gemfile", ".gemspec"),
    "csharp": (".csproj", ".sln", ".slnx"),
    "typescript": ("tsconfig.json",),
    "javascript": ("package.json",),
}
#: For each type, its build systems and the files that show them, the most telling first.
_NODE = {
    "pnpm": ("pnpm-lock.yaml", "pnpm-workspace.yaml"),
    "yarn": ("yarn.lock",),
    "bun": ("bun.lock", "bun.lockb"),
    "npm": ("package.json",),
}
_BUILD_SYSTEMS: dict[str, dict[str, tuple[str, ...]]] = {
    "go": {"go": TYPE_MARKERS["go"]},
    "rust": {"cargo": ("Cargo.toml",)},
    "python": {
        "uv": ("uv.lock",),
        "poetry": ("poetry.lock",),
        "pdm": ("pdm.lock",),
        "pipenv": ("Pipfile",),
        "pip": TYPE_MARKERS["python"],
    },
    "java": {"maven": ("pom.xml",), "gradle": TYPE_MARKERS["java"]},
    "ruby": {"bundler": ("Gemfile",)},
    "csharp": {"dotnet": TYPE_MARKERS["csharp"]},
    "typescript": _NODE,
    "javascript": _NODE,
}
#: These drive a language's own tools, so they come before them.
_DRIVERS = {
    "bazel": ("MODULE.bazel", "WORKSPACE", "WORKSPACE.bazel"),
    "cmake": ("CMakeLists.txt",),
    "meson": ("meson.build",),
    "make": ("Makefile", "makefile", "GNUmakefile"),
}


def file_names(folder: Path) -> set[str]:
    """The names in a folder; of a huge one, the first few thousand and every marker."""
    try:
        with os.scandir(folder) as entries:
            names = {entry.name for entry in islice(entries, _MAX_ENTRIES)}
    except OSError:
        return set()
    if len(names) == _MAX_ENTRIES:
        markers = (name for markers in TYPE_MARKERS.values() for name in markers)
        names.update(name for name in markers if os.path.exists(folder / name))
    return names


def marked_types(names: Collection[str]) -> list[str]:
    return [kind for kind, markers in TYPE_MARKERS.items() if _any_of(markers, names)]


def build_system(project_type: str | None, names: Collection[str]) -> str | None:
    systems = _DRIVERS | _BUILD_SYSTEMS.get(project_type or "", {})
    return next((system for system, markers in systems.items() if _any_of(markers, names)), None)


def read_small(path: Path) -> str:
    """The start of a regular file of a repository, or nothing."""
    try:
        # Checked before opening, because opening a pipe or a device can block or act.
        if not stat.S_ISREG(path.stat().st_mode):
            return ""
        with path.open("rb") as file:
            return decode_text(file.read(_MAX_MANIFEST_BYTES))
    except (OSError, ValueError):
        return ""


def _any_of(markers: tuple[str, ...], names: Collection[str]) -> bool:
    if any(marker in names for marker in markers):
        return True
    suffixes = tuple(marker for marker in markers if marker.startswith("."))
    return bool(suffixes) and any(name.endswith(suffixes) for name in names)
