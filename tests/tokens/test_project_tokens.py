"""What the vault does with tokens."""

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from skillmemd.errors import BadRequest
from skillmemd.tokens.errors import InvalidToken, UnknownToken
from skillmemd.tokens.kinds import MASK, TYPES
from skillmemd.tokens.project_tokens import ProjectTokens
from skillmemd.tokens.record import Revocation, Token, merge
from skillmemd.tokens.search import best_matches
from skillmemd.tokens.vault import Vault
from tests.tokens.fakes import fake
from tests.tokens.vaults import put

OLD, NEW = fake("github", 1), fake("github", 2)


def elsewhere(tokens, *projects, now=1000.0):
    return ProjectTokens(tokens.vault, projects, now)


def test_every_type_is_recovered_after_reopening(tokens, folder):
    assert len(TYPES) == 18
    for kind in TYPES:
        put(tokens, kind, f"é\n{kind}", kind)
    reopened = ProjectTokens(Vault(folder), ["shop"], 2000.0)
    assert all(reopened.get(kind, reveal=True).value == f"é\n{kind}" for kind in TYPES)
    masked = {kind for kind in TYPES if reopened.get(kind, reveal=False).value == MASK}
    assert masked == {"api_key", "oauth", "password", "session", "biometric"}


def test_a_token_belongs_to_its_project_unless_global(tokens):
    own = put(tokens, "key", OLD)
    blog = elsewhere(tokens, "blog")
    for name in ("key", own.id):
        with pytest.raises(UnknownToken):
            blog.find(name)
    put(tokens, "key", NEW, everywhere=True)
    assert (tokens.find("key").value, blog.find("key").value) == (OLD, NEW)
    assert [token.value for token in blog.select({})] == [NEW]


def test_a_lineage_survives_its_repository_getting_a_remote(tokens):
    first = put(tokens, "key", OLD)
    pushed = elsewhere(tokens, "git.acme.test/shop", "shop")
    assert put(pushed, "key", NEW).parent == first.id


def test_a_new_value_keeps_the_old_in_the_lineage_even_with_the_clock_set_back(tokens):
    first = put(tokens, "key", OLD)
    second = put(elsewhere(tokens, "shop", now=5.0), "key", NEW, "password")
    assert tokens.lineage("key") == [first, second]
    assert tokens.lineage(first.id) == [first]
    assert (tokens.verify("key", OLD), tokens.verify("key", NEW)) == (False, True)
    assert tokens.select({}) == [second]


def test_storing_the_same_value_again_resets_nothing(tokens):
    first = put(tokens, "key", OLD, max_uses=2, tags=("ci",), scopes=("admin",))
    tokens.get("key", reveal=True)
    again = put(tokens, "key", OLD)
    assert (again.id, again.use_count, again.max_uses, again.tags) == (first.id, 1, 2, ("ci",))
    assert (again.scopes, put(tokens, "key", NEW).scopes) == (("admin",), ("read",))


def test_a_revoked_secret_stays_revoked_under_every_key(tokens):
    blog = elsewhere(tokens, "blog")
    put(tokens, "key", OLD)
    put(blog, "copy", OLD)
    tokens.revoke("key", by="user", reason=f"{OLD} leaked")
    assert not tokens.verify("key", OLD) and not blog.verify("copy", OLD)
    for key, kind in (("key", "api_key"), ("other", "manifest")):
        with pytest.raises(InvalidToken, match="stays revoked"):
            put(tokens, key, OLD, kind)
    assert tokens.select({}) == []
    (listed,) = tokens.select({}, include_revoked=True)
    assert tokens.view(listed).revocation_reason == f"{MASK} leaked"
    put(tokens, "key", NEW)
    assert [tokens.status(token) for token in tokens.lineage("key")] == ["revoked", "active"]


def test_revoking_a_setting_spares_others_with_its_value(tokens):
    put(tokens, "debug", "true", "manifest")
    put(tokens, "colour", "true", "manifest")
    tokens.revoke("debug", by="user")
    assert [token.key for token in tokens.select({})] == ["colour"]


def test_a_revoked_token_does_not_fall_back_to_an_older_or_global_one(tokens):
    put(tokens, "key", fake("github", 3), everywhere=True)
    put(tokens, "key", OLD)
    put(tokens, "key", NEW)
    tokens.revoke("key", by="user")
    with pytest.raises(InvalidToken, match="revoked"):
        tokens.get("key", reveal=True)


def test_revoking_an_unknown_token_is_refused(tokens):
    with pytest.raises(UnknownToken):
        tokens.revoke("urn:token:api_key:0", by="agent")


def test_expiry(tokens):
    put(tokens, "key", OLD, expires_at=2000.0)
    assert elsewhere(tokens, "shop", now=1999.0).verify("key", OLD)
    late = elsewhere(tokens, "shop", now=2000.0)
    assert not late.verify("key", OLD)
    with pytest.raises(InvalidToken, match="expired"):
        late.get("key", reveal=True)


def test_only_handing_out_the_value_is_a_use(tokens, folder):
    put(tokens, "key", OLD, max_uses=2)
    tokens.get("key", reveal=False)
    tokens.verify("key", OLD)
    assert [tokens.get("key", reveal=True).remaining_uses for _ in range(2)] == [1, 0]
    with pytest.raises(InvalidToken, match="no uses left"):
        ProjectTokens(Vault(folder), ["shop"], 1000.0).get("key", reveal=True)


def test_lookup_by_category_type_tag_and_text(tokens):
    put(tokens, "stripe:live", OLD, tags=("Billing",))
    put(tokens, "db", NEW, "password", binding="the billing database")
    put(tokens, "docs", "/srv/handbook", "file_path", tags=("billing",))

    def found(query="", **facets):
        found = tokens.select(facets)
        return [token.key for token in (best_matches(query, found) if query else found)]

    assert found(category="credential") == ["db", "stripe:live"]
    assert found(type="password") == ["db"]
    assert found(tag="billing") == ["docs", "stripe:live"]
    assert found(tag="billing", category="path") == ["docs"]
    assert found("HANDBOOK") == ["docs"]
    assert found("credentials for Stripe") == ["stripe:live"]
    assert found(OLD[:12]) == []


def test_erasing_leaves_no_sealed_copy_either(tokens, folder):
    put(tokens, "key", OLD)
    put(tokens, "key", NEW)
    sealed = [row.sealed for row in tokens.vault.file.rows()]
    assert tokens.erase("key") == 2
    data = b"".join(path.read_bytes() for path in folder.iterdir())
    assert not any(record[100:140] in data for record in sealed)
    assert {(token.key, token.value) for token in Vault(folder).index.by_id.values()} == {("", "")}
    with pytest.raises(InvalidToken, match="erased"):
        put(tokens, "key", NEW, origin="agent")
    assert tokens.lineage(put(tokens, "key", NEW).id)[0].value == NEW


def test_no_other_field_repeats_a_secret(tokens):
    token = put(tokens, "key", OLD, binding=f"a {OLD}", tags=(OLD,), metadata={OLD: [{"x": OLD}]})
    assert OLD.encode() not in msgspec.json.encode(tokens.view(token))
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
def test_a_bad_token_is_refused_without_being_repeated(tokens, fields):
    with pytest.raises(BadRequest) as refusal:
        put(tokens, **{"key": "key", "value": OLD} | fields)
    assert OLD not in str(refusal.value)
    assert tokens.select({}) == []


BASE = Token(id="t", type="api_key", category="credential", key="key", value="value")
living = st.builds(
    lambda **fields: replace(BASE, **fields),
    edition=st.integers(0, 2),
    origin=st.sampled_from(["user", "captured"]),
    binding=st.sampled_from("ab"),
    uses=st.dictionaries(st.sampled_from("xy"), st.integers(1, 3)),
    revocation=st.none() | st.builds(Revocation, st.integers(0, 2), st.sampled_from("uv")),
)
accounts = living | living.map(Token.tombstone)


@settings(derandomize=True, deadline=None, database=None)
@given(accounts, accounts, accounts)
def test_merging_in_any_order_agrees_and_keeps_a_revocation(a, b, c):
    merged = merge(a, b)
    assert merged == merge(b, a) == merge(merged, a)
    assert merge(merged, c) == merge(a, merge(b, c))
    assert bool(merged.revocation) == bool(a.revocation or b.revocation)
