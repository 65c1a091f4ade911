"""Letting a renamed skill keep its uses, ratings, pin and block."""

from contextlib import suppress
from dataclasses import dataclass

import msgspec
from anyio.to_thread import run_sync

from skillmemd.atomic import write_atomic
from skillmemd.core.renames import Likeness, Rename, find_renames
from skillmemd.engine.choices import StoredChoices
from skillmemd.engine.part import Clock
from skillmemd.paths import Paths
from skillmemd.skills.catalog import Catalog
from skillmemd.skills.table import SkillTable
from skillmemd.store.choices import with_renames
from skillmemd.store.documents import DamagedFile, read_document
from skillmemd.store.ledger import Ledger

FORMAT_VERSION = 1


class _Saved(msgspec.Struct):
    version: int = FORMAT_VERSION
    #: By `Skill.key`, also of skills that are gone: one may come back under another name.
    skills: dict[str, Likeness] = {}


@dataclass
class Renaming:
    _paths: Paths
    _now: Clock
    _choices: StoredChoices
    _ledger: Ledger

    def __post_init__(self) -> None:
        self._file = self._paths.state / "likenesses.json"
        self._known: dict[str, Likeness] | None = None
        #: Its skills are all in `_known` as they are.
        self._followed: SkillTable | None = None

    async def follow(self, catalog: Catalog) -> None:
        """Call with each changed catalog, once its arrivals have their first-seen dates."""
        known, found = await run_sync(self._compare, catalog)
        if found:
            now = self._now()
            renames = [Rename(old, new, catalog.skills[new].ref, now) for old, new in found.items()]
            await self._choices.change(lambda choices: with_renames(choices, renames))
            await self._ledger.follow(self._choices.current.renames)
        if known != self._known:
            await run_sync(write_atomic, self._file, msgspec.json.encode(_Saved(skills=known)))
            self._known = known
        self._followed = catalog.shared

    def _compare(self, catalog: Catalog) -> tuple[dict[str, Likeness], dict[str, str]]:
        if self._known is None:
            stored = None
            with suppress(DamagedFile):
                stored = read_document(self._file, _Saved, FORMAT_VERSION)
            self._known = stored.skills if stored else {}
        skills = catalog.local.by_key if catalog.shared is self._followed else catalog.skills
        known = self._known | {key: Likeness.of(skill) for key, skill in skills.items()}
        # While a folder is out of reach, its skills only seem to be gone.
        present = () if catalog.unavailable else catalog.skills.keys()
        found = find_renames(known, present, self._choices.current.first_seen, self._now())
        for old in found:
            del known[old]
        return known, found
