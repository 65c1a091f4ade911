"""The engine's hold on the token vault."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from skillmemd.config import Config
from skillmemd.engine.part import Part
from skillmemd.engine.state import Engine
from skillmemd.errors import NewerFormat
from skillmemd.tokens.errors import KeyLost, TokensOff, VaultDamaged, VaultUnusable, WrongKey
from skillmemd.tokens.keeper import Keeper, Result, require_packages
from skillmemd.tokens.shelf import Shelf

if TYPE_CHECKING:
    from skillmemd.tokens.vault import Vault


class Vaulting(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._keeper = Keeper(engine.paths.data / "tokens")

    @property
    def keeper(self) -> Keeper:
        require_packages("cryptography", "keyring")
        if not self.engine.config.tokens.enabled:
            raise TokensOff(self.engine.paths.config)
        return self._keeper

    async def config_changed(self, before: Config) -> None:
        if before.tokens.enabled and not self.engine.config.tokens.enabled:
            self.engine.trouble("vault", "")
            await self._keeper.close()

    async def use(self, job: "Callable[[Vault], Result]") -> Result:
        """Run `job` on the vault. One that does not open stays in `status` until it does."""
        try:
            result = await self.keeper.use(job)
        except (KeyLost, WrongKey, VaultDamaged, VaultUnusable, NewerFormat) as error:
            self.engine.trouble("vault", str(error))
            raise
        self.engine.trouble("vault", "")
        return result

    async def on_shelf(
        self, folder: str | None, job: Callable[[Shelf], Result], *, capturing: bool = False
    ) -> Result:
        """Run `job` on what the project at `folder` sees.

        Outside any project, a stored token is global. A captured one stays with its folder,
        since nobody chose to share it.
        """
        project = await self.engine.project_at(folder)
        if project:
            names = [project.id, project.main_root, project.root]
        else:
            names = [*([] if capturing else [""]), *filter(None, [folder])]
        return await self.use(lambda vault: job(Shelf(vault, names, self.engine.now())))
