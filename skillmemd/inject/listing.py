"""What a view comes to in the model's request: which skills it lists, and at what size."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from skillmemd.agents.base import Agent
from skillmemd.inject.views import View, in_library
from skillmemd.model import Skill


def listing_size(agent: Agent, shown: Sequence[Skill], turned_down: Sequence[Skill]) -> int:
    return agent.listing_size([skill for skill in shown if skill.model_invocable], turned_down)


def first_request(agent: Agent, before: View, after: View) -> tuple[set[str], set[str]]:
    """What a session that began between two views has described, and what it can load itself.

    The agent has read its settings by the time that its start hook runs, so only what holds in
    both views is certain.
    """
    was_shown = {skill.key for skill in before.shown}
    linked = {skill.key for skill in before.unplaced} if agent.reloads_links else set()
    certain = [s for s in after.shown if s.key in was_shown or s.key in linked]
    listed = {skill.key for skill in certain if skill.model_invocable}
    at_most = [*before.shown, *(skill for skill in certain if skill.key in linked)]
    over = before.budget is not None and (
        listing_size(agent, at_most, before.turned_down) > before.budget
    )
    described = set(listed) if agent.lists_descriptions and not over else set()
    if agent.dormant_listing == "name":
        listed |= {skill.key for skill in (*before.turned_down, *after.turned_down)}
    found = (*after.shown, *before.turned_down, *after.turned_down)
    withheld = {skill.key for skill in found if agent.withholds(skill)}
    return described - withheld, listed - withheld


class Summary(Struct, frozen=True):
    visible: int = 0
    dormant: int = 0
    #: In characters: now, were the set applied, and were every skill shown.
    listing_size: int = 0
    listing_size_with: int = 0
    listing_size_without: int = 0
    note: str = ""


def summarize(agent: Agent, view: View, members: Collection[str], note: str) -> Summary:
    everything = [*view.shown, *view.turned_down, *view.unplaced]
    kept = [skill for skill in everything if skill.ref in members or not skill.competes]
    rest = [s for s in everything if s.ref not in members and s.competes and not in_library(s)]
    with_set, without = listing_size(agent, kept, rest), listing_size(agent, everything, ())
    # What the agent would have cut by itself is no saving of ours.
    if (longest := agent.longest_listing()) is not None:
        without = min(without, max(longest, with_set))
    return Summary(
        visible=len(view.shown),
        dormant=len(view.turned_down) + len(view.unplaced),
        listing_size=min(listing_size(agent, view.shown, view.turned_down), without),
        listing_size_with=with_set,
        listing_size_without=without,
        note=note,
    )
