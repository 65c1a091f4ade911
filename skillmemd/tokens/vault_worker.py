"""The daemon's way to the vault: one job at a time, and never on the event loop."""

import importlib.util
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from anyio import CapacityLimiter, to_thread

from skillmemd.doctor.check import Check
from skillmemd.errors import MissingExtra
from skillmemd.tokens.health import check_vault
from skillmemd.tokens.os_keyring import OsKeyring

if TYPE_CHECKING:
    from skillmemd.tokens.vault import Vault

Result = TypeVar("Result")


@cache
def require_packages(*packages: str) -> None:
    """Check without importing, which is left to a thread or to the evaluator's process."""
    if not all(map(importlib.util.find_spec, packages)):
        raise MissingExtra("tokens")


class VaultWorker:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        #: How often the vault was read anew, after which what a sync has seen no longer holds.
        self.openings = 0
        self.keyring = OsKeyring()
        self._vault: Vault | None = None
        # The limiter keeps waiting jobs out of the daemon's thread pool. The lock is for a job
        # that outlives a cancelled caller, such as a hook that could not wait for the keyring.
        self._limiter = CapacityLimiter(1)
        self._lock = threading.Lock()

    async def use(self, job: "Callable[[Vault], Result]", *, may_prompt: bool = False) -> Result:
        """`may_prompt` is for a command: no other work makes a locked keyring show its dialog."""

        def with_its_key() -> Result:
            vault = self._open()
            vault.check_key()
            return job(vault)

        return await self._alone(with_its_key, may_prompt)

    async def export_key(self) -> str:
        """Also one whose file is gone, since this may be the last copy."""
        return await self._alone(lambda: self._open().key.export(), may_prompt=True)

    async def import_key(self, text: str, *, reseal: bool, to_file: bool) -> None:
        def job() -> None:
            from skillmemd.tokens.vault import import_key

            import_key(self.folder, text, reseal=reseal, to_file=to_file, keyring=self.keyring)

        await self._alone(job, may_prompt=True)

    async def put_key_in_file(self) -> None:
        def job() -> None:
            from skillmemd.tokens.vault import put_key_in_file

            put_key_in_file(self.folder, self.keyring)

        await self._alone(job, may_prompt=True)

    async def check(self) -> Check:
        return await self._alone(lambda: check_vault(self.folder, self.keyring))

    @property
    def is_open(self) -> bool:
        return self._vault is not None

    async def close(self) -> None:
        """Let go of the key and the values."""
        await self._alone(lambda: setattr(self, "_vault", None))

    async def _alone(self, job: Callable[[], Result], may_prompt: bool = False) -> Result:
        def locked() -> Result:
            with self._lock:
                self.keyring.may_prompt = may_prompt
                try:
                    return job()
                except ImportError:
                    raise MissingExtra("tokens") from None

        return await to_thread.run_sync(locked, limiter=self._limiter, abandon_on_cancel=True)

    def _open(self) -> "Vault":
        from skillmemd.tokens.vault import Vault

        if self._vault is None or self._vault.stale():
            self._vault = None
            self._vault = Vault(self.folder, self.keyring)
            self.openings += 1
        return self._vault
