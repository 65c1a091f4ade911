"""What the vault does with tokens."""

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from skillmemd.errors import BadRequest
from skillmemd.tokens.errors import InvalidToken, UnknownToken
from skillmemd.tokens.kinds import MASK, TYPES
from skillmemd.tokens.record import Revocation, Token, merge
from skillmemd.tokens.search import best_matches
from skillmemd.tokens.shelf import Shelf
from skillmemd.tokens.vault import Vault
from tests.tokens.fakes import fake
from tests.tokens.vaults import put

OLD, NEW = fake("github", 1), fake("github", 2)


def elsewhere(shelf, *projects, now=1000.0):
    return Shelf(shelf.vault, projects, now)


def test_every_type_is_recovered_after_reopening(shelf, folder):
    assert len(TYPES) == 18
    for kind in TYPES:
        put(shelf, kind, f"é\n{kind}", kind)
    reopened = Shelf(Vault(folder), ["shop"], 2000.0)
    assert all(reopened.get(kind, reveal=True).value == f"é\n{kind}" for kind in TYPES)
    masked = {kind for kind in TYPES if reopened.get(kind, reveal=False).value == MASK}
    assert masked == {"api_key", "oauth", "password", "session", "biometric"}


def test_a_token_belongs_to_its_project_unless_global(shelf):
    own = put(shelf, "key", OLD)
    blog = elsewhere(shelf, "blog")
    for name in ("key", own.id):
        with pytest.raises(UnknownToken):
            blog.find(name)
    put(shelf, "key", NEW, everywhere=True)
    assert (shelf.find("key").value, blog.find("key").value) == (OLD, NEW)
    assert [token.value for token in blog.select({})] == [NEW]


def test_a_lineage_survives_its_repository_getting_a_remote(shelf):
    first = put(shelf, "key", OLD)
    pushed = elsewhere(shelf, "git.acme.test/shop", "shop")
    assert put(pushed, "key", NEW).parent == first.id


def test_a_new_value_keeps_the_old_in_the_lineage_even_with_the_clock_set_back(shelf):
    first = put(shelf, "key", OLD)
    second = put(elsewhere(shelf, "shop", now=5.0), "key", NEW, "password")
    assert shelf.lineage("key") == [first, second]
    assert shelf.lineage(first.id) == [first]
    assert (shelf.verify("key", OLD), shelf.verify("key", NEW)) == (False, True)
    assert shelf.select({}) == [second]


def test_storing_the_same_value_again_resets_nothing(shelf):
    first = put(shelf, "key", OLD, max_uses=2, tags=("ci",), scopes=("admin",))
    shelf.get("key", reveal=True)
    again = put(shelf, "key", OLD)
    assert (again.id, again.use_count, again.max_uses, again.tags) == (first.id, 1, 2, ("ci",))
    assert (again.scopes, put(shelf, "key", NEW).scopes) == (("admin",), ("read",))


def test_a_revoked_secret_stays_revoked_under_every_key(shelf):
    blog = elsewhere(shelf, "blog")
    put(shelf, "key", OLD)
    put(blog, "copy", OLD)
    shelf.revoke("key", by="user", reason=f"{OLD} leaked")
    assert not shelf.verify("key", OLD) and not blog.verify("copy", OLD)
    for key, kind in (("key", "api_key"), ("other", "manifest")):
        with pytest.raises(InvalidToken, match="stays revoked"):
            put(shelf, key, OLD, kind)
    assert shelf.select({}) == []
    (listed,) = shelf.select({}, include_revoked=True)
    assert shelf.view(listed).revocation_reason == f"{MASK} leaked"
    put(shelf, "key", NEW)
    assert [shelf.status(token) for token in shelf.lineage("key")] == ["revoked", "active"]


def test_revoking_a_setting_spares_others_with_its_value(shelf):
    put(shelf, "debug", "true", "manifest")
    put(shelf, "colour", "true", "manifest")
    shelf.revoke("debug", by="user")
    assert [token.key for token in shelf.select({})] == ["colour"]


def test_a_revoked_token_does_not_fall_back_to_an_older_or_global_one(shelf):
    put(shelf, "key", fake("github", 3), everywhere=True)
    put(shelf, "key", OLD)
    put(shelf, "key", NEW)
    shelf.revoke("key", by="user")
    with pytest.raises(InvalidToken, match="revoked"):
        shelf.get("key", reveal=True)


def test_revoking_an_unknown_token_is_refused(shelf):
    with pytest.raises(UnknownToken):
        shelf.revoke("urn:token:api_key:0", by="agent")


def test_expiry(shelf):
    put(shelf, "key", OLD, expires_at=2000.0)
    assert elsewhere(shelf, "shop", now=1999.0).verify("key", OLD)
    late = elsewhere(shelf, "shop", now=2000.0)
    assert not late.verify("key", OLD)
    with pytest.raises(InvalidToken, match="expired"):
        late.get("key", reveal=True)


def test_only_handing_out_the_value_is_a_use(shelf, folder):
    put(shelf, "key", OLD, max_uses=2)
    shelf.get("key", reveal=False)
    shelf.verify("key", OLD)
    assert [shelf.get("key", reveal=True).remaining_uses for _ in range(2)] == [1, 0]
    with pytest.raises(InvalidToken, match="no uses left"):
        Shelf(Vault(folder), ["shop"], 1000.0).get("key", reveal=True)


def test_lookup_by_category_type_tag_and_text(shelf):
    put(shelf, "stripe:live", OLD, tags=("Billing",))
    put(shelf, "db", NEW, "password", binding="the billing database")
    put(shelf, "docs", "/srv/handbook", "file_path", tags=("billing",))

    def found(query="", **facets):
        tokens = shelf.select(facets)
        return [token.key for token in (best_matches(query, tokens) if query else tokens)]

    assert found(category="credential") == ["db", "stripe:live"]
    assert found(type="password") == ["db"]
    assert found(tag="billing") == ["docs", "stripe:live"]
    assert found(tag="billing", category="path") == ["docs"]
    assert found("HANDBOOK") == ["docs"]
    assert found("credentials for Stripe") == ["stripe:live"]
    assert found(OLD[:12]) == []


def test_erasing_leaves_no_sealed_copy_either(shelf, folder):
    put(shelf, "key", OLD)
    put(shelf, "key", NEW)
    sealed = [row.sealed for row in shelf.vault.file.rows()]
    assert shelf.erase("key") == 2
    data = b"".join(path.read_bytes() for path in folder.iterdir())
    assert not any(record[100:140] in data for record in sealed)
    assert {(token.key, token.value) for token in Vault(folder).index.by_id.values()} == {("", "")}
    with pytest.raises(InvalidToken, match="erased"):
        put(shelf, "key", NEW, origin="agent")
    assert shelf.lineage(put(shelf, "key", NEW).id)[0].value == NEW


def test_no_other_field_repeats_a_secret(shelf):
    token = put(shelf, "key", OLD, binding=f"a {OLD}", tags=(OLD,), metadata={OLD: [{"x": OLD}]})
    assert OLD.encode() not in msgspec.json.encode(shelf.view(token))
    assert OLD not in repr(token)


@pytest.mark.parametrize(
    "fields",
    [
        {"key": " "},
        {"key": "a\nb"},
        {"key": "\x1b[2J"},
        {"key": "k" * 201},
        {"key": "urn:token:mine"},
        {"key": f"for-{OLD}"},
        {"value": ""},
        {"value": "é" * 40_000},
        {"type": "secret"},
        {"scopes": ("install",)},
        {"metadata": {"notes": "n" * 20_000}},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_a_bad_token_is_refused_without_being_repeated(shelf, fields):
    with pytest.raises(BadRequest) as refusal:
        put(shelf, **{"key": "key", "value": OLD} | fields)
    assert OLD not in str(refusal.value)
    assert shelf.select({}) == []


BASE = Token(id="t", type="api_key", category="credential", key="key", value="value")
living = st.builds(
    lambda **fields: replace(BASE, **fields),
    edition=st.integers(0, 2),
    origin=st.sampled_from(["user", "captured"]),
    binding=st.sampled_from("ab"),
    uses=st.dictionaries(st.sampled_from("xy"), st.integers(1, 3)),
    revocation=st.none() | st.builds(Revocation, st.integers(0, 2), st.sampled_from("uv")),
)
accounts = living | living.map(Token.remains)


@settings(derandomize=True, deadline=None, database=None)
@given(accounts, accounts, accounts)
def test_merging_in_any_order_agrees_and_keeps_a_revocation(a, b, c):
    merged = merge(a, b)
    assert merged == merge(b, a) == merge(merged, a)
    assert merge(merged, c) == merge(a, merge(b, c))
    assert bool(merged.revocation) == bool(a.revocation or b.revocation)
