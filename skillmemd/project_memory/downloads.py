"""Filing what was dropped into a `downloads/` folder."""

import fcntl
import os
import re
import signal
import stat
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

from skillmemd.project_memory.folder import Folder, Unusable
from skillmemd.project_memory.scopes import Scope
from skillmemd.stamps import Stamp

#: How long a file must have gone unchanged. Only Linux can tell that a writer still has it open.
_QUIET_S = 1.0 if sys.platform == "linux" else 10.0
_MAX_WAIT_S = 1.0
_PARTIAL = (".part", ".partial", ".crdownload", ".download", ".tmp", ".aria2", "~")
_KINDS = {
    "templates": r"(^|[ ._-])(templates?|boilerplate|skeleton|scaffold)([ ._-]|$)"
    r"|\.(tmpl|tpl|j2|jinja2?|hbs|mustache|ejs|dotx|example|sample)(\.|$)",
    "scripts": r"\.(sh|bash|zsh|fish|py|rb|pl|[cm]?js|ts|ps1|bat|cmd|awk|lua)$",
    "reference": r"\.(md|markdown|rst|adoc|txt|pdf|html?|docx?|odt|rtf|epub)$"
    r"|(^|[ ._-])(openapi|swagger|spec|schema|reference|guide|manual|rfc\d*)[ ._-]",
}


def route(folder: Folder, scopes: Sequence[Scope]) -> dict[str, str]:
    """Move each finished file whose kind is clear. Returns the new names by the old."""
    dropped = _dropped(folder, scopes)
    clear = {name: kind for name in dropped if (kind := _kind(folder, name, dropped[name][1]))}
    waits = [_QUIET_S - _age(dropped[name][1]) for name in clear]
    time.sleep(max((wait for wait in waits if 0 < wait <= _MAX_WAIT_S), default=0))
    routed = {}
    for name, kind in clear.items():
        scope, before = dropped[name]
        if _finished(folder, name, before):
            leaf = name.rpartition("/")[2]
            level = scope if scope.name else _named_in(leaf, scopes)
            # A folder that is a link takes nothing; `memory check` names it.
            with suppress(Unusable):
                routed[name] = folder.move(name, level.file(f"{kind}/{leaf}"))
    return routed


def unclear(folder: Folder, scopes: Sequence[Scope]) -> list[str]:
    dropped = _dropped(folder, scopes)
    return [name for name, (_, status) in dropped.items() if not _kind(folder, name, status)]


def _dropped(folder: Folder, scopes: Sequence[Scope]) -> dict[str, tuple[Scope, os.stat_result]]:
    found = {}
    for each in scopes:
        entries = folder.entries(each.file("downloads"))
        for leaf, status in entries.items():
            # Some browsers reserve the final name while they write under another.
            arriving = leaf.endswith(_PARTIAL) or any(leaf + end in entries for end in _PARTIAL)
            if not arriving and not leaf.startswith("."):
                found[each.file(f"downloads/{leaf}")] = each, status
    return found


def _kind(folder: Folder, name: str, status: os.stat_result) -> str:
    if not stat.S_ISREG(status.st_mode) or not status.st_size or not name.isprintable():
        return ""
    leaf = name.rpartition("/")[2].lower()
    by_name = next((kind for kind, rule in _KINDS.items() if re.search(rule, leaf)), "")
    try:
        with folder.opened(name) as descriptor:
            runs = os.read(descriptor, 2) == b"#!"
    except OSError:
        return ""
    return "scripts" if runs and by_name != "templates" else by_name


def _named_in(leaf: str, scopes: Sequence[Scope]) -> Scope:
    """The one sub-project whose name begins the file's, as in `api-deploy.sh`; else the root."""
    matches = [c for c in scopes[1:] if re.match(rf"{re.escape(c.name)}[ ._-]", leaf, re.I)]
    return max(matches, key=lambda each: len(each.name), default=scopes[0])


def _age(status: os.stat_result) -> float:
    # A time in the future says nothing, and must not hold the file back for ever.
    return abs(time.time() - status.st_mtime)


def _finished(folder: Folder, name: str, before: os.stat_result) -> bool:
    try:
        with folder.opened(name) as descriptor:
            now = os.fstat(descriptor)
            steady = Stamp.of(now) == Stamp.of(before)
            return steady and _age(now) >= _QUIET_S and not _open_for_writing(descriptor)
    except FileNotFoundError:
        return False


def _open_for_writing(descriptor: int) -> bool:
    if sys.platform != "linux":
        return False
    try:
        # The kernel refuses a read lease while anyone has the file open to write. It tells a
        # holder of a later writer by SIGIO, which would end the daemon; SIGURG is ignored.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
