"""`doctor`'s check of the vault. It blocks, reads all from the disk, and changes nothing."""

from collections.abc import Iterator
from pathlib import Path

from skillmemd.doctor.check import Check, run_check
from skillmemd.errors import MissingExtra
from skillmemd.tokens.os_keyring import OsKeyring


def check_vault(folder: Path, keyring: OsKeyring) -> Check:
    sound = []

    def faults() -> Iterator[str]:
        try:
            from skillmemd.tokens.vault import FILE_NAME, Vault

            if not (folder / FILE_NAME).exists():
                cure = "Restore it, or start an empty one with `skillmemctl tokens enable`."
                yield f"There is no {folder / FILE_NAME}. {cure}"
                return
            vault = Vault(folder, keyring)
        except ImportError:
            raise MissingExtra("tokens") from None
        sound.append(f"Every token opens, with the key in {vault.keys.place_of(vault.key)}.")
        for file in sorted(folder.glob("*.key")):
            if file.stat().st_mode & 0o077:
                yield f"Other users may read {file}. Give it mode 0600."

    check = run_check("token vault", faults, "")
    check.message = check.message or sound[0]
    return check
