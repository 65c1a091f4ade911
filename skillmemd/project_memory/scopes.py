"""The root of `.memory/` and its `sub/NAME/` folders, and which of them a file belongs to."""

import re
import stat
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from skillmemd.errors import BadRequest
from skillmemd.project_memory.folder import NAME, Folder, Unusable
from skillmemd.text import decode_text

FILING_FOLDERS = ("scripts", "reference", "templates")
FOLDER_LINE = re.compile(r"^Folder: `([^`\n]+?)/?`", re.MULTILINE)


class Scope(NamedTuple):
    """The whole project or one sub-project: each has a map, a knowledge base and a log."""

    #: Empty for the root.
    name: str = ""
    #: The sub-project's place in the project, ending in `/`; empty if it has none.
    folder: str = ""

    def file(self, name: str) -> str:
        return f"sub/{self.name}/{name}" if self.name else name

    @property
    def map(self) -> str:
        return self.file("project-map.md")

    @property
    def knowledge(self) -> str:
        return self.file("knowledge-base.md")

    def label(self, topic: str) -> str:
        """How the state names one of its topics."""
        return f"{topic} ({self.name})" if self.name else topic

    def map_header(self) -> list[str]:
        return [self._title("Project map"), *(["", f"Folder: `{self.folder}`"] * bool(self.folder))]

    def knowledge_header(self) -> list[str]:
        return [self._title("Knowledge base")]

    def log_header(self) -> list[str]:
        return [self._title("Session log")]

    def _title(self, what: str) -> str:
        return f"# {what}: {self.name}" if self.name else f"# {what}"


ROOT = Scope()


def read_scopes(folder: Folder) -> list[Scope]:
    """The root first."""
    found = [ROOT]
    for name, status in folder.entries("sub").items():
        if stat.S_ISDIR(status.st_mode) and name.isprintable() and not name.startswith("."):
            try:
                head = (folder.read(Scope(name).map) or b"")[:2000]
            except Unusable:
                head = b""
            line = FOLDER_LINE.search(decode_text(head))
            found.append(Scope(name, f"{line[1]}/" if line else ""))
    return found


def with_folders(scopes: Sequence[Scope], files: Collection[str]) -> list[Scope]:
    """Give a scope that names no folder the nearest one that is named like it."""
    parents = {path[: path.rfind("/") + 1] for path in files if not path.startswith(f"{NAME}/")}
    folders = {"/".join(p.split("/")[:-1][:depth]) for p in parents if p for depth in (1, 2, 3)}
    by_name: dict[str, str] = {}
    for path in sorted(folders, key=lambda path: (path.count("/"), path)):
        for spelling in (path, path.rpartition("/")[2]):
            by_name.setdefault(_squashed(spelling), f"{path}/")
    return [
        each._replace(folder=each.folder or by_name.get(_squashed(each.name), ""))
        if each.name
        else each
        for each in scopes
    ]


def owner(scopes: Iterable[Scope], path: str) -> Scope:
    inside = (
        each
        for each in scopes
        if (each.folder and path.startswith(each.folder))
        or (each.name and path.startswith(f"{NAME}/sub/{each.name}/"))
    )
    return max(inside, key=lambda each: len(each.folder), default=ROOT)


def main_owner(scopes: Sequence[Scope], paths: Sequence[str]) -> Scope:
    """Where more than half of `paths` lie; the root for work that cuts across."""
    counts = Counter(owner(scopes, path) for path in paths)
    return next((each for each, count in counts.items() if count * 2 > len(paths)), ROOT)


def named(scopes: Sequence[Scope], name: str) -> Scope:
    """By its name or its folder; `.` is the root."""
    if name.strip() in (".", "/"):
        return ROOT
    for spelling in (str, _squashed):
        for each in scopes[1:]:
            if spelling(name) in (spelling(each.name), spelling(each.folder or each.name)):
                return each
    known = ", ".join(each.name for each in scopes[1:]) or "none yet"
    raise BadRequest(
        f"No sub-project is named {name[:100]!r}. There are: {known}. "
        f"Give `.` for the whole project, or create a folder in {NAME}/sub/."
    )


def filed_downloads(folder: Folder, scopes: Iterable[Scope]) -> list[str]:
    """The scripts, references and templates, by their paths in the project."""
    return [
        f"{NAME}/{name}"
        for each in scopes
        for kind in folder.entries(each.file(""))
        if kind in FILING_FOLDERS
        for name in folder.files(each.file(kind), depth=3)
    ]


def _squashed(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
