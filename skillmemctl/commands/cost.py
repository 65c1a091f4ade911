"""What skills cost, and getting rid of what is not used."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import click

from skillmemctl.client import call
from skillmemctl.commands.common import absolute_folder, dir_option, here, json_option, show
from skillmemctl.install.talk import ask, counted
from skillmemctl.render.cost import print_cost
from skillmemctl.render.table import say
from skillmemctl.render.wrapped import print_rows, say_wrapped
from skillmemd.text import one_line

Proposal = dict[str, Any]

_HEADINGS = {
    "turn-off": "Turn off these plugins",
    "unlist": "Unlist these subagents, which then cannot be called",
    "name-only": "List these bundled skills by name alone; they still load",
    "trash": "Move these skills to the trash",
}
_UNDO = "`skillmemctl tidy --undo` takes it all back."


@click.command()
@dir_option
@json_option
def cost(folder: str | None, as_json: bool) -> None:
    """Show what skills add to each request, without and with skillmem."""
    show(as_json, call("cost", dir=folder), print_cost)


@click.command()
@click.option(
    "--dir",
    "folder",
    metavar="DIR",
    type=click.Path(),
    callback=lambda ctx, param, typed: typed and absolute_folder(ctx, param, typed),
    help="Only in this folder's project. Default: everywhere.",
)
@click.option("--only", metavar="NAME", multiple=True, help="Just this one. May be repeated.")
@click.option("--trash", is_flag=True, help="Go through your own unused or duplicate skills.")
@click.option("--dry-run", is_flag=True, help="Show the plan and change nothing.")
@click.option("--yes", is_flag=True, help="Take the plan without asking.")
@click.option("--undo", is_flag=True, help="Take back what tidy did.")
@json_option
def tidy(
    folder: str | None,
    only: tuple[str, ...],
    trash: bool,
    dry_run: bool,
    yes: bool,
    undo: bool,
    as_json: bool,
) -> None:
    """Propose turning off unused plugins and subagents, and ask."""
    request = partial(call, "tidy", dir=folder or None, only=only, trash=trash, cwd=here())
    if as_json:
        show(as_json, request(yes=yes, undo=undo, dry_run=dry_run), print)
    elif undo:
        _print_undone(request(undo=True, dry_run=dry_run), dry_run=dry_run)
    elif not (plan := request()):
        _print_nothing(trash=trash)
    else:
        _print_plan(plan)
        if folder:
            say_wrapped("These go into the project's .claude/settings.local.json.")
        if dry_run:
            say("Nothing was changed.")
            return
        chosen = [] if yes else [(one["action"], one["target"]) for one in _agreed(plan)]
        _print_made(request(yes=yes, chosen=chosen) if yes or chosen else [], plan, yes=yes)


def _print_nothing(*, trash: bool) -> None:
    if not call("cost")["agents"]:
        say_wrapped("No coding agent was found in this home folder, so there is nothing to tidy.")
    elif trash:
        say_wrapped("Each of your own skills is in use, called for, or new.")
    else:
        say_wrapped(
            "Nothing to tidy: no plugin, subagent or bundled skill of Claude Code is unused, apart "
            "from those that are new or called for. `skillmemctl tidy --trash` goes through your "
            "own skills."
        )


def _print_plan(plan: Sequence[Proposal]) -> None:
    several = len({one["agent"] for one in plan}) > 1
    for automatic in (True, False):
        for action, heading in _HEADINGS.items():
            if group := [p for p in plan if (p["action"], p["automatic"]) == (action, automatic)]:
                say_wrapped(f"{heading}{'' if automatic else ' (asked one by one)'}:", bold=True)
                _print_group(group, with_agent=several)
                say()
    if taken := [one for one in plan if one["automatic"]]:
        apart = " without those asked one by one" * (len(taken) < len(plan))
        say_wrapped(f"That takes {_size(taken)} off a request{apart}.")


def _print_group(rows: Sequence[Proposal], *, with_agent: bool = False) -> None:
    cells = [
        (one["target"] + f" ({one['agent']})" * with_agent, f"{one['characters']:,}", one["reason"])
        for one in rows
    ]
    print_rows(("NAME", "CHARS", "WHY"), cells, right=("CHARS",))


def _agreed(plan: Sequence[Proposal]) -> list[Proposal]:
    agreed = [one for one in plan if one["automatic"]]
    if agreed and not ask("Go ahead?", default=False):
        agreed = []
    questions = {
        "turn-off": "Turn off {}?",
        "unlist": "Unlist {}?",
        "name-only": "List {} by name alone?",
        "trash": "Move {} to the trash?",
    }
    for one in (one for one in plan if not one["automatic"]):
        if ask(questions[one["action"]].format(one_line(one["target"], 200)), default=False):
            agreed.append(one)
    return agreed


def _print_made(made: Sequence[Proposal], plan: Sequence[Proposal], *, yes: bool) -> None:
    if made:
        say_wrapped(f"Made {counted(len(made), 'change')}: new sessions send {_size(made)} less.")
        say(_UNDO)
    else:
        say("Nothing was changed.")
    if yes and any(not one["automatic"] and one not in made for one in plan):
        say_wrapped("--yes leaves out what is asked one by one. Run tidy without it for those.")


def _print_undone(changes: Sequence[Proposal], *, dry_run: bool) -> None:
    if not changes:
        say("tidy has changed nothing, so there is nothing to take back.")
        return
    say(f"{'Would take' if dry_run else 'Took'} back {counted(len(changes), 'change')}:", bold=True)
    print_rows(("NAME", "NOW"), [(one["target"], one["reason"]) for one in changes])


def _size(proposals: Sequence[Proposal]) -> str:
    return f"about {sum(one['characters'] for one in proposals):,} characters"
