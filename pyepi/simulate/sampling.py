"""A study drawn from a model, among unlinked SNPs."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyepi.data import planes
from pyepi.data.annotations import Annotations
from pyepi.data.dataset import MAX_SAMPLES, Dataset
from pyepi.data.labelling import GENOTYPES
from pyepi.data.outcomes import Classes, Outcome
from pyepi.data.planes import Bits, Codes
from pyepi.data.variables import Variables, Variants
from pyepi.errors import InputError, check_between, check_count
from pyepi.runtime import pool
from pyepi.simulate.models import Floats, NoisyOr, frequencies
from pyepi.simulate.traits import Cause, Trait, resolved

CLASSES = ("control", "case")
CASES, SAMPLES = 1000, 2000  # by default
MIN_SAMPLES = 20  # with a dozen or fewer, a measurement in a file would pass for classes
MAX_GENOTYPES = 200_000_000_000  # 50 GB, packed
MAX_SNPS = 50_000_000
BLOCK_WORDS = 16_384  # of each plane, so that a block stays in the cache
PRECISION = 16  # binary digits of a noise SNP's MAF, and of the missing rate
CHROMOSOMES, CHROMOSOME_LENGTH = 22, 130_000_000
NO_CASES = "A measured trait or survival has no cases and controls. Give the number of samples."
NO_SAMPLES = (
    "A number of samples is for a measured trait or survival: choose one with --outcome "
    "(simulate.measured or simulate.survival in Python). For a disease, give the cases."
)


@dataclass(frozen=True, eq=False)
class Truth:
    """What was planted.

    Attributes
    ----------
    sets : list of tuples of str
        The SNPs of each interaction, in the order of its table's axes.
    variables : list of str
        All of those SNPs.
    model : Model, NoisyOr or Trait
        What caused the outcome.
    genotypes : array of shape (loci, samples)
        The number of minor alleles at each causal locus, even if it is hidden.
    """

    sets: list[tuple[str, ...]]
    model: Cause = field(repr=False)
    genotypes: Codes = field(repr=False)

    @property
    def variables(self) -> list[str]:
        return [name for names in self.sets for name in names]


class Simulation(NamedTuple):
    """A pair of the data and the truth about it, as `sample` and `plant` return."""

    data: Dataset
    truth: Truth


def sample(
    model: Cause | None,
    *,
    cases: int = CASES,
    controls: int | None = None,
    samples: int | None = None,
    snps: int = 1000,
    noise_maf: float | tuple[float, float] = (0.05, 0.5),
    r2: float = 1.0,
    missing: float = 0.0,
    seed: int = 0,
    threads: int | None = None,
) -> Simulation:
    """Draw a study, with the model's SNPs at random places among unlinked ones.

    Parameters
    ----------
    model : Model, NoisyOr, Trait, or None for noise alone
        {shared}
        A disease gives cases and controls, while `measured` and `survival` give a sample of the
        population.
    cases : int
        For a disease: how many cases.
    controls : int, optional
        For a disease: how many controls, by default as many as there are cases. They come first.
    samples : int, optional
        For a measured trait or survival: how many samples, by default 2,000.
    snps : int
        {shared}
        Each is coded as its number of minor alleles.
    noise_maf, r2, missing, seed, threads
        {shared}

    Returns
    -------
    data : Dataset
        The genotypes and the outcome.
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
    joined = resolved(model)
    maf, sizes = loci_frequencies(joined), _group_sizes(joined, cases, controls, samples)
    n = sum(sizes.values())
    check_count("snps", snps, max(1, len(maf)), min(MAX_SNPS, MAX_GENOTYPES // n))
    check_between("r2", r2, 0, 1)
    check_between("missing", missing, 0, 0.99)
    check_count("seed", seed, 0)
    if np.size(noise_maf) > 2:
        raise InputError(f"noise_maf must be one value or a range (low, high), not {noise_maf!r}.")
    low, high = sorted(frequencies(noise_maf, 2))

    rng = np.random.default_rng(seed)
    outcome: Outcome
    if isinstance(joined, Trait):
        causal = rng.binomial(2, maf[:, None], (len(maf), n)).astype(np.uint8)
        outcome = joined.draw(causal, rng, real=False)
    else:
        causal = _causal(joined, sizes["cases"], sizes["controls"], rng)
        outcome = Classes((np.arange(n) >= sizes["controls"]).astype(np.uint8), CLASSES)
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
    names, ids = [f"snp{i}" for i in range(1, snps + 1)], [f"id{i}" for i in range(1, n + 1)]
    variables = Variables(bits, n, names, [GENOTYPES] * snps, _variants(snps))
    data = Dataset.of(variables, outcome, Annotations(ids))
    return Simulation(data, truth_of(model or joined, data, places, causal))


def _group_sizes(
    model: Cause | None, cases: int, controls: int | None, samples: int | None
) -> dict[str, int]:
    """The checked numbers of cases and controls, or of samples, by the names of those options."""
    if isinstance(model, Trait):
        if cases != CASES or controls is not None:
            raise InputError(NO_CASES)
        samples = SAMPLES if samples is None else samples
        check_count("samples", samples, MIN_SAMPLES, MAX_SAMPLES)
        return {"samples": samples}
    if samples is not None:
        raise InputError(NO_SAMPLES)
    controls = cases if controls is None else controls
    check_count("cases", cases, 1, MAX_SAMPLES - 1)
    check_count("controls", controls, 1, MAX_SAMPLES - cases)
    return {"cases": cases, "controls": controls}


def loci_frequencies(model: Cause) -> Floats:
    return np.array([maf for part in model.parts for maf in part.maf])


def truth_of(model: Cause, data: Dataset, places: NDArray[np.intp], causal: Codes) -> Truth:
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
