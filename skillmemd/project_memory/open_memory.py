"""A memory that is open for work: take the lock, put the files in order, work, and remember."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from skillmemd.errors import SkillmemError
from skillmemd.paths import Paths
from skillmemd.project_memory import downloads, drift, logs, recovery, snapshots, state
from skillmemd.project_memory.describe import Describer
from skillmemd.project_memory.folder import Folder, open_folder
from skillmemd.project_memory.health import Finding, examine, git_operation
from skillmemd.project_memory.inventory import take_inventory
from skillmemd.project_memory.markdown import Document, safe_line
from skillmemd.project_memory.project_map import Maps
from skillmemd.project_memory.records import Inventory, Record, Records
from skillmemd.project_memory.scopes import (
    ROOT,
    Scope,
    filed_downloads,
    read_scopes,
    with_folders,
)
from skillmemd.project_memory.state import STATE

_GENERATED_KEPT = 5000


class Paused(SkillmemError):
    code = "memory_paused"


class OpenMemory:
    """No step needs a journal: each copies before it removes, and does no harm when repeated."""

    def __init__(self, paths: Paths, root: Path, folder: Folder, now: float) -> None:
        self.root = root
        self.folder = folder
        self.now = now
        self.records = Records(paths, root)
        self.record = self.records.load(Record) or Record()
        self._declared = read_scopes(folder)
        #: What this turn mended, restored or filed, as sentences.
        self.notes: list[str] = []
        self.task = 0

    @cached_property
    def earlier(self) -> Inventory | None:
        return self.records.load(Inventory)

    @cached_property
    def inventory(self) -> Inventory:
        filed = filed_downloads(self.folder, self._declared)
        return take_inventory(self.root, lambda: self.earlier, filed)

    @cached_property
    def describer(self) -> Describer:
        return Describer(self.root, self.inventory.files)

    @cached_property
    def scopes(self) -> list[Scope]:
        if all(each.folder for each in self._declared[1:]):
            return self._declared
        return with_folders(self._declared, (self.earlier or self.inventory).files)

    @property
    def maps(self) -> Maps:
        return Maps(self.folder, self.describer, self.scopes, self.record)

    def findings(self) -> list[Finding]:
        found, shapes = examine(self.folder, self.scopes, self.record.shapes)
        # A faulty file's last good shape is what shows it to be cut off, until it is mended.
        faulty = {finding.name for finding in found}
        self.record.shapes = {n: s for n, s in self.record.shapes.items() if n in faulty} | shapes
        return found

    def past(self, faulty: Sequence[Finding] = ()) -> dict[int, Document]:
        skipped = {finding.name for finding in faulty}
        names = snapshots.snapshots(self.folder).items()
        return {task: self.folder.document(name) for task, name in names if name not in skipped}

    def highest_task(self) -> int:
        """The counter never goes back, whichever file was lost or came from an older branch."""
        return max(
            self.record.task,
            state.counter(self.folder.document(STATE)) or 0,
            logs.last_task(self.folder, self.scopes),
            *snapshots.snapshots(self.folder),
        )

    def put_in_order(self) -> None:
        """Mend what is damaged, and finish what a kill interrupted."""
        findings = self.findings()
        if blocking := [finding.message for finding in findings if finding.blocks]:
            raise Paused(f"Nothing is written to {self.folder.path} for now. {' '.join(blocking)}")
        self.task = max(self.highest_task(), 1)
        self.records.begin()
        if mended := [self._recover(finding, findings) for finding in findings]:
            self.note(mended)
            self.flag([finding.name for finding in findings if finding.fault == "missing"])
        if self._interrupted():
            self.bring_up_to_date()
            self.close_task()

    def correct_drift(self) -> list[str]:
        drift.file_ticked(self.folder, self.task)
        return drift.restore(self.folder, self.past())

    def bring_up_to_date(self) -> None:
        """Correct drift and the flags between two tasks."""
        if restored := self.correct_drift():
            self.note(restorations(restored))
        self.flag()

    def close_task(self) -> str:
        """Everything that follows a task's log entry. Returns the new snapshot's name."""
        self.folder.edit(STATE, lambda document: state.set_counter(document, self.task))
        snapshot = snapshots.take_if_due(self.folder, self.task)
        logs.archive_if_due(self.folder, self.scopes, self.task)
        return snapshot

    def note(self, sentences: Sequence[str]) -> None:
        """Log what happened outside any task."""
        self.notes += sentences
        lines = [safe_line(sentence, 500) for sentence in sentences]
        logs.append(self.folder, ROOT, f"Note after task {self.task}", self.now, lines)

    def flag(self, missing: Sequence[str] = ()) -> None:
        unclear = downloads.unclear(self.folder, self.scopes)

        def raise_flags(document: Document) -> None:
            flags = recovery.flags(self.folder, document, self.task, missing, unclear)
            state.set_flags(document, flags, recovery.FLAGS)

        self.folder.edit(STATE, raise_flags)

    def remember(self) -> None:
        self.findings()
        # Lines that left the maps are kept in mind for a while: another branch may still have them.
        if len(self.record.generated) > _GENERATED_KEPT:
            maps = [self.record.shapes.get(each.map) for each in self.scopes]
            self.record.generated &= {line for shape in maps if shape for line in shape.lines}
        self.record.task = self.task
        self.records.save(self.record)
        self.records.finish()

    def _interrupted(self) -> bool:
        return (
            self.record.task != self.task or state.counter(self.folder.document(STATE)) != self.task
        )

    def _recover(self, finding: Finding, findings: Sequence[Finding]) -> str:
        headers = {each.map: each.map_header() for each in self.scopes}
        headers |= {each.knowledge: each.knowledge_header() for each in self.scopes}
        fresh, source = None, ""
        if finding.name == STATE:
            past = self.past(findings)
            fresh = recovery.state_from(past, self.task, self.folder.document(drift.RESOLVED_FILE))
            source = f" Its source is `state-t{max(past)}.md`." if past else ""
        elif finding.name in headers:
            fresh = Document()
            fresh.append(headers[finding.name])
        sentence = recovery.recover(self.folder, finding, self.task, fresh)
        for each in self.scopes:
            if each.map == finding.name:
                self.maps.lay_out(each)
        return sentence + source


def restorations(texts: Sequence[str]) -> list[str]:
    return [safe_line(f"Restored from a snapshot: {text}", 500) for text in texts]


def refuse_during_merge(root: Path) -> None:
    if operation := git_operation(root):
        raise Paused(
            f"A git {operation} is under way in {root}, so nothing is written to its memory. "
            f"Finish or abort the {operation}; the next task takes up what changed."
        )


@contextmanager
def writing(paths: Paths, root: Path, now: float) -> Iterator[OpenMemory]:
    with open_folder(root, lock=True) as folder:
        refuse_during_merge(root)
        memory = OpenMemory(paths, root, folder, now)
        memory.put_in_order()
        folder.discard_temporary()
        yield memory
        memory.remember()
