"""From a `Source` to the variables that were asked for."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyepi.data.chromosomes import MOST_AUTOSOMES, ChromosomeSet
from pyepi.data.labelling import GENOTYPES
from pyepi.data.regions import hemizygous, in_regions
from pyepi.data.variables import Index, Origin, Variables, Variants, all_different, genome_sample
from pyepi.errors import InputError, check_between, suggestion
from pyepi.io.sheets.remarks import listing
from pyepi.io.source import Sites, Source, Wanted
from pyepi.io.stores import DosageFiles, calls_of

NEARLY_ALL = 0.9  # this share of a file's variants shows ancestry as well as all of them do
DEFAULT_MIN_INFO = 0.3  # the usual limit on MaCH's r², from Li et al. (2010)


class Choice(NamedTuple):
    """Which variants to read. The fields are parameters of `pyepi.read`."""

    columns: list[str]
    exclude: list[str]
    regions: list[str]
    chr_set: int | str | None = None
    min_info: float = DEFAULT_MIN_INFO
    memory: float = math.inf  # bytes

    def check(self) -> None:
        check_between("min_info", self.min_info, 0, 1)
        if self.chr_set is not None:
            ChromosomeSet.parse(self.chr_set)


class Chosen(NamedTuple):
    variables: Variables
    genome: Variables | None  # a sample of all the variants, if `variables` are only a part
    notes: list[str]


def fetch_chosen(source: Source, choice: Choice, samples: Index) -> Chosen:
    """Read the chosen variants.

    Parameters
    ----------
    source : Source
    choice : Choice
    samples : array of int
        The rows of `source.samples` to read.
    """
    named = None if choice.chr_set is None else ChromosomeSet.parse(choice.chr_set)
    is_part = bool(choice.columns or choice.regions)
    source.expect(Wanted(samples, (*choice.regions,), named, is_part, choice.memory))
    sites = source.sites
    notes = [*sites.notes]
    notes += [f"There are {count:,} {what}." for what, count in sites.oddities.items() if count]
    variants, species = sites.variants, _species(sites, choice.chr_set, notes)
    if species != variants.species:
        variants = replace(variants, species=species)
    names = _unique_names(sites.ids, variants, notes)
    index = _selected(names, sites.ids, variants, choice, notes)
    whole_genome = len(index) >= NEARLY_ALL * len(names) and sites.spread is None

    def well_imputed(index: Index) -> Index:
        return index[~(source.quality(index) < choice.min_info)] if choice.min_info else index

    files = DosageFiles(source) if source.has_dosages else None

    def fetch(index: Index) -> Variables:
        whole = len(index) == len(names)
        return Variables(
            calls_of(source, index, samples, choice.memory),
            len(samples),
            names if whole else [names[i] for i in index],
            [GENOTYPES] * len(index),
            variants if whole else variants.take(index),
            from_cross=source.is_cross,
            origin=Origin(files, index, samples) if files else None,
        )

    good = well_imputed(index)
    notes += _imputation_notes(source, len(index), len(good), choice.min_info)
    variables = fetch(good)
    if len(good) < len(index):
        poor = np.setdiff1d(index, good, assume_unique=True)
        variables = replace(variables, removed=frozenset(names[i] for i in poor))
    assert variables.variants is not None
    notes += _placement_notes(variables.variants)
    if whole_genome:
        return Chosen(variables, None, notes)
    among = np.arange(len(names)) if sites.spread is None else np.flatnonzero(sites.spread)
    spread = well_imputed(among[genome_sample(len(among), len(samples))])
    return Chosen(variables, fetch(spread) if len(spread) else None, notes)


def _species(sites: Sites, chr_set: int | str | None, notes: list[str]) -> ChromosomeSet:
    """What the user says, or else the file, or else what the names of the chromosomes allow."""
    inferred = ChromosomeSet.inferred(ends := _ends(sites.variants))
    if chr_set is not None:
        return replace(ChromosomeSet.parse(chr_set), roman=inferred.roman)
    if sites.species is not None:
        return replace(sites.species, roman=inferred.roman)
    every_number = ChromosomeSet(MOST_AUTOSOMES)
    renamed = [name for name in ends if inferred.name(name) != every_number.name(name)]
    if inferred == every_number:
        notes.append(
            "The chromosomes are not human, so each number is taken as an autosome. If X has a "
            "number, give the number of autosomes with --chr-set."
        )
    elif renamed and not inferred.roman:
        meanings = ", ".join(f"{name} is {inferred.name(name)}" for name in renamed)
        notes.append(f"As in humans, chromosome {meanings}. For another species, give --chr-set.")
    return inferred


def _ends(variants: Variants) -> dict[str, int]:
    """The last position on each chromosome."""
    names, starts = variants.runs
    ends: dict[str, int] = {}
    for name, end in zip(names, np.maximum.reduceat(variants.position, starts), strict=True):
        ends[name] = max(ends.get(name, 0), int(end))
    return ends


def _unique_names(ids: list[str], variants: Variants, notes: list[str]) -> list[str]:
    """A name for each variant. An absent or repeated ID gets its place and alleles."""
    if all_different(ids) and "." not in ids:
        return ids
    uses, names = Counter(ids), list(ids)
    renamed = [i for i, name in enumerate(ids) if name == "." or uses[name] > 1]
    for i in renamed:
        alleles = f"{variants.other[i]}:{variants.counted[i]}".replace(",", "+")
        site = f"{variants.chromosome[i]}:{variants.position[i]}:{alleles}"
        name = site if ids[i] == "." else f"{ids[i]}@{site}"
        uses[name] += 1
        names[i] = name if uses[name] == 1 else f"{name}#{uses[name]}"
    notes.append(
        f"Named {len(renamed):,} variants with no ID, or a repeated one, by their place, such as "
        f"{names[renamed[0]]}."
    )
    return names


def _selected(
    names: list[str], ids: list[str], variants: Variants, choice: Choice, notes: list[str]
) -> Index:
    def listed(wanted: list[str]) -> NDArray[np.bool_]:
        asked = set(wanted)
        absent = sorted(asked - {*names, *ids})
        if absent and len(absent) == len(asked):
            raise InputError(f"There is no variant {absent[0]!r}. {suggestion(absent[0], names)}")
        if absent:
            notes.append(f"Listed, but not in the file: {listing(absent)}.")
        pairs = zip(names, ids, strict=True)
        return np.array([name in asked or original in asked for name, original in pairs])

    keep = np.ones(len(names), bool)
    if choice.columns:
        keep &= listed(choice.columns)
    if choice.exclude:
        keep &= ~listed(choice.exclude)
    if choice.regions:
        keep &= in_regions(variants, choice.regions)
    if not keep.any():
        raise InputError("No variant is left by --columns, --exclude and --region together.")
    if not keep.all():
        notes.append(f"Selected {np.count_nonzero(keep):,} of {len(names):,} variants.")
    return np.flatnonzero(keep)


def _imputation_notes(source: Source, chosen: int, good: int, limit: float) -> list[str]:
    if not good:
        raise InputError(f"No variant has an imputation quality of {limit:g}. Lower --min-info.")
    notes = []
    if source.has_dosages:
        notes.append("The file has dosages. Searches count the best guess at each genotype.")
    if good < chosen or limit not in (0, DEFAULT_MIN_INFO):
        notes.append(f"Left out {chosen - good:,} variants with imputation quality < {limit:g}.")
    return notes


def _placement_notes(variants: Variants) -> list[str]:
    notes = []
    if sexed := np.count_nonzero(hemizygous(variants)):
        notes.append(
            f"{sexed:,} variants are on X, Y or MT, where a single copy counts as 0 or 2, so they "
            "stand in for sex. Adjust for it, or leave them out with --region autosomes or QC."
        )
    if negative := np.count_nonzero(variants.position < 0):
        notes.append(
            f"{negative:,} variants have a negative position. PLINK leaves such variants out; here "
            "they are kept as unplaced, so LD alone tells which of them share a locus."
        )
    return notes
