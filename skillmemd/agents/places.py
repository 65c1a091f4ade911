"""Where an agent lives. One program may have several folders, such as work's and the user's own."""

import os
import shlex
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from skillmemd.config import AgentConfig
from skillmemd.paths import expand


class Place:
    #: A further folder of one program goes by `program@label`, as in `claude@work`.
    name: str = ""
    title: str = ""
    #: The agent's folder, below the user's home.
    folder: str = ""
    #: The environment variable that moves that folder, and those that hold other paths of its.
    home_variable: str = ""
    path_variables: tuple[str, ...] = ()

    def __init__(self, user_home: Path, config: AgentConfig, name: str = "") -> None:
        self.user_home = user_home
        self.config = config
        #: The name that all of its folders have in the history.
        self.program = self.name or name
        self.name = name or self.name
        #: The program's folders, this one included.
        self.family: Sequence[Any] = (self,)
        if self.name != self.program:
            self.title = f"{self.title} ({name.partition('@')[2]})"

    @classmethod
    def located_by(cls, environ: Mapping[str, str]) -> AgentConfig:
        """The keys that say where a program started with this environment lives."""
        # The daemon runs in another folder, so a relative value would mean something else there.
        paths = {
            name: value if value.startswith("~") else os.path.abspath(value)
            for name in (cls.home_variable, *cls.path_variables)
            if (value := environ.get(name, "").strip())
            # The XDG specification says to ignore a relative path.
            and (os.path.isabs(value) or not name.startswith("XDG_"))
        }
        return AgentConfig(home=paths.pop(cls.home_variable, ""), variables=paths)

    @property
    def home(self) -> Path:
        if self.config.home:
            return expand(self.config.home, self.user_home)
        return self.user_home / self.folder

    def shell_line(self, command: Sequence[str]) -> str:
        """One of the program's commands, for this folder of it."""
        moved = self.config.home and self.home_variable
        where = f"{moved}={shlex.quote(str(expand(self.config.home, self.user_home)))} "
        return where * bool(moved) + shlex.join(command)

    def path_in(self, variable: str) -> Path | None:
        """What one of `path_variables` held at `setup`."""
        value = self.config.variables.get(variable)
        return expand(value, self.user_home) if value else None

    @cached_property
    def telltale_folders(self) -> tuple[str, ...]:
        """Any of these shows that it is installed. An idle daemon looks at them all day."""
        return (str(self.home),)

    def present(self) -> bool:
        return any(map(os.path.isdir, self.telltale_folders))

    def is_same_as(self, other: Self) -> bool:
        return os.path.realpath(self.home) == os.path.realpath(other.home)

    def look_alikes(self) -> list[Path]:
        """The folders beside its usual one that are named as a second one would be."""
        if not self.home_variable:
            return []
        found = self.user_home.glob(f"{self.folder}[-_]*")
        return sorted(path for path in found if (path / "skills").is_dir())

    def file(self, relative: str) -> Path:
        """A file in its folder. One that folders share through links has one path for them all."""
        return self._keeper(relative).home / relative

    def name_in(self, relative: str) -> str:
        """The name that our hooks in this file give. Two names there would run each hook twice."""
        return self._keeper(relative).name

    def _keeper(self, relative: str) -> Self:
        other: Self
        for other in self.family:
            if other is self:
                break
            same = os.path.realpath(other.home / relative) == os.path.realpath(self.home / relative)
            if same and other.config.enabled:
                return other
        return self

    def keeper_of(self, transcript: str) -> Self:
        """Which folder a hook call comes from: a shared file's hooks cannot say."""
        if len(self.family) == 1:
            return self
        path = Path(transcript)
        inside = (one for one in (self, *self.family) if path.is_relative_to(one.home))
        return max(inside, key=lambda one: len(one.home.parts), default=self)
