import os

import pytest

from skillmemd.paths import Paths


@pytest.fixture
def paths(tmp_path):
    return Paths.from_environment({"HOME": str(tmp_path), "SKILLMEM_HOME": str(tmp_path / "own")})


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    """Only a power cut could tell. A daemon with a process of its own still syncs."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
