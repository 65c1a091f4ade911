"""kill -9 in the middle of vault writes. SKILLMEM_KILLS=500 makes it the long run."""

import os
import threading
from random import Random

import pytest

from tests.support.home import Refused
from tests.tokens.vaults import keys, revealed, store, with_tokens

ROUNDS = int(os.environ.get("SKILLMEM_KILLS", "4"))
KEYS = [f"key{number}" for number in range(6)]


def state_of(home, key):
    """The length of the key's lineage, and its value, or None if that is revoked."""
    try:
        lineage = home.call("tokens_lineage", key=key)
    except Refused as refusal:
        assert refusal.code == "token_not_found", refusal
        return 0, None
    return len(lineage), revealed(home, key) if lineage[-1]["valid"] else None


def next_write(home, chance, key, state):
    """A write, and the state that it leads to."""
    (length, value), roll = state, chance.random()
    if value and roll < 0.2:
        return lambda: home.call("tokens_revoke", key=key), (length, None)
    if length and roll < 0.3:
        return lambda: home.call("tokens_erase", key=key), (0, None)
    # Some values span many pages, so that a kill can fall between them.
    new = chance.randbytes(chance.choice((16, 16, 20_000))).hex()
    return lambda: store(home, key, new), (length + 1, new)


@pytest.mark.timeout(120 + 30 * ROUNDS)
def test_no_acknowledged_write_is_lost_and_none_is_half_done(home):
    chance, states = Random(1), dict.fromkeys(KEYS, (0, None))
    with_tokens(home).start()
    for _ in range(ROUNDS):
        keys(home)
        killer = threading.Timer(chance.uniform(0, 0.15), home.daemon.kill)
        killer.start()
        while True:
            key = chance.choice(KEYS)
            write, after = next_write(home, chance, key, states[key])
            try:
                write()
            except (OSError, ValueError):
                break
            states[key] = after
        killer.join()
        home.daemon.wait()
        home.start()
        found = {name: state_of(home, name) for name in KEYS}
        assert found in (states, states | {key: after})
        states = found
    store(home, "last", "still works")
    assert {path.name for path in (home.paths.data / "tokens").iterdir()} == {
        "vault.db",
        "vault.key",
    }
