import pytest

from tests.notebook.project import MONOREPO, SHOP, Project


@pytest.fixture
def shop(home):
    return Project(home, SHOP).init()


@pytest.fixture
def mono(home):
    return Project(home, MONOREPO).init()
