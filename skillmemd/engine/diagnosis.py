"""A rehearsal in plain words: what the hook does, and what stands between a skill and the model."""

import re
from collections.abc import Collection, Iterator

from skillmemd.command_lines import ctl_command
from skillmemd.doctor.check import Check
from skillmemd.engine.rehearsing import Rehearsal
from skillmemd.model import Mention, Skill
from skillmemd.routing.decision import Candidate
from skillmemd.skills.catalog import Catalog

_WORDS_SHOWN = 8
_TAIL_SHOWN = 40


def outcome(seen: Rehearsal) -> str:
    if seen.obstacle:
        return f"No skill is suggested: {seen.obstacle}"
    suggested = _refs(seen.suggested)
    if seen.typed:
        more = f" The hook adds {suggested}, which that calls for." if suggested else ""
        return f"The prompt starts {_refs(seen.typed)} as a command, so nothing is searched.{more}"
    if suggested:
        return f"The hook suggests {suggested}, in {len(seen.reply):,} characters."
    if seen.hearing is None:
        return "The hook stays silent: this is empty, or a program's text and not a request."
    if known := _refs([one.skill for one in seen.candidates if one.verdict == "known"]):
        return f"The hook stays silent: the model already has the description of {known}."
    if any(one.verdict != "withheld" and one.score > 0 for one in seen.candidates):
        return "The hook stays silent: no skill is through its gate."
    return "The hook stays silent: no skill on offer has anything in common with the prompt."


def checks(seen: Rehearsal, skill: Skill, catalog: Catalog, blocks: Collection[str]) -> list[Check]:
    """From the skill's file to the prompt, in the order in which things go wrong."""
    found = {
        "allowed": _allowed(seen, skill, blocks),
        "listed": _listed(seen, skill),
        "name": _name(seen, skill, catalog),
        "description": _description(seen, skill),
        "hook": (not seen.obstacle, seen.obstacle or "Its prompt hook is in place."),
        "match": _match(seen, skill),
    }
    return [Check(check, ok, message) for check, (ok, message) in found.items()]


def _allowed(seen: Rehearsal, skill: Skill, blocks: Collection[str]) -> tuple[bool, str]:
    if skill.key in blocks:
        return False, f"You blocked it. Run `{ctl_command('unblock', skill.ref)}`."
    if not skill.model_invocable:
        return False, (
            f"Only you can start it. Take disable-model-invocation out of {skill.path}, and see "
            "that it has a description."
        )
    agent = seen.view.agent
    if seen.view.standing(skill) == "hidden":
        files = " or ".join(map(str, agent.switch_files()))
        return False, f"You turned it off in {agent.title}. Turn it on in {files}."
    if agent.kept_apart(skill):
        return False, f"Only another of this agent's folders has it. Copy it to {agent.home}."
    if (own := _candidate(seen, skill)) and own.verdict == "withheld":
        return False, (
            "It is turned off in another agent, so skillmem suggests it to none. Turn it on there."
        )
    return True, "Nothing keeps it from the model."


def _listed(seen: Rehearsal, skill: Skill) -> tuple[bool, str]:
    view, agent = seen.view, seen.view.agent
    if skill.key in seen.session.listed:
        return True, f"{agent.title} lists it as {agent.own_name(skill)}."
    standing = view.standing(skill)
    if standing != "foreign" and (fault := agent.rejection(skill, agent.faults_in(skill))):
        return False, f"{agent.title} skips it, because {fault}. Mend {skill.path}."
    if standing == "hidden" or not skill.model_invocable:
        return False, f"{agent.title} does not list it to the model."
    if standing != "foreign" and agent.withholds(skill):
        needs = "a file that its `paths` match is touched" if skill.conditional else "it can run"
        return False, f"{agent.title} lists it only once {needs}. See its front matter."
    told = seen.session.sees_name(skill.key)
    cause = f"{agent.title} does not read its folder" if standing == "foreign" else "It is dormant"
    if told:
        return True, f"{cause}, but skillmem names it at the start, with the way to load it."
    if standing == "foreign":
        cure = f"`{ctl_command('adopt', skill.ref)}` shares it" if skill.user_level else ""
        cure = cure or f"Install it for {agent.title} too"
    else:
        cure = f"`{ctl_command('pin', skill.ref)}` keeps it in view"
    return False, f"{cause}, so the model learns of it only from a suggestion or a search. {cure}."


def _name(seen: Rehearsal, skill: Skill, catalog: Catalog) -> tuple[bool, str]:
    agent, name = seen.view.agent, seen.view.agent.own_name(skill)
    taken = catalog.mentioned(Mention(name=name), agent, seen.session.project)
    if taken and taken.key != skill.key and seen.view.finds(skill) and seen.view.finds(taken):
        return False, (
            f"{agent.title} also calls {taken.path} {name}, and loads only one of the two. "
            "Rename one: its folder, and `name` in its front matter."
        )
    differing = [copy.real for copy in skill.copies if copy.digest != skill.digest]
    if differing and not any(copy.root.layout == "commands" for copy in skill.copies):
        return False, (
            f"{differing[0]} has the same name and other contents. Prompts are matched against "
            f"{skill.path} alone. Make the two the same, or rename one folder."
        )
    return True, "No other skill shadows it."


def _description(seen: Rehearsal, skill: Skill) -> tuple[bool, str]:
    agent, length = seen.view.agent, len(skill.description)
    if "no-description" in agent.faults_in(skill):
        return False, f"It has none. Say in {skill.path} what it does, and when to use it."
    if skill.key in seen.session.described:
        sent, when = skill.description[: agent.longest_description], f"in {agent.title}'s list"
    elif sent := next(_descriptions_in(seen.opening, seen, skill), ""):
        when = "at the start, as a member of the working set"
    elif sent := next(_descriptions_in(seen.reply, seen, skill), ""):
        when = "with the suggestion"
    else:
        pin = ctl_command("pin", skill.ref)
        return True, f"The model gets it only with a suggestion. `{pin}` sends it at every start."
    if len(sent) >= length or (skill.key not in seen.session.described and sent[-1] != "…"):
        return True, f"The model gets all of it {when}."
    cut = f"The model gets {len(sent):,} of its {length:,} characters {when}"
    own, kept, whole = _candidate(seen, skill), _words(sent), _words(skill.description)
    if lost := [word for word in (own.words if own else ()) if word in whole - kept]:
        return False, (
            f'{cut}, up to "{sent[-_TAIL_SHOWN:].lstrip()}". Move the part with '
            f"{_listing(lost)} to the front."
        )
    return True, f"{cut}. None of the prompt's words is cut off."


def _descriptions_in(text: str, seen: Rehearsal, skill: Skill) -> Iterator[str]:
    for line in text.splitlines():
        for name in (seen.view.agent.own_name(skill), skill.ref):
            if line.startswith(start := f"- {name}: "):
                yield line.removeprefix(start).partition(" (to load it, ")[0]


def _match(seen: Rehearsal, skill: Skill) -> tuple[bool, str]:
    own = _candidate(seen, skill)
    if skill.key in (typed.key for typed in seen.typed):
        return True, "The prompt starts it as a command."
    if seen.typed or not (own and seen.hearing):
        return False, outcome(seen._replace(obstacle=""))
    if own.verdict == "named":
        return True, "The prompt names it."
    side = "above" if own.margin >= 0 else "below"
    place = f"It is {abs(own.margin):.2f} {side} the {own.gate} gate"
    if own.verdict == "offered":
        return True, f"{place}."
    if own.verdict == "known":
        return True, f"{place}. The model has its description already, and chooses for itself."
    if own.verdict == "withheld":
        return own.margin >= 0, f"{place}, but may not be suggested."
    allowed = (one for one in seen.candidates if one.verdict != "withheld")
    best = max(allowed, key=lambda one: one.score)
    if best.score > own.score and best.margin >= 0:
        place += (
            f", and {best.skill.ref} wins: {best.score:.2f} against {own.score:.2f}"
            f"{f', on {_listing(best.words)}' if best.words else ''}"
        )
    # It needs numpy, which a daemon with routing off loads only when it is asked something.
    from skillmemd.routing.terms import words_beyond

    heading = f"{skill.name} {skill.description} {skill.triggers}"
    if missing := words_beyond(seen.hearing.request, heading):
        cure = f"Add to its description those of these words that fit: {_listing(missing)}."
    else:
        cure = "Its description has the prompt's words, but they say too little. Ask in more words."
    return False, f'{place}. {cure} Or say "use the {skill.name} skill".'


def _candidate(seen: Rehearsal, skill: Skill) -> Candidate | None:
    return next((one for one in seen.candidates if one.skill.key == skill.key), None)


def _refs(skills: list[Skill]) -> str:
    return ", ".join(skill.ref for skill in skills)


def _listing(words: list[str]) -> str:
    return ", ".join(words[:_WORDS_SHOWN])


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.lower()))
