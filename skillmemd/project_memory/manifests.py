"""What a package's manifests say: its purpose, its commands and its workspace members."""

import re
from pathlib import Path

from msgspec import Struct

from skillmemd.project_memory.sources import DOCUMENT_BYTES, dig, read_source, read_table, strings

#: A folder that holds one of these is a package of its own.
MARKERS = {
    "package.json": "npm",
    "pyproject.toml": "Python",
    "setup.py": "Python",
    "Cargo.toml": "Rust",
    "go.mod": "Go",
    "pom.xml": "Maven",
    "build.gradle": "Gradle",
    "build.gradle.kts": "Gradle",
    "composer.json": "PHP",
    "Gemfile": "Ruby",
    "mix.exs": "Elixir",
    "pubspec.yaml": "Dart",
    "Package.swift": "Swift",
    "deno.json": "Deno",
}
WORKSPACE_FILES = (
    "package.json",
    "pnpm-workspace.yaml",
    "lerna.json",
    "Cargo.toml",
    "pyproject.toml",
    "go.work",
    "pom.xml",
    "settings.gradle",
    "settings.gradle.kts",
)
_RUNNERS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_TASK_FILES = {"Makefile": "make", "GNUmakefile": "make", "justfile": "just", "Justfile": "just"}
_LIFECYCLE = ("install", "pack", "pare", "publish", "publishOnly")
_USUAL = ("build", "test", "start", "dev", "run", "lint", "check", "install", "all", "format")


class Manifest(Struct):
    name: str = ""
    description: str = ""
    #: As a person would type them in the manifest's folder.
    commands: list[str] = []
    dependencies: list[str] = []
    #: Folders or patterns, relative to the manifest's folder; `!` excludes.
    members: list[str] = []
    #: By the file that it runs, an installed program's name.
    programs: dict[str, str] = {}


def is_manifest(leaf: str) -> bool:
    return leaf in MARKERS or leaf in _TASK_FILES or leaf in WORKSPACE_FILES


def read_manifest(root: Path, path: str) -> Manifest:
    leaf = path.rpartition("/")[2]
    if leaf in ("package.json", "composer.json", "lerna.json"):
        return _package_json(root, leaf, read_table(root, path))
    if leaf == "pyproject.toml":
        return _pyproject(read_table(root, path))
    if leaf == "Cargo.toml":
        return _cargo(read_table(root, path))
    text = read_source(root, path, DOCUMENT_BYTES)

    def every(pattern: str, within: str = text) -> list[str]:
        return list(dict.fromkeys(re.findall(pattern, within, re.MULTILINE)))

    if tool := _TASK_FILES.get(leaf):
        targets = _usual_first(every(r"^([A-Za-z][\w-]*) ?:(?![=:])"))
        return Manifest(commands=[f"{tool} {target}" for target in targets])
    if leaf == "go.mod":
        return Manifest(
            name="".join(every(r"^module +(\S+)")[:1]),
            commands=["go build ./...", "go test ./..."],
            dependencies=every(r"^(?:require |\t)([\w.-]+/\S+) v\S+$"),
        )
    if leaf == "go.work":
        return Manifest(members=every(r"^(?:use +|[ \t]+)(\./\S+)[ \t]*(?://.*)?$"))
    if leaf == "pom.xml":
        return Manifest(
            description="".join(every(r"<description>([^<]+)<")[:1]),
            commands=["mvn verify"],
            members=every(r"<module>([^<]+)<"),
        )
    if leaf == "pnpm-workspace.yaml":
        listed = "".join(every(r"^packages:.*\n((?:[ \t#-].*\n?|\n)*)"))
        return Manifest(members=every(r"""^[ \t]*- +["']?([^"'\s#]+)""", listed))
    if leaf.startswith("settings.gradle"):
        names = every(r"""["']:?([\w:.-]+)["']""", " ".join(every(r"^[ \t]*include\b.*")))
        return Manifest(members=[name.replace(":", "/") for name in names])
    return Manifest()


def _package_json(root: Path, leaf: str, table: object) -> Manifest:
    runner = next((tool for lock, tool in _RUNNERS.items() if (root / lock).exists()), "npm")
    runner = "composer" if leaf == "composer.json" else runner
    scripts = strings(dig(table, "scripts"))
    # npm runs `pretest` and the like by itself.
    typed = [
        s for s in scripts if re.sub(r"^(pre|post)", "", s) not in {*scripts, *_LIFECYCLE} - {s}
    ]
    name, programs = _text(dig(table, "name")), dig(table, "bin")
    if not isinstance(programs, dict):
        programs = {name.rpartition("/")[2]: programs}
    workspaces = dig(table, "workspaces", "packages") or dig(table, "workspaces")
    return Manifest(
        name=name,
        description=_text(dig(table, "description")),
        commands=[f"{runner} run {script}" for script in _usual_first(typed)],
        dependencies=strings(dig(table, "dependencies") or dig(table, "require")),
        members=strings(workspaces or dig(table, "packages")),
        programs={_text(file).removeprefix("./"): command for command, file in programs.items()},
    )


def _pyproject(table: object) -> Manifest:
    project = dig(table, "project") or dig(table, "tool", "poetry")
    programs: dict[str, str] = {}
    for command in strings(dig(project, "scripts")):
        module = _text(dig(project, "scripts", command)).partition(":")[0].replace(".", "/")
        for file in (f"{module}.py", f"{module}/__init__.py"):
            programs |= {file: command, f"src/{file}": command}
    required = strings(dig(project, "dependencies"))
    tools = {"pytest": "pytest", "tox": "tox", "ruff": "ruff check", "mypy": "mypy"}
    return Manifest(
        name=_text(dig(project, "name")),
        description=_text(dig(project, "description")),
        commands=[
            *strings(dig(project, "scripts")),
            *(command for tool, command in tools.items() if dig(table, "tool", tool)),
        ],
        dependencies=[re.split(r"[^\w.-]", requirement)[0] for requirement in required],
        members=strings(dig(table, "tool", "uv", "workspace", "members")),
        programs=programs,
    )


def _cargo(table: object) -> Manifest:
    name, binaries = _text(dig(table, "package", "name")), dig(table, "bin")
    programs = {"src/main.rs": f"cargo run -p {name}"} if name else {}
    for binary in binaries if isinstance(binaries, list) else []:
        programs[_text(dig(binary, "path"))] = f"cargo run --bin {_text(dig(binary, 'name'))}"
    excluded = [f"!{folder}" for folder in strings(dig(table, "workspace", "exclude"))]
    return Manifest(
        name=name,
        description=_text(dig(table, "package", "description")),
        commands=["cargo build", "cargo test"],
        dependencies=strings(dig(table, "dependencies")),
        members=[*strings(dig(table, "workspace", "members")), *excluded],
        programs=programs,
    )


def _usual_first(names: list[str]) -> list[str]:
    return sorted(names, key=lambda name: _USUAL.index(name) if name in _USUAL else len(_USUAL))


def _text(value: object) -> str:
    return " ".join(value.split()) if isinstance(value, str) else ""
