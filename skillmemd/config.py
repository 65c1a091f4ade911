"""config.toml: its keys, their defaults, and edits that keep the user's comments."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import msgspec
from msgspec import Meta, Struct

from skillmemd.atomic import write_atomic
from skillmemd.durations import parse_duration
from skillmemd.errors import BadRequest, SkillmemError, check_version
from skillmemd.text import SavedText, decode_text, decodes, readable

FORMAT_VERSION = 1
#: The keys of an agent's table that hold for its further folders too.
INHERITED_KEYS = ("enabled", "mode", "settings", "approve_mcp")

_DURATION = 'a duration above zero, such as "90m", "24h", "7d" or "2w"'
Duration = Annotated[str, Meta(description=_DURATION)]
Share = Annotated[float, Meta(ge=0, le=1, description="a number from 0 to 1")]
Count = Annotated[int, Meta(ge=1, le=100_000, description="a whole number from 1 to 100000")]
Size = Annotated[int, Meta(ge=0, description="a whole number, 0 or more")]
Folder = Annotated[str, Meta(pattern="^[^\0]*$", description='a folder, such as "~/agent"')]
Folders = Annotated[tuple[Folder, ...], Meta(description='a list of folders, such as ["~/skills"]')]
Variables = Annotated[dict[str, Folder], Meta(description='a table, such as { NAME = "~/folder" }')]


class Weights(Struct, frozen=True):
    recency: Share = 0.35
    frequency: Share = 0.25
    context: Share = 0.25
    feedback: Share = 0.15


class MemoryConfig(Struct, frozen=True):
    enabled: bool = False
    adaptive_inject: bool = False
    working_memory_max: Count = 12
    threshold: Share = 0.3
    fill_spare_slots: bool = True
    recency_half_life: Duration = "7d"
    observe_on_sync: bool = True
    implicit_feedback: bool = True
    rescore_interval: Duration = "5m"
    consolidate_interval: Duration = "24h"
    session_idle: Duration = "2h"
    weights: Weights = Weights()


class LibraryConfig(Struct, frozen=True):
    paths: Folders = ()


class ObserveConfig(Struct, frozen=True):
    files: bool = True
    transcripts: bool = True
    processes: bool = True


class RoutingConfig(Struct, frozen=True):
    enabled: bool = True
    top_k: Count = 5
    load: Literal["description", "body"] = "description"
    session_budget: Size = 4000
    directory_budget: Size = 2500
    model: str = "Xenova/all-MiniLM-L6-v2"
    #: Of skills whose names the model sees. It follows a `top_k` that the user set.
    top_k_visible: Count = 2
    #: Whether the user is shown a line for each suggestion.
    notice: bool = False


class SyncConfig(Struct, frozen=True):
    folder: Folder = ""


class TokensConfig(Struct, frozen=True):
    enabled: bool = False
    auto_persist_enabled: bool = False
    min_confidence_threshold: Share = 0.6
    persist_on_tool_use: bool = True
    persist_on_message: bool = True
    reveal_credentials: bool = False
    supabase_url: str = ""


class AgentConfig(Struct, frozen=True):
    enabled: bool = True
    mode: Literal["link", "copy"] = "link"
    settings: Literal["follow", "steady"] = "steady"
    skills_dirs: Folders = ()
    #: The value that the agent's own home variable had at `setup`; a service does not inherit it.
    home: Folder = ""
    #: Whether the user let us pre-approve `search_skills` and `load_skill`.
    approve_mcp: bool = False
    #: The same for the tools of project memory.
    approve_memory: bool = False
    #: As `home`, for the agent's other variables.
    variables: Variables = {}


class Config(Struct, frozen=True):
    version: Count = FORMAT_VERSION
    memory: MemoryConfig = MemoryConfig()
    library: LibraryConfig = LibraryConfig()
    observe: ObserveConfig = ObserveConfig()
    routing: RoutingConfig = RoutingConfig()
    tokens: TokensConfig = TokensConfig()
    agents: dict[str, AgentConfig] = {}
    sync: SyncConfig = SyncConfig()

    def agent(self, name: str) -> AgentConfig:
        return self.agents.get(name, AgentConfig())


class ConfigError(SkillmemError):
    code = "bad_config"


def load_config(path: Path) -> tuple[Config, list[str]]:
    """The config, and a warning for each key that means nothing. No file means the defaults."""
    config, warnings = _parse(decode_text(data := _read(path)), path)
    if not decodes(data):
        warnings.append(f"{path}: bytes that are not UTF-8 were replaced. Save it as UTF-8.")
    return config, warnings


def edit_config(path: Path, changes: Mapping[tuple[str, ...], object]) -> None:
    """Set keys such as `("memory", "enabled")`. A file with a mistake is left as it is."""
    import tomlkit

    _parse(decode_text(data := _read(path)), path)
    try:
        saved = SavedText(data)
    except UnicodeError:
        raise ConfigError(f"{path} is broken UTF-16. Save it as UTF-8.") from None
    text = saved.text.replace("\r\n", "\n").replace("\r", "\n")
    document = tomlkit.parse(text)
    for keys, value in changes.items():
        table: Any = document
        for key in keys[:-1]:
            if key not in table:
                inline = isinstance(table, tomlkit.items.InlineTable)
                table[key] = tomlkit.inline_table() if inline else tomlkit.table()
            table = table[key]
        if table.get(keys[-1]) != value:
            table[keys[-1]] = value
    edited = tomlkit.dumps(document)
    if edited == text:
        return
    _parse(readable(edited), path)
    if "\r\n" in saved.text:
        edited = edited.replace("\n", "\r\n")
    try:
        write_atomic(path, saved.encode(edited))
    except OSError as error:
        raise ConfigError(
            f"Cannot write {path}: {error.strerror}. Free some space or make its folder writable."
        ) from None


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Make it readable.") from None


def _parse(text: str, path: Path) -> tuple[Config, list[str]]:
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid TOML: {error}. Correct that line.") from None
    check_version(path, table.get("version"), FORMAT_VERSION)
    if isinstance(routing := table.get("routing"), dict) and "top_k" in routing:
        routing.setdefault("top_k_visible", routing["top_k"])
    warnings: list[str] = []
    try:
        config = _section(Config, table, "", warnings)
        if not any(msgspec.structs.astuple(config.memory.weights)):
            raise ConfigError("memory.weights are all 0. At least one must be above 0.")
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None
    return config, [f"{path}: {warning}" for warning in warnings]


_Section = TypeVar("_Section", bound=Struct)


def _section(kind: type[_Section], table: object, prefix: str, warnings: list[str]) -> _Section:
    types = {field.name: field.type for field in msgspec.structs.fields(kind)}
    values: dict[str, object] = {}
    for name, value in _table(table, prefix.rstrip(".")).items():
        key, wanted = prefix + name, types.get(name)
        if wanted is None:
            close = difflib.get_close_matches(name, types, n=1)
            hint = f" Did you mean {prefix}{close[0]}?" if close else ""
            warnings.append(f"unknown key {key} is ignored.{hint}")
        elif get_origin(wanted) is dict:
            values[name] = {
                agent: _section(AgentConfig, entry, f"{key}.{agent}.", warnings)
                for agent, entry in _with_inherited(_table(value, key)).items()
            }
        elif isinstance(wanted, type) and issubclass(wanted, Struct):
            values[name] = _section(wanted, value, key + ".", warnings)
        else:
            values[name] = _value(wanted, value, key)
    return kind(**values)


def _with_inherited(agents: Mapping[str, object]) -> dict[str, object]:
    """`[agents."claude@work"]` takes from `[agents.claude]` the choices that it does not make."""
    tables = dict(agents)
    for name, own in agents.items():
        first = agents.get(name.partition("@")[0])
        if isinstance(own, dict) and isinstance(first, dict):
            tables[name] = {key: first[key] for key in INHERITED_KEYS if key in first} | own
    return tables


def _table(value: object, key: str) -> dict[str, object]:
    if not isinstance(value, dict):
        raise ConfigError(f"{key} is {value!r}. It must be a table: write [{key}].")
    return value


def _value(wanted: Any, value: object, key: str) -> object:
    try:
        converted = msgspec.convert(value, wanted)
        if wanted != Duration or parse_duration(converted) > 0:
            return converted
    except (msgspec.ValidationError, BadRequest):
        pass
    if get_origin(wanted) is Literal:
        allowed = " or ".join(f'"{choice}"' for choice in get_args(wanted))
    elif get_origin(wanted) is Annotated:
        allowed = get_args(wanted)[1].description
    else:
        allowed = "true or false, without quotes" if wanted is bool else "text in quotes"
    raise ConfigError(f"{key} is {value!r}. It must be {allowed}.")
