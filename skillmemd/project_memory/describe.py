"""A map line for a file or folder, in its own words. One that has none gets none from us."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import chain
from pathlib import Path

from skillmemd.context.manifests import Manifest
from skillmemd.project_memory import headers
from skillmemd.project_memory.build_files import MARKERS, is_manifest
from skillmemd.project_memory.commands import commands_in
from skillmemd.project_memory.folder import NAME
from skillmemd.project_memory.layout import importance, parent_of
from skillmemd.project_memory.phrases import counted, listed
from skillmemd.project_memory.prose import (
    definition,
    ended,
    passages,
    sentences,
    title_of,
)
from skillmemd.project_memory.sources import (
    HEAD_BYTES,
    Sources,
)

README_NAMES = ("README.md", "README.rst", "README.txt", "README", "readme.md", "Readme.md")
DOCUMENTS = ("md", "mdx", "markdown", "rst")
_LENGTH = 160
_SHOWN = 5
_REST_SHOWN = 20
#: A folder with no code in it is part of the layout only if it holds this much.
_DATA_FILES = 10
_FRONTS = ("__init__.py", "doc.go", "mod.rs", "lib.rs", "src/lib.rs", "package-info.java")
_INTERPRETERS = {
    "py": "python",
    "sh": "sh",
    "js": "node",
    "mjs": "node",
    "rb": "ruby",
    "pl": "perl",
}
#: Whatever these begin with, it does not say what they are for.
_MUTE = re.compile(
    r"((un)?licen[sc]e|copying|notice|change(s|log)|history|news|authors|contributing"
    r"|security|code.of.conduct|releas\w+)([.-]\w+)*"
    r"|readme[._-][\w.-]+|(mvnw|gradlew)(\.\w+)?|.*\.min\.\w+|.*\.txt|\..*"
)
MEDIA = ("png", "jpg", "jpeg", "gif", "svg", "ico", "webp", "ttf", "eot", "woff", "woff2", "css")
_ONLY_A_PARENT = re.compile(r"^(the )?(parent|root|aggregator)\b|\b(parent|root)( \w+)?\.?$", re.I)
_GOES_WITHOUT_SAYING = re.compile(r"\..*|(index|mod|setup)\.\w+|.*\.d\.ts")
_CARGO_BINARY = re.compile(r"(.*/|)src/bin/([^/]+?)(?:/main)?\.rs")
#: A shell script of such a name is read by others, and not run.
_LIBRARY = re.compile(r"(^|/)(utils?|common|lib|functions|helpers?|env)\.(ba)?sh$")
#: What runs is the build of such a file.
_TO_BE_COMPILED = re.compile(r"(^|/)src/.*\.[jt]s$")


class Describer(Sources):
    def __init__(self, root: Path, files: Collection[str]) -> None:
        super().__init__(root, files)
        self._said: dict[str, str] = {}

    def manifests_in(self, folder: str) -> list[Manifest]:
        return [self.manifest(folder + leaf) for leaf in MARKERS if folder + leaf in self.files]

    def entry(self, path: str, entries: Collection[str] = ()) -> str:
        """A `*` does not stand for what is among the map's `entries`."""
        if path.endswith("/"):
            return f"{self.purpose(path)} {_census(path, self.under(path))}".strip()
        if path == f"{parent_of(path)}*":
            return self._other_code(path[:-1], entries)
        if path not in self._said:
            text, usage = self._file(path)
            if not text and path.startswith(f"{NAME}/"):
                text = "A filed download."
            self._said[path] = f"{text} Usage: {usage}".strip() if usage else text
        return self._said[path]

    def is_mute(self, path: str) -> bool:
        """Whether a line for it would add nothing to a listing of its folder."""
        if not path.endswith("/"):
            return path in self.files and not self.entry(path)
        inside = self.under(path)
        is_hidden = path.startswith(".") and path.count("/") == 1
        is_media = 2 * sum(_suffix(file) in MEDIA for file in inside) > len(inside)
        if is_hidden or importance(path):
            return is_hidden or not self.purpose(path)
        has_code = sum(map(headers.is_main_code, inside)) > 1
        return not has_code and (is_media or len(inside) < _DATA_FILES)

    def _other_code(self, folder: str, entries: Collection[str]) -> str:
        own = tuple(e for e in entries if e.endswith("/") and len(e) > len(folder))
        own += tuple(p for e in entries if len(p := parent_of(e)) > len(folder))
        rest = (f for f in self.under(folder) if f not in entries and not f.startswith(own))
        names = _children(folder, filter(headers.is_main_code, rest))
        names = [n for n in names if not _GOES_WITHOUT_SAYING.fullmatch(n) and importance(n) < 3]
        return f"Other code: {listed(names, _REST_SHOWN)}." if names else ""

    def purpose(self, folder: str, count: int = 1) -> str:
        """What a folder is for, by its manifest, its README or the file that fronts it."""
        stated = (
            manifest.description
            for manifest in self.manifests_in(folder)
            if not (manifest.members and _ONLY_A_PARENT.search(manifest.description))
        )
        readmes = (self._readme(folder + leaf) for leaf in README_NAMES)
        fronts = (headers.summary(self.text(folder + n, HEAD_BYTES), _suffix(n)) for n in _FRONTS)
        # A description that is filled in by the build says nothing yet.
        said = next((t for t in chain(stated, readmes, fronts) if t and "${" not in t), "")
        # The first notes would only spell the folder's name again.
        if folder and headers.only_repeats(said, f"{self.root.name} {folder}"):
            return ""
        return ended(sentences(said, count, count * _LENGTH))

    def _readme(self, path: str) -> str:
        if path not in self.files:
            return ""
        folder = parent_of(path)
        names = [manifest.name.rpartition("/")[2] for manifest in self.manifests_in(folder)]
        document = passages(path, self.text(path, HEAD_BYTES))
        return definition(document, [*names, (self.root / folder).name])

    def _file(self, path: str) -> tuple[str, str]:
        leaf, suffix = path.rpartition("/")[2], _suffix(path)
        if re.match(r"\.(git\w*|circleci|vscode|idea|cargo|mvn|yarn|husky|changeset)/", path):
            return "", ""
        if is_manifest(leaf):
            return self._manifest_line(path, leaf)
        if leaf in README_NAMES:
            return ended(sentences(self._readme(path), 1, _LENGTH)), ""
        is_source = headers.is_source(suffix)
        if _MUTE.fullmatch(leaf.lower()) and not headers.is_code(leaf):
            return "", ""
        if suffix in DOCUMENTS:
            return _document_line(path, self.text(path, HEAD_BYTES), self.root.name), ""
        text = self.text(path) if is_source else ""
        if not suffix and not text.startswith("#!"):
            return "", ""
        said = headers.summary(text[:HEAD_BYTES], suffix)
        if said and headers.only_repeats(said, path):
            said = ""
        if not said and not headers.is_test(path):
            said = headers.definitions(text, leaf.partition(".")[0], suffix)
        usage = self.usage(path)
        if not said and usage.endswith(path) and not path.startswith(f"{NAME}/"):
            return "", ""
        return said, usage and f"`{usage}`"

    def _manifest_line(self, path: str, leaf: str) -> tuple[str, str]:
        if leaf not in MARKERS:
            commands = commands_in(self, parent_of(path))
            return "", ", ".join(f"`{each.line}`" for each in commands if each.source == path)
        manifest = self.manifest(path)
        unscoped = re.sub(r"^@[^/]*/", "", manifest.name)
        is_news = not manifest.members and unscoped not in ("", (self.root / path).parent.name)
        return f"Defines the {MARKERS[leaf]} package `{manifest.name}`." if is_news else "", ""

    def usage(self, path: str) -> str:
        """The command that runs a file; empty if it is no program."""
        folder, suffix, text = path, _suffix(path), self.text(path)
        while folder:
            folder = parent_of(folder)
            for manifest in self.manifests_in(folder):
                if command := manifest.programs.get(path[len(folder) :]):
                    return f"cargo run --bin {command}" if suffix == "rs" else command
        if binary := _CARGO_BINARY.fullmatch(path):
            is_crate = f"{binary[1]}Cargo.toml" in self.files
            return f"cargo run --bin {shlex.quote(binary[2])}" if is_crate else ""
        quoted = shlex.quote(path)
        if _LIBRARY.search(path) or _TO_BE_COMPILED.search(path):
            return ""
        if suffix == "go" and re.search(r"^func main\(", text, re.MULTILINE):
            return f"go run {shlex.quote(f'./{parent_of(path)}'.rstrip('/'))}"
        if path.endswith("/__main__.py"):
            top = parent_of(parent_of(path))
            while top and f"{top}__init__.py" in self.files:
                top = parent_of(top)
            return f"python -m {parent_of(path)[len(top) : -1].replace('/', '.')}"
        # Run by its path, a package's module would miss the rest of the package.
        if suffix == "py" and f"{parent_of(path)}__init__.py" in self.files:
            return ""
        shebang = re.match(r"#! ?/(?:\S*/)?(?:env +(?:-\S+ +)?)?(\S+)", text)
        is_script = suffix == "sh" or re.search(r"^if __name__ == .__main__.", text, re.MULTILINE)
        if not shebang and not (suffix in _INTERPRETERS and is_script):
            return ""
        if shebang and os.access(self.root / path, os.X_OK):
            command = f"./{quoted}"
        else:
            command = f"{shebang[1] if shebang else _INTERPRETERS[suffix]} {quoted}"
        stem = re.escape(os.path.splitext(os.path.basename(path))[0])
        stated = re.search(rf"(?:{stem}\S*|\$0|%prog)( .*)", headers.stated_usage(text))
        return command + (stated[1][:100] if stated else "").removesuffix(" [OPTIONS]")


def _document_line(path: str, text: str, project: str) -> str:
    """Its opening if that is about its title, else a title that says more than its name."""
    document = passages(path, text)
    title, said = title_of(document), sentences(definition(document, []), 1, _LENGTH)
    words = set(re.findall(r"\w+", title.casefold()))
    if said.casefold().startswith(f"{title.casefold()} "):
        return ended(said)
    known = f"{project} {path} table contents welcome documentation".casefold().replace("_", "")
    telling = sum(len(word) > 3 and word not in known for word in words) > 1
    return ended(sentences(title, 1, _LENGTH)) if telling or not title.isascii() else ""


def _census(folder: str, paths: list[str]) -> str:
    """Of its code if it is mainly that, since tests and dot files would crowd out the names."""
    code = list(filter(headers.is_main_code, paths))
    is_sifted = len(code) < len(paths) < 3 * len(code)
    paths = code if is_sifted else paths
    suffixes = Counter(_suffix(path) for path in paths)
    text = counted(len(paths), "source file" if is_sifted else "file")
    for suffix, count in suffixes.most_common(1):
        if suffix and count * 2 > len(paths):
            text += f", {'all' if count == len(paths) else 'mostly'} .{suffix}" * (len(paths) > 1)
    if not paths:
        return f"{text}."
    # A chain of folders with one child each would otherwise be all that the line names.
    common = f"{os.path.commonpath(list(map(parent_of, paths)))}/".lstrip("/")
    text += f", in {common[len(folder) :]}" * (common != folder)
    return f"{text}: {listed(_children(common, paths), _SHOWN)}."


def _children(folder: str, paths: Iterable[str]) -> list[str]:
    """The files and folders right in `folder` that hold `paths`, the fullest first."""
    inside = Counter("".join(path[len(folder) :].partition("/")[:2]) for path in paths)
    return [name for name, _ in inside.most_common()]


def _suffix(path: str) -> str:
    stem, _, suffix = path.rpartition("/")[2].rpartition(".")
    return suffix.lower() if stem else ""
