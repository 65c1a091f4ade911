"""The root of `.memory/` and its `sub/NAME/` folders, and which of them a file belongs to."""

import re
import stat
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from skillmemd.errors import BadRequest
from skillmemd.project_memory.folder import NAME, Folder, Unusable
from skillmemd.text import decode_text

SHELVES = ("scripts", "reference", "templates")
FOLDER_LINE = re.compile(r"^Folder: `([^`\n]+?)/?`", re.MULTILINE)


class Compartment(NamedTuple):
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

    def map_header(self) -> list[str]:
        return [self._title("Project map"), *(["", f"Folder: `{self.folder}`"] * bool(self.folder))]

    def knowledge_header(self) -> list[str]:
        return [self._title("Knowledge base")]

    def log_header(self) -> list[str]:
        return [self._title("Session log")]

    def _title(self, what: str) -> str:
        return f"# {what}: {self.name}" if self.name else f"# {what}"


ROOT = Compartment()


def read_compartments(folder: Folder) -> list[Compartment]:
    """The root first."""
    found = [ROOT]
    for name, status in folder.entries("sub").items():
        if stat.S_ISDIR(status.st_mode) and name.isprintable() and not name.startswith("."):
            try:
                head = (folder.read(Compartment(name).map) or b"")[:2000]
            except Unusable:
                head = b""
            line = FOLDER_LINE.search(decode_text(head))
            found.append(Compartment(name, f"{line[1]}/" if line else ""))
    return found


def with_folders(compartments: Sequence[Compartment], files: Collection[str]) -> list[Compartment]:
    """Give a compartment that names no folder the nearest one that is named like it."""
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
        for each in compartments
    ]


def owner(compartments: Iterable[Compartment], path: str) -> Compartment:
    inside = (
        each
        for each in compartments
        if (each.folder and path.startswith(each.folder))
        or (each.name and path.startswith(f"{NAME}/sub/{each.name}/"))
    )
    return max(inside, key=lambda each: len(each.folder), default=ROOT)


def main_owner(compartments: Sequence[Compartment], paths: Sequence[str]) -> Compartment:
    """Where more than half of `paths` lie; the root for work that cuts across."""
    counts = Counter(owner(compartments, path) for path in paths)
    return next((each for each, count in counts.items() if count * 2 > len(paths)), ROOT)


def named(compartments: Sequence[Compartment], name: str) -> Compartment:
    """By its name or its folder; `.` is the root."""
    if name.strip() in (".", "/"):
        return ROOT
    for spelling in (str, _squashed):
        for each in compartments[1:]:
            if spelling(name) in (spelling(each.name), spelling(each.folder or each.name)):
                return each
    known = ", ".join(each.name for each in compartments[1:]) or "none yet"
    raise BadRequest(
        f"No sub-project is named {name[:100]!r}. There are: {known}. "
        f"Give `.` for the whole project, or create a folder in {NAME}/sub/."
    )


def shelved(folder: Folder, compartments: Iterable[Compartment]) -> list[str]:
    """The scripts, references and templates, by their paths in the project."""
    return [
        f"{NAME}/{name}"
        for each in compartments
        for shelf in folder.entries(each.file(""))
        if shelf in SHELVES
        for name in folder.files(each.file(shelf), depth=3)
    ]


def _squashed(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
