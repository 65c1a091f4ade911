import shlex
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from skillmemd.errors import MissingExtra

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


def advised(extra):
    return shlex.split(str(MissingExtra(extra)).split("`")[1])


def parsed(lines):
    return {(canonicalize_name(r.name), r.specifier) for r in map(Requirement, lines)}


@pytest.mark.parametrize("extra", ["semantic", "tokens"])
def test_the_advice_installs_the_extra_alone_and_needs_no_clone(extra):
    command = advised(extra)
    assert command[:4] == [sys.executable, "-m", "pip", "install"]
    assert parsed(command[4:]) == parsed(PROJECT["optional-dependencies"][extra])


def test_an_environment_without_pip_is_advised_to_use_uv(monkeypatch):
    monkeypatch.setitem(sys.modules, "pip", None)
    assert advised("tokens")[:5] == ["uv", "pip", "install", "--python", sys.executable]
