"""Which files get a line of their own in a map, and which folders get one line for all.

`src/` stands for a whole folder, and `src/*` for the code in it that has no line, if that is much.
"""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator

from skillmemd.project_memory.build_files import is_manifest
from skillmemd.project_memory.headers import is_main_code

MAP_LINES = 150
#: With no more files than this, each has its line.
_ALL_LISTED = 60
#: Past this, a folder's listing is a wall of names.
FOLDER_LINES = 40
#: A map that passed over this much of a folder's code in silence would mislead.
_MANY = 4
#: Tests, examples and the like are listed only where they have no more files than this.
_SIDE_FILES = 8
_SIDE = re.compile(
    r"_*(tests?|specs?|e2e|fixtures?|testdata|mocks?|snapshots?|examples?|samples?|demos?|vendor"
    r"|third.?party|node_modules|bench(es|marks?|suite)?|migrations|dist|generated|templates?)_*"
    r"|\.(?!memory$|github$).*",
    re.IGNORECASE,
)
_ASSETS = re.compile(r"_*(static|assets|images|img|icons|fonts|locales?|i18n)", re.IGNORECASE)
_MANUAL = re.compile(r"(docs?([_-].*)?|documentation|man|website|\.github)", re.IGNORECASE)
_LEADING = re.compile(r"(readme|contributing|architecture|index|main|__\w+__|lib|mod)\b", re.I)


def is_side_folder(name: str) -> bool:
    return _SIDE.fullmatch(name) is not None or _ASSETS.fullmatch(name) is not None


def importance(folder: str) -> int:
    """0 for code, 1 for documentation, 2 for tests and examples, 3 for assets."""
    kinds = ((3, _ASSETS), (2, _SIDE), (1, _MANUAL))
    # Below this stand the names of a Java package, and `com/example/samples` is real code.
    names = re.sub(r"(src/main/(java|kotlin|scala|groovy))/.*", r"\1", folder).split("/")
    return next((rank for rank, kind in kinds if any(map(kind.fullmatch, names))), 0)


def parent_of(path: str) -> str:
    """The folder that holds a file or folder: `src/` for `src/a.py` and `src/b/`."""
    return path[: path.rfind("/", 0, -1) + 1]


def ancestors(path: str) -> Iterator[str]:
    """The folders above a path, the nearest first."""
    while path:
        path = parent_of(path)
        yield path


def without_filler(entries: list[str], top: str, is_mute: Callable[[str], bool]) -> list[str]:
    """What says nothing of itself gets no line. Many such files get one for them all."""
    mute = set(filter(is_mute, entries))
    kept = {entry for entry in entries if entry not in mute}
    opened = {top, *(folder for entry in kept for folder in ancestors(entry))}
    shared: Counter[str] = Counter()
    for path in mute:
        closed = [f for f in ancestors(path) if f not in opened and len(f) > len(top)]
        if closed:
            shared[closed[-1]] += 1
        elif is_main_code(path) and not importance(parent_of(path)[len(top) :]):
            shared[f"{parent_of(path)}*"] += 1
    for line, count in shared.items():
        if count >= _MANY if line.endswith("*") else count > 1 and not is_mute(line):
            kept.add(line)
    return sorted(kept)


def plan_entries(paths: Collection[str], top: str, budget: int) -> list[str]:
    """About `budget` entries that cover `paths`, which lie in `top`. Shallow code opens first."""
    if len(paths) <= min(budget, _ALL_LISTED):
        return sorted(paths)
    children: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        while path != top and path:
            parent = parent_of(path)
            known = parent in children
            children[parent].append(path)
            path = "" if known else parent

    def is_small(folder: str) -> bool:
        inside = children[folder]
        return len(inside) <= _SIDE_FILES and not any(child.endswith("/") for child in inside)

    entries: set[str] = set()
    pending = [(0, 0, top)] if children else []
    while pending:
        rank, depth, folder = heapq.heappop(pending)
        inside = children[folder]
        # A few arbitrary names out of hundreds say less than their count.
        telling = len(inside) <= 3 * FOLDER_LINES
        if rank > 1 or (rank and not _MANUAL.fullmatch(folder[len(parent_of(folder)) : -1])):
            telling = rank < 3 and is_small(folder)
        fits = len(inside) == 1 or len(entries) + min(len(inside), FOLDER_LINES) <= budget
        if folder != top and not (fits and telling):
            continue
        entries.discard(folder)
        if len(inside) > FOLDER_LINES + 1:
            inside = sorted(inside, key=_prominence)[:FOLDER_LINES]
            entries.add(f"{folder}*")
        entries.update(inside)
        for child in inside:
            if child.endswith("/"):
                # A chain such as src/main/java/com/ is one step for a reader.
                deeper = depth + (len(inside) > 1)
                heapq.heappush(pending, (importance(child[len(top) :]), deeper, child))
    return sorted(entries)


def _prominence(path: str) -> tuple[bool, bool, bool, str]:
    leaf = path[len(parent_of(path)) :]
    leading = is_manifest(leaf) or _LEADING.match(leaf) is not None
    return not leading, leaf.startswith("."), not path.endswith("/"), leaf
