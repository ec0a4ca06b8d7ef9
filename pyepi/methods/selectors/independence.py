"""Is the target independent of some variables, given others? Tests within strata."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

import numpy as np

from pyepi.data.cells import Cells, tabulate
from pyepi.data.dataset import Dataset
from pyepi.data.planes import Codes, Strata
from pyepi.errors import InputError
from pyepi.inference.products import level_scores
from pyepi.journal import Arrays, remembered
from pyepi.result import Columns, p_columns
from pyepi.runtime import pool
from pyepi.stats.conditional import G2, Floats, Screen, Table, calibrated_test, published_test
from pyepi.stats.trend import trend_screen, trend_test

Group = tuple[int, ...]  # columns of the data

MAX_CELLS = 50_000_000  # of one table
GRID_CELLS = 4096  # a table up to this size is counted with its empty strata
BLOCK_CELLS = 1 << 19  # counts of one block of variables, which should stay in the cache
BLOCK_VALUES = 1 << 24  # variables x samples of one block


def columns_of(tests: Sequence[G2], **more_log_p: Floats) -> Columns:
    """The columns that describe tests."""
    fields = ("n", "g2", "df", "null_mean")
    columns: Columns = {field: [getattr(test, field) for test in tests] for field in fields}
    return columns | p_columns(p=np.array([test.log_p for test in tests]), **more_log_p)


class ConditionalTests:
    """Conditional tests on one data set. It remembers them, since a search asks again and again."""

    def __init__(self, data: Dataset, paper: bool) -> None:
        self.data, self.paper = data, paper
        self._tests: dict[tuple[Group, Group], G2] = {}
        self._trends: dict[tuple[Group, Group], float] = {}
        self._cells = lru_cache(max(8, BLOCK_VALUES // 4 // data.n_samples))(self._cells_of)
        self._codes, self._grid = lru_cache(64)(self._column), lru_cache(1024)(self.count_grid)

    def names(self, columns: Sequence[int]) -> tuple[str, ...]:
        return tuple(self.data.names[column] for column in columns)

    def by_name(self, columns: Sequence[int]) -> Group:
        return tuple(sorted(columns, key=self.data.names.__getitem__))

    def n_strata(self, given: Sequence[int]) -> int:
        return len(self._cells(self.by_name(given)))

    def test(self, tested: Group, given: Sequence[int]) -> G2:
        key = self.by_name(tested), self.by_name(given)
        if key not in self._tests:
            self._tests[key] = self._test(*key)
        return self._tests[key]

    @cached_property
    def _scores(self) -> Floats | None:
        """``[variable, code]``, if there are trends to test."""
        return None if self.paper or self.data.n_classes != 2 else level_scores(self.data)

    def trend(self, tested: Group, given: Sequence[int]) -> float:
        """ln p of a trend over one variable's levels, the same in all strata.

        NaN unless there are two classes, the levels have an order, and G² has more than one df.
        """
        key = self.by_name(tested), self.by_name(given)
        if key not in self._trends:
            self._trends[key] = self._trend(*key)
        return self._trends[key]

    def _trend(self, tested: Group, given: Group) -> float:
        if self._scores is None or len(tested) > 1 or self.test(tested, given).df < 2:
            return math.nan
        scores = self._scores[tested[0]]
        if np.isnan(scores[0]):
            return math.nan
        table = self._table(tested, given)
        is_by_code = self._has_grid(tested + given)
        codes = np.arange(table.shape[1]) if is_by_code else self._cells(tested).levels[:, 0]
        return trend_test(table, scores[codes])

    def _has_grid(self, group: Group) -> bool:
        cells = math.prod(len(self.data.labels[v]) + 1 for v in group)
        return cells * self.data.n_classes <= GRID_CELLS

    def _test(self, tested: Group, given: Group) -> G2:
        table = self._table(tested, given)
        if not self.paper:
            return calibrated_test(table)
        sizes = [math.prod(self.n_strata([v]) for v in group) for group in (tested, given)]
        return published_test(table, *sizes)

    def _table(self, tested: Group, given: Group) -> Table:
        """``counts[stratum, level, class]`` of the complete rows."""
        group, classes = self.by_name(tested + given), self.data.n_classes
        if self._has_grid(group):
            grid = self._grid(group).transpose([*map(group.index, given + tested), len(group)])
            return grid.reshape(math.prod(grid.shape[: len(given)]), -1, classes)
        levels, strata = self._cells(tested), self._cells(given)
        shape = (len(strata) + 1, len(levels) + 1, classes)  # incomplete rows come first
        if math.prod(shape) > MAX_CELLS:
            raise InputError(
                f"{', '.join(self.names(group))} make a table of {math.prod(shape):,} "
                f"cells; the limit is {MAX_CELLS:,}. Merge levels, or use fewer variables."
            )
        places = strata.of_sample + 1, levels.of_sample + 1, self.data.y
        counts = np.bincount(np.ravel_multi_index(places, shape), minlength=math.prod(shape))
        return counts.reshape(shape)[1:, 1:]

    def _column(self, column: int) -> Codes:
        return self.data.codes([column])

    def count_grid(self, group: Group) -> Table:
        """Counts with an axis per variable, then the class. One serves each member's test."""
        shape = [max(len(self.data.labels[v]), 1) for v in group]
        table = tabulate([*map(self._codes, group)], shape, self.data.outcome)[0]
        return table.astype(np.int64)

    def _cells_of(self, columns: Group) -> Cells:
        if not columns:
            return Cells.of(self.data.codes([]))
        return self._cells(columns[:-1]).split(self._codes(columns[-1])[0])

    def screen(
        self, given: Sequence[int], threads: int, advance: Callable[[float], None]
    ) -> tuple[Floats, Floats]:
        """G² and its null mean for every variable. `advance` is told of the variables done."""
        g2, mean, _ = self._screen(given, None, threads, advance)
        return g2, mean

    def screen_with_trends(
        self, given: Sequence[int], threads: int, advance: Callable[[float], None]
    ) -> Arrays:
        """As `screen`, and then the χ² of each variable's trend, or 0 if it can have none."""
        return self._screen(given, self._scores, threads, advance)

    def _screen(
        self,
        given: Sequence[int],
        scores: Floats | None,
        threads: int,
        advance: Callable[[float], None],
    ) -> Arrays:
        data, classes = self.data, self.data.n_classes
        g2, mean, trends = np.zeros((3, data.n_variables))
        given_cells = self._cells(self.by_name(given))
        states, count = given_cells.of_sample + 1, len(given_cells)  # incomplete rows come first
        sizes = np.bincount(states * classes + data.y, minlength=(count + 1) * classes)
        mixed = np.count_nonzero(sizes.reshape(-1, classes), axis=1) > 1  # the others add nothing
        mixed[0] = False
        if not mixed.any():
            return g2, mean, trends
        numbers = np.where(mixed, mixed.cumsum() - 1, -1)
        strata = Strata(numbers[states], int(mixed.sum()), data.y, classes)
        screen, width = Screen(strata.sizes), data.width
        cells = strata.sizes.size * width
        size = min(BLOCK_CELLS // cells, BLOCK_VALUES // data.n_samples) // 160 * 160
        size = size or min(max(16 * BLOCK_CELLS // cells, 1), 160)  # 160 SNPs fill the vectors
        alone = None if given else data.counts[:, None]  # the data set keeps these

        def count_block(block: slice) -> None:
            counts = strata.count(data.bits[block], width) if alone is None else alone[block]
            g2[block], mean[block] = screen(counts)
            if scores is not None:
                trends[block] = trend_screen(counts, scores[block])

        def count_all() -> Arrays:
            for block, _ in pool.run(count_block, pool.blocks(data.n_variables, size), threads):
                advance(block.stop - block.start)
            return g2, mean, trends

        return remembered(count_all, "conditional tests", data, states, scores is None)
