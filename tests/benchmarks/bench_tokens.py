"""Control tokens: lookups in a large vault, large tool results, and the evaluator's accuracy."""

import time
from collections.abc import Iterator
from random import Random

import keyring
from keyring.backends import fail

from skillmemd.tokens.draft import Draft
from skillmemd.tokens.evaluator.evaluate import Evaluator
from skillmemd.tokens.project_tokens import ProjectTokens
from skillmemd.tokens.vault import Vault
from tests.benchmarks.measure import Row, megabytes, ratio, scratch_home
from tests.support.reference import SHARED, skill_pool
from tests.tokens.labelled import SETS, read_samples, score
from tests.tokens.vaults import with_tokens

TEN_MEGABYTES = 10_000_000
#: Texts that come close to matching a rule at every position.
AWKWARD = ("a", "password ", "key=", "token: aB3", "/a", "skills/", "sk-", "a://b:", "-u a", "#a ")


def run() -> Iterator[Row]:
    keyring.set_keyring(fail.Keyring())
    yield from _lookups()
    with scratch_home() as home:
        evaluator = Evaluator(home.root)
        yield from _scans(evaluator)
        yield from _accuracy(
            lambda *job: [f for f in evaluator.evaluate(*job) if f.confidence >= 0.6]
        )


def _lookups():
    with scratch_home() as small, scratch_home() as large:
        homes = ((large, 100_000), (small, 100))
        for home, count in homes:
            tokens = ProjectTokens(Vault(with_tokens(home).paths.data / "tokens"), [], time.time())
            drafts = (Draft(key=f"key{n}", value=f"v-{n:09}", type="api_key") for n in range(count))
            tokens.vault.save([tokens.prepare(draft, "") for draft in drafts])
            home.start().call("tokens_get", key="key0")
        for reveal, work in ((False, "Token lookup"), (True, "Token lookup that counts a use")):
            sides = (_getter(home, count, reveal) for home, count in homes)
            yield Row(f"{work}, 100,000 over 100", ratio(*sides, rounds=300), 2)
        yield Row("Daemon with 100,000 tokens", megabytes(large.pid()), None, "MB")


def _getter(home, count, reveal):
    chance = Random(1)
    return lambda: home.call("tokens_get", key=f"key{chance.randrange(count)}", reveal=reveal)


def _scans(evaluator):
    def seconds(piece):
        text, started = piece * (TEN_MEGABYTES // len(piece)), time.process_time()
        evaluator.evaluate(text, "tool_output")
        return time.process_time() - started

    yield Row(
        "Scan of a 10 MB build log", seconds("Compiling shop v0.3.1 (src/lib.rs)\n"), None, "s"
    )
    pieces = (*AWKWARD, *(piece * 2000 + " " for piece in AWKWARD))
    yield Row("Scan of the worst awkward 10 MB text", max(map(seconds, pieces)), None, "s")


def _accuracy(evaluate):
    result = score([sample for name in SETS for sample in read_samples(name)], evaluate)
    yield Row("Credential precision", result.precision, 0.95, "", at_least=True)
    for category in result.labelled:
        least = 0.95 if category == "credential" else 0.8
        yield Row(f"Recall: {category}", result.recall(category), least, "", at_least=True)
    if SHARED.is_dir():
        found = [evaluate(skill["text"], "tool_output") for skill in skill_pool()]
        yielding = sum(any(f.category == "credential" for f in each) for each in found)
        yield Row("Real skills that yield a credential", 100 * yielding / len(found), 1, "%")
