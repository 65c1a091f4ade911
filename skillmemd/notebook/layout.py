"""Which files get a line of their own in a map, and which folders get one line for all.

`src/` stands for a whole folder, and `src/*` for whatever in it has no line.
"""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterable

from skillmemd.notebook.manifests import is_manifest

MAP_LINES = 150
#: Past this, a folder's listing is a wall of names.
_FOLDER_LINES = 40
#: Tests, examples and the like are listed only where that takes no more than this.
_SIDE_LINES = 12
_SIDE = re.compile(
    r"_*(tests?|specs?|e2e|fixtures?|testdata|mocks?|snapshots?|examples?|samples?|demos?|vendor"
    r"|third.?party|node_modules|bench(marks?)?|static|assets|images|img|locales?|i18n|migrations"
    r"|dist|generated|templates?)_*|\.(?!memory$|github$).*",
    re.IGNORECASE,
)
_LEADING = re.compile(
    r"(readme|contributing|architecture|index|main|__init__|__main__|lib|mod)\b", re.I
)


def is_side_folder(name: str) -> bool:
    return _SIDE.fullmatch(name) is not None


def parent_of(path: str) -> str:
    """The folder that holds a file or folder: `src/` for `src/a.py` and `src/b/`."""
    return path[: path.rfind("/", 0, -1) + 1]


def plan_entries(paths: Iterable[str], top: str, budget: int) -> list[str]:
    """About `budget` entries that cover `paths`, which lie in `top`. Shallow code opens first."""
    children: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        while path != top and path:
            parent = parent_of(path)
            known = parent in children
            children[parent].append(path)
            path = "" if known else parent
    entries: set[str] = set()
    pending = [(0, 0, top)] if children else []
    while pending:
        aside, depth, folder = heapq.heappop(pending)
        inside = children[folder]
        room = _SIDE_LINES if aside else _FOLDER_LINES
        lone = len(inside) == 1 and not aside
        fits = len(entries) + min(len(inside), room) <= budget
        # A few arbitrary names out of hundreds say less than their count.
        telling = len(inside) <= room or (not aside and len(inside) <= 3 * room)
        if folder != top and not lone and not (fits and telling):
            continue
        entries.discard(folder)
        if len(inside) > room + 1:
            inside = sorted(inside, key=_prominence)[:room]
            entries.add(f"{folder}*")
        entries.update(inside)
        for child in inside:
            if child.endswith("/"):
                side = aside or is_side_folder(child[len(folder) : -1])
                heapq.heappush(pending, (int(side), depth + (len(children[folder]) > 1), child))
    return sorted(entries)


def _prominence(path: str) -> tuple[bool, bool, bool, str]:
    leaf = path[len(parent_of(path)) :]
    leading = is_manifest(leaf) or _LEADING.match(leaf) is not None
    return not leading, leaf.startswith("."), not path.endswith("/"), leaf
