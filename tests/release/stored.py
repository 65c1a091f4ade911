"""Laying out a data folder that an earlier release wrote."""

import json
import shutil
from pathlib import Path

#: Where the folders were recorded. A fixed place, since settings and the manifest hold paths.
RECORDED_AT = Path("/tmp/skillmem-release")
SETTINGS = '{\n  "theme": "dark"\n}\n'
TOKEN_VALUE = "a-made-up-value"


def lay_out(recorded, root):
    shutil.copytree(recorded, root)
    for link, target in json.loads((root / "links.json").read_text()).items():
        (root / link).parent.mkdir(parents=True, exist_ok=True)
        (root / link).symlink_to(target.replace(str(RECORDED_AT), str(root)))
    # The logs keep their old paths, as after a move to another machine.
    for file in (*root.rglob("*.json"), *root.rglob("config.toml")):
        file.write_text(file.read_text().replace(str(RECORDED_AT), str(root)))
