"""A model's outcome, planted in real genotypes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pyepi.data.dataset import Dataset
from pyepi.data.labelling import GENOTYPES
from pyepi.data.outcomes import Classes, Outcome
from pyepi.data.planes import MISSING, Codes
from pyepi.errors import InputError, check_count
from pyepi.simulate.models import Floats, NoisyOr, cells_of, check_prevalence
from pyepi.simulate.sampling import CLASSES, Simulation, loci_frequencies, truth_of
from pyepi.simulate.traits import Cause, Trait, resolved

MAF_TOLERANCE = 0.02  # between a model's locus and the real SNP that takes its place


def plant(
    model: Cause | None,
    data: Dataset,
    *,
    at: Sequence[str] | None = None,
    prevalence: float | None = None,
    seed: int = 0,
) -> Simulation:
    """Give real genotypes a new phenotype from the model, which keeps their LD and ancestry.

    Parameters
    ----------
    model : Model, NoisyOr, Trait, or None for noise alone
        {shared}
        A measured trait is scaled to explain its share of the variance in these very samples.
    data : Dataset
        The real genotypes. They need no outcome of their own.
    at : list of str, optional
        A SNP for each locus. By default they are drawn from the SNPs whose MAF is within 0.02 of
        the model's, with at most 5% missing and no correlation with each other beyond chance.
    prevalence : float, optional
        For a disease: the expected share of cases, by default the model's. Every risk is multiplied
        by one factor, so relative risks and flat margins stay as they are.
    seed : int
        {shared}
        It draws the SNPs and the phenotype.

    Examples
    --------
    >>> from pyepi.simulate import sample, xor
    >>> genotypes = sample(None, snps=200).data
    >>> data, truth = plant(xor(), genotypes, prevalence=0.3)
    >>> round(float(data.y.mean()), 1)
    0.3
    """
    joined = resolved(model)
    if isinstance(joined, Trait) and prevalence is not None:
        raise InputError(f"A share of cases is for a disease, not for this model: {joined.name}.")
    check_count("seed", seed, 0)
    rng = np.random.default_rng([seed, 2])
    maf = loci_frequencies(joined)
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
    if isinstance(joined, Trait):
        outcome = joined.draw(causal, rng, real=True)
    else:
        outcome = _status(joined, causal, prevalence, rng)
    planted = data.replace(outcome=outcome, notes=(*data.notes, "The phenotype is simulated."))
    return Simulation(planted, truth_of(model or joined, planted, places, causal))


def _status(
    model: NoisyOr, causal: Codes, prevalence: float | None, rng: np.random.Generator
) -> Outcome:
    """Each sample is a case with its own risk."""
    healthy = np.full(causal.shape[1], 1 - model.baseline)
    for part, cells in zip(model.parts, cells_of(model.parts, causal), strict=True):
        healthy *= 1 - part.penetrance[cells]
    risk = 1 - healthy
    if prevalence is not None:
        check_prevalence(prevalence)
        risk *= prevalence / model.prevalence
        if risk.max() > 1 + 1e-9:
            raise InputError(
                f"At prevalence {prevalence:g} some risks would pass 1. "
                f"This model allows at most {prevalence / risk.max():.3g}."
            )
    return Classes.of((rng.random(len(risk)) < risk).astype(np.uint8), CLASSES)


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
