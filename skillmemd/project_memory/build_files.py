"""Which files make a package, and the commands that they offer."""

import re
from collections.abc import Collection

from skillmemd.context.manifests import Manifest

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


def is_manifest(leaf: str) -> bool:
    return leaf in MARKERS or leaf in _TASK_FILES or leaf in WORKSPACE_FILES


def commands_of(leaf: str, manifest: Manifest, files: Collection[str]) -> list[str]:
    """As a person would type them in the manifest's folder."""
    # npm runs `pretest` and the like by itself.
    implied = {*manifest.tasks, *_LIFECYCLE}
    tasks = [t for t in manifest.tasks if re.sub(r"^(pre|post)", "", t) not in implied - {t}]
    tasks.sort(key=lambda task: _USUAL.index(task) if task in _USUAL else len(_USUAL))
    runner = next((tool for lock, tool in _RUNNERS.items() if lock in files), "npm")
    runner = _TASK_FILES.get(leaf) or ("composer run" if "composer" in leaf else f"{runner} run")
    fixed = {
        "go.mod": ["go build ./...", "go test ./..."],
        "Cargo.toml": ["cargo build", "cargo test"],
        "pom.xml": ["mvn verify"],
        "pyproject.toml": [
            *dict.fromkeys(manifest.programs.values()),
            *(tool for tool in ("pytest", "tox", "mypy") if tool in manifest.tools),
        ],
    }
    return fixed.get(leaf) or [f"{runner} {task}" for task in tasks]
