"""All that a program can rely on: commands, flags, operations, tools, config keys, JSON fields."""

import importlib

import click
import msgspec

from skillmemctl.cli import cli
from skillmemd.config import AgentConfig, Config
from skillmemd.handlers.operations import Handlers
from tests.support import claude
from tests.support.relay import Relay
from tests.support.waiting import wait_for

#: Each is run with --json, in this order, in the home that `furnish` makes.
CALLS = """
status; skills; skills --problems; emit review --agent claude; observe; events; stats; context
scores; scores --context; working-set; explain review; rate review 5; feedback; pin review
unpin review; block review; unblock review; inject --all; inject --adaptive; focus; adopt review
release review; consolidate; history; recommend; doctor; export ../export; import ../export
pin review --dir .; pins; unpin review --dir .; cost; tidy --dry-run; search --available review
replay; report; search review; suggest review; why review --skill review; session; session --list
index --wait; tokens store key --type api_key
tokens get key --reveal; tokens verify key; tokens list; tokens search key; tokens stats
tokens revoke key; tokens lineage key; tokens erase key --yes; memory init; memory cycle
memory show; memory search shop; memory check; restore; set-adaptive on; disable; enable
sync ../carried; sync --off; purge --yes
"""
#: Objects whose keys are data, not field names.
_KEYED_BY_DATA = ("languages", "agents", "projects", "skills", "metadata", "told", "by_")


def commands(group=cli, path=()):
    """Every command, by the words that call it."""
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def flags(command):
    options = (param for param in command.params if isinstance(param, click.Option))
    return [flag for option in options for flag in (*option.opts, *option.secondary_opts)]


def operations():
    for module in ("wiring", "tokens.handlers", "project_memory.handlers"):
        importlib.import_module(f"skillmemd.{module}")
    families = Handlers.__subclasses__()
    return {name: request for one in families for name, (_, request) in one.operations.items()}


def config_keys(value=None, prefix=""):
    """Every key, with its default."""
    if value is None:
        value = msgspec.to_builtins(Config(agents={"NAME": AgentConfig()}))
    for key, inner in value.items():
        if inner and isinstance(inner, dict):
            yield from config_keys(inner, f"{prefix}{key}.")
        else:
            yield prefix + key, inner


def furnish(home):
    """A set-up home with a little of everything. Returns its project."""
    home.add_skill("review", "Review a pull request for bugs.")
    home.add_skill("deploy", "Deploy the service.", extra="context: {project_types: [go]}\n")
    home.add_skill("notes", "Write release notes.", into=home.paths.library)
    home.add_skill("empty").write_text("")
    readme = "# Shop\n\nA shop that sells books and maps over the web."
    project = home.add_project("shop", {"go.mod": "module shop\n", "README.md": readme})
    home.git(project, "remote", "add", "origin", "https://git.example/team/shop.git")
    home.configure({"memory.working_memory_max": 2, "tokens.enabled": True})
    home.setup()
    claude.start_session(home, cwd=project)
    claude.use_skill(home, "deploy", cwd=project)
    wait_for(home.uses)
    claude.end_session(home, cwd=project)
    home.call("rate", skill="notes", stars=1)
    return project


def describe(home):
    """One line for each promise."""
    lines = set()
    for name, command in commands():
        lines |= {f"command {name}", *(f"command {name} {flag}" for flag in flags(command))}
    for name, request in operations().items():
        fields = msgspec.structs.fields(request)
        lines |= {f"operation {name} {field.encode_name}" for field in fields}
        lines.add(
            f"operation {name} requires {sorted(f.encode_name for f in fields if f.required)}"
        )
    lines |= {f"config {key}" for key, _ in config_keys()}
    project = furnish(home)
    home.call("memory_init", dir=project)
    with Relay(home, cwd=project) as relay:
        for tool in relay.tools():
            name, schema = tool["name"], tool["inputSchema"]
            lines.add(f"tool {name} requires {sorted(schema.get('required', ()))}")
            lines |= {f"tool {name} {key}" for key in schema.get("properties", ())}
    for call in map(str.strip, CALLS.strip().replace("\n", ";").split(";")):
        result = home.json(*call.split(), cwd=project, input="a-made-up-value", status=None)
        lines |= {f"json {call}: {field}" for field in _fields(result)}
    return lines


def _fields(value, path=""):
    if isinstance(value, list):
        yield path + "[]"
        for item in value:
            yield from _fields(item, path + "[]")
    elif isinstance(value, dict) and not _keyed_by_data(path):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from _fields(inner, f"{path}.{key}")


def _keyed_by_data(path):
    return path.rpartition(".")[2].startswith(_KEYED_BY_DATA) and not path.endswith("[]")
