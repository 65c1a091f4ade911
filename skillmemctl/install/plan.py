"""What `setup` is about to change, in words. Working that out writes nothing."""

import json
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from skillmemctl.install.dotfiles import repository_notes
from skillmemctl.install.services import Service, service_for
from skillmemctl.install.survey import Key, Survey
from skillmemctl.install.talk import listed, short
from skillmemd.agents.base import Agent
from skillmemd.core.plan import Change, Outcome
from skillmemd.core.wants import Entry
from skillmemd.inject.injector import Injector
from skillmemd.inject.launch import launch_for, wants_capture
from skillmemd.inject.launchers import launchers_current
from skillmemd.inject.manifest import load_manifest
from skillmemd.inject.staying_on import crowded
from skillmemd.inject.views import survey, take_views
from skillmemd.paths import Paths
from skillmemd.routing.download import model_ready
from skillmemd.store.choices import load_choices

NO_SERVICE = "{cause} The daemon runs without a service: after a reboot, run `skillmemctl start`."


class Options(NamedTuple):
    yes: bool
    dry_run: bool
    no_service: bool
    no_model: bool
    observe_only: bool


class Plan:
    def __init__(self, paths: Paths, options: Options) -> None:
        self.paths = paths
        self.options = options
        self.survey = Survey(paths)
        #: The settings files that another machine's skillmem has written to.
        self.foreign = Injector(paths).foreign(self.survey.agents, launch_for(paths))
        self.take_over = False
        self.download = False
        #: What is good to know, and needs no answer.
        self.notes = [*self.survey.warnings, *self.survey.unclaimed_folders()]
        self.notes += repository_notes(paths, self.survey.agents)
        self.service = None if options.no_service else self._service()
        #: The embedding model, if it is still to be downloaded.
        self.model = "" if options.no_model else self._missing_model()

    @property
    def turns_adaptive_on(self) -> bool:
        return not self.options.observe_only and not self.survey.config.memory.adaptive_inject

    def config_changes(self) -> dict[Key, object]:
        """All but turning adaptive injection on, which waits until the history is read."""
        memory = self.survey.config.memory
        changes: dict[Key, object] = {} if memory.enabled else {("memory", "enabled"): True}
        if self.options.observe_only and memory.adaptive_inject:
            changes["memory", "adaptive_inject"] = False
        return changes | self.survey.changes

    def steps(self) -> list[str]:
        """Empty when everything is in place."""
        steps = [*self._wiring_steps(), *self._config_steps()]
        if not launchers_current(self.paths):
            steps.append(f"Put the hook and its launchers in {self._short(self.paths.bin)}.")
        if self.service and not self.service.current():
            manager, file = self.service.manager, self._short(self.service.file)
            steps.append(f"Run the daemon at each login, through {manager}: {file}.")
        if self.take_over:
            steps.append("Take over the entries that skillmem made on another machine.")
        if self.download:
            steps.append(f"Download the embedding model {self.model} from Hugging Face.")
        if self.survey.agents and not self.survey.config.memory.enabled:
            steps.append(
                "Read your agents' history for past uses of skills. Only names, times and "
                "projects are kept, on this machine; never a prompt."
            )
        if self.turns_adaptive_on:
            size = self.survey.config.memory.working_memory_max
            steps.append(
                f"Keep the best {size} skills for each project described. The others stay where "
                "they are, and the model still gets their names and can load them."
            )
            steps += self._switch_steps()
        return steps

    def wiring(self) -> Outcome:
        return Injector(self.paths).wire(
            self.survey.agents,
            launch_for(self.paths),
            capture=wants_capture(self.survey.config),
            dry_run=True,
            take_over=self.take_over,
        )

    def _wiring_steps(self) -> Iterator[str]:
        agents, outcome = self.survey.agents, self.wiring()
        by_file = sorted(outcome.changes, key=lambda change: (change.agent, change.path))
        for (name, path), changes in groupby(by_file, lambda change: (change.agent, change.path)):
            title = agents[name].title if name in agents else name
            yield f"{title}, {self._short(path)}: {_described(list(changes))}."
        for problem in outcome.problems:
            yield f"Skip {self._short(problem.path)}. {problem.message}"

    def _switch_steps(self) -> Iterator[str]:
        """The keys that adaptive injection sets, once the hooks are in place."""
        slots, blocked = (
            self.survey.config.memory.working_memory_max,
            load_choices(self.paths).blocks,
        )
        agents, catalog = survey(self.paths, self.survey.config, Injector(self.paths).placed())
        skills = catalog.offered(None)
        views = take_views(agents, skills, load_manifest(self.paths), launch_for(self.paths))
        for view in views.values():
            agent, found = view.agent, list(filter(view.finds, skills))
            for entry in _each_key(agent.block([s for s in found if s.key in blocked])):
                yield f"{self._where(agent, entry)}: set {_key(entry)} for skills that you blocked."
            if agent.hooks_stopped():
                continue
            when = "" if crowded(view, slots, blocked) else f", once it has over {slots}"
            for entry in agent.shorten_listing() * (not view.own_setting):
                setting = f"{_key(entry)} = {json.dumps(entry.value)}"
                yield f"{self._where(agent, entry)}: set {setting}, to list skills by name{when}."
            for entry in _each_key(agent.hide(found)):
                yield (
                    f"{self._where(agent, entry)}: add skills outside the set to {_key(entry)}. "
                    "A skill that is off loses its slash command; one that you typed lately, or "
                    "that instructions or another skill call for, stays on."
                )

    def _where(self, agent: Agent, entry: Entry) -> str:
        return f"{agent.title}, {self._short(entry.file)}"

    def _config_steps(self) -> Iterator[str]:
        changes = self.config_changes()
        if self.turns_adaptive_on:
            changes["memory", "adaptive_inject"] = True
        if changes:
            keys = listed([f"{'.'.join(key)} = {json.dumps(changes[key])}" for key in changes])
            yield f"Set {keys} in {self._short(self.paths.config)}."

    def _service(self) -> Service | None:
        service = service_for(self.paths)
        if service.available():
            return service
        self.notes.append(NO_SERVICE.format(cause=f"No {service.manager} user session answers."))
        return None

    def _missing_model(self) -> str:
        routing = self.survey.config.routing
        if not routing.enabled or model_ready(self.paths, routing.model):
            return ""
        if not find_spec("onnxruntime"):
            self.notes.append(
                "Skills will be matched to prompts by words alone. `skillmemctl index "
                "--download` says how to add the embedding model."
            )
            return ""
        return routing.model

    def _short(self, path: Path | str) -> str:
        return short(path, self.paths.home)


def _key(entry: Entry) -> str:
    return ".".join(entry.keys)


def _each_key(entries: list[Entry]) -> Iterable[Entry]:
    return {entry.keys: entry for entry in entries}.values()


def _described(changes: list[Change]) -> str:
    """The keys without their values, as in `add hooks (Stop, SessionEnd)`."""
    verbs: dict[str, dict[str, list[str]]] = {}
    for change in changes:
        key = change.detail.partition(" = ")[0].removesuffix("[]") or "this file"
        table, _, inner = key.partition(".")
        names = verbs.setdefault(change.action, {}).setdefault(table, [])
        if inner and inner not in names:
            names.append(inner)
    return "; ".join(
        f"{verb} {listed([_keys(table, names) for table, names in tables.items()])}"
        for verb, tables in verbs.items()
    )


def _keys(table: str, names: list[str]) -> str:
    return f"{table} ({', '.join(names)})" if len(names) > 1 else ".".join((table, *names))
