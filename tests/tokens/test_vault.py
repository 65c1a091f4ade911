"""The vault's file and key, and what happens when either goes wrong."""

import random
import sqlite3
import stat
from contextlib import closing
from functools import partial

import keyring
import pytest
from keyring.backend import KeyringBackend
from keyring.backends import fail, null

from skillmemd.errors import BadRequest, NewerFormat, SkillmemError
from skillmemd.tokens.cipher import VaultKey
from skillmemd.tokens.errors import KeyLost, KeyringLocked, VaultDamaged, WrongKey
from skillmemd.tokens.os_keyring import OsKeyring
from skillmemd.tokens.vault import Vault, import_key
from tests.tokens.fakes import fake
from tests.tokens.vaults import files_holding, put

SECRET = fake("anthropic")


class MemoryKeyring(KeyringBackend):
    # Too low ever to be picked by itself.
    priority = -10

    def __init__(self):
        super().__init__()
        self.entries = {}

    def get_password(self, service, username):
        return self.entries.get((service, username))

    def set_password(self, service, username, password):
        self.entries[service, username] = password


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def values(folder):
    return sorted(token.value for token in Vault(folder).index.by_id.values())


def refused_untouched(folder, error):
    before = contents(folder)
    with pytest.raises(error):
        Vault(folder)
    assert contents(folder) == before


def test_nothing_rests_in_the_clear_or_open_to_others(tokens, folder):
    put(tokens, "payroll-key", SECRET, binding="payroll.internal", tags=("payroll",))
    assert files_holding(SECRET, folder) == files_holding("payroll", folder) == []
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())}
    assert modes == {"tokens": 0o700, "vault.db": 0o600, "vault.key": 0o600}


def test_a_write_asks_for_the_sync_that_empties_a_macs_drive_cache(tokens, monkeypatch):
    asked = []

    class Connection(sqlite3.Connection):
        def close(self):
            if self.total_changes:
                asked.append(self.execute("pragma fullfsync").fetchone())
            super().close()

    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Connection))
    put(tokens, "payroll-key", SECRET)
    assert set(asked) == {(1,)}


def test_the_key_lives_in_the_keyring_where_there_is_one(folder):
    keyring.set_keyring(ring := MemoryKeyring())
    key = Vault(folder).key
    assert list(ring.entries.values()) == [key.export(), key.id]
    assert set(contents(folder)) == {"vault.db"}
    assert Vault(folder).key.id == key.id
    keyring.set_keyring(fail.Keyring())
    refused_untouched(folder, KeyLost)


@pytest.mark.parametrize("backend", [MemoryKeyring, fail.Keyring])
def test_a_vault_moved_aside_leaves_its_key_to_the_next(folder, backend):
    keyring.set_keyring(backend())
    Vault(folder)
    key_id = import_key(folder, VaultKey.generate().export(), reseal=False)
    (folder / "vault.db").unlink()
    assert Vault(folder).key.id == key_id


def test_a_keyring_that_only_a_try_shows_locked_is_left_alone_once_refused(folder):
    class Keychain(MemoryKeyring):
        def get_password(self, service, username):
            tries.append(username)
            raise keyring.errors.KeyringLocked

    tries, ours = [], OsKeyring()
    keyring.set_keyring(Keychain())
    for ours.may_prompt, tried in ((False, 1), (False, 1), (True, 2), (False, 2)):
        with pytest.raises(KeyringLocked):
            Vault(folder, ours)
        assert len(tries) == tried
    assert not folder.exists()


def test_a_keyring_that_keeps_nothing_is_not_trusted(folder):
    keyring.set_keyring(null.Keyring())
    assert Vault(folder).key.id == Vault(folder).key.id
    assert "vault.key" in contents(folder)


def test_a_lost_key_is_not_replaced_and_can_be_brought_back(tokens, folder):
    put(tokens, "key", SECRET)
    (folder / "vault.key").unlink()
    refused_untouched(folder, KeyLost)
    with pytest.raises(WrongKey):
        import_key(folder, VaultKey.generate().export(), reseal=True)
    with pytest.raises(BadRequest):
        import_key(folder, tokens.vault.key.export()[:-1], reseal=True)
    assert set(contents(folder)) == {"vault.db"}
    import_key(folder, tokens.vault.key.export(), reseal=False)
    assert values(folder) == [SECRET]


@pytest.mark.parametrize("text", ["", "junk é", VaultKey(bytes(32)).export()], ids=len)
def test_a_wrong_key(tokens, folder, text):
    (folder / "vault.key").write_text(text)
    refused_untouched(folder, WrongKey)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_key_file_restored_by_a_windows_editor(tokens, folder, encoding):
    put(tokens, "key", SECRET)
    (folder / "vault.key").write_text(f"{tokens.vault.key.export()} \r\n", encoding=encoding)
    assert values(folder) == [SECRET]


def test_another_machines_key_reseals_only_when_asked(tokens, folder):
    put(tokens, "key", SECRET)
    backup, other = (folder / "vault.db").read_bytes(), VaultKey.generate()
    with pytest.raises(SkillmemError, match="--reseal"):
        import_key(folder, other.export(), reseal=False)
    import_key(folder, other.export(), reseal=True)
    assert (Vault(folder).key.id, values(folder)) == (other.id, [SECRET])
    (folder / "vault.db").write_bytes(backup)
    assert values(folder) == [SECRET]


@pytest.mark.parametrize("kept", [0, 0.001, 0.3, 0.5, 0.99])
def test_a_vault_cut_short(tokens, folder, kept):
    for number in range(20):
        put(tokens, f"key{number}", fake("github", number))
    data = (folder / "vault.db").read_bytes()
    (folder / "vault.db").write_bytes(data[: int(len(data) * kept)])
    refused_untouched(folder, VaultDamaged)


def test_no_flipped_bit_loses_or_changes_a_token_unnoticed(tokens, folder):
    for number in range(12):
        put(tokens, f"key{number}", fake("github", number))
    file, whole, chance = folder / "vault.db", values(folder), random.Random(1)
    data, refusals = file.read_bytes(), 0
    used = [place for place, byte in enumerate(data) if byte]
    page_headers = [page + place for page in range(0, len(data), 4096) for place in range(12)]
    for place in (*range(100), *page_headers, *chance.sample(used, 400)):
        damaged = bytearray(data)
        damaged[place] ^= 1 << chance.randrange(8)
        file.write_bytes(damaged)
        try:
            assert values(folder) == whole
        except SkillmemError:
            refusals += 1
        assert file.read_bytes() == damaged
    assert refusals > 300


def test_records_cannot_be_swapped(tokens, folder):
    put(tokens, "one", "1", "manifest")
    put(tokens, "two", "2", "manifest")
    with closing(sqlite3.connect(folder / "vault.db")) as database, database:
        database.execute("update tokens set sealed = (select max(sealed) from tokens)")
    refused_untouched(folder, VaultDamaged)


def test_a_newer_vault(tokens, folder):
    with closing(sqlite3.connect(folder / "vault.db")) as database:
        database.execute("pragma user_version = 2")
    refused_untouched(folder, NewerFormat)
