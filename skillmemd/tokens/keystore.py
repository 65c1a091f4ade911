"""Where the vault key and the Supabase key rest: the OS keyring, or else files of mode 0600."""

from pathlib import Path

from skillmemd.atomic import write_atomic
from skillmemd.text import decode_text
from skillmemd.tokens.cipher import VaultKey
from skillmemd.tokens.errors import CARRY_KEY, KeyLost, VaultUnusable, WrongKey
from skillmemd.tokens.os_keyring import OsKeyring


class KeyStore:
    def __init__(self, folder: Path, keyring: OsKeyring) -> None:
        self._keyring = keyring
        self.key_file = folder / "vault.key"
        self._server_key_file = folder / "supabase.key"
        #: The keyring entry that says which key was last used here, since a keyring has no list.
        self._latest = f"latest-in-{folder}"

    def find(self, key_id: str) -> VaultKey:
        """The key that a vault names in its header."""
        in_file = self._keys_in_file()
        key = next((key for key in in_file if key.id == key_id), None)
        key = key or VaultKey.parse(self._keyring.get(f"vault-{key_id}"))
        if key is not None and key.id == key_id:
            return key
        if self.key_file.exists():
            found = f"key {in_file[0].id}" if in_file else "no readable key"
            raise WrongKey(
                f"Wrong key: the vault was sealed with key {key_id}, but {self.key_file} holds "
                f"{found}. Nothing was changed. Restore that file. Or: {CARRY_KEY}"
            )
        raise KeyLost(
            f"The vault's key ({key_id}) is missing: there is no {self.key_file}, and no OS "
            "keyring that the daemon can reach holds it. Nothing was changed. Restore that file, "
            f"or restart the daemon in your desktop session. Or: {CARRY_KEY}"
        )

    def for_new_vault(self) -> VaultKey:
        """The key left by an earlier vault, which may open a synced copy, or else a fresh one."""
        if in_file := self._keys_in_file():
            return in_file[0]
        key_id = self._keyring.get(self._latest)
        if earlier := VaultKey.parse(key_id and self._keyring.get(f"vault-{key_id}")):
            return earlier
        key = VaultKey.generate()
        self.keep(key)
        return key

    def keep(self, key: VaultKey) -> None:
        """Add a key. Earlier ones stay, so that a crash or an old backup finds its own."""
        if self._to_keyring(f"vault-{key.id}", key.export()):
            self._keyring.set(self._latest, key.id)
        else:
            self.keep_in_file(key)

    def keep_in_file(self, key: VaultKey) -> None:
        others = [line for line in _read(self.key_file).splitlines() if line != key.export()]
        _write(self.key_file, "\n".join([key.export(), *others]))

    def place_of(self, key: VaultKey) -> str:
        return str(self.key_file) if self.in_file(key) else "the OS keyring"

    def in_file(self, key: VaultKey) -> bool:
        return any(kept.id == key.id for kept in self._keys_in_file())

    def server_key(self) -> str:
        return _read(self._server_key_file).strip() or self._keyring.get("supabase")

    def keep_server_key(self, server_key: str) -> None:
        if self._to_keyring("supabase", server_key):
            self._server_key_file.unlink(missing_ok=True)
        else:
            _write(self._server_key_file, server_key)

    def _to_keyring(self, name: str, secret: str) -> bool:
        """Keys that already rest in a file stay there, and need no keyring to be unlocked."""
        return not self._keys_in_file() and self._keyring.set(name, secret)

    def _keys_in_file(self) -> list[VaultKey]:
        return list(filter(None, map(VaultKey.parse, _read(self.key_file).splitlines())))


def _read(path: Path) -> str:
    try:
        return decode_text(path.read_bytes())
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise VaultUnusable(path, error.strerror) from None


def _write(path: Path, text: str) -> None:
    try:
        write_atomic(path, f"{text}\n".encode())
        path.chmod(0o600)
    except OSError as error:
        raise VaultUnusable(path, error.strerror) from None
