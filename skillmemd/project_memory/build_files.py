"""Which files make a folder a package, or name the members of a workspace."""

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
TASK_FILES = {"Makefile": "make", "GNUmakefile": "make", "justfile": "just", "Justfile": "just"}


def is_manifest(leaf: str) -> bool:
    return leaf in MARKERS or leaf in TASK_FILES or leaf in WORKSPACE_FILES
