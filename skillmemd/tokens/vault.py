"""The open vault: its file, its key and its index, kept in step. Every call blocks."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from skillmemd.errors import BadRequest, SkillmemError
from skillmemd.tokens.cipher import BrokenSeal, VaultKey
from skillmemd.tokens.errors import KeyLost, VaultDamaged, WrongKey
from skillmemd.tokens.index import Index
from skillmemd.tokens.keystore import KeyStore
from skillmemd.tokens.os_keyring import OsKeyring
from skillmemd.tokens.record import Token
from skillmemd.tokens.vault_file import Row, VaultFile

FILE_NAME = "vault.db"


class Vault:
    def __init__(self, folder: Path, keyring: OsKeyring | None = None) -> None:
        """Open the vault in `folder`, making it and its key if there is none."""
        self.keys = KeyStore(folder, keyring or OsKeyring())
        self.file = VaultFile(folder / FILE_NAME)
        if not self.file.stamp():
            self.file.create(self.keys.for_new_vault().id)
        key_id, self.machine = self.file.header()
        self.key = self.keys.find(key_id)
        self._key_in_file = self.keys.in_file(self.key)
        self.index = Index()
        self.unsent: set[str] = set()
        for row in self.file.rows():
            try:
                self.index.put(self.key.unseal(row.id, row.sealed))
            except BrokenSeal:
                raise VaultDamaged(self.file.path, "a record fails its seal") from None
            if row.unsent:
                self.unsent.add(row.id)
        self._stamp = self.file.stamp()

    def stale(self) -> bool:
        """Whether something else changed the file, such as the restore of a backup."""
        return self.file.stamp() != self._stamp

    def check_key(self) -> None:
        """Refuse to go on with a key that only this process has: a restart would lose it all."""
        if not self._key_in_file or self.keys.in_file(self.key):
            return
        try:
            self.keys.find(self.key.id)
        except (KeyLost, WrongKey) as error:
            raise type(error)(
                f"The vault's key ({self.key.id}) is missing from {self.keys.key_file}. Nothing "
                "was changed. The daemon has the key until it stops, so restore that file, or run "
                "`skillmemctl tokens key export | skillmemctl tokens key import` now."
            ) from None
        self._key_in_file = False

    def save(self, tokens: Iterable[Token] = (), *, sent: Iterable[Token] = ()) -> None:
        """Write all or none, durably. The server already has those in `sent` as they are."""
        changes = [(token, False) for token in sent] + [(token, True) for token in tokens]
        if not changes:
            return
        self.file.put(Row(token.id, self.key.seal(token), unsent) for token, unsent in changes)
        self._stamp = self.file.stamp()
        for token, unsent in changes:
            self.index.put(token)
            if unsent:
                self.unsent.add(token.id)
            else:
                self.unsent.discard(token.id)


def import_key(
    folder: Path,
    text: str,
    *,
    reseal: bool,
    to_file: bool = False,
    keyring: OsKeyring | None = None,
) -> str:
    """Take on an exported key: the vault's own lost one, or another machine's. Gives its id."""
    key = VaultKey.parse(text)
    if key is None:
        raise BadRequest(
            "That is no vault key, or part of it is missing. Nothing was changed. "
            "Paste the whole line that `skillmemctl tokens key export` prints."
        )
    keyring = keyring or OsKeyring()
    file, keys = VaultFile(folder / FILE_NAME), KeyStore(folder, keyring)
    sealed_with = file.header().key_id if file.stamp() else ""
    foreign = sealed_with not in ("", key.id)
    tokens = _tokens_to_reseal(folder, keyring, key, reseal) if foreign else ()
    (keys.keep_in_file if to_file else keys.keep)(key)
    if sealed_with != key.id:
        file.create(key.id, (Row(token.id, key.seal(token), True) for token in tokens))
    return key.id


def put_key_in_file(folder: Path, keyring: OsKeyring) -> None:
    """The vault's key, or the key that a new vault will take."""
    keys = KeyStore(folder, keyring)
    if (folder / FILE_NAME).exists():
        keys.keep_in_file(Vault(folder, keyring).key)
    elif not keys.key_file.exists():
        keys.keep_in_file(VaultKey.generate())


def _tokens_to_reseal(
    folder: Path, keyring: OsKeyring, key: VaultKey, reseal: bool
) -> Sequence[Token]:
    try:
        vault = Vault(folder, keyring)
    except (KeyLost, WrongKey):
        raise WrongKey(
            f"Wrong key: key {key.id} is not the one that sealed {folder / FILE_NAME}. Nothing was "
            "changed. Import that one, or move the vault aside to start an empty one."
        ) from None
    if vault.index.by_id and not reseal:
        raise SkillmemError(
            f"This vault already holds tokens, sealed with another key ({vault.key.id}). "
            "Add --reseal to keep them and seal them with the imported key."
        )
    return list(vault.index.by_id.values())
