"""One conditional G² test, as DASSO-MB makes them."""

import math
from collections.abc import Sequence

from pyepi.data.dataset import Dataset
from pyepi.errors import InputError
from pyepi.methods.selectors.independence import ConditionalTests, columns_of
from pyepi.result import Score, format_p, provenance


def conditional_test(
    data: Dataset,
    variables: str | Sequence[str],
    *,
    given: str | Sequence[str] = (),
    paper: bool = False,
) -> Score:
    """Test whether a variable tells anything about the target beyond what others tell.

    G² is summed over the joint states of `given`, on the rows complete in all the variables named.
    Its p-value is that of shuffling the classes within those states, by a saddlepoint
    approximation, so it holds in sparse tables. It allows for no search.

    Parameters
    ----------
    data
        {shared}
    variables : str or list of str
        The variable to test. Several names are tested jointly.
    given : str or list of str
        The variables that the test is conditioned on.
    paper : bool
        {shared}
        Use χ² on the degrees of freedom of Han, Park and Chen (2010), which rejects far too often
        in sparse tables.

    Returns
    -------
    Score
        With `n`, `g2`, `df`, `p` and `log10_p`, and the same as a table of one row.

    Examples
    --------
    >>> import numpy as np
    >>> a, b = np.random.default_rng(0).integers(2, size=(2, 200))
    >>> data = Dataset(np.c_[a, b], a ^ b, names=["a", "b"])
    >>> conditional_test(data, "a").p > 0.05, conditional_test(data, "a", given="b").p < 1e-50
    (True, True)
    """
    tested, others = (tuple(data.index(names).tolist()) for names in (variables, given))
    if not tested:
        raise InputError("Name at least one variable to test.")
    named = tested + others
    if repeated := [column for column in named if named.count(column) > 1]:
        raise InputError(f"{data.names[repeated[0]]!r} is named twice. Name each variable once.")
    tests = ConditionalTests(data, paper)
    test = tests.test(tested, others)
    names, conditions = tests.names(tested), tests.names(others)
    log10_p = test.log_p / math.log(10)
    return Score(
        {"variables": [names], "given": [conditions]} | columns_of([test]),
        f"{', '.join(names)} and the target, given {', '.join(conditions) or 'nothing'}: "
        f"p = {format_p(log10_p)} on {test.n:,} complete rows.",
        provenance("conditional_test", data, variables=names, given=conditions, paper=paper),
        printed=("variables", "n", "g2", "df", "null_mean", "p"),
    )
