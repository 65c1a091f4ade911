"""The engine's hold on the token vault."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from skillmemd.config import Config
from skillmemd.doctor.check import Check
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.part import Clock, Part
from skillmemd.engine.projects import Projects
from skillmemd.engine.troubles import Troubles
from skillmemd.errors import MissingExtra, NewerFormat
from skillmemd.paths import Paths
from skillmemd.tokens.errors import (
    KeyLost,
    KeyringLocked,
    TokensOff,
    VaultDamaged,
    VaultUnusable,
    WrongKey,
)
from skillmemd.tokens.project_tokens import ProjectTokens
from skillmemd.tokens.vault_worker import Result, VaultWorker, require_packages

if TYPE_CHECKING:
    from skillmemd.tokens.vault import Vault

ProjectJob = Callable[[ProjectTokens], Result]


@dataclass
class VaultAccess(Part):
    _paths: Paths
    _now: Clock
    _troubles: Troubles
    _config: Configuring
    _projects: Projects

    def __post_init__(self) -> None:
        self._worker = VaultWorker(self._paths.data / "tokens")
        #: Why the vault did not open when last tried.
        self.fault = ""
        self._locked_out = False

    @property
    def ready(self) -> bool:
        """False while the keyring is in the way, when a hook must not wait for the vault."""
        return not (self._locked_out or self._worker.keyring.stalled)

    @property
    def worker(self) -> VaultWorker:
        require_packages("cryptography", "keyring")
        if not self._config.current.tokens.enabled:
            raise TokensOff(self._paths.config)
        return self._worker

    async def config_changed(self, before: Config) -> None:
        if before.tokens.enabled and not self._config.current.tokens.enabled:
            self._report("")
            await self._worker.close()

    async def close(self) -> None:
        self._worker.keyring.close()

    async def check(self) -> Check:
        return await self._worker.check()

    async def put_key_in_file(self) -> None:
        """Also while tokens are off, since turning them on makes the vault and its key."""
        await self._worker.put_key_in_file()

    def _report(self, fault: str, *, locked_out: bool = False) -> None:
        self.fault, self._locked_out = fault, locked_out
        self._troubles.report("vault", fault)

    async def use(self, job: "Callable[[Vault], Result]", *, may_prompt: bool = False) -> Result:
        """Run `job` on the vault. One that does not open stays in `status` until it does."""
        try:
            result = await self.worker.use(job, may_prompt=may_prompt)
        except KeyringLocked as error:
            # An open vault has its key. It is then the job that needs another from the keyring.
            if not self._worker.is_open:
                self._report(str(error), locked_out=True)
            raise
        except (KeyLost, WrongKey, VaultDamaged, VaultUnusable, NewerFormat) as error:
            self._report(str(error))
            raise
        except MissingExtra as error:
            if self._config.current.tokens.enabled:
                self._report(f"Control tokens are on. {error}")
            raise
        self._report("")
        return result

    async def in_project(
        self,
        folder: str | None,
        job: ProjectJob[Result],
        *,
        capturing: bool = False,
        may_prompt: bool = False,
    ) -> Result:
        """Run `job` on what the project at `folder` sees.

        Outside any project, a stored token is global. A captured one stays with its folder,
        since nobody chose to share it.
        """
        project = await self._projects.at(folder)
        if project:
            names = [project.id, project.main_root, project.root]
        else:
            names = [*([] if capturing else [""]), *filter(None, [folder])]
        return await self.use(
            lambda vault: job(ProjectTokens(vault, names, self._now())), may_prompt=may_prompt
        )
