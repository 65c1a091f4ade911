import pytest

from tests.inject.scene import Scene


@pytest.fixture
def scene(home):
    return Scene(home)
