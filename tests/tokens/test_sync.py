"""The shipped SQL on real PostgreSQL, and syncing through the stand-in."""

import base64
import hashlib
from contextlib import aclosing
from random import Random

import anyio
import psycopg
import pytest

from skillmemd.errors import NewerFormat
from skillmemd.tokens.errors import InvalidToken, ServerUnreachable, SyncFailed, WrongKey
from skillmemd.tokens.project_tokens import ProjectTokens
from skillmemd.tokens.supabase import Supabase
from skillmemd.tokens.sync import sync
from skillmemd.tokens.syncing import retry_wait
from skillmemd.tokens.vault import Vault, import_key
from skillmemd.tokens.vault_worker import VaultWorker
from tests.support.home import Refused
from tests.support.waiting import wait_for
from tests.tokens.fakes import fake
from tests.tokens.stand_in import ANON_KEY, LEGACY_KEY, SCHEMA, SECRET_KEY, running_stand_in
from tests.tokens.vaults import files_holding, keys, put, revealed, store, with_tokens

SECRET, OTHER = fake("github", 1), fake("github", 2)


class Machine:
    def __init__(self, folder, server, *, key_of=None):
        self.folder, self.server, self.revision = folder, server, 0
        if key_of:
            import_key(folder, key_of.tokens.vault.key.export(), reseal=False)

    @property
    def tokens(self):
        return ProjectTokens(Vault(self.folder), ["git.acme.test/shop"], 1000.0)

    def sync(self, key=SECRET_KEY, *, whole=False):
        async def run():
            async with aclosing(Supabase(self.server.url, key)) as client:
                return await sync(
                    VaultWorker(self.folder), client, after=0 if whole else self.revision
                )

        done = anyio.run(run)
        self.revision = done.revision
        return done.pulled, done.pushed


@pytest.fixture
def desk(tmp_path, server):
    return Machine(tmp_path / "desk", server)


@pytest.fixture
def laptop(tmp_path, server, desk):
    return Machine(tmp_path / "laptop", server, key_of=desk)


def test_the_sql_runs_twice_and_makes_the_four_indexes(server, desk):
    put(desk.tokens, "key", SECRET)
    desk.sync()
    server.sql(SCHEMA)
    assert server.sql("select count(*) from skillmem_tokens") == [(1,)]
    indexes = str(server.sql("select indexdef from pg_indexes where tablename = 'skillmem_tokens'"))
    for part in ("(key_hash)", "(category)", "gin (tag_hashes)", "(parent_token_id)"):
        assert part in indexes


@pytest.mark.parametrize("role", ["anon", "authenticated"])
def test_only_the_secret_keys_role_reaches_a_row(server, desk, role):
    put(desk.tokens, "key", SECRET)
    desk.sync()
    with server.connect() as connection:
        connection.execute(f"set role {role}")
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            connection.execute("select * from skillmem_tokens")
        server.sql(f"grant select on skillmem_tokens to {role}")
        assert connection.execute("select * from skillmem_tokens").fetchall() == []


@pytest.mark.parametrize("key", [SECRET_KEY, LEGACY_KEY], ids=["secret", "legacy"])
def test_a_project_without_default_grants_and_both_kinds_of_key(postgres, tmp_path, key):
    with running_stand_in(postgres.new_database(default_grants=False)) as server:
        desk = Machine(tmp_path, server)
        put(desk.tokens, "key", SECRET)
        assert (desk.sync(key), desk.sync(key)) == ((0, 1), (0, 0))


def test_the_server_learns_no_value_key_or_guessable_hash(server, desk):
    personal = ("+12025550100", "phone:pat", "pat's mobile", "family", "git.acme.test/shop")
    put(desk.tokens, personal[1], personal[0], "phone", binding=personal[2], tags=(personal[3],))
    put(desk.tokens, "erased", SECRET)
    desk.tokens.erase("erased")
    desk.sync()
    sealed = server.sql("select sealed from skillmem_tokens")
    known = "\n".join(
        [*server.requests, *(base64.b64decode(s).decode("latin-1") for (s,) in sealed)]
    )
    for text in (*personal, SECRET):
        digests = (hashlib.new(name, text.encode()).hexdigest() for name in ("sha256", "md5"))
        assert text not in known and not any(digest[:12] in known for digest in digests)
    assert desk.tokens.vault.key.export().split(":")[1] not in known


def test_pages_shorter_than_asked_for_are_not_the_last(server, desk, laptop):
    tokens = desk.tokens
    for number in range(25):
        put(tokens, f"key{number}", str(number), "manifest")
    server.max_rows = 7
    assert (desk.sync(), laptop.sync()) == ((0, 25), (25, 0))
    assert laptop.tokens.index.by_id == tokens.index.by_id


def test_revocation_wins_over_a_later_write_that_never_saw_it(server, desk, laptop):
    put(desk.tokens, "key", SECRET)
    desk.sync(), laptop.sync()
    desk.tokens.revoke("key", by="user")
    put(laptop.tokens, "key", SECRET, binding="edited")
    put(laptop.tokens, "copy", SECRET)
    server.before_write = desk.sync
    laptop.sync()
    assert server.sql("select max(standing) from skillmem_tokens") == [(1,)]
    laptop.sync(), desk.sync()
    for machine in (desk, laptop):
        assert not any(machine.tokens.verify(key, SECRET) for key in ("key", "copy"))


def test_uses_add_up_and_erasure_reaches_every_copy(server, desk, laptop):
    put(desk.tokens, "key", SECRET, max_uses=2)
    desk.sync(), laptop.sync()
    for machine in (desk, laptop):
        machine.tokens.get("key", reveal=True)
        machine.sync()
    with pytest.raises(InvalidToken, match="no uses"):
        laptop.tokens.get("key", reveal=True)
    desk.tokens.erase("key")
    desk.sync(), laptop.sync()
    assert [token.value for token in laptop.tokens.index.by_id.values()] == [""]
    ((token_id, sealed),) = server.sql("select token_id, sealed from skillmem_tokens")
    assert desk.tokens.vault.key.unseal(token_id, base64.b64decode(sealed)).value == ""


def test_machines_that_work_apart_converge(server, desk, laptop):
    chance, revoked = Random(1), set()
    for step in range(80):
        machine, key = chance.choice((desk, laptop)), chance.choice("abc")
        tokens, roll = machine.tokens, chance.random()
        if roll < 0.15:
            machine.sync()
        elif roll < 0.5 or not tokens.resolve(key) or tokens.status(tokens.find(key)) != "active":
            put(tokens, key, fake("github", step))
        elif roll < 0.8:
            tokens.get(key, reveal=True)
        else:
            revoked.add(tokens.revoke(key, by="user").id)
    desk.sync(), laptop.sync(), desk.sync()
    by_id = desk.tokens.index.by_id
    assert by_id == laptop.tokens.index.by_id
    assert desk.tokens.select({}) == laptop.tokens.select({})
    assert revoked == {token.id for token in by_id.values() if token.revocation} != set()


def test_a_machine_with_another_key_changes_nothing(server, desk, tmp_path):
    put(desk.tokens, "key", SECRET)
    desk.sync()
    stranger = Machine(tmp_path / "stranger", server)
    put(stranger.tokens, "key", OTHER)
    before = server.sql("select * from skillmem_tokens")
    with pytest.raises(WrongKey, match="key import"):
        stranger.sync()
    assert server.sql("select * from skillmem_tokens") == before
    assert stranger.tokens.verify("key", OTHER)


def test_a_machine_that_sent_rows_before_it_took_the_others_key(server, desk, tmp_path):
    hasty = Machine(tmp_path / "hasty", server)
    put(hasty.tokens, "one", SECRET)
    put(desk.tokens, "two", OTHER)
    hasty.sync()
    import_key(hasty.folder, desk.tokens.vault.key.export(), reseal=True)
    hasty.sync(whole=True), desk.sync(), hasty.sync()
    for machine in (desk, hasty):
        assert machine.tokens.verify("one", SECRET) and machine.tokens.verify("two", OTHER)


@pytest.mark.parametrize("origin", ["user", "captured"])
def test_revoking_and_then_erasing_still_stops_another_machines_copy(desk, laptop, origin):
    put(desk.tokens, "key", SECRET)
    put(
        ProjectTokens(laptop.tokens.vault, laptop.tokens.projects, 5.0),
        "copy",
        SECRET,
        origin=origin,
    )
    desk.tokens.revoke("key", by="user")
    desk.tokens.erase("key")
    desk.sync(), laptop.sync(), desk.sync()
    assert not desk.tokens.verify("copy", SECRET) and not laptop.tokens.verify("copy", SECRET)
    put(desk.tokens, "copy", SECRET)
    desk.sync(), laptop.sync()
    assert laptop.tokens.verify("copy", SECRET)


@pytest.mark.parametrize(
    ("name", "value"), [("https_proxy", "ftp://a:hunter2@localhost"), ("SSL_CERT_FILE", "/none")]
)
def test_unusable_proxy_or_certificate_settings(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(SyncFailed, match="SSL_CERT_FILE") as refusal:
        Supabase("https://db.acme.test", SECRET_KEY)
    assert "hunter2" not in str(refusal.value)


def test_a_damaged_or_newer_row_is_refused_and_a_lost_one_sent_again(server, desk):
    put(desk.tokens, "key", SECRET)
    desk.sync()
    server.sql("update skillmem_tokens set sealed = 'AAAA' || sealed")
    with pytest.raises(SyncFailed, match="damaged"):
        desk.sync()
    server.sql("update skillmem_tokens set format = 2")
    with pytest.raises(NewerFormat):
        desk.sync()
    server.sql("delete from skillmem_tokens")
    assert desk.sync(whole=True) == (0, 1)


def test_each_refusal_names_its_cause_and_keeps_the_queue(server, desk):
    put(desk.tokens, "key", SECRET)
    for outage in ("hang up", 503, 429):
        server.outage = outage
        with pytest.raises(ServerUnreachable):
            desk.sync()
    for server.outage in (200, 301):
        with pytest.raises(SyncFailed, match="supabase_url"):
            desk.sync()
    server.outage = None
    for key in (ANON_KEY, "sb_secret_wrong", "sb_publishable_any"):
        with pytest.raises(SyncFailed, match="secret key"):
            desk.sync(key)
    server.sql("drop table skillmem_tokens")
    with pytest.raises(SyncFailed, match="tokens sql"):
        desk.sync()
    assert len(desk.tokens.vault.unsent) == 1


@pytest.mark.parametrize("url", ["http://db.acme.test", "acme.test", "https://", "https://[", ""])
def test_an_address_that_is_not_https_is_refused_before_any_request(url):
    with pytest.raises(SyncFailed, match="https://"):
        Supabase(url, SECRET_KEY)


def test_the_wait_doubles_up_to_an_hour():
    assert [retry_wait(failures) for failures in (1, 2, 3, 9, 10**6)] == [15, 30, 60, 3600, 3600]


def test_two_daemons_share_a_vault_and_one_works_offline(make_home, server):
    desk = with_tokens(make_home(), server=server).start()
    laptop = with_tokens(make_home()).start()
    assert desk.ctl("tokens", "sql").stdout == SCHEMA
    assert "supabase_url" in laptop.ctl("tokens", "sync", status=1).stderr
    store(desk, "first", SECRET)
    wait_for(lambda: desk.call("tokens_stats")["unsent"] == 0)

    env = {"SUPABASE_URL": server.url}
    refused = laptop.ctl("tokens", "sync", env=env | {"SUPABASE_KEY": SECRET_KEY}, status=1)
    assert "Wrong key" in refused.stderr
    laptop.ctl("tokens", "key", "import", input=desk.ctl("tokens", "key", "export").stdout)
    done = laptop.json("tokens", "sync", "--save-key", env=env, input=SECRET_KEY)
    assert (done, revealed(laptop, "first")) == ({"pulled": 1, "pushed": 0}, SECRET)

    server.outage = 503
    store(desk, "second", OTHER)
    wait_for(lambda: "unavailable" in str(desk.call("status")["problems"]))
    with pytest.raises(Refused) as caught:
        desk.call("tokens_sync")
    assert caught.value.code == "server_unreachable"
    asked = len(server.requests)
    assert (revealed(desk, "second"), store(desk, "third", "3", "badge")["valid"]) == (OTHER, True)
    desk.kill()
    assert len(server.requests) == asked

    server.outage = None
    laptop.configure({"tokens.supabase_url": server.url, "memory.rescore_interval": "200ms"})
    wait_for(lambda: laptop.call("tokens_stats")["unsent"] == 0)
    desk.start()
    wait_for(lambda: keys(laptop) == ["first", "second", "third"])
    assert desk.call("status")["problems"] == []
    assert files_holding(SECRET_KEY, desk.root) == []
