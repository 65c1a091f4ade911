"""Writing an export: JSON lines with events, ratings, choices and the library. It blocks."""

import gzip
import io
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from skillmemd.context.profile import detect_project
from skillmemd.core.choices import Choice
from skillmemd.errors import SkillmemError
from skillmemd.json_text import decode_json
from skillmemd.model import Event, Signal
from skillmemd.store.archive import BROKEN_GZIP
from skillmemd.store.bundles import Bundle, gather, is_skill
from skillmemd.store.exchange import (
    DEFAULT_NAME,
    FORMAT_VERSION,
    Counts,
    Header,
    Piece,
    Trailer,
    open_lines,
    portable,
    travels,
)
from skillmemd.store.lines import encode
from skillmemd.store.log import replacing

#: In base 64, a piece of this size keeps its line under the limit.
_PIECE_BYTES = 32 * 1024


def remotes_of(projects: Iterable[str], home: Path) -> dict[str, str]:
    """The git remote of each project that was logged under its path, and has one now."""
    found = {key: detect_project(Path(key), home) for key in projects if _is_folder(key)}
    return {
        key: project.id
        for key, project in found.items()
        if project and key in project.keys and not project.id.startswith("/")
    }


def _is_folder(key: str) -> bool:
    return key.startswith("/") and os.path.isdir(key)


def write_export(
    path: Path,
    events: Iterable[Event],
    signals: Iterable[Signal],
    library: Path,
    identities: Mapping[str, str],
    choices: Iterable[Choice] = (),
) -> Counts:
    path = path / DEFAULT_NAME if path.is_dir() else path
    counts = Counts(str(path))

    def lines() -> Iterator[bytes]:
        yield encode(Header(FORMAT_VERSION))
        for event in events:
            counts.events += 1
            yield encode(portable(event, identities))
        for signal in filter(travels, signals):
            counts.ratings += signal.kind == "explicit"
            yield encode(signal)
        for choice in choices:
            counts.choices += 1
            yield encode(choice)
        for folder in sorted(filter(is_skill, library.glob("*"))):
            try:
                yield from map(encode, _pieces(gather(folder, folder.name)))
                counts.skills += 1
            except SkillmemError as error:
                counts.skip(error)
        yield encode(Trailer(True))

    try:
        _refuse_to_overwrite(path)
        ended = (line + b"\n" for line in lines())
        with replacing(path) as file:
            if path.suffix == ".gz":
                with io.BufferedWriter(gzip.GzipFile("", "wb", 6, file), 1 << 16) as packed:
                    packed.writelines(ended)
            else:
                file.writelines(ended)
    except OSError as error:
        raise SkillmemError(
            f"Cannot write {path}: {error.strerror}. Choose another place for the export."
        ) from None
    return counts


def _pieces(bundle: Bundle) -> list[Piece]:
    parts = [
        (name, file.executable, file.content[start : start + _PIECE_BYTES])
        for name, file in bundle.files.items()
        for start in range(0, len(file.content) or 1, _PIECE_BYTES)
    ]
    return [Piece(bundle.name, len(parts), *part) for part in parts]


def _refuse_to_overwrite(path: Path) -> None:
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    if path.is_file():
        with suppress(ValueError, *BROKEN_GZIP), open_lines(path) as file:
            if decode_json(file.readline(256), Header) == Header(FORMAT_VERSION):
                return
    raise SkillmemError(f"{path} exists and is no export of this version. Choose another name.")
