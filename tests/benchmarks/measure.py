"""What the benchmarks share. Each figure is a ratio or a size, so it holds across machines."""

import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.support.home import BIN, Home

BARE_PYTHON = [sys.executable, "-S", "-I", "-c", "pass"]
IMPORT_CLICK = [sys.executable, "-c", "import click"]
CTL = str(BIN / "skillmemctl")


class Row(NamedTuple):
    work: str
    value: float
    #: The most that is allowed, or the least with `at_least`. None only reports.
    target: float | None
    unit: str = "x"
    at_least: bool = False

    @property
    def met(self):
        if self.target is None:
            return True
        return self.value >= self.target if self.at_least else self.value <= self.target


@contextmanager
def scratch_home(**options):
    with tempfile.TemporaryDirectory(prefix="skillmem-") as root:
        home = Home(root, **options)
        try:
            yield home
        finally:
            home.close()


def runner(command, home, *, input=b"", cwd=None):
    """A function that runs the command once."""
    options = {"env": home.env, "cwd": cwd or home.path, "stdout": subprocess.DEVNULL}
    return lambda: subprocess.run(command, input=input, check=True, **options)


def ratio(work, baseline, *, rounds=40):
    """Median time of `work` over that of `baseline`. They take turns, so noise hits both."""
    times = ([], [])
    for _ in range(rounds + 1):
        for function, taken in zip((work, baseline), times, strict=True):
            started = time.perf_counter()
            function()
            taken.append(time.perf_counter() - started)
    return statistics.median(times[0][1:]) / statistics.median(times[1][1:])


def megabytes(pid):
    return psutil.Process(pid).memory_info().rss / 1e6


def peak_megabytes(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
