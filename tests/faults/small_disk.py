"""A real file system that is quick to fill: a tmpfs in a user and mount namespace of its own."""

import errno
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.home import Home

_HOLD = 'mount -t tmpfs -o size=2m none "$0" && echo mounted && exec cat'


class SmallDisk:
    def __init__(self, holder, folder):
        #: Runs a command where the disk is mounted.
        self.enter = ["nsenter", "--user", "--mount", "--preserve-credentials", f"-t{holder}"]
        self._root = Path(f"/proc/{holder}/root")
        self._filler = self.reach(folder) / "filler"

    def reach(self, path):
        """The way to a path of that namespace from outside it."""
        return self._root / path.relative_to("/")

    def fill(self):
        with self._filler.open("ab", buffering=0) as file, pytest.raises(OSError) as refusal:
            while True:
                file.write(bytes(4096))
        assert refusal.value.errno == errno.ENOSPC

    def free(self):
        self._filler.unlink()


class HomeOnDisk(Home):
    """A home with one folder on the small disk. `paths` leads to what its daemon sees."""

    disk = None

    @property
    def paths(self):
        paths = super().paths
        if self.disk is None:
            return paths
        return paths._replace(data=self.disk.reach(paths.data))

    def start(self):
        return super().start(prefix=self.disk.enter)


@contextmanager
def home_with_small_disk(root, folder):
    """The disk is mounted on `folder`, below the home."""
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("needs unshare and nsenter, to mount a small disk")
    home = HomeOnDisk(root, xdg=True)
    (mount := home.path / folder).mkdir(parents=True)
    command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", _HOLD, mount]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("needs a user namespace that may mount a tmpfs")
        home.disk = SmallDisk(holder.pid, mount)
        try:
            yield home
        finally:
            home.close()
