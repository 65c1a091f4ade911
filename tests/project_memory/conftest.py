import os

import pytest

from tests.project_memory.project import MONOREPO, SHOP, Project


@pytest.fixture(autouse=True)
def _no_wait_for_the_disk(monkeypatch):
    """No test cuts the power. The real daemons still sync."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def shop(home):
    """Not a repository, which would cost each cycle two runs of git."""
    return Project(home, SHOP, git=False).init()


@pytest.fixture
def repository(home):
    return Project(home, SHOP).init()


@pytest.fixture
def mono(home):
    return Project(home, MONOREPO).init()
