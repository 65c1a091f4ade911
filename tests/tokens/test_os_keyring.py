"""A locked keyring and its dialog, against real gnome-keyring."""

import subprocess
import sys

import keyring
import pytest
from keyring.backends import SecretService

from skillmemd.tokens.errors import KeyringLocked
from skillmemd.tokens.os_keyring import OsKeyring
from tests.support import claude
from tests.support.home import BIN, Refused
from tests.support.waiting import wait_for
from tests.tokens.gnome_keyring import running_gnome_keyring
from tests.tokens.stand_in import SECRET_KEY
from tests.tokens.vaults import revealed, store, with_tokens

#: A hook that waits for the vault at all then outwaits a command, which shows without a stopwatch.
PATIENT_HOOKS = """
from skillmemd import app
from skillmemd.tokens import feature
feature._START_WAIT_S = feature._PROMPT_WAIT_S = 600
app.main([])
"""


def use(home, ring):
    del home.env["PYTHON_KEYRING_BACKEND"]
    home.env["DBUS_SESSION_BUS_ADDRESS"] = ring.address


@pytest.fixture
def ring(home):
    with running_gnome_keyring() as ring:
        use(home, ring)
        yield ring
        home.stop()


@pytest.fixture
def locked_out(home, ring):
    """A daemon that started while the keyring with its vault's key was locked."""
    store(with_tokens(home).start(), "stripe", "made-up-value")
    assert files(home) == ["vault.db"]
    home.stop()
    ring.lock()
    home.start(prefix=(sys.executable, "-c", PATIENT_HOOKS))
    wait_for(lambda: "keyring is locked" in problems(home))
    return home


def files(home):
    return sorted(path.name for path in (home.paths.data / "tokens").glob("*"))


def problems(home):
    return " ".join(home.call("status")["problems"])


def test_only_a_command_brings_the_dialog_and_a_cancelled_one_stays_away(locked_out, ring):
    home, ring.answer = locked_out, "cancel"
    assert claude.start_session(home) == ""
    assert "keyring is locked" in home.call("tokens_check")["message"]
    assert ring.dialogs == 0
    with pytest.raises(Refused) as refusal:
        revealed(home, "stripe")
    assert (refusal.value.code, ring.dialogs) == ("keyring_locked", 1)
    home.configure({"memory.rescore_interval": "1s"})
    assert claude.prompt(home, "hello") == ""
    assert not home.call("tokens_check")["ok"]

    # With no call that touches the vault, it is the timed retry that ends the trouble.
    ring.unlock()
    wait_for(lambda: problems(home) == "")
    assert "stripe" in wait_for(lambda: claude.prompt(home, "hello"))
    assert "OS keyring" in home.call("tokens_check")["message"]
    assert ring.dialogs == 1


def test_an_answered_dialog_lets_the_command_go_on(locked_out, ring):
    ring.answer = "unlock"
    assert revealed(locked_out, "stripe") == "made-up-value"
    assert (ring.dialogs, problems(locked_out)) == (1, "")


def test_an_open_dialog_holds_up_neither_hooks_nor_the_stop(locked_out, ring):
    home, command = locked_out, [BIN / "skillmemctl", "tokens", "get", "stripe"]
    with subprocess.Popen(command, env=home.env, cwd=home.path, stderr=subprocess.PIPE) as get:
        wait_for(lambda: ring.dialogs)
        assert claude.start_session(home) == claude.prompt(home, "hello") == ""
        home.stop()
        # Had either waited for the dialog, the command's own wait would have ended first.
        assert b"closed the connection" in get.stderr.read()
    assert (home.daemon.returncode, ring.dialogs) == (0, 1)


def test_an_unanswered_dialog_is_given_up_on_and_not_doubled(ring, monkeypatch):
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", ring.address)
    keyring.set_keyring(SecretService.Keyring())
    assert OsKeyring().set("name", "made-up-value")
    ring.lock()
    ours = OsKeyring(patience_s=2)
    ours.may_prompt = True
    for _ in range(2):
        with pytest.raises(KeyringLocked, match="has not answered"):
            ours.get("name")
        assert wait_for(lambda: ring.dialogs) == 1
    ring.unlock()
    assert ours.get("name") == "made-up-value"


def test_a_new_vaults_key_goes_to_a_file_only_when_asked(home, ring):
    ring.lock()
    ring.answer = "cancel"
    assert "--key-file" in home.start().ctl("tokens", "enable", status=1).stderr
    assert files(home) == []
    assert "vault.key" in home.ctl("tokens", "enable", "--key-file").stdout
    store(home, "stripe", "made-up-value")
    assert (files(home), problems(home), ring.dialogs) == (["vault.db", "vault.key"], "", 1)


def test_an_exported_key_opens_the_vault_without_the_keyring(locked_out, ring):
    home, ring.answer = locked_out, "cancel"
    ring.unlock()
    exported = home.call("tokens_key_export")["key"]
    home.stop()
    ring.lock()
    home.start().ctl("tokens", "key", "import", input=exported, status=1)
    home.ctl("tokens", "key", "import", "--key-file", input=exported)
    assert revealed(home, "stripe") == "made-up-value"


def test_a_service_in_which_nobody_made_a_keyring_counts_as_none(home):
    with running_gnome_keyring(with_login=False) as ring:
        use(home, ring)
        assert "vault.key" in home.start().ctl("tokens", "enable").stdout
        assert ring.dialogs == 0


def test_a_locked_keyring_is_not_a_missing_supabase_key(home, ring, server):
    with_tokens(home).start()
    home.call("tokens_sync", url=server.url, key=SECRET_KEY, save_key=True)
    ring.lock()
    ring.answer = "cancel"
    home.configure({"tokens.supabase_url": server.url})
    store(home, "stripe", "made-up-value")
    assert "keyring is locked" in wait_for(lambda: problems(home))
    assert "stripe" in wait_for(lambda: claude.start_session(home))
    assert (ring.dialogs, files(home)) == (0, ["vault.db"])
    assert "keyring is locked" in home.ctl("tokens", "sync", status=1).stderr
    ring.answer = "unlock"
    assert home.call("tokens_sync")["pushed"] == 1
    assert problems(home) == ""
