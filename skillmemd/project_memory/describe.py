"""A map line for a file or folder, in its own words wherever it has any."""

import os
import re
import shlex
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from skillmemd.context.manifests import Manifest
from skillmemd.project_memory import headers
from skillmemd.project_memory.build_files import MARKERS, commands_of, is_manifest
from skillmemd.project_memory.layout import parent_of
from skillmemd.project_memory.phrases import counted, listed
from skillmemd.project_memory.prose import ended, introduction, passages, sentences, title_of
from skillmemd.project_memory.sources import DOCUMENT_BYTES, HEAD_BYTES, read_manifest, read_source

README_NAMES = ("README.md", "README.rst", "README.txt", "README", "readme.md", "Readme.md")
DOCUMENTS = ("md", "mdx", "markdown", "rst", "txt", "adoc")
_LENGTH = 160
_SHOWN = 5
_FRONTS = ("__init__.py", "doc.go", "mod.rs", "lib.rs", "src/lib.rs", "index.md", "index.rst")
_INTERPRETERS = {
    "py": "python",
    "sh": "sh",
    "js": "node",
    "mjs": "node",
    "rb": "ruby",
    "pl": "perl",
}
#: Files whose name says more than their first lines.
_BY_NAME = {
    r"(un)?licen[sc]e([.-].*)?|copying.*|notice(\..*)?": "Licence terms.",
    r"(change(s|log)|history|news|release.?notes)(\.(md|rst|txt))?": "Release history.",
    r".*[.-]lock(\.json|\.yaml)?|go\.sum": "Locked dependency versions.",
    r"\..*ignore": "Paths that a tool skips.",
    r"\.gitattributes|\.editorconfig": "Settings for line endings and editors.",
    r"(.*\.)?(docker|container)file(\..*)?": "Builds a container image.",
    r"(docker-)?compose\.ya?ml": "Containers that run together. Usage: `docker compose up`",
    r"requirements.*\.txt": "Python dependencies.",
    r"pkg-info|manifest\.in|py\.typed": "Packaging metadata.",
    r"[jt]sconfig(\..*)?\.json": "Settings for the TypeScript compiler.",
    r"conftest\.py": "Fixtures shared by the tests.",
    r"\.env(\..*)?": "Environment variables.",
}
_KINDS = {
    "png jpg jpeg gif svg ico webp": "Image",
    "json yml yaml toml ini cfg conf xml": "Settings or data",
    "csv tsv jsonl": "Data",
    "html htm": "Web page",
    "css scss": "Style sheet",
    "pdf docx txt md rst": "Document",
    "1 5 8": "Manual page",
    "sh bash zsh fish bat ps1": "Shell script",
}


class Describer:
    def __init__(self, root: Path, files: Collection[str]) -> None:
        self.root = root
        self.files = files
        self._manifests: dict[str, Manifest] = {}

    def manifest(self, path: str) -> Manifest:
        if path not in self._manifests:
            self._manifests[path] = read_manifest(self.root, path)
        return self._manifests[path]

    def commands(self, path: str) -> list[str]:
        return commands_of(path.rpartition("/")[2], self.manifest(path), self.files)

    def manifests_in(self, folder: str) -> list[Manifest]:
        return [self.manifest(folder + leaf) for leaf in MARKERS if folder + leaf in self.files]

    def readme_in(self, folder: str) -> str:
        return next((folder + leaf for leaf in README_NAMES if folder + leaf in self.files), "")

    def under(self, folder: str) -> list[str]:
        """Every file in a folder, at any depth."""
        paths = self._sorted
        return paths[bisect_left(paths, folder) : bisect_left(paths, folder + "\U0010ffff")]

    def entry(self, path: str, entries: Collection[str] = ()) -> str:
        """A `*` does not stand for what is among the map's `entries`."""
        if path.endswith("/"):
            return f"{self.purpose(path)} {_census(path, self.under(path))}".strip()
        if path == f"{parent_of(path)}*":
            folder = path[:-1]
            own = tuple(e for e in entries if e.endswith("/") and len(e) > len(folder))
            own += tuple(p for e in entries if len(p := parent_of(e)) > len(folder))
            rest = [f for f in self.under(folder) if f not in entries and not f.startswith(own)]
            return f"The rest: {_census(folder, rest)}"
        text, usage = self._file(path)
        return f"{text} Usage: {usage}" if usage else text

    def purpose(self, folder: str) -> str:
        """What a folder is for, by its manifest, its README or the file that fronts it."""
        for manifest in self.manifests_in(folder):
            if manifest.description:
                return ended(sentences(manifest.description, 1, _LENGTH))
        for path in (self.readme_in(folder), *(folder + leaf for leaf in _FRONTS)):
            if path in self.files:
                text, suffix = read_source(self.root, path), _suffix(path)
                is_code = suffix not in (*DOCUMENTS, "")
                said = (
                    headers.summary(text, suffix) if is_code else introduction(passages(path, text))
                )
                if said:
                    return ended(sentences(said, 1, _LENGTH))
        return ""

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self.files)

    def _file(self, path: str) -> tuple[str, str]:
        leaf, suffix = path.rpartition("/")[2], _suffix(path)
        for pattern, meaning in _BY_NAME.items():
            if re.fullmatch(pattern, leaf.lower()):
                return meaning, ""
        if is_manifest(leaf):
            return self._manifest_line(path, leaf)
        text = read_source(self.root, path, DOCUMENT_BYTES)
        head = text[:HEAD_BYTES]
        if leaf in README_NAMES and (said := introduction(passages(path, head))):
            return ended(sentences(said, 1, _LENGTH)), ""
        if suffix in DOCUMENTS or leaf in README_NAMES:
            return _document_line(path, text[: 4 * HEAD_BYTES]) or _kind(leaf, suffix), ""
        if "/workflows/" in path and (name := re.search(r"^name: *['\"]?([^'\"\n]+)", head, re.M)):
            return ended(f"CI workflow: {name[1]}"), ""
        if title := re.search(r"<title>([^<{]+)</title>", head if suffix == "html" else ""):
            return ended(f"Web page: {title[1].strip()}"), ""
        said = ""
        if headers.is_source(suffix) and not (leaf.startswith(".") and not suffix):
            said = headers.summary(head, suffix) or _tested(leaf)
            said = said or headers.definitions(text, leaf.partition(".")[0], suffix)
        usage = self._usage(path, suffix, text)
        fallback = "Entry point." if usage and suffix not in ("sh", "") else _kind(leaf, suffix)
        if leaf == "__init__.py" and not said:
            said = "The package's public names." if "import " in head else "Marks a package."
        return said or ("Script." if usage and not suffix else fallback), usage and f"`{usage}`"

    def _manifest_line(self, path: str, leaf: str) -> tuple[str, str]:
        manifest = self.manifest(path)
        what = "Workspace members" if manifest.members else "Build and maintenance tasks"
        if leaf in MARKERS:
            what = f"{MARKERS[leaf]} {'workspace' if manifest.members else 'package'} manifest"
        named = f"{what} of `{manifest.name}`." if manifest.name else f"{what}."
        return named, ", ".join(f"`{command}`" for command in self.commands(path)[:_SHOWN])

    def _usage(self, path: str, suffix: str, text: str) -> str:
        folder = path
        while folder:
            folder = parent_of(folder)
            for manifest in self.manifests_in(folder):
                if command := manifest.programs.get(path[len(folder) :]):
                    return f"cargo run --bin {command}" if suffix == "rs" else command
        quoted = shlex.quote(path)
        if suffix == "go" and re.search(r"^func main\(", text, re.MULTILINE):
            return f"go run {shlex.quote(f'./{parent_of(path)}'.rstrip('/'))}"
        if path.endswith("/__main__.py"):
            top = parent_of(parent_of(path))
            while top and f"{top}__init__.py" in self.files:
                top = parent_of(top)
            return f"python -m {parent_of(path)[len(top) : -1].replace('/', '.')}"
        shebang = re.match(r"#! ?/(?:\S*/)?(?:env +(?:-\S+ +)?)?(\S+)", text)
        is_script = suffix == "sh" or re.search(r"^if __name__ == .__main__.", text, re.MULTILINE)
        if not shebang and not (suffix in _INTERPRETERS and (is_script or "scripts/" in path)):
            return ""
        if shebang and os.access(self.root / path, os.X_OK):
            command = f"./{quoted}"
        else:
            command = f"{shebang[1] if shebang else _INTERPRETERS[suffix]} {quoted}"
        stem = re.escape(os.path.splitext(os.path.basename(path))[0])
        stated = re.search(rf"(?:{stem}\S*|\$0|%prog)( .*)", headers.stated_usage(text))
        return command + (stated[1][:100] if stated else "")


def _document_line(path: str, text: str) -> str:
    document = passages(path, text)
    title = ended(sentences(title_of(document), 1, 80))
    opening = next((text for part in document[:2] for text in part.paragraphs), "")
    first = ended(sentences(opening, 1, _LENGTH))
    parts = [part.title for part in document[2:] if part.level == 2][:_SHOWN]
    about_title = title.casefold()[:-1] in first.casefold()
    # An opening that does not name the subject is mostly a greeting; the headings say more.
    if len(parts) > 1 and (first.endswith("…") or not first or not about_title):
        first = ended(sentences(f"Covers: {', '.join(parts)}", 9, _LENGTH))
    return (
        first if first.casefold().startswith(title.casefold()[:-1]) else f"{title} {first}".strip()
    )


def _census(folder: str, paths: list[str]) -> str:
    suffixes = Counter(_suffix(path) for path in paths)
    text = counted(len(paths), "file")
    for suffix, count in suffixes.most_common(1):
        if suffix and count * 2 > len(paths):
            text += f", {'all' if count == len(paths) else 'mostly'} .{suffix}" * (len(paths) > 1)
    inside = Counter("".join(path[len(folder) :].partition("/")[:2]) for path in paths)
    names = [name for name, _ in inside.most_common()]
    return f"{text}: {listed(names, _SHOWN)}." if names else f"{text}."


def _tested(leaf: str) -> str:
    match = re.fullmatch(r"test[_-](.+)\.\w+|(.+?)(?:[_.-](?:test|spec)|Tests?)\.\w+", leaf)
    return f"Tests of {match[1] or match[2]}." if match else ""


def _kind(leaf: str, suffix: str) -> str:
    if tool := re.match(r"([\w-]+)\.config\.|\.([\w-]+?)(?:rc)?(?:\.|$)", leaf):
        return f"Settings for {tool[1] or tool[2]}."
    kind = next((kind for suffixes, kind in _KINDS.items() if suffix in suffixes.split()), "")
    return f"{kind or ('Source code' if suffix and headers.is_source(suffix) else 'File')}."


def _suffix(path: str) -> str:
    stem, _, suffix = path.rpartition("/")[2].rpartition(".")
    return suffix.lower() if stem else ""
