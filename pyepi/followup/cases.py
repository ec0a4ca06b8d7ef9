"""Whether the cases of a second cohort are those of the discovery."""

from collections.abc import Sequence

from pyepi.data import labelling
from pyepi.data.dataset import Dataset
from pyepi.data.outcomes import Measurements, Survival
from pyepi.errors import InputError

_NUMBERED_CASES = ("1", "2")  # beside 0 and beside 1


def direction(found: Sequence[str], measure: str, data: Dataset) -> int:
    """1 if the cohorts have the same cases, and -1 if the one's cases are the other's controls.

    Parameters
    ----------
    found : list of str
        The classes of the discovery, without its controls.
    measure : str
        The column of its cells that has their effects, which tells the kind of its outcome.
    data : Dataset
        The second cohort.
    """
    is_measured = isinstance(data.outcome, Measurements)
    if is_measured != (measure == "standardised"):
        which = "this cohort" if is_measured else "the discovery"
        raise InputError(f"The outcome is a measurement only in {which}. Read both alike.")
    followed = isinstance((data.everyone or data).outcome, Survival)
    if is_measured or (followed and measure == "hazard_ratio"):
        return 1
    classes = ", ".join(data.classes)
    if len(found) + 1 != data.n_classes or (len(found) > 1 and [*found] != [*data.classes[1:]]):
        raise InputError(f"The classes of this cohort ({classes}) are not the discovery's.")
    if len(found) > 1:
        return 1
    case, (controls, cases) = labelling.fold(found[0]), map(labelling.fold, data.classes)
    if case == cases:
        return 1
    if case == controls and not case.isdigit():  # 1 is a case beside 0, and a control beside 2
        return -1
    evident = case in _NUMBERED_CASES or case[:1] == ">" or labelling.side(case) > 0
    if data.annotations.case_chosen or (evident and labelling.tells_case(*data.classes)):
        return 1
    raise InputError(
        f"The discovery's cases are {found[0]!r}. Say with --case which class of this cohort "
        f"({classes}) that is."
    )
