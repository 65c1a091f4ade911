"""What `tidy` proposes, from what is installed, used and called for. It reads files."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from skillmemd.agents.extras import Plugin, Subagent
from skillmemd.core.entries import Claim
from skillmemd.core.wants import Entry
from skillmemd.durations import DAY, spoken
from skillmemd.engine.costs import Brought
from skillmemd.engine.listing_sizes import Listing
from skillmemd.inject.manifest import Tidied
from skillmemd.inject.tidying import trashing
from skillmemd.model import Project, Skill
from skillmemd.skills.callers import Mentions, mentions_in, mentions_in_file
from skillmemd.skills.catalog import Catalog
from skillmemd.skills.instructions import instruction_texts, preloads_of, project_preloads
from skillmemd.skills.references import names_in

UNUSED_FOR = 30 * DAY

Action = Literal["turn-off", "unlist", "name-only", "trash"]


class Proposal(Struct, frozen=True):
    action: str
    target: str
    #: What it takes off a request, once those before it in the plan are made.
    characters: int
    reason: str
    agent: str = ""
    #: Whether `--yes` takes it. Any other needs an answer of its own.
    automatic: bool = True


class Step(NamedTuple):
    proposal: Proposal
    change: Tidied


class Evidence(NamedTuple):
    """Times are of the last use that counts: with a project, the last one there."""

    now: float
    setup_at: float
    #: By `Skill.key`.
    first_seen: Mapping[str, float]
    used_at: Mapping[str, float]
    pinned: Collection[str]
    #: By agent, then by its own name for a subagent, or for a skill that is not in the catalog.
    subagents_called_at: Mapping[str, Mapping[str, float]]
    others_used_at: Mapping[str, Mapping[str, float]]
    #: By agent, why a lack of uses proves nothing there.
    doubts: Mapping[str, str]

    def is_recent(self, at: float) -> bool:
        return self.now - at < UNUSED_FOR

    def is_new(self, installed_at: float) -> bool:
        return installed_at > self.setup_at and self.is_recent(installed_at)


class _Needs(NamedTuple):
    #: The keys of the skills that something calls for.
    skills: set[str]
    marked: set[str]
    loose: set[str]


@dataclass
class Planner:
    _catalog: Catalog
    _project: Project | None
    #: The projects whose instructions have a say.
    _projects: Sequence[Project | None]
    _listings: Mapping[str, Listing]
    _brought: Mapping[str, Brought]
    _evidence: Evidence

    def __post_init__(self) -> None:
        self._by_switch: dict[str, list[Skill]] = defaultdict(list)
        for skill in self._catalog.offered(self._project):
            for switch in {copy.root.switch for copy in skill.copies} - {""}:
                self._by_switch[switch].append(skill)
        #: By agent and switch, when each plugin that may go was last used.
        self._going = {
            (agent, plugin.switch): last
            for agent, own in self._brought.items()
            for plugin in own.plugins
            if not self._evidence.is_recent(last := self._last_use(agent, plugin))
            and not self._evidence.is_new(self._installed_at(plugin))
            and not any(
                skill.key in self._evidence.pinned for skill in self._by_switch[plugin.switch]
            )
        }
        # A plugin that is spared may call for another in its turn.
        while True:
            self._needs = self._called_for()
            if not (spared := [key for key in self._going if self._is_needed(*key)]):
                break
            for key in spared:
                del self._going[key]

    def settings(self) -> list[Step]:
        """Plugins, subagents and bundled skills. Those that `--yes` takes come first."""
        steps = [step for agent in self._brought for step in self._steps_in(agent)]
        return sorted(steps, key=lambda step: not step.proposal.automatic)

    def called_for(self) -> set[str]:
        """The keys of the skills that something needs, even a subagent that is never called."""
        catalog, keys = self._catalog, set(self._needs.skills)
        for agent, own in self._brought.items():
            for one in (s for s in own.subagents if (agent, s.switch) in self._going):
                keys.update(s.key for s in catalog.named_by(preloads_of(one.path), self._project))
        return keys

    def trash(self, folder: Path) -> list[Step]:
        """The user's own skills that are unused, or that another skill doubles."""
        evidence, offered = self._evidence, self._catalog.offered(None)
        going = {skill.key for _, switch in self._going for skill in self._by_switch[switch]}
        twins = defaultdict(list)
        for skill in offered:
            if skill.key not in going and skill.model_invocable and len(skill.description) > 40:
                twins[" ".join(skill.description.lower().split())].append(skill)
        listings = sorted(self._listings.values(), key=lambda listing: -listing.past.sessions)
        holding = _holding_others(self._catalog)
        steps = []
        for skill in offered:
            last = evidence.used_at.get(skill.key, 0)
            if (
                skill.origin != "agent"
                or skill.is_command
                or skill.key in holding
                or skill.key in self._needs.skills
                or skill.key in evidence.pinned
                or evidence.is_new(evidence.first_seen.get(skill.key, evidence.now))
            ):
                continue
            alike = twins.get(" ".join(skill.description.lower().split()), ())
            best = max(alike, key=lambda s: (evidence.used_at.get(s.key, 0), s.key), default=skill)
            if best is not skill and best.agents >= skill.agents:
                reason = f"duplicate of {best.ref}"
            elif evidence.is_recent(last):
                continue
            else:
                reason = self._idle(last)
            listing = next((one for one in listings if skill.key in one.entries), None)
            size = listing.saving([skill.key]) if listing else 0
            moves, links = trashing(skill, folder)
            change = Tidied("trash", skill.ref, size, skills=[skill.ref], moves=moves, links=links)
            steps.append(Step(Proposal("trash", skill.ref, size, reason, automatic=False), change))
        return sorted(steps, key=lambda step: -step.proposal.characters)

    def _steps_in(self, agent: str) -> Iterator[Step]:
        own, listing, project = self._brought[agent], self._listings[agent], self._project
        extras, evidence = listing.agent.extras, self._evidence
        gone: list[str] = []
        cut = saved = 0

        def turning_off(plugin: Plugin) -> Iterator[Step]:
            nonlocal saved
            skills, subagents = self._by_switch[plugin.switch], self._subagents(agent, plugin)
            if (skills or subagents) and (entry := extras.turning_off(plugin, project)):
                gone.extend(skill.key for skill in skills)
                before, saved = saved, listing.saving(gone, cut)
                size = saved - before + sum(subagent.characters for subagent in subagents)
                reason = self._idle(self._going[agent, plugin.switch])
                doubt = f"it also brings {' and '.join(plugin.brings)}" if plugin.brings else ""
                step = self._step("turn-off", plugin.name, size, reason, agent, entry, doubt)
                step.change.skills = [skill.ref for skill in skills]
                yield step

        going = [plugin for plugin in own.plugins if (agent, plugin.switch) in self._going]
        for plugin in (plugin for plugin in going if not plugin.brings):
            yield from turning_off(plugin)

        plugins = {plugin.switch: plugin for plugin in own.plugins}
        for subagent in sorted(own.subagents, key=lambda subagent: -subagent.characters):
            last, owner = self._called_at(agent, subagent), plugins.get(subagent.switch)
            # A plugin's hooks or server may call for its subagents, where we cannot see.
            if owner and (owner.brings or (agent, owner.switch) in self._going):
                continue
            if (
                not evidence.is_recent(last)
                and not evidence.is_new(self._installed_at(owner) if owner else subagent.changed_at)
                and self._needs.loose.isdisjoint(_spellings(subagent))
                and (entry := extras.unlisting(subagent, project))
            ):
                reason = self._idle(last)
                yield self._step("unlist", subagent.name, subagent.characters, reason, agent, entry)

        for name, size in sorted(own.bundled.items(), key=lambda item: -item[1]):
            spare = name in evidence.others_used_at[agent] or name.lower() in self._needs.marked
            description = size - len(f"- {name}\n")
            if description > 0 and not spare and (entry := extras.naming_only(name, project)):
                cut += description
                before, saved = saved, listing.saving(gone, cut)
                yield self._step("name-only", name, saved - before, "never used", agent, entry)

        for plugin in (plugin for plugin in going if plugin.brings):
            yield from turning_off(plugin)

    def _step(
        self,
        action: Action,
        target: str,
        size: int,
        reason: str,
        agent: str,
        entry: Entry,
        doubt: str = "",
    ) -> Step:
        doubt = ", and ".join(filter(None, (doubt, self._evidence.doubts[agent])))
        reason = f"{reason}, but {doubt}" if doubt else reason
        root = self._project.root if self._project else ""
        claim = Claim.of(entry, agent, "tidying")
        change = Tidied(action, target, size, agent, root, file=str(entry.file), entry=claim)
        return Step(Proposal(action, target, size, reason, agent, not doubt), change)

    def _idle(self, last: float) -> str:
        where = " here" if self._project else ""
        since = self._evidence.now - last
        return f"unused{where} for {spoken(since)}" if last else f"no known use{where}"

    def _subagents(self, agent: str, plugin: Plugin) -> list[Subagent]:
        return [one for one in self._brought[agent].subagents if one.switch == plugin.switch]

    def _called_at(self, agent: str, subagent: Subagent) -> float:
        called = self._evidence.subagents_called_at[agent]
        return max(called.get(name, 0) for name in (subagent.name, subagent.name.split(":")[-1]))

    def _last_use(self, agent: str, plugin: Plugin) -> float:
        evidence = self._evidence
        # By prefix, so that one that is unlisted or that the plugin no longer has counts too.
        calls = (
            *evidence.subagents_called_at[agent].items(),
            *evidence.others_used_at[agent].items(),
        )
        times = [at for name, at in calls if name.startswith(f"{plugin.name}:")]
        times += (evidence.used_at.get(skill.key, 0) for skill in self._by_switch[plugin.switch])
        return max(times, default=0)

    def _installed_at(self, plugin: Plugin) -> float:
        # A project's skills are first seen when the project is, however old they are.
        skills = (s for s in self._by_switch[plugin.switch] if not s.copies[0].root.local)
        seen = (self._evidence.first_seen.get(skill.key, self._evidence.now) for skill in skills)
        return max(plugin.installed_at, min(seen, default=0))

    def _is_needed(self, agent: str, switch: str) -> bool:
        plugins = self._brought[agent].plugins
        plugin = next(one for one in plugins if one.switch == switch)
        names = [name for one in self._subagents(agent, plugin) for name in _spellings(one)]
        return (
            any(skill.key in self._needs.skills for skill in self._by_switch[switch])
            or not self._needs.marked.isdisjoint((plugin.name.lower(), *names))
            or any(plugin.name in p.needs and (agent, p.switch) not in self._going for p in plugins)
        )

    def _called_for(self) -> _Needs:
        """What instructions, used skills and subagents that stay call for, and so on in turn."""
        catalog, evidence, project = self._catalog, self._evidence, self._project
        names = frozenset(
            name.lower()
            for own in self._brought.values()
            for name in (
                *own.bundled,
                *(plugin.name for plugin in own.plugins),
                *(name for subagent in own.subagents for name in _spellings(subagent)),
            )
        )
        needs = _Needs(set(), set(), set())
        going = {skill.key for _, switch in self._going for skill in self._by_switch[switch]}
        keys = (key for key in (*evidence.used_at, *evidence.pinned) if key not in going)
        callers = {key: catalog.skills[key] for key in keys if key in catalog.skills}
        waiting = list(callers.values())

        def note(skills: Sequence[Skill], mentions: Mentions) -> None:
            needs.marked.update(mentions.marked)
            needs.loose.update(mentions.loose)
            for skill in skills:
                needs.skills.add(skill.key)
                if callers.setdefault(skill.key, skill) is skill and skill.key not in read:
                    waiting.append(skill)

        read: set[str] = set()
        texts = {
            text: place
            for listing in self._listings.values()
            for place in self._projects
            for _, text in instruction_texts(listing.agent, place)
        }
        for text, place in texts.items():
            note(catalog.named_by(names_in(text), place), mentions_in(text, names))
        for place in filter(None, self._projects):
            for listing in self._listings.values():
                note(catalog.named_by(project_preloads(listing.agent, place), place), Mentions())
        for agent, own in self._brought.items():
            for one in (s for s in own.subagents if (agent, s.switch) not in self._going):
                used = self._called_at(agent, one)
                said = mentions_in_file(one.path, one.changed_at, names) if used else Mentions()
                note(catalog.named_by(preloads_of(one.path), project), said)
        for skill in waiting:
            if skill.key not in read:
                read.add(skill.key)
                said = mentions_in_file(skill.path, skill.digest, names) if names else Mentions()
                note(catalog.calls_for(skill, project), said)
        return needs


def _spellings(subagent: Subagent) -> tuple[str, str]:
    return subagent.name.lower(), subagent.name.lower().rpartition(":")[2]


def _holding_others(catalog: Catalog) -> set[str]:
    """The keys of the skills whose folder holds another skill's file, which would go with it."""
    copies = [(skill.key, copy) for skill in catalog.skills.values() for copy in skill.copies]
    owners = defaultdict(set)
    for key, copy in copies:
        owners[os.path.dirname(copy.real)].add(key)
    holding = set()
    for key, copy in copies:
        folder = copy.real
        while folder != (folder := os.path.dirname(folder)):
            holding |= owners.get(folder, set()) - {key}
    return holding
