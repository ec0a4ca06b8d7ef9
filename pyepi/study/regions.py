"""The neighbourhood of each finding's SNPs, for the regional plots."""

from __future__ import annotations

import math
from functools import cache, partial
from typing import Any

import numpy as np

from pyepi.data.variables import Index
from pyepi.genetics import snps
from pyepi.genetics.genes import GeneMap
from pyepi.genetics.panel import thinned
from pyepi.inference import products
from pyepi.inference.background import Background
from pyepi.inference.rating import Rater
from pyepi.inference.verdict import Group
from pyepi.journal import Arrays, remembered
from pyepi.report import tables
from pyepi.report.tables import Row
from pyepi.result import Columns, Result, joined_rows
from pyepi.runtime.progress import progress_bar

GENES = ("variables", "member", "gene", "start", "end")
REACHES = (250_000, 10_000_000, 10**12)  # base pairs: the first is enough unless SNPs are sparse
FEWEST_SNPS, MOST_SNPS = 40, 200  # of a region
GENOTYPES = 1_000_000_000  # that are read for all the regions together, within those limits


def regions_of(study: Result, background: Background, genes: GeneMap | None) -> dict[str, Columns]:
    """The table `regions`, and with genes `region_genes`. Neither, if no member has a position."""
    data, findings = background.data, tables.rows(study.columns)
    members = [(row, name) for row in findings for name in row["variables"]]
    if data.variants is None or not members:
        return {}
    most = int(np.clip(GENOTYPES // (data.n_samples * len(members)), FEWEST_SNPS, MOST_SNPS))
    around = {name: _around(background, data.index(name).item(), most) for _, name in members}
    survey = _Survey(study, background, np.concatenate([*around.values()]))
    regions, nearby = [], []
    with progress_bar(background.options.progress, "Regions", len(members)) as advance:
        for finding, name in members:
            if len(near := around[name]) > 1:
                regions.append(survey.of(finding, name, near))
                if genes is not None:
                    nearby += _genes_in(regions[-1], data.variants.chromosome[near[0]], genes)
            advance(1)
    found = {"regions": joined_rows(regions)} if regions else {}
    if nearby:
        found["region_genes"] = {name: [row[i] for row in nearby] for i, name in enumerate(GENES)}
    return found


def _around(background: Background, column: int, most: int) -> Index:
    """SNPs along the chromosome: the closest to this one, and an even sample of the others."""
    assert background.data.variants is not None
    for reach in REACHES:
        if len(near := background.linkage.around(column, reach)) >= FEWEST_SNPS:
            break
    position = background.data.variants.position
    distance = np.where(near == column, -1, abs(position[near] - position[column]))
    wanted = max(np.count_nonzero(distance <= REACHES[0]), FEWEST_SNPS)
    closest, others = np.split(np.argsort(distance, kind="stable")[:wanted], [most // 2])
    return near[np.union1d(closest, thinned(np.sort(others), most // 2))]


def _genes_in(region: Columns, chromosome: str, genes: GeneMap) -> list[tuple[Any, ...]]:
    found = genes.between(chromosome, region["position"][0], region["position"][-1])
    return [(region["variables"][0], region["member"][0], g.name, g.start, g.end) for g in found]


class _Survey:
    """Tests each nearby SNP: in the place of a member of an interaction, or else alone."""

    def __init__(self, study: Result, background: Background, columns: Index) -> None:
        self.background, self.data = background, background.data
        self._rater = cache(self._new_rater)
        singles = study.details["singles"]
        self.alone = {self.data.names[column]: math.nan for column in columns.tolist()}
        for name, log10_p in zip(singles["variable"], singles[tables.TREND], strict=True):
            if name in self.alone:
                self.alone[name] = log10_p

    def of(self, finding: Row, name: str, near: Index) -> Columns:
        data = self.data
        assert data.variants is not None
        members, column = tuple(data.index(finding["variables"]).tolist()), data.index(name).item()
        near = near[(near == column) | ~np.isin(near, members)]
        measure = partial(self._measure, finding, members, column, near)
        which = finding["evidence"], finding.get("test"), members, column
        r2, log10_p = remembered(measure, "region", self.background, which, near)
        return {
            "variables": [finding["variables"]] * len(near),
            "member": [name] * len(near),
            "variable": [data.names[i] for i in near.tolist()],
            "position": data.variants.position[near],
            "r2": r2,
            "log10_p": log10_p,
        }

    def _measure(self, finding: Row, members: Group, column: int, near: Index) -> Arrays:
        bits = self.data.bits[near][:, :2]  # an exposure may have brought further planes
        r2 = snps.r_squared(bits, bits[near == column]).round(3)
        if not tables.rests_on_interaction(finding):
            return [r2, np.round([self.alone[self.data.names[i]] for i in near.tolist()], 3)]
        sets = np.where(np.array(members) == column, near[:, None], members)
        rater = self._rater(finding.get("test") == "additive")
        log_p = rater.rate(sets, self.background.threads).log_p
        return [r2, (log_p / math.log(10)).round(3)]

    def _new_rater(self, of_product: bool) -> Rater:
        scores = products.level_scores(self.data) if of_product else None
        return Rater(self.data, self.background.model, scores, self.background.inflation.divisor)
