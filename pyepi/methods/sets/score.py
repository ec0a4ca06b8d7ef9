"""All the scores of one set."""

from collections.abc import Iterable, Sequence

import numpy as np

from pyepi._ext.tables.scores import Scorer
from pyepi.data.cells import count_tables
from pyepi.data.dataset import Dataset
from pyepi.engine.space import check_table_size
from pyepi.errors import InputError
from pyepi.methods.registry import on_classes
from pyepi.result import Columns, Score, p_columns, provenance
from pyepi.stats.priors import cell_prior, log_model_prior
from pyepi.stats.scores import Scores, score_tables
from pyepi.stats.tests import interaction_test, joint_test

MAX_MEMBERS = 12


@on_classes
def score(
    data: Dataset,
    variables: str | Iterable[str],
    *,
    alpha: float = 54,
    prior: Sequence[float] | None = None,
    paper: bool = False,
) -> Score:
    """Score one set of up to 12 variables, on the rows where none of them is missing.

    Parameters
    ----------
    data
        {shared}
    variables : str or list of str
        The members of the set.
    alpha, prior
        {shared}
    paper : bool
        {shared}
        It scores by BDeu, and gives every model the same prior.

    Returns
    -------
    Score
        With the attributes `n`, `bdeu` (always the literal ln BDeu), `log_bf`, `information_gain`
        (in bits), `interaction_power`, `bnpp`, `g2`, `g2_interaction`, `df_joint`,
        `df_interaction`, `p_joint` and `p_interaction`. The p-values allow for no search.

    Examples
    --------
    >>> import pyepi
    >>> data = pyepi.Dataset([[0, 0], [0, 1], [1, 0], [1, 1]] * 10, [0, 1, 1, 0] * 10, ["a", "b"])
    >>> both = pyepi.score(data, ["a", "b"])
    >>> round(both.information_gain, 6), round(both.interaction_power, 6)
    (1.0, 1.0)
    """
    members = data.index(variables)
    names = tuple(data.names[i] for i in members)
    if len(set(names)) < len(names) or len(names) > MAX_MEMBERS:
        raise InputError(f"A set has at most {MAX_MEMBERS} variables, each named once: {names}.")
    check_table_size(data, members, len(members))
    if names:
        [(_, table)] = count_tables(data, [members.tolist()])
    else:
        table = data.class_sizes[None].astype(np.int32)

    def under(literal: bool) -> Scores:
        cells = cell_prior(alpha, data.class_sizes, data.n_levels[members], len(names), literal)
        return score_tables(table, data.n_levels[None, members], Scorer(cells, data.n_samples))

    own = under(paper)
    joint = joint_test(table, own.g2)
    beyond = interaction_test(table) if len(names) > 1 else None
    undefined = np.full(1, np.nan)
    columns: Columns = {
        "variables": [names],
        "n": own.n,
        "bdeu": under(True).marginal[:, -1],
        "log_bf": own.log_bf,
        "information_gain": own.information_gain,
        "interaction_power": own.interaction_power,
        "bnpp": own.bnpp(log_model_prior(prior, data.n_variables, len(names), paper)),
        "g2": own.g2,
        "df_joint": joint.df,
        "g2_interaction": beyond.statistic if beyond else undefined,
        "df_interaction": beyond.df if beyond else np.zeros(1, int),
        **p_columns(p_joint=joint.log_p, p_interaction=beyond.log_p if beyond else undefined),
    }
    return Score(
        columns,
        "Scores of one set. Its p-values hold only if it was chosen without looking at this data.",
        provenance("score", data, variables=list(names), alpha=alpha, prior=prior, paper=paper),
        tuple(name for name in columns if not name.startswith("log10_")),
    )
