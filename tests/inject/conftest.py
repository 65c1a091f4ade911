import pytest

from tests.inject.live import Live
from tests.inject.scene import Scene


@pytest.fixture
def scene(home):
    return Scene(home)


@pytest.fixture
def live(scene):
    return lambda into=".claude/skills", **config: Live(
        scene, into, {key.replace("__", "."): value for key, value in config.items()}
    )
