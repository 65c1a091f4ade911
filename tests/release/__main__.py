"""`python -m tests.release` records this version's interface and a data folder, for later ones.

The interface only grows. A data folder that exists is never written again.
"""

import json
import os
import shutil
import time
from pathlib import Path

from skillmemd import __version__
from skillmemd.model import utc
from tests.benchmarks.measure import scratch_home
from tests.release.stored import RECORDED_AT, SETTINGS, TOKEN_VALUE
from tests.release.surface import describe, furnish
from tests.support.home import Home

HERE = Path(__file__).parent


def record_interface():
    file = HERE / "interface.txt"
    promised = set(file.read_text().splitlines()) if file.exists() else set()
    with scratch_home() as home:
        file.write_text("".join(line + "\n" for line in sorted(promised | describe(home))))


def record_data(target):
    RECORDED_AT.mkdir()
    home = Home(RECORDED_AT)
    try:
        _live_a_little(home)
        home.stop()
        links = {}
        for path in sorted(RECORDED_AT.rglob("*")):
            relative = path.relative_to(RECORDED_AT)
            if {".git", "bin", "cache"} & set(relative.parts) or path.suffix in (".log", ".lock"):
                continue
            if path.is_symlink():
                links[str(relative)] = os.readlink(path)
            elif path.is_file():
                (target / relative).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, target / relative)
        (target / "links.json").write_text(json.dumps(links, indent=2) + "\n")
    finally:
        home.stop()
        shutil.rmtree(RECORDED_AT)


def _live_a_little(home):
    (home.path / ".claude").mkdir()
    (home.path / ".claude/settings.json").write_text(SETTINGS)
    home.paths.memory.mkdir()
    old = {"id": "old", "skill_ref": "review", "agent": "codex", "kind": "invoke"}
    old["timestamp"] = utc(time.time() - 200 * 86_400).isoformat()
    (home.paths.memory / "events.jsonl").write_text(json.dumps(old) + "\n")
    project = furnish(home)
    for call in (
        "emit review --agent claude",
        "pin review",
        "block notes",
        "pin deploy --dir .",
        "sync ../carried",
        "adopt review",
        "consolidate",
        "disable",
        "enable",
        "tokens store shop-key --type api_key",
        "memory init",
        "memory cycle --summary Chose-PostgreSQL",
    ):
        home.ctl(*call.split(), cwd=project, input=TOKEN_VALUE)


record_interface()
if not (folder := HERE / "data" / __version__).exists():
    record_data(folder)
