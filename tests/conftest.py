import os
from unittest import mock

import pytest

from tests.support.home import Home
from tests.support.in_process import InProcessHome
from tests.support.reference import AGENTS, SHARED, Rig

_INHERITED = ("XDG_", "CLAUDE_", "CODEX_", "GEMINI_", "COPILOT_", "OPENCLAW_", "OPENCODE_", "GIT_")


@pytest.fixture(autouse=True)
def _away_from_the_real_home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path_factory.getbasetemp() / "no-home"))
    for name in list(os.environ):
        if name.startswith((*_INHERITED, "DBUS_", "SUPABASE_", "SKILLMEM_HOME", "NOTIFY_SOCKET")):
            monkeypatch.delenv(name)


@pytest.fixture
def make_home(tmp_path_factory, request, monkeypatch):
    """Makes scratch homes, and ends their daemons afterwards."""
    marked = request.node.get_closest_marker
    kind = InProcessHome if marked("in_process") and not marked("real_daemon") else Home
    if kind is InProcessHome:
        # Only a power cut could tell.
        monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    homes = []

    def make(root=None, **options):
        homes.append(kind(root or tmp_path_factory.mktemp("h"), **options))
        return homes[-1]

    with mock.patch.dict(os.environ):
        yield make
        for home in homes:
            home.stop()
    for home in homes:
        home.close()


@pytest.fixture
def home(make_home):
    """A scratch home whose daemon is not started yet."""
    return make_home()


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the reference data is not beside the checkout (set SKILLMEM_SHARED)")
    return SHARED


@pytest.fixture(scope="session")
def rig(shared):
    if not AGENTS:
        pytest.skip("no real agents are installed (set SKILLMEM_AGENTS, as .ci/run does)")
    return Rig()


def pytest_collection_modifyitems(items):
    for item in items:
        if "rig" in item.fixturenames:
            item.add_marker(pytest.mark.real_agent)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _refuse_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _refuse_skip((yield))


def _refuse_skip(report):
    if report.skipped and os.environ.get("SKILLMEM_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"A skip fails here: {report.longrepr}"
    return report
