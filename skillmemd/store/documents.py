"""Small JSON and TOML files that carry a format version."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from skillmemd.errors import SkillmemError, check_version
from skillmemd.json_text import decode_json
from skillmemd.text import decode_text

_Document = TypeVar("_Document", bound=msgspec.Struct)


class DamagedFile(SkillmemError):
    code = "damaged"


class _Versioned(msgspec.Struct):
    version: int


def read_document(path: Path, kind: type[_Document], supported: int) -> _Document | None:
    """The stored value, or None where there is no file."""
    try:
        data = path.read_bytes()
        check_version(path, decode_json(data, _Versioned).version, supported)
        return decode_json(data, kind, strict=True)
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise DamagedFile(
            f"Cannot read {path}: {error}. It was left as it is. Repair it, or move it away "
            "to start afresh."
        ) from error


def read_table(path: Path, supported: int) -> dict[str, Any]:
    """A TOML file that we can write again: empty if it is missing or does not parse."""
    try:
        table = tomllib.loads(decode_text(path.read_bytes()))
    except (FileNotFoundError, tomllib.TOMLDecodeError, RecursionError):
        return {}
    check_version(path, table.get("version"), supported)
    return table


def encode_document(document: msgspec.Struct) -> bytes:
    # Not sorted: msgspec takes quadratic time over keys that are nearly in order, as ours would be.
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"
