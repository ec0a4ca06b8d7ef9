"""The adjusted scans: fit the background, screen every set against it, and confirm the best."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from pyepi.data.variables import Index
from pyepi.engine.checkpoint import open_checkpoint
from pyepi.engine.reducers import EVERY, Apart, Top
from pyepi.engine.search import Run, search
from pyepi.engine.space import Space
from pyepi.inference import account
from pyepi.inference.background import Background
from pyepi.inference.confirmation import REFITTED, Confirmer
from pyepi.inference.evidence import summary_of
from pyepi.inference.rating import Rater
from pyepi.inference.screen import Screen
from pyepi.inference.screening import screen_variables
from pyepi.io.output import save_table, write_table
from pyepi.methods.sets.merge import shard_facts
from pyepi.result import Columns, SetResult, joined_rows, take_rows
from pyepi.runtime.pool import blocks
from pyepi.runtime.progress import progress_bar

PRINTED = (
    "variables",
    "n",
    "beta",
    "se",
    "df",
    "p_interaction",
    "p_interaction_adjusted",
    "evidence",
)
PRINTED_ALONE = ("variables", "n", "df", "p_joint", "p_joint_adjusted", "evidence")
BATCH = 100_000  # sets that are rated and written at a time
SHOWN = 100  # rows that a result keeps of those that were written
ROUGH_SINGLES = 0.7  # the least of a rough ln p over the exact one


@dataclass(frozen=True, eq=False)
class AdjustedScan:
    background: Background
    space: Space
    product: bool
    apart: Apart | None
    run: Run
    checkpoint: str | Path | None
    record: dict[str, Any]  # the provenance, which gains a shard's facts

    @property
    def order(self) -> int:
        return self.space.orders[0]

    def best(self, top: int) -> SetResult:
        """The screen keeps many more than `top`, since it rounds and ignores the covariates."""
        screen = Screen(self.background, (self.product,), fine=top > REFITTED)
        limit = min(30 * top, 2 * top + 20_000) + 1000
        if self.order == 1:
            sets = self._singles(0)[:limit]
        else:
            shards = self.run.shard[1] if self.run.shard else 1
            cutoff = screen.first_cutoff(limit, self.space.n_sets / shards, self.order)
            sets = self._screened(screen, Top(limit, cutoff, self.apart), self._run(screen))
            if len(sets) < limit // 4 and cutoff > -math.inf:  # few samples allow no small p
                sets = self._screened(screen, Top(limit, apart=self.apart), self.run)
        return self._result(self._confirmer(screen).best(sets, top))

    def _screened(self, screen: Screen, reducer: Top, run: Run) -> Index:
        found, examined = search(screen.data, self.space, screen.statistic, reducer, run)
        self._note(examined)
        return self._columns(found.sets)

    def past(self, max_p: float, top: int | None, out: Path | IO[str] | None) -> SetResult:
        """All whose p is at most `max_p`, or the `top` of those. Memory is bounded with `out`."""
        batches = self._batches(math.log(max_p))
        if out is None:
            rows = joined_rows(list(batches))
            best = np.argsort(-np.asarray(rows["score"]), kind="stable")[:top]
            return self._result(take_rows(rows, best))
        first, count = list[Columns](), 0

        def noted() -> Iterator[Columns]:
            nonlocal count
            for rows in batches:
                if not first:
                    first.append(take_rows(rows, range(min(len(rows["score"]), top or SHOWN))))
                count += len(rows["score"])
                yield rows

        if isinstance(out, Path):
            save_table(noted(), out)
        else:
            write_table(noted(), out)
        self.record["rows_written"] = count
        return self._result(first[0])

    def _batches(self, log_p: float) -> Iterator[Columns]:
        """At least one, best first as the screen has it."""
        screen = Screen(self.background, (self.product,), fine=True)
        confirmer, refits = self._confirmer(screen), REFITTED
        for sets in self._candidates(screen, log_p):
            yield confirmer.past(sets, log_p, refits)
            refits = 0
        if refits:
            yield confirmer.past(np.empty((0, self.order), np.intp), log_p, 0)

    def _candidates(self, screen: Screen, log_p: float) -> Iterator[Index]:
        if self.order == 1:
            sets = self._singles(min(ROUGH_SINGLES * log_p + 1, 0))
            yield from (sets[block] for block in blocks(len(sets), BATCH))
            return
        from pyepi.engine.spool import spooled

        cutoff = screen.cutoff(log_p, self.order) if log_p < 0 else -math.inf
        reducer, run = Top(EVERY, cutoff, self.apart), self._run(screen)
        with spooled(reducer, self.order, run.checkpoint) as spool:
            _, examined = search(screen.data, self.space, screen.statistic, reducer, run, spool)
            self._note(examined)
            with progress_bar(run.progress, "Testing", spool.count()) as advance:
                for ranks in spool.batches(BATCH):
                    yield self._columns(ranks)
                    advance(len(ranks))

    def _singles(self, log_p: float) -> Index:
        """``[set, 1]``: the variables whose rough ln p is at most this, best first."""
        background, columns = self.background, np.concatenate(self.space.parts)
        data = background.data
        rough = screen_variables(data, background.model.scores, columns, background.threads)
        order = np.lexsort((data.name_ranks[columns], rough.round(3)))
        return columns[order[rough[order] <= log_p], None]

    def _run(self, screen: Screen) -> Run:
        """A checkpoint serves only the same residuals."""
        options = self.record["options"] | {"background's digest": screen.digest}
        saved = open_checkpoint(
            self.checkpoint, self.background.data, self.record | {"options": options}
        )
        return replace(self.run, checkpoint=saved)

    def _note(self, examined: int) -> None:
        if self.run.shard:
            self.record.update(shard_facts(self.background.data, self.space, examined))

    def _columns(self, ranks: Index) -> Index:
        return np.argsort(self.background.data.name_ranks)[ranks]

    def _confirmer(self, screen: Screen) -> Confirmer:
        background = self.background
        if self.order == 1:
            return Confirmer(
                background, Rater(background.data, background.model, None, 1), self.space
            )
        return Confirmer(background, screen.rater(self.product), self.space)

    def _result(self, rows: Columns) -> SetResult:
        record, details = dict(self.record), dict[str, Columns]()
        if not self.background.options.bare:
            record["background"] = account.facts_of(self.background)
            details["background"] = account.table_of(self.background)
        tested = "a product term" if self.product else "any pattern of interaction"
        if self.order == 1:
            tested = "an effect"
        how = f"Scanned {self.space} for {tested}; score is −log10 p."
        if "rows_written" in record:
            how += f" {record['rows_written']:,} have p ≤ {record['options']['max_p']:g}."
        printed = PRINTED_ALONE if self.order == 1 else tuple(filter(rows.__contains__, PRINTED))
        return SetResult(rows, summary_of(rows, record, how), record, printed, details)
