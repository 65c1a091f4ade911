import shutil
import subprocess
import sys
from pathlib import Path

import pytest

UNSHARE = ["unshare", "--map-root-user", "--pid", "--kill-child", "--mount-proc"]


def test_agent_processes_in_a_pid_namespace(tmp_path):
    """The scan reads the process table, so its tests get one with nobody else's agents in it."""
    if not shutil.which("unshare") or subprocess.run([*UNSHARE, "true"]).returncode:
        pytest.skip("this machine gives no PID namespace")
    tests = Path(__file__).with_name("inside_pid_namespace.py")
    command = [*UNSHARE, sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", tests]
    # A folder of its own, or the inner run could tidy away this one's.
    done = subprocess.run([*command, f"--basetemp={tmp_path}"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
