"""`setup`: show the plan, ask, carry it out, and say what was found."""

from collections.abc import Callable, Iterator

import msgspec

from skillmemctl.client import call
from skillmemctl.install.demo import run_demo
from skillmemctl.install.lifecycle import start_daemon, stop_daemon
from skillmemctl.install.plan import NO_SERVICE, Options, Plan
from skillmemctl.install.services import Service, ServiceError
from skillmemctl.install.summary import print_summary, read_history
from skillmemctl.install.talk import ask, bullets, counted, listed, paragraph, short
from skillmemctl.render.table import say
from skillmemd.config import edit_config
from skillmemd.core.plan import Outcome
from skillmemd.doctor.wiring import overruled_hooks
from skillmemd.errors import SkillmemError
from skillmemd.inject.launch import launch_for
from skillmemd.inject.launchers import install_launchers
from skillmemd.paths import Paths
from skillmemd.routing.download import download_model

#: With fewer known uses than this, the first working set is a guess.
ENOUGH_USES = 20


def run_setup(paths: Paths, options: Options, *, demo_if_no_agent: bool) -> None:
    plan = Plan(paths, options)
    if titles := [agent.title for agent in plan.survey.agents.values()]:
        paragraph(f"Found {listed(titles)}.")
    else:
        paragraph(
            f"No coding agent was found in {paths.home}. Once you have installed one and started "
            "it, run `skillmemctl setup` to connect it."
        )
    say()
    demo = demo_if_no_agent and not titles and not options.dry_run
    # Someone with no agent came to look, and is spared the questions.
    if (options.yes or not demo) and _agree(plan):
        _carry_out(plan)
        if demo:
            say()
    if demo:
        run_demo()


def _agree(plan: Plan) -> bool:
    """Show the plan and settle its open questions. False for a dry run."""
    options = plan.options
    if options.yes:
        _settle(plan, lambda question: True)
    if steps := plan.steps():
        bullets("Setup would:" if options.dry_run else "Setup will:", steps)
    else:
        say("Everything is in place already.")
    for note in plan.notes:
        paragraph(note)
        say()
    if options.dry_run:
        if changes := plan.wiring().changes:
            bullets("Entry by entry:", map(str, changes))
        if not options.yes:
            _settle(plan, _only_mention)
        say("This was a dry run. Nothing was changed.")
        return False
    if not options.yes:
        if steps and not ask("`skillmemctl uninstall` undoes all of it. Go ahead?"):
            raise SkillmemError("Nothing was changed. `skillmemctl demo` is a safe way to try it.")
        _settle(plan, ask)
        say()
    return True


def _settle(plan: Plan, answer: Callable[[str], bool]) -> None:
    """Put each question that needs a consent of its own."""
    if agents := plan.survey.awaiting_approval():
        approved = answer(
            f"May {listed([agent.title for agent in agents])} call skillmem's two read-only "
            "tools, search_skills and load_skill, without asking you each time?"
        )
        for agent in agents:
            plan.survey.set(agent, "approve_mcp", approved)
    if plan.foreign:
        files = listed([short(file, plan.paths.home) for file in plan.foreign])
        plan.take_over = answer(
            f"skillmem on another machine left entries in {files}. Take them over? If not, they "
            "count as yours, and the skills that they turn off stay off."
        )
    if plan.model:
        plan.download = answer(
            f"Download the embedding model {plan.model} from Hugging Face? It runs on this "
            "machine, and finds the right skill for a prompt more often than words alone."
        )


def _only_mention(question: str) -> bool:
    paragraph(f"It would ask: {question}")
    say()
    return False


def _carry_out(plan: Plan) -> None:
    paths = plan.paths
    install_launchers(paths)
    edit_config(paths.config, plan.config_changes())
    if plan.download:
        try:
            download_model(paths, plan.model)
        except SkillmemError as error:
            paragraph(f"{error} Until then, words alone find skills.", colour="yellow")
    if plan.service:
        _start_as_service(plan.service)
    start_daemon(paths)
    call("reload")
    wired = msgspec.convert(call("wire", take_over=plan.take_over), Outcome)
    read_history()
    uses = print_summary()
    say()
    if plan.turns_adaptive_on and (uses >= ENOUGH_USES or _accepts_a_guess(plan, uses)):
        call("set_adaptive", state="on")
    problems = list(dict.fromkeys(_problems(plan, wired)))
    _say_what_is_next(plan, complete=not problems)
    if problems:
        raise SkillmemError(
            "\n".join(["Setup is done, except for this:", *problems])
            + "\nThen run `skillmemctl setup` again."
        )


def _problems(plan: Plan, wired: Outcome) -> Iterator[str]:
    yield from (problem.message for problem in wired.problems)
    failed = {problem.path for problem in wired.problems}
    troubles = call("status")["problems"]
    for agent in plan.survey.agents.values():
        if stopped := agent.hooks_stopped():
            yield f"{agent.title}: {stopped}"
        elif not (failed or agent.hooks_in_place(launch_for(plan.paths))):
            yield f"{agent.title}: {overruled_hooks(wired)}"
        # Its switches may be in another file than its hooks.
        for file in set(map(str, agent.switch_files())) - failed:
            yield from (trouble for trouble in troubles if file in trouble)


def _start_as_service(service: Service) -> None:
    if service.current():
        return
    # A daemon that runs already would keep the service's from starting.
    stop_daemon(service.paths)
    try:
        service.install()
        start_daemon(service.paths)
    except ServiceError as error:
        if service.installed():
            stop_daemon(service.paths)
            service.remove()
        paragraph(NO_SERVICE.format(cause=error), colour="yellow")


def _accepts_a_guess(plan: Plan, uses: int) -> bool:
    paragraph(
        f"With {counted(uses, 'known use')}, the first working set is a guess. "
        "It gets better with each skill that you use."
    )
    accepted = plan.options.yes or not ask(
        "Only observe for now, and leave every skill as it is?", default=False
    )
    say()
    return accepted


def _say_what_is_next(plan: Plan, *, complete: bool) -> None:
    if call("status")["adaptive"]:
        if complete:
            say("skillmem is on. It takes effect in each agent's next session.", colour="green")
        else:
            say("skillmem is on, but not yet for the agents named below.", colour="yellow")
        switch = ("set-adaptive off", "only observe, with every skill visible")
    else:
        say("skillmem is observing, and every skill stays visible.", colour="green")
        switch = ("set-adaptive on", "keep only the working set in view")
    for command, purpose in (
        ("status", "see that each agent's hooks work"),
        ("scores", "see a project's ranking, from inside it"),
        switch,
        ("uninstall", "undo it all"),
    ):
        say(f"  skillmemctl {command:<18}{purpose}")
    if advice := [text for a in plan.survey.agents.values() if (text := a.setup_advice())]:
        say()
        bullets("Left for you to do:", advice)
