"""What a package's manifest says: its purpose, tasks, dependencies and workspace members."""

import re
import tomllib
from collections.abc import Callable, Iterator
from typing import Any
from xml.etree import ElementTree

import yaml
from msgspec import Struct

from skillmemd.json_text import decode_json


class Manifest(Struct):
    name: str = ""
    description: str = ""
    #: Its scripts or targets, each with its command line where the file gives one.
    tasks: dict[str, str] = {}
    #: The tools that it holds settings for.
    tools: list[str] = []
    #: For development too. Of Java's, the groups.
    dependencies: list[str] = []
    #: Folders or patterns, relative to the manifest's folder; `!` excludes.
    members: list[str] = []
    #: By the file that it runs, an installed program's name.
    programs: dict[str, str] = {}


def parse_manifest(name: str, text: str) -> Manifest:
    """A file that is no manifest, or is damaged, says nothing."""
    parser = next((_PARSERS[pattern] for pattern in _PARSERS if re.fullmatch(pattern, name)), None)
    try:
        return parser(text) if parser else Manifest()
    except (ValueError, LookupError, RecursionError, yaml.YAMLError, ElementTree.ParseError):
        return Manifest()


def workflow_commands(text: str) -> list[str]:
    """The lines that a GitHub workflow runs at the top of the repository."""
    try:
        workflow = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return []
    lines: list[str] = []
    for job in _names(workflow, "jobs")[:50]:
        steps = _dig(workflow, "jobs", job, "steps")
        for step in steps[:100] if isinstance(steps, list) else ():
            places = (
                step,
                *(_dig(at, "defaults", "run") for at in (workflow, workflow["jobs"][job])),
            )
            script = _dig(step, "run")
            if isinstance(script, str) and not any(_dig(at, "working-directory") for at in places):
                lines += map(str.strip, script[:2000].splitlines())
    return lines


def _package_json(text: str) -> Manifest:
    table = decode_json(text)
    name, programs = _text(table, "name"), _dig(table, "bin")
    if not isinstance(programs, dict):
        programs = {name.rpartition("/")[2]: programs}
    return Manifest(
        name=name,
        description=_text(table, "description"),
        tasks={task: _text(table, "scripts", task) for task in _names(table, "scripts")},
        tools=_text(table, "packageManager").split("@")[:1],
        dependencies=list(_declared(table)),
        members=_names(_dig(table, "workspaces", "packages") or _dig(table, "workspaces"))
        or _names(table, "packages"),
        programs={_text(file).removeprefix("./"): command for command, file in programs.items()},
    )


def _pyproject(text: str) -> Manifest:
    table = tomllib.loads(text)
    project = _dig(table, "project") or _dig(table, "tool", "poetry")
    programs: dict[str, str] = {}
    for command in _names(project, "scripts"):
        module = _text(project, "scripts", command).partition(":")[0].replace(".", "/")
        for file in (f"{module}.py", f"{module}/__init__.py"):
            programs |= {file: command, f"src/{file}": command}
    return Manifest(
        name=_text(project, "name"),
        description=_text(project, "description"),
        tasks=dict.fromkeys(_python_tasks(_dig(table, "tool")), ""),
        tools=_names(table, "tool"),
        dependencies=_required("\n".join(_declared(table))),
        members=_names(table, "tool", "uv", "workspace", "members"),
        programs=programs,
    )


def _python_tasks(tools: Any) -> Iterator[str]:
    """Each as the command that runs it, since several runners share the file."""
    for env in _names(tools, "hatch", "envs"):
        for script in _names(tools, "hatch", "envs", env, "scripts"):
            yield f"hatch run {env}:{script}".replace(" default:", " ")
    for runner, keys in (
        ("pdm run", ("pdm", "scripts")),
        ("pixi run", ("pixi", "tasks")),
        ("poe", ("poe", "tasks")),
    ):
        yield from (f"{runner} {task}" for task in _names(tools, *keys))


def _cargo(text: str) -> Manifest:
    table = tomllib.loads(text)
    name, binaries = _text(table, "package", "name"), table.get("bin")
    programs = {"src/main.rs": name} if name else {}
    for binary in binaries if isinstance(binaries, list) else []:
        programs[_text(binary, "path") or "src/main.rs"] = _text(binary, "name")
    excluded = [f"!{folder}" for folder in _names(table, "workspace", "exclude")]
    return Manifest(
        name=name,
        description=_text(table, "package", "description"),
        dependencies=_required("\n".join(_declared(table))),
        members=[*_names(table, "workspace", "members"), *excluded],
        programs=programs,
    )


def _pom(text: str) -> Manifest:
    project = ElementTree.fromstring(text.lstrip())

    def every(path: str) -> list[str]:
        return [_text(element.text) for element in project.iterfind(path)]

    return Manifest(
        name="".join(every("{*}artifactId")[:1]),
        description="".join(every("{*}description")[:1]),
        tools=every(".//{*}plugin/{*}artifactId"),
        dependencies=every(".//{*}groupId"),
        members=every(".//{*}module"),
    )


def _setup_py(text: str) -> Manifest:
    lists = re.findall(r"(?ms)_requires?\s*=\s*[\[{](.{0,2000}?)[\]}][,)]*$", text[:65536])
    quoted = re.findall(r"""["']([^"']+)["']""", "\n".join(lists))
    name, description = (
        "".join(_every(rf"""^\s+{key} ?= ?["'](.+)["'],$""", text.partition("setup(")[2])[:1])
        for key in ("name", "description")
    )
    return Manifest(name, description, dependencies=_required("\n".join(quoted)))


def _gradle_settings(text: str) -> Manifest:
    includes = " ".join(_every(r"^[ \t]*include\b((?:.*[,(]\s*\n)*.*)", text))
    names = _every(r"""["']:?([\w:.-]+)["']""", includes)
    return Manifest(members=[name.replace(":", "/") for name in names])


def _depending(pattern: str) -> Callable[[str], Manifest]:
    return lambda text: Manifest(dependencies=_every(pattern, text))


def _every(pattern: str, text: str) -> list[str]:
    """For the manifests that are programs, or that no library reads."""
    uncommented = re.sub(r"(?m)^[ \t]*(?://|#).*|<!--(?s:.*?)(?:-->|\Z)", "", text)
    return list(dict.fromkeys(re.findall(pattern, uncommented, re.MULTILINE)))


def _required(text: str) -> list[str]:
    return [re.sub("[_.]", "-", name) for name in re.findall(r"(?m)^[ \t]*(\w[\w.-]*)", text)]


def _declared(table: Any, *, inside: bool = False) -> Iterator[str]:
    """The packages under every key that says `dependencies`, however deep a tool puts it."""
    for key, value in table.items() if isinstance(table, dict) else ():
        if inside and not isinstance(value, list):
            yield key
        elif inside or re.search("dependenc|^(dev-)?packages$", key, re.IGNORECASE):
            yield from _names(value) if isinstance(value, list) else _declared(value, inside=True)
        else:
            yield from _declared(value)


def _dig(table: Any, *keys: str) -> Any:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def _text(table: Any, *keys: str) -> str:
    return " ".join(value.split()) if isinstance(value := _dig(table, *keys), str) else ""


def _names(table: Any, *keys: str) -> list[str]:
    """The texts of a list or the keys of a table; nothing for a value of any other shape."""
    value = _dig(table, *keys)
    return [n for n in value if isinstance(n, str)] if isinstance(value, list | dict) else []


_PARSERS: dict[str, Callable[[str], Manifest]] = {
    r"(package|composer|lerna)\.json": _package_json,
    r"pnpm-workspace\.yaml": lambda text: Manifest(
        members=_names(yaml.load(text, yaml.BaseLoader), "packages")
    ),
    r"pyproject\.toml|Pipfile": _pyproject,
    r"requirements.*\.(txt|in)": lambda text: Manifest(dependencies=_required(text)),
    r"setup\.py": _setup_py,
    r"setup\.cfg": _depending(r"^[ \t]+([\w-]+)(?=[<>=~!\[ ;]|$)"),
    r"Cargo\.toml": _cargo,
    r"go\.mod": lambda text: Manifest(
        name="".join(_every(r"^module +(\S+)", text)[:1]),
        dependencies=_every(r"^(?:require)?[ \t]+([\w./-]+) v\S+(?!.*// indirect)", text),
    ),
    r"go\.work": lambda text: Manifest(members=_every(r"^(?:use)?[ \t]+(\./\S+)", text)),
    r"pom\.xml": _pom,
    r"build\.gradle(\.kts)?": _depending(r"""["']([a-z][\w.-]+)[:"']"""),
    r"settings\.gradle(\.kts)?": _gradle_settings,
    r"Gemfile": _depending(r"""^[ \t]*gem[ (]+["']([\w-]+)"""),
    r".*\.gemspec": _depending(r"""add_\w{0,16}dependency[ (]+["']([\w-]+)"""),
    r".*\.csproj": _depending(r'(?:Reference\s+Include|Sdk)="([\w.]+)"'),
    r"(GNUm|M)akefile|[Jj]ustfile": lambda text: Manifest(
        tasks=dict.fromkeys(_every(r"^([A-Za-z][\w-]*) ?:(?![=:])", text), "")
    ),
}
