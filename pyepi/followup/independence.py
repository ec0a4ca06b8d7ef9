"""Each finding's test again, with the other findings in the model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyepi.inference import terms
from pyepi.inference.refit import Refitter
from pyepi.inference.set_models import SetModels
from pyepi.inference.terms import Term
from pyepi.inference.verdict import Group, Verdict
from pyepi.journal import Arrays, remembered

# The other findings add at most this many columns × samples, within these limits on the columns.
GIVEN_VALUES, GIVEN_COLUMNS = 8_000_000, (32, 200)
SAMPLES_PER_COLUMN = 5  # at least


def given_others(
    refitter: Refitter, lead: Verdict, models: SetModels, findings: Sequence[Group]
) -> tuple[float, int]:
    """ln p of a finding's own test, and how many of the other `findings` it allows for.

    `models` are those of its interaction test, which hold every main effect of the background.
    Where there is no room for all the others, those at its own loci come first, and then the best.
    """

    def test() -> Arrays:
        return [np.array(_tested(refitter, lead, models, findings))]

    which = lead.members, lead.evidence, lead.product, lead.has_simple_joint, lead.conditioned_on
    [(log_p, count)] = remembered(test, "given others", refitter.background, which, findings)
    return float(log_p), int(count)


def _tested(
    refitter: Refitter, lead: Verdict, models: SetModels, findings: Sequence[Group]
) -> tuple[float, int]:
    background, members = refitter.background, lead.members
    linkage = background.linkage
    shared = {other: linkage.shared(members, other) for other in findings if other != members}
    # A larger finding at the same loci has this one among its terms, and would leave it nothing.
    others = [o for o in shared if len(o) <= len(members) or shared[o] < len(members)]
    if not others:
        return math.nan, 0
    held = background.effects
    if not lead.rests_on_interaction:  # its own main effects, and their proxies, are under test
        own = [term for term in held if linkage.shared(term.members, members)]
        held = [term for term in held if term not in own]
        models = replace(models, model=background.model.without(own), own=())
    in_background = {term.members for term in held}
    wanting = sorted((o for o in others if o not in in_background), key=lambda o: -shared[o])
    added = _terms_that_fit(refitter, wanting)
    models = replace(models, own=(*models.own, *added))
    if lead.rests_on_interaction:
        log_p = refitter.interaction(members, models, lead.product).log_p
    else:
        log_p = refitter.joint(lead, models).log_p
    return log_p, len(others) - len(wanting) + len(added)


def _terms_that_fit(refitter: Refitter, findings: Sequence[Group]) -> list[Term]:
    data, found = refitter.data, []
    room = int(np.clip(GIVEN_VALUES // data.n_samples, *GIVEN_COLUMNS))
    room = min(room, refitter.background.model.likelihood.informative // SAMPLES_PER_COLUMN)
    for members in findings:
        if math.prod(data.n_levels[list(members)].tolist()) - 1 <= room:
            is_set = len(members) > 1
            found.append(
                terms.of_cells(data, members) if is_set else terms.of_variable(data, members[0])
            )
            room -= len(found[-1].columns)
    return found
