"""The first state and knowledge base: only what a project's files say beyond doubt."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence

from skillmemd.project_memory import state
from skillmemd.project_memory.commands import BUILD, RUN, TEST, commands_in
from skillmemd.project_memory.describe import MEDIA, Describer
from skillmemd.project_memory.headers import is_source
from skillmemd.project_memory.knowledge import topic_lines
from skillmemd.project_memory.layout import importance, parent_of
from skillmemd.project_memory.markdown import Document, safe_line
from skillmemd.project_memory.phrases import listed, listed_as_code
from skillmemd.project_memory.scopes import Scope

_SHOWN = 5
_SHELL = ("sh", "bash", "zsh", "fish", "ps1")
_TESTS = re.compile(r"(?:[^/]+/)*?_*(?:tests?|spec)_*/")
_BESIDE = re.compile(r"[._](?:test|spec)\.\w+$")
_JVM = re.compile(r"(.+/)(src/(?:main|test)/(?:java|kotlin|scala|groovy)/)")
_MAIN = re.compile(
    r"(?:^|/)(?:main\.go|__main__\.py|\w*(?:Main|App|Application|Launcher|Cli|CLI)\.java"
    r"|src/bin/[^/]+(?:/main)?\.rs)$"
)


def seed_state(describer: Describer, scopes: Sequence[Scope]) -> Document:
    tests = [each.line for each in commands_in(describer, "") if each.purpose == TEST]
    # Several commands may each test another part.
    lead = "Test commands:" if tests[1:] else "Test with"
    tested = f"{lead} {listed_as_code(tests, _SHOWN)}." if tests else ""
    overview = safe_line(f"{describer.purpose('', 2)} {tested}", 600)
    statuses = [status_line(describer, each) for each in scopes[1:]]
    content = {state.OVERVIEW: [overview] * bool(overview), state.SUB_PROJECTS: statuses}
    return state.blank_state(1, content)


def status_line(describer: Describer, scope: Scope) -> str:
    line = f"{scope.name} (`{scope.folder}`): {describer.purpose(scope.folder)}"
    return f"- {safe_line(line.removesuffix(': '), 300)}"


def seed_knowledge(describer: Describer, scope: Scope, scopes: Sequence[Scope]) -> Document:
    document = Document()
    document.append(scope.knowledge_header())
    if scope.name and not scope.folder:
        return document
    paths = describer.under(scope.folder)
    for title, *text in (
        ("Build, test and run", *_commands(describer, scope, scopes)),
        ("Layout", "" if scope.name else _layout(paths)),
        ("Entry points", _entry_points(describer, paths)),
    ):
        if text[0]:
            document.append(topic_lines(title, *text))
    return document


def _commands(describer: Describer, scope: Scope, scopes: Sequence[Scope]) -> tuple[str, str]:
    commands = commands_in(describer, scope.folder)
    if not scope.name and not any(each.purpose == TEST for each in commands):
        commands += [
            each._replace(line=f"cd {sub.folder} && {each.line}")
            for sub in scopes[1:]
            for each in commands_in(describer, sub.folder)
            if sub.folder and each.purpose == TEST
        ][:_SHOWN]
    said = [
        f"{purpose}: {listed_as_code(lines, _SHOWN)}."
        for purpose in (BUILD, TEST, RUN)
        if (lines := [each.line for each in commands if each.purpose == purpose])
    ]
    sources = listed_as_code(list(dict.fromkeys(each.source for each in commands)), _SHOWN)
    return " ".join(said), f"In `{scope.folder}`. " * bool(scope.folder) + f"From {sources}."


def _layout(paths: list[str]) -> str:
    """Where the code, the tests, the examples and the manual are."""
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    # Modules that are laid out alike are named at once, so that none is left out.
    if len({found[1] for path in paths if (found := _JVM.match(path))}) > 1:
        paths = [f"**/{m[2]}{p.rpartition('/')[2]}" if (m := _JVM.match(p)) else p for p in paths]
    for path in paths:
        top, folder, suffix = path.partition("/")[0], parent_of(path), path.rpartition(".")[2]
        if top.startswith("."):
            continue
        if is_source(suffix) and not importance(folder) and (ending := _BESIDE.search(path)):
            groups["Tests", ending[0]].append(f"**/*{ending[0]}")
        elif not folder:
            continue
        elif top in ("doc", "docs"):
            if suffix not in MEDIA:
                groups["Documentation", top].append(f"{top}/")
        elif top in ("example", "examples", "samples"):
            groups["Examples", top].append(f"{top}/")
        elif is_source(suffix) and (tests := _TESTS.match(folder)):
            if not importance(parent_of(tests[0])):
                groups["Tests", top].append(tests[0])
        elif is_source(suffix) and suffix not in _SHELL and not importance(folder):
            groups["Code", top].append(folder)
    places: dict[str, list[str]] = {"Code": [], "Tests": [], "Examples": [], "Documentation": []}
    for (kind, _), folders in sorted(groups.items(), key=lambda group: -len(group[1])):
        if len(folders) * 5 < max(len(v) for (k, _), v in groups.items() if k == kind):
            continue
        if not folders[0].endswith("/"):
            places[kind].append(folders[0])
            continue
        common = os.path.commonpath(folders)
        leaves = {folder.split("/")[-2] for folder in folders}
        scattered = kind == "Tests" and f"{common}/" not in folders
        where = (
            f"{common}/**/{min(leaves) if len(leaves) == 1 else '*test*'}" if scattered else common
        )
        places[kind].append(f"{where}/")
    return " ".join(f"{k}: {listed_as_code(v, _SHOWN)}." for k, v in places.items() if v)


def _entry_points(describer: Describer, paths: list[str]) -> str:
    folders = {parent_of(path) for path in paths if path.endswith((".toml", "package.json"))}
    stated = {
        folder + file
        for folder in folders
        for manifest in describer.manifests_in(folder)
        for file in manifest.programs
    }
    found = []
    for path in sorted(paths, key=lambda path: path.count("/")):
        if (path in stated or _MAIN.search(path)) and not importance(parent_of(path)):
            if usage := describer.usage(path):
                found.append(f"`{path}` (`{usage}`)")
            elif describer.holds(path, r"static void main\("):
                found.append(f"`{path}`")
    return f"{listed(found, _SHOWN)}." if found else ""
