import keyring
import pytest
from keyring.backends import fail

from skillmemd.tokens.evaluator.evaluate import Evaluator
from skillmemd.tokens.project_tokens import ProjectTokens
from skillmemd.tokens.vault import Vault
from tests.tokens.postgres import running_postgres
from tests.tokens.stand_in import running_stand_in


@pytest.fixture(autouse=True)
def _no_real_keyring():
    keyring.set_keyring(fail.Keyring())


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "tokens"


@pytest.fixture
def tokens(folder):
    return ProjectTokens(Vault(folder), ["shop"], 1000.0)


@pytest.fixture(scope="session")
def scanner_cache(tmp_path_factory):
    """The scanner's compiled rules, which take seconds to make."""
    cache = tmp_path_factory.mktemp("scanner")
    Evaluator(cache)
    return cache


@pytest.fixture(scope="session")
def evaluate(scanner_cache):
    """The findings at or over the default threshold."""
    evaluator = Evaluator(scanner_cache)
    return lambda text, source: [f for f in evaluator.evaluate(text, source) if f.confidence >= 0.6]


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture
def server(postgres):
    with running_stand_in(postgres.new_database()) as stand_in:
        yield stand_in
