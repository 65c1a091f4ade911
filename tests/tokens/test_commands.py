"""`skillmemctl tokens`, against a real daemon."""

import os
import pty
import resource
import subprocess
import sys

import pytest

from tests.support import claude
from tests.support.home import BIN, Refused
from tests.support.waiting import wait_for
from tests.tokens.fakes import fake
from tests.tokens.vaults import files_holding, keys, revealed, store, with_tokens

SECRET, OTHER = fake("stripe", 1), fake("stripe", 2)
STORE = ("tokens", "store", "key", "--type", "api_key")


@pytest.fixture
def on(home):
    return with_tokens(home).start()


def test_all_is_off_until_enabled(home):
    (home.path / ".claude").mkdir()
    home.start()
    claude.prompt(home, SECRET)
    assert "tokens enable" in home.ctl(*STORE, input=SECRET, status=1).stderr
    assert not (home.paths.data / "tokens").exists()
    assert home.json("tokens", "enable") == {"enabled": True, "capture": False}
    home.ctl(*STORE, input=SECRET)


def test_a_tokens_life(on):
    shop = on.add_project("shop")

    def tokens(*args, **options):
        return on.ctl("tokens", *args, cwd=shop, **options).stdout

    tokens("store", "stripe", "--type", "API_KEY", "--tag", "billing", input=f"{OTHER}\n")
    tokens("store", "stripe", "--type", "api_key", "--expires", "45d", input=SECRET)
    tokens("store", "docs", "--type", "file_path", "--global", input="/srv/handbook")
    assert keys(on, dir=on.add_project("blog")) == ["docs"]
    assert "/srv/handbook" in tokens("get", "docs")
    assert tokens("get", "stripe", "--reveal") == f"{SECRET}\n"
    for args in (["get", "stripe"], ["lineage", "stripe"], ["list"], ["search", "stripe"]):
        for shown in (tokens(*args), tokens(*args, "--json")):
            assert "api_key" in shown and SECRET not in shown and OTHER not in shown
    assert "credential 1, path 1" in tokens("stats")
    assert "passed" in tokens("verify", "stripe", input=SECRET)
    tokens("verify", "stripe", input=OTHER, status=1)
    tokens("revoke", "stripe", "--reason", "leaked")
    assert "failed" in tokens("verify", "stripe", input=SECRET, status=1)
    assert "revoked" in tokens("list", "--include-revoked", "--category", "credential")
    tokens("erase", "stripe", status=1)
    assert on.json("tokens", "erase", "stripe", "--yes", cwd=shop) == {"erased": 2}
    assert "not found" in on.ctl("tokens", "get", "stripe", cwd=shop, status=1).stderr
    assert files_holding(SECRET, on.root) == []


def test_a_value_is_never_an_argument_nor_repeated(on):
    done = on.ctl(*STORE, SECRET, status=2)
    assert "never an argument" in done.stderr and SECRET not in done.stderr
    assert "empty" in on.ctl(*STORE, status=2).stderr
    assert "64 KiB" in on.ctl(*STORE, input="x" * 1_000_000, status=2).stderr
    assert "duration" in on.ctl(*STORE, "--expires", "soon", input=SECRET, status=2).stderr
    assert keys(on) == []


def test_the_prompt_hides_what_is_typed(on):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    command = [BIN / "skillmemctl", *STORE]
    with subprocess.Popen(command, env=on.env, cwd=on.path, start_new_session=True, **streams):
        shown = b""
        while b"Value" not in shown:
            shown += os.read(ours, 1000)
        os.write(ours, f"{SECRET}\n".encode())
        while b"Stored" not in shown:
            shown += os.read(ours, 1000)
    os.close(ours)
    os.close(theirs)
    assert SECRET.encode() not in shown
    assert revealed(on, "key") == SECRET


def test_a_value_piped_from_any_editors_file_is_the_same(on):
    def pipe(data):
        command = [BIN / "skillmemctl", *STORE]
        return subprocess.run(command, env=on.env, cwd=on.path, input=data, capture_output=True)

    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert pipe(" pässword \r\n".encode(encoding)).returncode == 0
        assert revealed(on, "key") == " pässword "
    assert b"base64" in pipe(b"\x80\x81\xfe").stderr


def test_run_hands_over_values_and_the_exit_status(on):
    store(on, "a=b", SECRET, uses=1)
    store(on, "two", OTHER)
    script = ["--", "sh", "-c", 'echo "$A $B $1"; cat; exit 7', "sh", "--json"]
    assert "for B" in on.ctl("tokens", "run", "A=a=b", "B=nothing", *script, status=1).stderr
    on.ctl("tokens", "run", "A=a=b", "--", "no-such-program", status=1)
    for wrong in (["A=two"], ["--", "true"], ["two", "--", "true"], ["A=two", "--"]):
        on.ctl("tokens", "run", *wrong, status=2)
    done = on.ctl("tokens", "run", "A=a=b", "B=two", *script, input="piped", status=7)
    assert done.stdout == f"{SECRET} {OTHER} --json\npiped"
    assert "no uses left" in on.ctl("tokens", "run", "A=a=b", "--", "true", status=1).stderr


@pytest.mark.parametrize("script", ["#!/no/such/shell\n", "#!/bin/sh\r\n", "echo no first line\n"])
def test_a_command_that_never_starts_spends_no_use(on, script):
    store(on, "once", SECRET, uses=1)
    (program := on.path / "deploy").write_text(script)
    program.chmod(0o755)
    assert "did not start" in on.ctl("tokens", "run", "A=once", "--", program, status=1).stderr
    assert on.call("tokens_run", variables={"A": "once"}, attempt="a") == {"A": SECRET}
    refunds = [on.call("tokens_run_failed", attempt=name)["refunded"] for name in "baa"]
    assert refunds == [False, True, False]
    assert on.call("tokens_get", key="once")["remaining_uses"] == 1


def test_doctor_checks_the_vault_with_the_daemon_up_or_down(on):
    def check():
        found = [row for row in on.json("doctor", status=None) if row["check"] == "token vault"]
        return found and (found[0]["ok"], found[0]["message"])

    store(on, "key", SECRET)
    folder = on.paths.data / "tokens"
    assert check() == (True, f"Every token opens, with the key in {folder}/vault.key.")
    (folder / "vault.key").chmod(0o644)
    assert check() == (False, f"Other users may read {folder}/vault.key. Give it mode 0600.")
    on.stop()
    (folder / "vault.db").write_bytes(b"junk" * 100)
    assert "damaged" in check()[1]
    (folder / "vault.db").unlink()
    assert "Restore it" in check()[1] and not (folder / "vault.db").exists()
    on.configure({"tokens.enabled": False})
    assert check() == []


def test_each_fault_has_its_own_error_and_heals(on):
    store(on, "key", SECRET)
    folder = on.paths.data / "tokens"
    exported = on.ctl("tokens", "key", "export").stdout

    def refusal():
        codes = set()
        for attempt in (lambda: revealed(on, "key"), lambda: store(on, "key", OTHER)):
            with pytest.raises(Refused) as caught:
                attempt()
            assert "not found" not in str(caught.value)
            assert str(caught.value) in on.call("status")["problems"]
            codes.add(caught.value.code)
        assert claude.start_session(on) == ""
        return codes

    whole = (folder / "vault.db").read_bytes()
    (folder / "vault.db").write_bytes(b"junk" * 100)
    assert refusal() == {"vault_damaged"}
    assert (folder / "vault.db").read_bytes() == b"junk" * 100
    (folder / "vault.key").unlink()
    (folder / "vault.db").write_bytes(whole)
    assert refusal() == {"vault_key_lost"}
    (folder / "vault.key").write_text("something else")
    assert refusal() == {"vault_key_wrong"}
    on.ctl("tokens", "key", "import", input=exported)
    assert revealed(on, "key") == SECRET
    assert on.call("status")["problems"] == []


def test_a_write_that_does_not_fit_loses_nothing(home):
    limit = (60_000, 60_000)
    with_tokens(home).start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
    store(home, "key", SECRET)
    with pytest.raises(Refused, match="free space"):
        store(home, "key", "x" * 60_000)
    assert revealed(home, "key") == SECRET
    store(home, "key", OTHER)
    assert len(home.call("tokens_lineage", key="key")) == 2


def test_without_the_extra_commands_say_how_to_install_it(home):
    hide = (
        "import sys; sys.modules['cryptography'] = None; from skillmemd.app import main; main([])"
    )
    with_tokens(home).start(prefix=(sys.executable, "-c", hide))
    for args in (["list"], ["sync"], ["enable"], ["key", "export"]):
        assert "[tokens]" in home.ctl("tokens", *args, status=1).stderr
    assert claude.start_session(home) == ""
    wait_for(lambda: any("extra" in problem for problem in home.call("status")["problems"]))


def test_a_key_lost_under_a_running_daemon_is_noticed_and_can_be_saved(home):
    store(with_tokens(home).start(), "key", "made-up-value")
    (home.paths.data / "tokens/vault.key").unlink()
    assert "key export" in home.ctl("tokens", "get", "key", status=1).stderr
    assert "key export" in str(home.call("status")["problems"])
    home.ctl("tokens", "key", "import", input=home.ctl("tokens", "key", "export").stdout)
    assert home.call("status")["problems"] == []
    home.stop()
    assert home.start().ctl("tokens", "get", "key", "--reveal").stdout == "made-up-value\n"
