"""SWSFS (Jiang et al. 2009): sliding-window sequential forward feature selection."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi.data.dataset import Dataset
from pyepi.data.folds import deal_folds
from pyepi.errors import InputError, check_choice, check_count, import_extra
from pyepi.methods.registry import method
from pyepi.methods.selectors.independence import ConditionalTests
from pyepi.result import Selection, provenance
from pyepi.runtime import pool
from pyepi.runtime.progress import progress_bar
from pyepi.stats.coding import indicators
from pyepi.stats.conditional import Floats, surprise

Index = NDArray[np.intp]

FOLDS = 5
RANKED = 1000  # variables that pass from the filter to the forest and to the forward search
TREES = 100
PENALTIES = (0.1, 1.0, 10.0)  # the SVM's C, with `paper`; 1 otherwise
WIDTHS = (0.25, 1.0)  # its γ times the number of variables, with `paper`; 1 otherwise


@method()
def swsfs(
    data: Dataset,
    *,
    classifier: str = "svm",
    window: int = 20,
    max_samples: int = 5000,
    paper: bool = False,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Selection:
    """Rank the variables, and select as many from the top as give a classifier its least error.

    The error of the top 1, 2, 3, ... variables is cross-validated until `window` more have failed
    to lower it. This selects for prediction, and gives no p-values. It needs scikit-learn.

    Parameters
    ----------
    data
        {shared}
    classifier : {"svm", "forest"}
        An RBF support vector machine on variables ranked by mutual information, or a random forest
        on variables ranked by its Gini importance.
    window : int
        Stop when this many more variables have not lowered the error.
    max_samples : int
        The classifiers see at most this many samples, drawn as evenly from the classes as can be.
    paper : bool
        {shared}
        Rank once on all the samples, which makes noise look predictive; tune the SVM on a grid;
        count plain errors; and always select something. By default each fold ranks for itself,
        errors are balanced over the classes, and the fewest variables within a standard error of
        the least are selected, if they beat chance.
    seed, threads, progress
        {shared}

    Returns
    -------
    Selection
        A row for each variable tried, in rank order: its ranking `score`, and the `error` with it
        and all those above it.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.integers(2, size=(200, 30))
    >>> sorted(swsfs(Dataset(X, X[:, 3] + X[:, 7]), window=3).selected)
    ['X3', 'X7']
    """
    check_choice("classifier", classifier, ("svm", "forest"))
    check_count("window", window)
    check_count("max_samples", max_samples, 2 * FOLDS * data.n_classes, 20_000)
    check_count("seed", seed, 0, 2**32 - 1)
    import_extra("sklearn", "sklearn", "SWSFS")
    if data.class_sizes.min() < FOLDS:
        rare = data.classes[data.class_sizes.argmin()]
        raise InputError(f"SWSFS needs {FOLDS} samples of each class. Merge or drop {rare!r}.")
    workers = pool.thread_count(threads)
    model = _Classifier(data, classifier, max_samples, paper, seed)

    errors: list[float] = []
    with progress_bar(progress, "Cross-validating", 2 * window) as advance:
        ranking, scores = model.rank(np.ones(data.n_samples, bool))
        rankings = dict.fromkeys(range(FOLDS), ranking)
        if not paper:
            ranked = pool.run(lambda k: model.rank(model.folds != k)[0], range(FOLDS), workers)
            rankings = dict(ranked)
        while len(errors) < len(ranking) and not (errors and _since_least(errors) >= window):
            errors.append(
                model.error({k: r[: len(errors) + 1] for k, r in rankings.items()}, workers)
            )
            advance(len(errors) < 2 * window)
    size = int(np.argmin(errors)) + 1 if paper else _fewest(errors, np.bincount(data.y[model.seen]))

    names = [data.names[v] for v in ranking[: len(errors)]]
    kind = "error" if paper else "balanced error"
    summary = f"SWSFS selected {size or 'none'} of {data.n_variables:,} variables"
    if size:
        summary += f", with a cross-validated {kind} of {errors[size - 1]:.3f}."
    else:
        summary += ": the classifier did no better than chance."
    if not model.seen.all():
        summary += f"\nThe classifier saw {model.seen.sum():,} of the samples."
    options = {"classifier": classifier, "window": window, "max_samples": max_samples}
    return Selection(
        {
            "variable": names,
            "score": scores[: len(names)],
            "error": errors,
            "selected": np.arange(len(names)) < size,
        },
        summary,
        provenance("swsfs", data, **options, paper=paper, seed=seed),
        selected=names[:size],
    )


def _since_least(errors: list[float]) -> int:
    return len(errors) - 1 - int(np.argmin(errors))


def _fewest(errors: list[float], class_sizes: Index) -> int:
    """The fewest variables within a standard error of the least error; 0 if that may be luck."""
    from scipy.special import ndtri

    least, chance = min(errors), 1 - 1 / len(class_sizes)
    spread = math.sqrt((1 / class_sizes).sum()) / len(class_sizes)
    if least > chance + ndtri(0.05 / len(errors)) * spread * math.sqrt(chance * (1 - chance)):
        return 0
    return int(np.argmax(np.array(errors) <= least + spread * math.sqrt(least * (1 - least)))) + 1


class _Classifier:
    """The folds, the ranking and the cross-validated error."""

    def __init__(self, data: Dataset, kind: str, max_samples: int, paper: bool, seed: int) -> None:
        self.data, self.kind, self.paper, self.seed = data, kind, paper, seed
        self.weights = None if paper else "balanced"
        rng, places = np.random.default_rng(seed), np.empty(data.n_samples, np.intp)
        self.folds = np.empty(data.n_samples, np.uint8)
        for k, size in enumerate(data.class_sizes):  # `max_samples` cuts each class by itself
            places[data.y == k] = turns = rng.permutation(size)
            self.folds[data.y == k] = deal_folds(np.argsort(turns), FOLDS)
        self.seen = places < np.append(np.sort(places), data.n_samples)[: max_samples + 1][-1]

    def rank(self, rows: NDArray[np.bool_]) -> tuple[Index, Floats]:
        """The best variables on these rows, and their scores."""
        data = self.data if rows.all() else self.data.replace(everyone=None).take(rows=rows)
        g2, null_mean = ConditionalTests(data, False).screen((), 1, lambda _: None)
        scores = g2 / (2 * math.log(2) * data.n_samples) if self.paper else surprise(g2, null_mean)
        best = np.lexsort([self.data.name_ranks, -scores.round(9)])[:RANKED]
        if self.kind == "svm":
            return best, scores[best]
        X, owners = self._features(best)
        train = rows[self.seen]
        forest = self._forest().fit(X[train], self.data.y[self.seen][train])
        gini = np.bincount(owners, forest.feature_importances_, len(best)).astype(float)
        order = np.argsort(-gini, kind="stable")
        return best[order], gini[order]

    def error(self, variables: dict[int, Index], workers: int) -> float:
        """Of the classifier on each fold's variables; over a grid, the least."""
        y, folds = self.data.y[self.seen], self.folds[self.seen]

        def mistakes(fold: int) -> Floats:
            test = folds == fold
            wrong = self._predict(variables[fold], y, test) != y[test]
            return wrong @ np.eye(self.data.n_classes)[y[test]]  # [setting, class]

        wrong = np.sum([counts for _, counts in pool.run(mistakes, range(FOLDS), workers)], axis=0)
        rates = wrong.sum(1) / len(y) if self.paper else (wrong / np.bincount(y)).mean(1)
        return round(float(rates.min()), 12)

    def _predict(self, variables: Index, y: NDArray[np.uint8], test: NDArray[np.bool_]) -> Floats:
        """The classes of the test rows, for each setting of the classifier."""
        from sklearn.metrics.pairwise import rbf_kernel
        from sklearn.svm import SVC

        X, _ = self._features(variables)
        if self.kind == "forest":
            return self._forest().fit(X[~test], y[~test]).predict(X[test])[None]
        # Equal rows are fitted once, with their weights summed.
        cases, weights = np.unique(np.column_stack([X, y])[~test], axis=0, return_counts=True)
        train, classes = cases[:, :-1], cases[:, -1].astype(int)
        if not self.paper:
            weights = weights * (np.bincount(y[~test]).mean() / np.bincount(y[~test]))[classes]
        predicted = []
        for width in WIDTHS if self.paper else [1]:
            within, across = (
                rbf_kernel(x, train, width / len(variables)) for x in (train, X[test])
            )
            for penalty in PENALTIES if self.paper else [1]:
                svm = SVC(C=penalty, kernel="precomputed", random_state=0)
                predicted.append(svm.fit(within, classes, weights).predict(across))
        return np.array(predicted)

    def _features(self, variables: Index) -> tuple[Floats, Index]:
        """Indicators of the levels, commonest first, and the place of each one's variable."""
        blocks = []
        for v in variables:
            sizes = self.data.counts[v].sum(1)
            block = indicators(self.data.codes([v])[0, self.seen], sizes)
            block = block[:, np.argsort(-sizes[sizes > 0], kind="stable")]
            blocks.append(block if block.size else np.zeros((len(block), 1)))
        return np.hstack(blocks), np.repeat(range(len(blocks)), [b.shape[1] for b in blocks])

    def _forest(self) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        leaf = 1 if self.paper else 5  # so that the class weights count, and not a leaf's majority
        return RandomForestClassifier(
            TREES, min_samples_leaf=leaf, class_weight=self.weights, random_state=self.seed
        )
