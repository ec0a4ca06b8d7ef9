"""Case-control data from a model: among unlinked SNPs, or planted in real genotypes."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyepi.data import planes
from pyepi.data.dataset import MAX_SAMPLES, Dataset
from pyepi.data.labelling import GENOTYPES
from pyepi.data.outcomes import Classes
from pyepi.data.planes import MISSING, Bits, Codes
from pyepi.data.variables import Variants
from pyepi.errors import InputError, check_between, check_count
from pyepi.runtime import pool
from pyepi.simulate.models import (
    Disease,
    Floats,
    NoisyOr,
    as_noisy_or,
    check_prevalence,
    frequencies,
)

CLASSES = ("control", "case")
MAX_GENOTYPES = 200_000_000_000  # 50 GB, packed
MAX_SNPS = 50_000_000
BLOCK_WORDS = 16_384  # of each plane, so that a block stays in the cache
PRECISION = 16  # binary digits of a noise SNP's MAF, and of the missing rate
CHROMOSOMES, CHROMOSOME_LENGTH = 22, 130_000_000
MAF_TOLERANCE = 0.02  # between a model's locus and the real SNP that takes its place


@dataclass(frozen=True, eq=False)
class Truth:
    """What was planted."""

    sets: list[tuple[str, ...]]  # the SNPs of each interaction, in the order of its table's axes
    model: Disease = field(repr=False)
    genotypes: Codes = field(repr=False)  # [locus, sample]: minor alleles at the causal loci

    @property
    def variables(self) -> list[str]:
        return [name for names in self.sets for name in names]


class Simulation(NamedTuple):
    data: Dataset
    truth: Truth


def sample(
    model: Disease | None,
    *,
    cases: int = 1000,
    controls: int | None = None,
    snps: int = 1000,
    noise_maf: float | tuple[float, float] = (0.05, 0.5),
    r2: float = 1.0,
    missing: float = 0.0,
    seed: int = 0,
    threads: int | None = None,
) -> Simulation:
    """Draw a case-control study, with the model's SNPs at random places among unlinked ones.

    Parameters
    ----------
    model : Model, NoisyOr, or None for noise alone
    cases, controls : int
        By default there are as many controls as cases. The controls come first.
    snps : int
        How many in all. Each is coded as its number of minor alleles.
    noise_maf : float, or (low, high)
        The other SNPs' MAFs are uniform in this range.
    r2 : float
        Below 1, each causal locus is hidden, and a marker with the same MAF and this r² is typed.
    missing : float
        The chance that a call is missing, the same for every SNP and sample.

    Returns
    -------
    data : Dataset
    truth : Truth
        `truth.sets` names the SNPs of each interaction, and `truth.variables` lists them all.

    Examples
    --------
    >>> from pyepi.simulate import pure
    >>> data, truth = sample(pure(3, heritability=0.1), cases=400, snps=500, missing=0.01)
    >>> data
    800 samples (control: 400, case: 400), 500 variables, 1.0% missing.
    >>> [len(names) for names in truth.sets]
    [3]
    """
    joined = as_noisy_or(model)
    controls = cases if controls is None else controls
    maf = _frequencies(joined)
    check_count("cases", cases, 1, MAX_SAMPLES - 1)
    check_count("controls", controls, 1, MAX_SAMPLES - cases)
    n = cases + controls
    check_count("snps", snps, max(1, len(maf)), min(MAX_SNPS, MAX_GENOTYPES // n))
    check_between("r2", r2, 0, 1)
    check_between("missing", missing, 0, 0.99)
    check_count("seed", seed, 0)
    if np.size(noise_maf) > 2:
        raise InputError(f"noise_maf must be one value or a range (low, high), not {noise_maf!r}.")
    low, high = sorted(frequencies(noise_maf, 2))

    rng = np.random.default_rng(seed)
    causal = _causal(joined, cases, controls, rng)
    places = rng.choice(snps, len(maf), replace=False)
    typed = planes.pack(_markers(causal, maf, r2, rng), 3)
    noise = rng.uniform(low, high, snps)
    bits = planes.empty(snps, n, 3)
    padding = planes.pack(np.zeros((1, n), np.uint8), 3)

    def fill(rows: slice) -> None:
        stream = np.random.SFC64([seed, 1, rows.start])
        block = bits[rows]
        first, second = (_coins(noise[rows], bits.shape[2], stream) for _ in range(2))
        block[:, 0], block[:, 1] = first ^ second, first & second
        here = (places >= rows.start) & (places < rows.stop)
        block[places[here] - rows.start] = typed[here]
        if missing:
            block |= _coins(np.full(len(block), missing), bits.shape[2], stream)[:, None]
        block |= padding

    blocks = pool.blocks(snps, max(1, BLOCK_WORDS // bits.shape[2]))
    for _ in pool.run(fill, blocks, min(pool.thread_count(threads), len(blocks))):
        pass
    data = Dataset.from_bits(
        bits,
        np.repeat(np.array([0, 1], np.uint8), [controls, cases]),
        CLASSES,
        [f"snp{i}" for i in range(1, snps + 1)],
        samples=[f"id{i}" for i in range(1, n + 1)],
        variants=_variants(snps),
    )
    return Simulation(data, _truth(model or joined, data, places, causal))


def _frequencies(model: Disease) -> Floats:
    return np.array([maf for part in model.parts for maf in part.maf])


def _truth(model: Disease, data: Dataset, places: NDArray[np.intp], causal: Codes) -> Truth:
    names = (data.names[place] for place in places)
    return Truth([tuple(itertools.islice(names, m.order)) for m in model.parts], model, causal)


def _causal(model: NoisyOr, cases: int, controls: int, rng: np.random.Generator) -> Codes:
    """``[locus, sample]``, drawn given status, so that a rare disease costs no more.

    Each case has a first cause that fired. Earlier causes did not, and later ones are unknown.
    """
    fires = np.array([*(part.prevalence for part in model.parts), model.baseline])
    chances = fires * np.cumprod([1, *(1 - fires[:-1])])
    first = np.full(controls + cases, len(fires))
    first[controls:] = rng.choice(len(fires), cases, p=chances / chances.sum())
    loci: list[NDArray[np.intp]] = []
    for i, part in enumerate(model.parts):
        cells = np.empty(len(first), np.intp)
        f = part.penetrance
        for who, likelihood in ((first > i, 1 - f), (first == i, f), (first < i, 1)):
            weights = (part.weights * likelihood).ravel()
            cells[who] = rng.choice(f.size, who.sum(), p=weights / weights.sum())
        loci += np.unravel_index(cells, f.shape)
    return np.array(loci, np.uint8).reshape(-1, len(first))


def _markers(causal: Codes, maf: Floats, r2: float, rng: np.random.Generator) -> Codes:
    """Each haplotype's marker copies the causal allele with chance r, or else is drawn afresh."""
    if r2 == 1:
        return causal
    fresh = maf[:, None] * (1 - r2**0.5)
    return (rng.binomial(causal, r2**0.5 + fresh) + rng.binomial(2 - causal, fresh)).astype("u1")


def _coins(chances: Floats, words: int, stream: np.random.BitGenerator) -> Bits:
    """A row of random words per chance, in which each bit is set with that chance.

    From the chance's last binary digit to its first, a 1 ORs in a fair word and a 0 ANDs one in.
    An OR is an AND between two inversions, so each step is one AND and one XOR.
    """
    fixed = np.round(chances * 2**PRECISION).astype(np.uint64)[:, None]
    changes = fixed ^ fixed >> 1
    coins = np.repeat(-(fixed & 1), words, axis=1)
    for digit in range(PRECISION):
        coins &= stream.random_raw(coins.shape)
        coins ^= -(changes >> digit & 1)
    return coins


def _variants(snps: int) -> Variants:
    """Even steps along the autosomes."""
    each = -(-snps // CHROMOSOMES)
    chromosome, step = np.divmod(np.arange(snps), each)
    return Variants(
        np.arange(1, CHROMOSOMES + 1).astype("U2")[chromosome],
        (step + 1) * (CHROMOSOME_LENGTH // each),
        np.full(snps, "A"),
        np.full(snps, "G"),
    )


def plant(
    model: Disease | None,
    data: Dataset,
    *,
    at: Sequence[str] | None = None,
    prevalence: float | None = None,
    seed: int = 0,
) -> Simulation:
    """Give real genotypes a new phenotype from the model, which keeps their LD and ancestry.

    Parameters
    ----------
    at : list of str, optional
        A SNP for each locus. By default they are drawn from the SNPs whose MAF is within 0.02 of
        the model's, with at most 5% missing and no correlation with each other beyond chance.
    prevalence : float, optional
        The expected share of cases, by default the model's. Every risk is multiplied by one
        factor, so relative risks and flat margins stay as they are.

    Examples
    --------
    >>> from pyepi.simulate import xor
    >>> genotypes = sample(None, snps=200).data
    >>> data, truth = plant(xor(), genotypes, prevalence=0.3)
    >>> round(float(data.y.mean()), 1)
    0.3
    """
    joined = as_noisy_or(model)
    check_count("seed", seed, 0)
    rng = np.random.default_rng([seed, 2])
    maf = _frequencies(joined)
    counts = np.zeros((data.n_variables, 3))
    counts[:, : data.width] = data.counts.sum(2)[:, :3]
    counted = counts @ [0, 0.5, 1] / np.maximum(counts.sum(1), 1)
    is_snp = np.array([labels == GENOTYPES for labels in data.labels])
    places = _hosts(data, maf, np.where(is_snp, counted, 0), rng) if at is None else data.index(at)
    if len(places) != len(maf) or len(set(places)) < len(maf) or not is_snp[places].all():
        raise InputError(f"`at` must name {len(maf)} different SNPs coded 0, 1, 2, not {at!r}.")

    codes, p = data.codes(places), counted[places, None]
    codes = np.where(codes == MISSING, rng.binomial(2, p, codes.shape), codes)
    causal = np.where(p > 0.5, 2 - codes, codes).astype(np.uint8)
    loci, healthy = iter(causal), np.full(data.n_samples, 1 - joined.baseline)
    for part in joined.parts:
        healthy *= 1 - part.penetrance[tuple(itertools.islice(loci, part.order))]
    risk = 1 - healthy
    if prevalence is not None:
        check_prevalence(prevalence)
        risk *= prevalence / joined.prevalence
        if risk.max() > 1 + 1e-9:
            raise InputError(
                f"At prevalence {prevalence:g} some risks would pass 1. "
                f"This model allows at most {prevalence / risk.max():.3g}."
            )
    planted = data.replace(
        outcome=Classes.of((rng.random(data.n_samples) < risk).astype(np.uint8), CLASSES),
        notes=(*data.notes, "The phenotype is simulated."),
    )
    return Simulation(planted, _truth(model or joined, planted, places, causal))


def _hosts(
    data: Dataset, maf: Floats, counted: Floats, rng: np.random.Generator
) -> NDArray[np.intp]:
    """A real SNP for each locus."""
    real = np.minimum(counted, 1 - counted)
    by_name = np.argsort(data.name_ranks)
    usable = by_name[((real > 0) & (data.n_missing <= 0.05 * data.n_samples))[by_name]]
    places: list[int] = []
    for wanted in maf:
        for place in rng.permutation(usable[abs(real[usable] - wanted) <= MAF_TOLERANCE]):
            codes = data.codes([place, *places])
            centred = np.where(codes == MISSING, 0, codes - 2 * counted[[place, *places], None])
            squares = (centred**2).sum(1)
            unlinked = (centred[1:] @ centred[0]) ** 2 * data.n_samples < (
                (4 + 0.002 * data.n_samples) * squares[0] * squares[1:]
            )
            if place not in places and unlinked.all():
                places.append(place)
                break
        else:
            raise InputError(
                f"The data has no further unlinked SNP with MAF within {MAF_TOLERANCE} of "
                f"{wanted:g}. Change the model's MAF, or name the SNPs with `at`."
            )
    return np.array(places, np.intp)
