"""Reading what can be imported: a skillpm or skillmem home, an export, a bare log. It blocks."""

import io
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import msgspec

from skillmemd.core.choices import Choice
from skillmemd.errors import SkillmemError, check_version
from skillmemd.json_text import decode_json
from skillmemd.model import Event, EventKind, Signal
from skillmemd.store.archive import BROKEN_GZIP
from skillmemd.store.bundles import MAX_SKILL_BYTES, Bundle, File, gather, is_skill
from skillmemd.store.choices import read_choices
from skillmemd.store.documents import DamagedFile
from skillmemd.store.exchange import (
    DEFAULT_NAME,
    FORMAT_VERSION,
    Counts,
    Header,
    Piece,
    open_lines,
    portable,
    travels,
)
from skillmemd.store.lines import EVENTS, MAX_LINE_BYTES, SIGNALS, blocks, ends_line
from skillmemd.store.loading import MemoryFolder
from skillmemd.text import decode_text, decodes

#: Each batch costs one pass over the stored ids, and about 40 MB.
_BATCH_EVENTS = 40_000
_LARGEST_ARRAY = 32 << 20
_KINDS = get_args(EventKind)
_SKILLPM_METADATA = "metadata.toml"
_IMPORTABLE = "Give a skillpm home (~/.skillpm), an events.jsonl, or a file made by `export`."


class Batch:
    def __init__(self) -> None:
        self.events: list[Event] = []
        self.signals: list[Signal] = []
        self.skills: list[Bundle] = []
        self.choices: list[Choice] = []


class Source:
    """Something to import. What cannot be used is entered in `counts`; the source is only read."""

    def __init__(self, path: Path, counts: Counts) -> None:
        self._path = path
        self._counts = counts
        self._batch = Batch()
        self._pieces: list[Piece] = []
        self._piece_bytes = 0
        self._understood = False
        self._export_is_open = False

    def batches(self) -> Iterator[Batch]:
        try:
            if self._path.is_dir():
                yield from self._folder(self._path)
            elif self._path.is_file():
                yield from self._file(self._path)
                if self._counts.problems and not self._understood:
                    cause = self._counts.problems[0]
                    raise SkillmemError(f"Nothing can be imported. {cause} {_IMPORTABLE}")
            else:
                raise SkillmemError(f"There is no file or folder {self._path}. {_IMPORTABLE}")
        except OSError as error:
            raise SkillmemError(
                f"Cannot read {error.filename or self._path}: {error.strerror}. "
                "Make it readable and import again; nothing is imported twice."
            ) from None
        yield self._take()

    def _take(self) -> Batch:
        batch, self._batch = self._batch, Batch()
        return batch

    def _folder(self, folder: Path) -> Iterator[Batch]:
        if (folder / ".skillpm").is_dir():
            folder /= ".skillpm"
        memory = MemoryFolder(folder / "memory" if (folder / "memory").is_dir() else folder)
        memory.refuse_newer()
        archives = [path for _, path in memory.archive.files()]
        logs = [*archives, memory.events.path, memory.feedback.path, folder / DEFAULT_NAME]
        logs = [path for path in logs if path.is_file()]
        skills = [(path, path.name) for path in sorted(folder.glob("library/*")) if is_skill(path)]
        installed = self._skillpm_skills(folder)
        try:
            self._batch.choices += read_choices(folder / "state/choices.json").made
        except DamagedFile as error:
            self._counts.skip(error)
        if not (logs or skills or installed or self._batch.choices):
            raise SkillmemError(f"{folder} holds nothing to import. {_IMPORTABLE}")
        for path, name in skills + installed:
            try:
                bundle = gather(path, name)
            except SkillmemError as error:
                self._counts.skip(error)
                continue
            if (path, name) in installed:
                bundle.files.pop(_SKILLPM_METADATA, None)
            self._batch.skills.append(bundle)
            yield self._take()
        for path in logs:
            yield from self._file(path)

    def _skillpm_skills(self, home: Path) -> list[tuple[Path, str]]:
        state = self._toml(home / "state.toml")
        for injection in _tables(state, "injections"):
            refs = injection.get("skills")
            for ref in refs if isinstance(refs, list) else ():
                name = str(ref).rpartition("/")[2]
                self._counts.injected_into.setdefault(name, []).append(str(injection.get("agent")))
        current = {str(entry.get("resolved_version")) for entry in _tables(state, "installed")}
        folders = sorted(filter(is_skill, home.glob("installed/*")))
        # An upgrade can leave the old version beside the new, and the first of a name is taken.
        folders.sort(key=lambda folder: folder.name.rpartition("@")[2] not in current)
        skills = []
        for folder in folders:
            # The folder is `<source>_<name>@<version>`, and a source's name may hold `_` too.
            guess = folder.name.partition("@")[0].split("_", 1)[-1]
            name = self._toml(folder / _SKILLPM_METADATA).get("skill", guess)
            skills.append((folder, str(name).rpartition("/")[2]))
        return skills

    def _toml(self, path: Path) -> dict[str, Any]:
        try:
            return tomllib.loads(decode_text(path.read_bytes())) if path.is_file() else {}
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            self._counts.skip(f"{path} is not valid TOML ({error}), and was done without.")
            return {}

    def _file(self, path: Path) -> Iterator[Batch]:
        number, mid_line = 0, False
        try:
            with open_lines(path) as file:
                for block in _blocks_of_records(file):
                    lines = block.splitlines()
                    events = EVENTS.parse_regular(block)
                    if events and all(event.kind in _KINDS for event in events):
                        self._add_events(events)
                    else:
                        # A line far over the limit comes in several blocks, and is named once.
                        for offset in range(int(mid_line), len(lines)):
                            self._line(lines[offset], path, number + offset + 1)
                    mid_line = not ends_line(block)
                    number += len(lines) - mid_line
                    if len(self._batch.events) >= _BATCH_EVENTS or self._batch.skills:
                        yield self._take()
        except BROKEN_GZIP as error:
            self._counts.skip(f"{path} is damaged after line {number}: {error}.")
        self._end_skill()
        if self._export_is_open:
            self._export_is_open = False
            self._counts.skip(f"{path} is cut short. Copy it again and import it once more.")

    def _line(self, line: bytes, path: Path, number: int) -> None:
        if not (text := decode_text(line).strip()):
            return
        try:
            if len(line) > MAX_LINE_BYTES:
                raise ValueError(f"it is longer than {MAX_LINE_BYTES // 1024} KiB")
            table = decode_json(text, dict[str, Any])
            if "skillmem_export" in table:
                check_version(path, msgspec.convert(table, Header).skillmem_export, FORMAT_VERSION)
                self._export_is_open = True
            elif "end_of_export" in table:
                self._export_is_open = False
            elif "pieces" in table:
                self._add_piece(msgspec.convert(table, Piece))
            elif "choice" in table:
                self._batch.choices.append(msgspec.convert(table, Choice))
            elif "rating" in table or table.get("kind") in ("explicit", "implicit"):
                self._add_signal(SIGNALS.parse(line))
            elif (event := EVENTS.parse(line)).kind in _KINDS:
                self._add_events([event])
            else:
                raise ValueError(f"its kind {event.kind[:40]!r} is none of {', '.join(_KINDS)}")
            self._understood = True
            if not decodes(line):
                self._counts.note(f"{path} has bytes that are not UTF-8, which were replaced.")
        except ValueError as error:
            self._counts.skip(f"Line {number} of {path} is no event or rating: {error}.")

    def _add_events(self, events: list[Event]) -> None:
        self._understood = True
        # skillpm logs `mtime` when its own injection copies a file.
        kept = [portable(event, {}) for event in events if event.fields.get("method") != "mtime"]
        self._counts.skipped += len(events) - len(kept)
        self._batch.events += kept

    def _add_signal(self, signal: Signal) -> None:
        if travels(signal):
            self._batch.signals.append(signal)
        else:
            self._counts.skipped += 1

    def _add_piece(self, piece: Piece) -> None:
        if self._pieces and piece.skill != self._pieces[0].skill:
            self._end_skill()
        if self._piece_bytes <= MAX_SKILL_BYTES:
            self._pieces.append(piece)
            self._piece_bytes += len(piece.content)
        if len(self._pieces) == piece.pieces:
            self._end_skill()

    def _end_skill(self) -> None:
        pieces, self._pieces, self._piece_bytes = self._pieces, [], 0
        if not pieces:
            return
        name = pieces[0].skill
        if len(pieces) != pieces[0].pieces:
            self._counts.skip(f"The skill {name[:100]!r} was left out: a part of it is missing.")
            return
        parts: dict[str, list[Piece]] = {}
        for piece in pieces:
            parts.setdefault(piece.file, []).append(piece)
        files = {
            path: File(b"".join(piece.content for piece in own), own[0].executable)
            for path, own in parts.items()
        }
        self._batch.skills.append(Bundle(name, files))


def _blocks_of_records(file: io.BufferedIOBase) -> Iterator[bytes]:
    """A file's blocks. One JSON array, as `events --json` prints, gives a line for each item."""
    head = decode_text(file.read(64))
    file.seek(0)
    if head.lstrip().startswith("["):
        with suppress(ValueError):
            items = decode_json(file.read(_LARGEST_ARRAY), list[msgspec.Raw])
            return (b" ".join(bytes(item).splitlines()) + b"\n" for item in items)
        file.seek(0)
    return blocks(file)


def _tables(document: dict[str, Any], key: str) -> list[dict[str, Any]]:
    with suppress(msgspec.ValidationError):
        return msgspec.convert(document.get(key, []), list[dict[str, Any]])
    return []
