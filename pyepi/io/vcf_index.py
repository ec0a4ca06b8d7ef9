"""Parts of a VCF or BCF, found through its tabix or CSI index."""

import itertools
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pyepi.data.chromosomes import ChromosomeSet
from pyepi.data.regions import stretches_of

LAST_POSITION = 2**31 - 1
SPREAD_SITES, SPREAD_GENOTYPES = (5_000, 20_000), 200_000_000  # the latter between those limits
NEIGHBORS = 5  # sites that are taken at each place, as finding one costs more than reading it


class MalformedError(ValueError):
    """Names a site that htslib could not parse. An index knows no line numbers."""


class Query(NamedTuple):
    contig: str
    start: int
    end: int
    is_spread: bool  # it takes only its first NEIGHBORS sites, to stand for the genome


def index_of(path: Path) -> Path | None:
    """One that is older than the file may be of other content, and is not used."""
    for index in (path.with_name(path.name + suffix) for suffix in (".csi", ".tbi")):
        if index.exists() and index.stat().st_mtime >= path.stat().st_mtime:
            return index
    return None


def plan(vcf: Any, regions: list[str], species: ChromosomeSet | None) -> list[Query] | None:
    """For the regions, and for sites all over the genome. None if the file is small anyway."""
    spread = int(np.clip(SPREAD_GENOTYPES // len(vcf.samples), *SPREAD_SITES))
    if vcf.num_records <= 2 * spread:
        return None
    spans = {name: span for name in vcf.seqnames if (span := _span(vcf, name))}
    species = species or ChromosomeSet.inferred({name: end for name, (_, end) in spans.items()})
    wanted = stretches_of(regions, list(spans), species)
    queries = [Query(name, start, min(end, LAST_POSITION), False) for name, start, end in wanted]
    step = max(sum(end - start for start, end in spans.values()) * NEIGHBORS // spread, 1)
    for name, (start, end) in spans.items():
        queries += [Query(name, at, at + step - 1, True) for at in range(start, end + 1, step)]
    return queries


def records(vcf: Any, queries: list[Query]) -> Iterator[tuple[Any, bool]]:
    """In the order of the file, each once; and whether it stands for the genome."""
    stretches = [query[:3] for query in queries if not query.is_spread]
    spread = set[tuple[str, int]]()
    for query in queries:
        if query.is_spread:
            found = [r.POS for r in itertools.islice(_within(vcf, *query[:3]), NEIGHBORS)]
            spread.update((query.contig, position) for position in found)
            stretches += [(query.contig, found[0], found[-1])] if found else []
    order = {name: place for place, name in enumerate(vcf.seqnames)}
    done = dict.fromkeys(order, 0)  # the last position that was read
    for contig, start, end in sorted(stretches, key=lambda own: (order[own[0]], own[1])):
        if end > done[contig]:
            for record in _within(vcf, contig, max(start, done[contig] + 1), end):
                yield record, (contig, record.POS) in spread
            done[contig] = end


def _within(vcf: Any, contig: str, start: int, end: int) -> Iterator[Any]:
    """An index also gives the long deletions that reach into a stretch. They are not in it."""
    with warnings.catch_warnings(action="ignore"):  # that a contig has no site
        reached = max(start, 1)
        try:
            for record in vcf(f"{contig}:{reached}-{end}"):
                reached = record.POS
                if start <= reached:
                    yield record
        except Exception as error:  # cyvcf2 raises nothing more specific
            raise MalformedError(f"the next site from {contig}:{reached}") from error


def _span(vcf: Any, contig: str) -> tuple[int, int] | None:
    """The first position of a contig, and its last to within a thousandth."""

    def next_from(start: int) -> int | None:
        return next((record.POS for record in _within(vcf, contig, start, LAST_POSITION)), None)

    if (first := next_from(1)) is None:
        return None
    low, high = first, LAST_POSITION
    while 1000 * (high - low) > low - first and high - low > 1:
        middle = (low + high) // 2
        found = next_from(middle)
        low, high = (low, middle) if found is None else (found, high)
    return first, low
