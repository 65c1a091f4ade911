"""Why the vault refuses. Each cause has its own code, so that none can read as "not found"."""

from pathlib import Path

from skillmemd.errors import SkillmemError

CARRY_KEY = (
    "Run `skillmemctl tokens key export` on a machine that has the key, "
    "and give what it prints to `skillmemctl tokens key import` here."
)


class TokensOff(SkillmemError):
    code = "tokens_off"

    def __init__(self, config: Path) -> None:
        super().__init__(
            "Control tokens are off. Run `skillmemctl tokens enable`, "
            f"or set `enabled = true` under [tokens] in {config}."
        )


class UnknownToken(SkillmemError):
    code = "token_not_found"

    def __init__(self, purpose: str = "") -> None:
        # The name is not repeated: people paste a value where the key belongs.
        super().__init__(
            f"Token not found{purpose}: neither this project nor the global tokens have that key "
            "or id. `skillmemctl tokens list` shows the keys."
        )


class InvalidToken(SkillmemError):
    code = "token_invalid"


class KeyLost(SkillmemError):
    code = "vault_key_lost"


class KeyringLocked(SkillmemError):
    code = "keyring_locked"

    def __init__(self, state: str) -> None:
        super().__init__(
            f"The OS keyring {state}, so skillmem cannot reach its keys. Nothing was changed. "
            "Unlock it, then try again. To do without it, add --key-file to "
            "`skillmemctl tokens enable` for a new vault, or to `tokens key import`."
        )


class WrongKey(SkillmemError):
    code = "vault_key_wrong"


class VaultDamaged(SkillmemError):
    code = "vault_damaged"

    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(
            f"The vault {path} is damaged ({cause}), and was left untouched. Restore it from a "
            "backup, or move it aside to start an empty one, which `tokens sync` can refill."
        )


class VaultUnusable(SkillmemError):
    code = "vault_unusable"

    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(
            f"Cannot read or write {path}: {cause}. Nothing was changed. "
            "Check the free space and the permissions there, then try again."
        )


class SyncFailed(SkillmemError):
    code = "sync_failed"


class ServerUnreachable(SyncFailed):
    code = "server_unreachable"
