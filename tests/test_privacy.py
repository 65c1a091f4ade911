"""The daemon and its children, traced in a network namespace that leads nowhere."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.routing.library import PROMPTS, Chat, real_model, stock
from tests.support.waiting import wait_for
from tests.tokens.fakes import fake

OFFLINE = ["unshare", "--user", "--map-root-user", "--net"]
_CALLS = (
    "socket,connect,sendto,sendmsg,sendmmsg,/^(open|creat|mkdir|mknod|rename|(sym|un)?link|rmdir)"
)
#: A quoted path, after the folder that it is relative to.
_PATH = re.compile(r'(?:<([^>]*)>, )?"([^"]*)"')


def written(line):
    """The paths that one traced call makes, changes or removes."""
    call = re.match(r"\d+ +(open|creat|mk|rename|symlink|link|unlink|rmdir)", line)
    if not call or (call[1] == "open" and not re.search("O_WRONLY|O_RDWR|O_CREAT", line)):
        return []
    paths = [Path(folder, name) for folder, name in _PATH.findall(line)]
    return paths[-1:] if "link" in call[1] else paths


def test_with_every_feature_on_nothing_connects_or_writes_elsewhere(home):
    trace = home.root / "trace"
    tracing = [*OFFLINE, "strace", "-fqy", "--seccomp-bpf", "-o", str(trace), f"-etrace={_CALLS}"]
    if not all(map(shutil.which, ("unshare", "strace"))):
        pytest.skip("needs unshare and strace")
    if subprocess.run([*tracing, "true"], capture_output=True).returncode:
        pytest.skip("cannot trace a program in a network namespace here")
    features = ("memory.adaptive_inject", "tokens.enabled", "tokens.auto_persist_enabled")
    home.configure({"routing.model": real_model(), **dict.fromkeys(features, True)})
    stock(home, ".claude/skills")
    shop = home.add_project("shop", {"go.mod": "module shop\n"})
    home.env["PYTHONDONTWRITEBYTECODE"] = "1"

    home.start(prefix=tracing).call("memory_init", dir=shop)
    assert home.call("index", wait=True)["embedded"]
    chat = Chat(home, cwd=shop)
    chat.start()
    chat.say(f"{PROMPTS['pdf-forms']} with the key {fake('anthropic', 1)}")
    wait_for(lambda: home.call("tokens_list", dir=shop), timeout=120)
    home.call("load_skill", name="pdf-forms", dir=shop)
    home.call("memory_cycle", dir=shop, summary="Merged the forms.")
    home.call("consolidate")
    home.call("stop")
    home.daemon.wait(60)

    lines = trace.read_text().splitlines()
    assert [line for line in lines if "AF_INET" in line or " connect(" in line] == []
    paths = {path for line in lines for path in written(line)}
    assert home.paths.memory / "events.jsonl" in paths
    ours = (home.paths.data, home.path / ".claude", shop / ".memory", "/dev/null")
    # A file is replaced through a temporary one beside it.
    elsewhere = [path for path in paths if not any(map(path.is_relative_to, ours))]
    assert [path for path in elsewhere if ".claude.json" not in path.name] == []
