"""The skills that an agent would list but for us. Each opening may have to name thousands."""

import sys
from collections.abc import Callable, Iterable

from skillmemd.model import Project, Skill
from skillmemd.routing.wording import Offer
from skillmemd.skills.catalog import Catalog


class LostNames:
    """For one way of offering them, and one catalog's shared skills."""

    def __init__(self, offer: Callable[[Skill], Offer]) -> None:
        self._offer = offer
        #: By key, in the order of their names. Replaced whole, so any thread may ask.
        self._known: dict[str, Offer] = {}

    def among(
        self, keys: frozenset[str], catalog: Catalog, project: Project | None
    ) -> dict[str, Offer]:
        """By key, in the order of their names, those that a model may call there."""
        here = {key for key in catalog.differences(project) if key in keys}
        shared, known = keys - here if here else keys, self._known
        if new := catalog.among(shared.difference(known), None):
            known = self._known = self._with(known, new)
        offers = {key: offer for key, offer in known.items() if key in shared}
        return self._with(offers, catalog.among(here, project)) if here else offers

    def _with(self, offers: dict[str, Offer], skills: Iterable[Skill]) -> dict[str, Offer]:
        made = ((skill.key, self._offer(skill)) for skill in skills if skill.model_invocable)
        # Most share their hint.
        new = [(key, Offer(offer.name, sys.intern(offer.hint))) for key, offer in made]
        return dict(sorted([*offers.items(), *new], key=lambda item: item[1].name))
