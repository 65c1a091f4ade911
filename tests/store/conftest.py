import pytest

from skillmemd.paths import Paths


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def paths(tmp_path):
    return Paths.from_environment({"HOME": str(tmp_path), "SKILLMEM_HOME": str(tmp_path / "own")})
