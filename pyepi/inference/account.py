"""What a background holds, as plain values and in words."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from pyepi.data.outcomes import Measurements
from pyepi.genetics import kinship, snps
from pyepi.inference import terms
from pyepi.inference.background import Background
from pyepi.inference.relatedness import IDENTICAL, KINSHIP, OF_KINSHIP
from pyepi.inference.terms import Role, Term
from pyepi.result import Columns
from pyepi.stats.likelihoods import Cox, Gaussian, Matched

NAMED = 8  # terms of each kind, and causes, that a sentence names


def table_of(background: Background) -> Columns:
    """A row for each term, and for each matrix that the samples' dependence was given."""
    rows = [(term.name, str(term.role), term.form) for term in background.model.terms]
    if covariance := background.model.covariance:
        total = covariance.own + sum(covariance.variances.values())
        for name, variance in covariance.variances.items():
            rows.append((name, "dependence", f"{variance / total:.0%} of the variance"))
    return {name: [row[i] for row in rows] for i, name in enumerate(("term", "role", "form"))}


def facts_of(background: Background) -> dict[str, Any]:
    """For a result's provenance."""
    inflation = background.inflation
    return {
        "model": _model_name(background),
        "samples": int(background.model.likelihood.present.sum()),
        "covariates": background.covariates,
        "pcs": background.pcs,
        "structure": _structure(background),
        "relatives": _relatives(background),
        "main_effects": [term.name for term in background.effects],
        "inflation": None if math.isnan(inflation.value) else inflation.value,
        "divided_by": inflation.divisor,
        "text": " ".join(sentences_of(background)),
    }


def sentences_of(background: Background) -> list[str]:
    model, inflation = background.model, background.inflation
    held = []
    if covariates := [term for term in model.terms if term.role is Role.COVARIATE]:
        held.append(_named([f"{term.name} ({term.form})" for term in covariates]))
    if count := background.pcs:
        held.append(f"{count} principal component{'s' * (count > 1)}")
    if modifiers := [term.name for term in model.terms if term.role is Role.MODIFIER]:
        held.append(_named(modifiers))
    if effects := background.effects:
        noun = "effects" if len(effects) > 1 else "effect"
        held.append(f"the main {noun} of {_named([_effect(term) for term in effects])}")
    contents = "; ".join(held) or "no covariate, ancestry or main effect"
    lines = [f"The background is a {_model_name(background)}, with {contents}."]
    if background.is_flat:
        lines.append("The tests of single variables show no sign of ancestry or relatives.")
    elif background.components().size and not background.pcs:
        lines.append("The outcome does not follow the principal components, so they are left out.")
    lines += _dependence(background)
    if inflation.pairs:
        pairs = "the exposures' pairs" if background.options.exposures else "unlinked pairs"
        line = f"Against it, interaction tests of {pairs} have λ = {inflation.value:.2f}"
        lines.append(
            f"{line}, which every test is divided by." if inflation.divisor > 1 else f"{line}."
        )
    if lacking := int(np.count_nonzero(~model.likelihood.present)):
        lines.append(
            f"It leaves out {lacking:,} sample{'s' * (lacking > 1)} for lack of a covariate."
        )
    outcome = background.data.outcome
    if isinstance(outcome, Measurements) and not background.options.bare:
        lines.append(terms.of_measurement(outcome.name, Role.COVARIATE, outcome.values).remark)
    return list(filter(None, [*lines, *(term.remark for term in model.terms)]))


def explained_away(causes: Iterable[str]) -> list[str]:
    """A sentence on the rows that lost their verdict, if any did, from each row's cause."""
    counts = Counter(filter(None, causes))
    if not counts:
        return []
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    each = _named([f"{count:,} by {cause}" for cause, count in ranked])
    return [f"Explained away {counts.total():,} row{'s' * (counts.total() > 1)}: {each}."]


def _structure(background: Background) -> list[str]:
    """In a word each, what it knows of the samples besides their covariates."""
    model, words = background.model, ["ancestry"] if background.pcs else []
    if isinstance(model.likelihood, Cox):
        words.append("matching" if isinstance(model.likelihood, Matched) else "censoring")
    if model.covariance is not None:
        names = model.covariance.variances
        words += dict.fromkeys("relatives" if name in OF_KINSHIP else name for name in names)
    return words


def _relatives(background: Background) -> str:
    """How it came to know of any."""
    relatedness = background.relatedness
    if background.options.has_own_kinship:
        return "given"
    if relatedness.relatives is not None and len(relatedness.relatives):
        return "sought"
    if background.is_flat:
        return "not needed"
    has_snps = len(snps.snps_of(background.data.with_genome())[0]) >= kinship.FEWEST_SNPS
    return "none found" if relatedness.relatives is not None and has_snps else "not sought"


def _model_name(background: Background) -> str:
    likelihood, clusters = background.model.likelihood, background.data.annotations.clusters
    if isinstance(likelihood, Matched) and clusters:
        return f"conditional logistic regression within the matched sets of {clusters.name}"
    if isinstance(likelihood, Gaussian):
        scale = "" if likelihood.raw is None else " of the rank-normalised outcome"
        return f"linear regression{scale}"
    if isinstance(likelihood, Cox):
        return f"Cox model of {background.data.n_samples:,} samples, the censored included"
    return "logistic regression" if likelihood.equations == 1 else "multinomial regression"


def _effect(term: Term) -> str:
    return term.name if term.values is None else f"{term.name} (its values, as {term.form})"


def _dependence(background: Background) -> list[str]:
    relatedness, covariance = background.relatedness, background.model.covariance
    entered = covariance.variances if covariance else {}
    subjects = {
        name: f"The rows of one {name}" for name in relatedness.matrices.keys() - {*OF_KINSHIP}
    }
    if IDENTICAL in subjects:
        subjects[IDENTICAL] = "Rows that are identical in every variable"
    if KINSHIP in relatedness.matrices:
        found = "" if relatedness.relatives is None else f" ({relatedness.relatives})"
        subjects[KINSHIP] = f"Related samples{found}"
    lines = []
    for name, subject in subjects.items():
        if name in entered or (name == KINSHIP and entered.keys() & OF_KINSHIP):
            lines.append(f"{subject} have correlated outcomes, which a mixed model allows for.")
        else:
            lines.append(f"{subject} show no further likeness in outcome.")
    return lines


def _named(names: Sequence[str]) -> str:
    if len(names) > NAMED:
        return f"{', '.join(names[:NAMED])} and {len(names) - NAMED:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
