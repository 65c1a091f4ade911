"""A memory that is open for work: take the lock, put the files in order, work, and remember."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path

from msgspec.structs import replace

from skillmemd.errors import SkillmemError
from skillmemd.paths import Paths
from skillmemd.project_memory import (
    ageing,
    descriptions,
    downloads,
    drift,
    git_work,
    knowledge,
    logs,
    recovery,
    sharing,
    snapshots,
    state,
)
from skillmemd.project_memory.approvals import Place
from skillmemd.project_memory.describe import Describer
from skillmemd.project_memory.folder import NAME, Folder, lasts, open_folder
from skillmemd.project_memory.health import Finding, examine, git_operation
from skillmemd.project_memory.inventory import take_inventory
from skillmemd.project_memory.markdown import Document, safe_line
from skillmemd.project_memory.phrases import counted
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
from skillmemd.project_memory.subprojects import find_sub_projects, marked_folders

_GENERATED_KEPT = 5000


class Paused(SkillmemError):
    code = "memory_paused"


class OpenMemory:
    """No step needs a journal: each copies before it removes, and does no harm when repeated."""

    def __init__(
        self, paths: Paths, place: Place, folder: Folder, now: float, *, asked: bool
    ) -> None:
        self.root, self.checkout = place.root, place.checkout
        self.folder = folder
        self.now = now
        #: Whether a tool call or a command opened it, and not a hook.
        self.asked = asked
        self.sharing = sharing.sharing_of(folder)
        self.records = Records(paths, self.root)
        self.record = self.records.load(Record) or Record()
        self._declared = read_scopes(folder)
        #: What was mended, restored or filed, as sentences.
        self.notes: list[str] = []
        self.task = 0

    @property
    def in_git(self) -> bool:
        """Whether git sees the notes that last, and only those."""
        return self.sharing == "shared" and os.path.lexists(self.root / ".git")

    @property
    def may_change_lasting(self) -> bool:
        """A turn that ends must leave the tree as clean as the agent did."""
        return self.asked or not self.in_git

    @cached_property
    def earlier(self) -> Inventory | None:
        return self.records.load(Inventory)

    @cached_property
    def reflog(self) -> list[git_work.Move]:
        return git_work.read_reflog(self.root)

    @cached_property
    def inventory(self) -> Inventory:
        position = git_work.position(self.reflog)
        filed = filed_downloads(self.folder, self._declared)
        return replace(take_inventory(self.root, lambda: self.earlier, filed), reflog=position)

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
        # Git changes those that last behind our back, and can bring back a lost end itself.
        known = {n: s for n, s in self.record.shapes.items() if not (self.in_git and lasts(n))}
        found, shapes = examine(self.folder, self.scopes, known)
        found = [finding for finding in found if self._counts(finding)]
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
        self.follow_teammate()
        if self.in_git:
            self.set_up_scopes()
        findings = self.findings()
        if blocking := [finding.message for finding in findings if finding.blocks]:
            raise Paused(f"Nothing is written to {self.folder.path} for now. {' '.join(blocking)}")
        self.task = max(self.highest_task(), 1)
        # Lines that we wrote and did not get to remember would pass for a person's.
        if (self.records.begin() or not self.record.task) and self.in_git:
            self.maps.recognise()
        if mended := [self._recover(finding, findings) for finding in findings]:
            self.note(mended)
            self.flag([finding.name for finding in findings if finding.fault == "missing"])
        drift.observe(self.folder.document(STATE), self.record.seen)
        if self._interrupted():
            self.bring_up_to_date()
            self.close_task()

    def follow_teammate(self) -> None:
        """A pull may have made this a shared memory, or `git clean` taken what git ignored."""
        if self.in_git and not self.folder.status(sharing.IGNORE):
            if self.record.whole and self.record.task:
                sharing.bring_back_untracked(self.root, self.folder)
                self._declared = read_scopes(self.folder)
            sharing.hide_from_git(self.folder, "shared")

    def set_up_scopes(self) -> None:
        """Map the sub-projects of which a clone or a pull brought only the knowledge."""
        new = [
            each.name
            for each in self._declared[1:]
            if each.map not in self.record.shapes and not self.folder.status(each.map)
        ]
        if not new:
            return
        files = self.inventory.files
        others = [each for each in self._declared if each.name not in new]
        found = {
            s.name: s for s in find_sub_projects(self.root, marked_folders(files, files), others)
        }
        self.scopes = with_folders([found.get(each.name, each) for each in self._declared], files)
        for each in self.scopes:
            if each.name in new:
                self.maps.lay_out(each)
        self.maps.point_to(each for each in self.scopes if each.name in new and each.folder)

    def edit_knowledge(self, name: str, change: Callable[[Document], object]) -> None:
        def titled(document: Document) -> None:
            if not document.lines:
                document.append(
                    next(s for s in self.scopes if s.knowledge == name).knowledge_header()
                )
            change(document)

        self.folder.edit(name, partial(knowledge.mergeably, titled) if self.in_git else titled)

    def share_descriptions(self) -> None:
        # The maps are of one worktree, and another's descriptions reach them by a merge.
        if self.in_git and not self.folder.lasting:
            descriptions.reconcile(self.folder, self.maps, self.record.agreed, export=self.asked)

    def correct_drift(self) -> list[str]:
        drift.file_ticked(self.folder, self.task)
        return drift.restore(self.folder, self.past(), self.record.seen)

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
        drift.observe(self.folder.document(STATE), self.record.seen)
        self.record.task, self.record.whole = self.task, self.sharing == "whole"
        self.record.since = self.record.since or self.now
        self.records.save(self.record)
        self.records.finish()

    def shorten_state(self) -> None:
        if state.excess(self.folder.document(STATE)) > 0:
            count = ageing.file_oldest_decisions(
                self.folder, self.scopes, self.task, self.edit_knowledge
            )
            if count:
                self.note(
                    [f"Moved {counted(count, 'old decision')} from state.md to the knowledge base."]
                )

    def _counts(self, finding: Finding) -> bool:
        if finding.blocks or not (self.in_git and lasts(finding.name)):
            return True
        # A branch may be older than a sub-project's knowledge, or than the whole memory.
        expected = finding.name == ROOT.knowledge and sharing.is_checked_out(self.folder)
        return self.asked and (finding.fault != "missing" or expected)

    def _interrupted(self) -> bool:
        if self.record.task == self.task == state.counter(self.folder.document(STATE)):
            return False
        # Where git sees the state, an older branch has an older counter, and must stay clean.
        logged = logs.last_task(self.folder, self.scopes)
        return self.asked or self.sharing != "whole" or logged == self.task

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
def open_place(place: Place, *, lock: bool) -> Iterator[Folder]:
    """Worktrees share one state and log. The notes that last are each one's own, as its code is."""
    with ExitStack() as stack:
        folder = stack.enter_context(open_folder(place.root, lock=lock))
        has_own = place.checkout != place.root and os.path.lexists(place.checkout / NAME)
        is_new = not folder.status(STATE)
        if has_own and (is_new or sharing.sharing_of(folder) == "shared"):
            folder.lasting = stack.enter_context(open_folder(place.checkout, lock=False))
        yield folder


@contextmanager
def writing(paths: Paths, place: Place, now: float, *, asked: bool = True) -> Iterator[OpenMemory]:
    with open_place(place, lock=True) as folder:
        refuse_during_merge(place.checkout)
        memory = OpenMemory(paths, place, folder, now, asked=asked)
        memory.put_in_order()
        folder.discard_temporary()
        # Then the agent has been asked to compress it, and this call is its chance.
        was_too_long = asked and state.excess(folder.document(STATE)) > 0
        yield memory
        if was_too_long:
            memory.shorten_state()
        memory.remember()
        if request := state.compression_request(folder.document(STATE)):
            memory.notes.append(request)
