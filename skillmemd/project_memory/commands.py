"""How a package is built, tested and run, as far as its build files say."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from skillmemd.context.manifests import workflow_commands
from skillmemd.project_memory.build_files import TASK_FILES
from skillmemd.project_memory.sources import Sources

BUILD, TEST, RUN = "Build", "Test", "Run"
_TASKS = {
    BUILD: ("build", "all", "compile"),
    TEST: ("test", "tests", "test:unit", "check"),
    RUN: ("start", "dev", "run", "serve"),
}
_RUNNERS = {
    "pnpm": ("pnpm-lock.yaml", "pnpm-workspace.yaml"),
    "yarn": ("yarn.lock", ".yarnrc.yml"),
    "bun": ("bun.lock", "bun.lockb"),
}
#: A file, what it must hold, and the command that it then stands for.
_BY_FILE = (
    ("go.mod", "", BUILD, "go build ./..."),
    ("go.mod", "", TEST, "go test ./..."),
    ("CMakeLists.txt", r"(?i)^project ?\(", BUILD, "cmake -B build && cmake --build build"),
    ("CMakeLists.txt", r"enable_testing|include ?\( ?CTest", TEST, "ctest --test-dir build"),
    ("meson.build", r"^project ?\(", BUILD, "meson setup build && meson compile -C build"),
    (".rspec", "", TEST, "bundle exec rspec"),
    ("Rakefile", r"TestTask\.(new|create)( do|\(:test)", TEST, "bundle exec rake test"),
    ("build.xml", r"""<target [^>]*name=["']test["']""", TEST, "ant test"),
    ("build.sbt", "", TEST, "sbt test"),
    ("mix.exs", "", TEST, "mix test"),
    ("Package.swift", "", BUILD, "swift build"),
    ("Package.swift", "testTarget", TEST, "swift test"),
    ("manage.py", "django", RUN, "python manage.py runserver"),
    ("tox.ini", r"^\[testenv", TEST, "tox"),
    ("pyproject.toml", r"^\[tool\.tox", TEST, "tox"),
    ("noxfile.py", "^def tests?\\(", TEST, "nox"),
)
_PYTEST = {
    "pytest.ini": "",
    "pyproject.toml": r"^\[tool\.pytest",
    "setup.cfg": r"^\[tool:pytest",
    "tox.ini": r"^\[pytest",
    "conftest.py": "",
    "tests/conftest.py": "",
    "test/conftest.py": "",
}
_TESTING = re.compile(
    r"(?!.*\b(install|add|echo|cd|if)\b)(pytest|\S+ ([^$|;]* )?(py|unit)?test)( [^$|;\\]*)?"
)


class Command(NamedTuple):
    purpose: str
    line: str
    #: The file that shows it.
    source: str


def commands_in(sources: Sources, folder: str) -> list[Command]:
    """As a person would type them in `folder`. What the root's build covers is left out."""
    found = [*_tasks(sources, folder), *_compiled(sources, folder), *_python(sources, folder)]
    for leaf, pattern, purpose, line in _BY_FILE:
        if sources.holds(folder + leaf, pattern):
            found.append(Command(purpose, line, folder + leaf))
    if not folder and not any(command.purpose == TEST for command in found):
        found += list(_in_workflows(sources))[:1]
    return list({command.line: command for command in found}.values())


def _tasks(sources: Sources, folder: str) -> Iterator[Command]:
    stated = [tool for top in (folder, "") for tool in sources.manifest(f"{top}package.json").tools]
    locked = [
        tool
        for tool, leaves in _RUNNERS.items()
        if any(top + leaf in sources.files for top in (folder, "") for leaf in leaves)
    ]
    runner = next((tool for tool in (*stated, *locked) if tool in (*_RUNNERS, "npm")), "npm")
    runners = {**TASK_FILES, "package.json": f"{runner} run", "composer.json": "composer run"}
    for leaf, tool in runners.items():
        tasks = sources.manifest(folder + leaf).tasks
        for purpose, names in _TASKS.items():
            # A script called `check` looks at types or style, where a target runs the tests.
            known = (n for n in names if n in tasks and not (n == "check" and tool != "make"))
            # `npm init` writes a test script that only prints an error.
            if name := next(
                (n for n in known if not re.match(r"echo [^&]*(&& exit \d)?$", tasks[n])), ""
            ):
                yield Command(purpose, f"{tool} {name}", folder + leaf)


def _compiled(sources: Sources, folder: str) -> Iterator[Command]:
    def own(*leaves: str) -> str:
        if folder and any(leaf in sources.files for leaf in leaves):
            return ""
        return next((folder + leaf for leaf in leaves if folder + leaf in sources.files), "")

    def tool(wrapper: str, installed: str) -> str:
        return f"./{wrapper}" if folder + wrapper in sources.files else installed

    if file := own("Cargo.toml"):
        whole = " --workspace" * bool(sources.manifest(file).members)
        yield Command(BUILD, f"cargo build{whole}", file)
        yield Command(TEST, f"cargo test{whole}", file)
    if file := own("pom.xml"):
        yield Command(BUILD, f"{tool('mvnw', 'mvn')} package", file)
        yield Command(TEST, f"{tool('mvnw', 'mvn')} test", file)
        manifest = sources.manifest(file)
        if "spring-boot-maven-plugin" in manifest.tools and not manifest.members:
            yield Command(RUN, f"{tool('mvnw', 'mvn')} spring-boot:run", file)
    if file := own("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"):
        yield Command(BUILD, f"{tool('gradlew', 'gradle')} build", file)
        yield Command(TEST, f"{tool('gradlew', 'gradle')} test", file)


def _python(sources: Sources, folder: str) -> Iterator[Command]:
    inside = [path for path in sources.under(folder) if path.endswith(".py")]
    manifest = sources.manifest(f"{folder}pyproject.toml")
    for line in manifest.tasks:
        if re.search(r"(run|poe) (tests?:)?tests?$", line):
            yield Command(TEST, line, f"{folder}pyproject.toml")
    # Tests may lie inside the package, but those of a sub-project are its own.
    packages = (p[len(folder) : -12] for p in inside if p.endswith("/__init__.py"))
    tops = [re.escape(f"{name}/") for name in packages if re.fullmatch(r"(src/)?\w+", name)]
    within = "|".join(["", *tops])
    near = rf"{re.escape(folder)}(({within})(tests?|testing)/(\w+/)?)?test_?\w*\.py"
    tests = [path for path in inside if re.fullmatch(near, path)][:20]
    signs = {folder + leaf: pattern for leaf, pattern in _PYTEST.items()}
    signs |= dict.fromkeys(tests, "^(import|from) pytest|^def test")
    django = sources.holds(f"{folder}manage.py", "django")
    if tests and "pytest" in manifest.dependencies:
        signs[f"{folder}pyproject.toml"] = ""
    if file := next((path for path in signs if sources.holds(path, signs[path])), ""):
        yield Command(TEST, "pytest", file)
    elif django:
        yield Command(TEST, "python manage.py test", f"{folder}manage.py")
    elif file := next((t for t in tests if sources.holds(t, r"\((unittest\.)?TestCase\)")), ""):
        top = file[len(folder) :].partition("/")[0]
        loose = not top.endswith(".py") and f"{folder}{top}/__init__.py" not in sources.files
        yield Command(TEST, "python -m unittest" + f" discover -s {top}" * loose, file)


def _in_workflows(sources: Sources) -> Iterator[Command]:
    for path in sources.under(".github/workflows/")[:20]:
        for line in workflow_commands(sources.text(path)):
            if len(line) < 120 and "`" not in line and _TESTING.fullmatch(line):
                yield Command(TEST, line, path)
