"""All views at one moment, kept until a file that they rest on changes."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, field

from skillmemd.errors import SkillmemError
from skillmemd.inject.manifest import Manifest, load_manifest, manifest_path
from skillmemd.inject.views import Agents, View, take_views
from skillmemd.model import Skill
from skillmemd.paths import Paths
from skillmemd.settings.document import read_settings
from skillmemd.stamps import Stamp


class Sight(Struct, frozen=True):
    """The manifest and every agent's view, with what tells whether they are still true."""

    manifest: Manifest = field(default_factory=Manifest)
    views: dict[str, View] = {}
    agents: Agents = {}
    skills: Sequence[Skill] = ()
    files: list[Path] = []
    stamps: list[object] = []

    def is_current(self, agents: Agents, skills: Sequence[Skill]) -> bool:
        same = self.agents is agents and self.skills == skills
        return same and self.stamps == stamps_of(self.files)


def _switch_files(agents: Agents) -> list[Path]:
    return [file for agent in agents.values() for file in agent.switch_files()]


def switches_readable(agents: Agents) -> bool:
    try:
        for file in _switch_files(agents):
            read_settings(file)
    except (SkillmemError, OSError):
        return False
    return True


def take_sight(paths: Paths, agents: Agents, skills: Sequence[Skill]) -> Sight:
    files = [manifest_path(paths), *_switch_files(agents)]
    # Stamped before they are read, so that an edit in between shows as a change.
    stamps = stamps_of(files)
    manifest = load_manifest(paths)
    return Sight(manifest, take_views(agents, skills, manifest), agents, skills, files, stamps)


def stamps_of(files: Sequence[Path]) -> list[object]:
    return [Stamp.of(file) for file in files]
