"""The first state and knowledge base, from what a project already says of itself."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from skillmemd.context.git import run_git
from skillmemd.project_memory import state
from skillmemd.project_memory.build_files import is_manifest
from skillmemd.project_memory.describe import DOCUMENTS, Describer
from skillmemd.project_memory.headers import is_source
from skillmemd.project_memory.knowledge import topic_lines
from skillmemd.project_memory.layout import importance, is_side_folder
from skillmemd.project_memory.markdown import Document, safe_line
from skillmemd.project_memory.phrases import counted, listed_as_code
from skillmemd.project_memory.prose import (
    Passage,
    ended,
    introduction,
    passages,
    sentences,
    title_of,
)
from skillmemd.project_memory.scopes import Scope, owner
from skillmemd.project_memory.sources import DOCUMENT_BYTES, read_source

_MAX_THREADS = 6
_MAX_TOPICS = 12
_MAX_DOCUMENTS = 400
_DOCUMENTS_NAMED = 10
_TOPICS_A_DOCUMENT = 6
_LINE = 200
_PLANS = re.compile(
    r"\b(to-?do|roadmap|known (issues|bugs|problems)|open (questions|issues))", re.I
)
_HISTORY = re.compile(r"(change(s|log)|history|news)\b", re.IGNORECASE)
#: Headings and file names under which people explain how a project is built and why.
_DESIGN = re.compile(
    r"architect|design|decision|\badrs?\b|rationale|philosoph|principle|convention|internals"
    r"|how.it.works|\bdevelop(ment|ing)\b|hacking",
    re.IGNORECASE,
)
_EXPLAINS = re.compile(
    rf"{_DESIGN.pattern}|\b(why|build(ing)?|test(s|ing)|releas(e|es|ing)|rules|agents|claude|notes)\b"
    r"|limitation|caveat",
    re.IGNORECASE,
)
_NO_KNOWLEDGE = re.compile(
    r"licen[sc]e|sponsor|donat|acknowledg|thanks|credits|authors?\b|contribut|conduct|contents|team"
    r"|maintainers|support\b|community|links|see also|related|example|badge|archived|members|help\b"
    r"|documentation|change(s|log)|release.?notes",
    re.IGNORECASE,
)


def seed_state(describer: Describer, scopes: Sequence[Scope]) -> Document:
    statuses = [status_line(describer, each) for each in scopes[1:]]
    return state.blank_state(
        1,
        {
            state.OVERVIEW: [safe_line(f"{_overview(describer)} {_orientation(describer)}", 600)],
            state.ACTIVE: [f"- {safe_line(line, _LINE)}" for line in _recent_work(describer)],
            state.THREADS: list(dict.fromkeys(_threads(describer)))[:_MAX_THREADS],
            state.SUB_PROJECTS: statuses,
        },
    )


def status_line(describer: Describer, scope: Scope) -> str:
    purpose = describer.purpose(scope.folder) or _size(describer, scope.folder)
    return f"- {safe_line(f'{scope.name} (`{scope.folder}`): {purpose}', 300)}"


def seed_knowledge(describer: Describer, scope: Scope, scopes: Sequence[Scope]) -> Document:
    document = Document()
    document.append(scope.knowledge_header())
    if scope.name and not scope.folder:
        return document
    own = [p for p in _documents(describer, scope.folder) if owner(scopes, p) == scope]
    topics: dict[str, list[str]] = {}
    for title, lines in (
        *_tooling(describer, scope.folder),
        *_explained(describer, scope, own),
    ):
        topics.setdefault(title.casefold(), lines)
    for lines in list(topics.values())[:_MAX_TOPICS]:
        document.append(lines)
    return document


def _overview(describer: Describer) -> str:
    manifests = describer.manifests_in("")
    readme = _read(describer, describer.readme_in(""))
    stated = next((manifest.description for manifest in manifests if manifest.description), "")
    said = ended(sentences(introduction(readme), 2, 320))
    names = (*(m.name.rpartition("/")[2] for m in manifests), title_of(readme), describer.root.name)
    name = next((name for name in names if name), "")
    # A README may open with a notice; one that opens with the project's name is about it.
    if not said or (stated and name.casefold() not in said[:60].casefold()):
        said = ended(sentences(stated or said or describer.purpose(""), 2, 320))
    named = said if name.casefold() in said[:60].casefold() else f"{name}: {said}"
    return ended(named.strip())


def _orientation(describer: Describer) -> str:
    manifests = filter(is_manifest, describer.under(""))
    commands = [command for path in manifests for command in describer.commands(path)[:3]][:4]
    run = f" Commands: {', '.join(f'`{command}`' for command in commands)}." if commands else ""
    return _size(describer, "") + run


def _size(describer: Describer, folder: str) -> str:
    paths = describer.under(folder)
    code = []
    for path in paths:
        top, slash, _ = path[len(folder) :].partition("/")
        parent, suffix = (top + slash) * bool(slash), path.rpartition(".")[2]
        if is_source(suffix) and suffix not in ("toml", "yml", "yaml") and not importance(parent):
            code.append((parent, suffix))
    text = counted(len(paths), "file")
    for (parent, suffix), _ in Counter(code).most_common(1):
        text += f"; the code is mostly .{suffix}" + f", in `{folder}{parent}`" * bool(parent)
    return f"{text}."


def _recent_work(describer: Describer) -> list[str]:
    if (describer.root / ".git").exists():
        log = run_git(describer.root, "log", "-3", "--no-merges", "--format=Commit of %as: %s")
        if log:
            return log.decode("utf-8", "replace").splitlines()
    for path in _documents(describer, ""):
        if _HISTORY.match(path):
            releases = [part for part in _read(describer, path) if part.title]
            for index, part in enumerate(releases):
                if part.bullets:
                    titles = (earlier.title for earlier in releases[index::-1])
                    version = next((t for t in titles if re.search(r"\d|unreleased", t, re.I)), "")
                    changes = (ended(sentences(bullet, 1, 150)) for bullet in part.bullets[:3])
                    return [f"{version or part.title} ({path}): {change}" for change in changes]
    return []


def _threads(describer: Describer) -> Iterator[str]:
    readme = describer.readme_in("")
    for path in _documents(describer, ""):
        is_plan = _PLANS.search(path) is not None
        if is_plan or path == readme:
            for part in _read(describer, path):
                for bullet in part.bullets:
                    planned = is_plan or _PLANS.search(part.title) or bullet.startswith("[ ]")
                    if planned and not re.match(r"\[[xX]\]|~~|$", bullet):
                        text = sentences(bullet.removeprefix("[ ] "), 1, 150)
                        yield f"- {safe_line(f'{text} ({path})', _LINE)}"


def _tooling(describer: Describer, folder: str) -> Iterator[tuple[str, list[str]]]:
    paths = [p for p in describer.under(folder) if is_manifest(p[len(folder) :])]
    manifests = {path: describer.manifest(path) for path in paths}
    for title, verb, found in (
        ("Commands", "Run", {path: describer.commands(path)[:8] for path in paths}),
        ("Dependencies", "Built on", {path: m.dependencies for path, m in manifests.items()}),
    ):
        names = [name for names in found.values() for name in names]
        if names:
            approach = f"{verb} {listed_as_code(names, 12)}."
            sources = ", ".join(f"`{path}`" for path in found if found[path])
            yield title, topic_lines(title, approach, f"From {sources}.")


def _explained(
    describer: Describer, scope: Scope, paths: list[str]
) -> Iterator[tuple[str, list[str]]]:
    """A guide to the manual, then topics from the README and the pages for developers."""
    readme = describer.readme_in(scope.folder)
    found: list[tuple[int, str, str, str]] = []
    others: list[str] = []
    for path in paths:
        stem = PurePosixPath(path).stem
        if path == readme or stem.lower() == "contributing":
            for part in _read(describer, path)[1:]:
                explains = _EXPLAINS.search(part.title) is not None
                wanted = explains or (path == readme and part.level == 2)
                if wanted and part.level > 1 and not _NO_KNOWLEDGE.search(part.title):
                    found.append((1 if explains else 2, part.title, _gist(part), path))
        elif _NO_KNOWLEDGE.search(stem) or _HISTORY.match(stem) or _PLANS.search(stem):
            continue
        elif _is_for_developers(path[len(scope.folder) :]):
            found += [(0, title, gist, path) for title, gist in _decisions(_read(describer, path))]
        else:
            others.append(path)
    if others:
        where = f"In {listed_as_code(others, _DOCUMENTS_NAMED)}."
        titles = (title_of(_read(describer, path)) for path in others[:_DOCUMENTS_NAMED])
        subjects = ended(sentences(f"Covers: {'; '.join(filter(None, titles))}", 99, 400))
        yield "Documentation", topic_lines("Documentation", subjects, where)
    for _, title, gist, path in sorted(found, key=lambda topic: topic[0]):
        if gist and not _PLANS.search(title):
            yield title, topic_lines(title, gist, f"From `{path}`.")


def _is_for_developers(path: str) -> bool:
    """In a manual, a page on testing is about the reader's code and not the project's."""
    return (_DESIGN if "/" in path else _EXPLAINS).search(path) is not None


def _decisions(parts: list[Passage]) -> list[tuple[str, str]]:
    """One topic for a record of one decision; else one for each of its first sections."""
    for part in parts:
        if part.level > 1 and re.fullmatch(r"decision( outcome)?", part.title, re.IGNORECASE):
            return [(title_of(parts) or part.title, _gist(part))]
    sections = [
        (p.title, _gist(p)) for p in parts if p.level > 1 and not _NO_KNOWLEDGE.search(p.title)
    ]
    whole = [(title_of(parts), _gist(part)) for part in parts[:2] if title_of(parts)]
    return [topic for topic in sections or whole if topic[1]][:_TOPICS_A_DOCUMENT]


def _gist(part: Passage) -> str:
    """A passage's opening, with the list or the short command that it leads up to."""
    opening = sentences(part.paragraphs[0], 3, 360) if part.paragraphs else ""
    commands = [line.strip().removeprefix("$ ") for line in part.code if line.strip()]
    commands = [line for line in commands if not line.startswith("#")]
    short = 0 < len(commands) <= 3 and not any("`" in line for line in commands)
    typed = ", then ".join(f"`{line}`" for line in commands) if short else ""
    if typed and re.search(r"install|build|test|run", part.title, re.IGNORECASE):
        return f"Run {typed}."
    while opening.endswith("?") and ". " in opening:
        opening = opening.rpartition(". ")[0] + "."
    if opening and not opening.endswith(":"):
        return ended(opening)
    if part.bullets and not (opening and part.paragraphs[1:]):
        listed = (sentences(bullet, 1, 120).rstrip(".:") for bullet in part.bullets[:5])
        return ended(f"{opening} {'; '.join(listed)}".strip())
    if typed:
        return f"{opening} {typed}.".strip()
    return ended(sentences(opening, opening.count(". "), 360)) if ". " in opening else ""


def _documents(describer: Describer, folder: str) -> list[str]:
    """Those at the top of a folder and in its documentation, the shallowest first."""
    found = []
    for path in describer.under(folder):
        *parents, leaf = path[len(folder) :].split("/")
        is_document = leaf.rpartition(".")[2].lower() in DOCUMENTS or leaf in ("README", "TODO")
        placed = not parents or parents[0].lower() in ("doc", "docs", "adr", "design", "notes")
        if is_document and placed and not any(map(is_side_folder, parents)):
            found.append(path)
    return sorted(found, key=lambda path: path.count("/"))[:_MAX_DOCUMENTS]


def _read(describer: Describer, path: str) -> list[Passage]:
    return passages(path, read_source(describer.root, path, DOCUMENT_BYTES // 4))
