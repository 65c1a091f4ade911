"""Where a plugin keeps its skills. Most agents have taken over Claude Code's layout."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from skillmemd.agents.base import SkillsDir, cached_setting
from skillmemd.agents.payloads import SKILL_FILE, as_list, as_table

CLAUDE_MANIFEST = ".claude-plugin/plugin.json"


def manifest_of(folder: Path, names: Sequence[str]) -> Mapping[str, Any]:
    """The first of these files that the plugin has."""
    return next(filter(None, (as_table(cached_setting(folder / name)) for name in names)), {})


def declared_paths(folder: Path, declared: Any) -> list[Path]:
    """What a manifest names by one relative path or a list of them, if inside the plugin."""
    texts = (text for text in as_list(declared) or [declared] if isinstance(text, str))
    paths = (Path(os.path.normpath(folder / text)) for text in texts if "\0" not in text)
    return [path for path in paths if path.is_relative_to(folder)]


def skill_dirs(
    paths: Sequence[Path], plugin: str, switch: str, *, nested: bool = False
) -> list[SkillsDir]:
    """Each of `paths` is either a folder of skills or one skill."""
    return [
        SkillsDir(
            path,
            nested=nested,
            plugin=plugin,
            switch=switch,
            layout="skill" if os.path.isfile(path / SKILL_FILE) else "skills",
        )
        for path in dict.fromkeys(paths)
        if os.path.isdir(path)
    ]


def command_dirs(folder: Path, declared: Any, plugin: str, switch: str) -> list[SkillsDir]:
    """The commands that a manifest declares take the place of the `commands` folder."""
    if isinstance(declared, Mapping):
        declared = [as_table(command).get("source") for command in declared.values()]
    return [
        SkillsDir(path, nested=True, plugin=plugin, switch=switch, layout="commands")
        for path in dict.fromkeys(declared_paths(folder, declared) or [folder / "commands"])
        if os.path.exists(path)
    ]


def plugins_inside(skills_folder: Path, manifests: Sequence[str]) -> Iterator[Path]:
    """The plugins that sit among a folder's skills. Looks into every one of those."""
    try:
        names = sorted(os.listdir(skills_folder))
    except OSError:
        return
    for name in names:
        held = (os.access(f"{skills_folder}/{name}/{file}", os.F_OK) for file in manifests)
        if not name.startswith(".") and any(held):
            yield skills_folder / name
