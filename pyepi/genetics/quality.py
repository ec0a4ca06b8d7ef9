"""Quality control of genotypes."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyepi.data import planes
from pyepi.data.dataset import Dataset
from pyepi.data.regions import hemizygous
from pyepi.errors import InputError, check_between, check_count
from pyepi.genetics import snps
from pyepi.result import Columns, Result, provenance
from pyepi.runtime.pool import thread_count, within_threads

if TYPE_CHECKING:
    import pandas as pd

PAPER_MOST_MISSING = 5


@dataclass(repr=False, eq=False)
class Quality(Result):
    """The data that passed. `table` has a row for each step, and `removed` for each removal."""

    data: Dataset = field(kw_only=True)

    @cached_property
    def removed(self) -> pd.DataFrame:
        """Columns `name`, `kind`, `step`, and `value`, the statistic that failed."""
        import pandas as pd

        return pd.DataFrame(self.details["removed"])


class _Steps:
    """What is left, and a record of what each step removed."""

    def __init__(self, snp_names: list[str], sample_names: list[str]) -> None:
        self.names = {"SNP": snp_names, "sample": sample_names}
        self.left = {kind: np.arange(len(names)) for kind, names in self.names.items()}
        self.steps: dict[str, list[Any]] = {
            k: [] for k in ("step", "rule", "kind", "removed", "left")
        }
        self.removed: dict[str, list[Any]] = {k: [] for k in ("name", "kind", "step", "value")}

    def remove(self, kind: str, step: str, rule: str, failed: Any, values: Any = None) -> None:
        """`failed` and `values` have an entry for each that is left."""
        gone, left = self.left[kind][failed], self.left[kind][~failed]
        self.left[kind] = left
        for column, value in zip(self.steps, (step, rule, kind, len(gone), len(left)), strict=True):
            self.steps[column].append(value)
        self.removed["name"] += [self.names[kind][i] for i in gone.tolist()]
        self.removed["kind"] += [kind] * len(gone)
        self.removed["step"] += [step] * len(gone)
        self.removed["value"] += [np.nan] * len(gone) if values is None else values[failed].tolist()
        if not len(left):
            raise InputError(f"QC leaves no {kind}: the last {len(gone):,} have {rule}. Relax it.")

    def at_least(self, kind: str, step: str, what: str, values: NDArray[Any], low: float) -> None:
        self.remove(kind, step, f"{what} < {low:g}", values < low * (1 - 1e-12), values)

    def notes(self) -> list[str]:
        rows = zip(self.steps["removed"], self.steps["kind"], self.steps["rule"], strict=True)
        return [f"QC removed {n:,} {kind}{'s' * (n != 1)} with {rule}." for n, kind, rule in rows]


@within_threads
def qc(
    data: Dataset,
    *,
    autosomes: bool = True,
    sample_call_rate: float | None = 0.9,
    call_rate: float | None = 0.95,
    hwe: float | None = 1e-6,
    maf: float | None = 0.01,
    missing_by_class: float | None = 1e-5,
    ld: float | None = None,
    ld_window: int = 50,
    ld_step: int = 5,
    paper: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
) -> Quality:
    """Remove unreliable SNPs and samples, step by step. Other variables are left alone.

    The steps run in the order of the parameters. None or 0 turns one off.

    Parameters
    ----------
    autosomes : bool
        Remove the SNPs on X, Y and MT.
    sample_call_rate : float
        The least share of calls that a sample must have.
    call_rate : float
        The least share of calls that a SNP must have.
    hwe : float
        The least p-value of the exact Hardy-Weinberg test in the controls, or in everyone if there
        are more than two classes.
    maf : float
        The least frequency of the minor allele.
    missing_by_class : float
        The least p-value of Fisher's test that calls are missing equally often in each class.
    ld : float, optional
        Prune until no two neighbouring SNPs have r² above this. The rarer SNP of a pair goes.
    ld_window : int
        How many SNPs are neighbours.
    ld_step : int
        By how many SNPs that window moves.
    paper : bool
        The filter of Han, Park and Chen (2010) in place of the call rates, `maf` and
        `missing_by_class`: SNPs must vary, and lack at most five calls. They give no level for the
        Hardy-Weinberg test, so `hwe` still applies.

    Returns
    -------
    Quality
        ``.data`` is what passed, ``.table`` the steps, and ``.removed`` each SNP or sample that
        went, with the reason.

    Examples
    --------
    >>> X = np.random.default_rng(0).binomial(2, [0.3, 0.001, 0.4], (400, 3))
    >>> result = qc(Dataset(X, [0, 1] * 200, names=["a", "rare", "b"]))
    >>> result.data.names, result.removed[["name", "step"]].values.tolist()
    (['a', 'b'], [['rare', 'maf']])
    """
    if paper:
        sample_call_rate = call_rate = maf = missing_by_class = None
    limits = {"sample_call_rate": sample_call_rate, "call_rate": call_rate, "hwe": hwe, "maf": maf}
    limits |= {"missing_by_class": missing_by_class, "ld": ld}
    for name, limit in limits.items():
        check_between(name, limit or 0, 0, 0.5 if name == "maf" else 1)
    check_count("ld_window", ld_window, 2, 10_000)
    check_count("ld_step", ld_step, 1, ld_window)
    threads = thread_count(threads)

    columns, bits = snps.snps_of(data)
    whole = len(columns) == data.n_variables
    samples = data.samples or [f"row {i + 1}" for i in range(data.n_samples)]
    log = _Steps(data.names if whole else [data.names[i] for i in columns], samples)
    if len(columns):
        if autosomes and data.variants is not None:
            log.remove("SNP", "autosomes", "a place on X, Y or MT", hemizygous(data.variants))
        if sample_call_rate:
            missing = snps.missing_by_sample(bits, log.left["SNP"], data.n_samples)
            rate = 1 - missing / len(log.left["SNP"])
            log.at_least("sample", "sample_call_rate", "call rate", rate, sample_call_rate)
        counts, sizes = _count(data, bits, log.left["sample"])
        _filter_snps(
            log,
            counts,
            sizes,
            _diploid(data, columns),
            call_rate,
            hwe,
            maf,
            missing_by_class,
            paper,
        )
        if ld:
            left, rows = log.left["SNP"], log.left["sample"]
            keep = snps.prune(
                bits if len(rows) == data.n_samples else planes.take_samples(bits, rows),
                left,
                snps.minor_allele_frequency(np.einsum("vck->vc", counts[left])),
                data.variants,
                r2=ld,
                window=ld_window,
                step=ld_step,
                threads=threads,
                progress=progress,
            )
            log.remove("SNP", "ld", f"r² > {ld:g} to a neighbour, or no variation", ~keep)

    rows = log.left["sample"]
    passed = data.without(
        columns=np.delete(columns, log.left["SNP"]), rows=np.delete(np.arange(data.n_samples), rows)
    )
    summary = (
        f"{len(log.left['SNP']):,} of {len(columns):,} SNPs and {len(rows):,} of "
        f"{data.n_samples:,} samples pass QC."
    )
    if not len(columns):
        summary = "QC changed nothing, as no variable is a SNP."
    passed = passed.replace(notes=(*passed.notes, *log.notes(), summary))
    options = {"autosomes": autosomes, "ld_window": ld_window, "ld_step": ld_step, "paper": paper}
    removed: Columns = dict(log.removed)
    origin = provenance("qc", data, **limits, **options)
    return Quality(
        dict(log.steps),
        summary,
        origin,
        ("rule", "kind", "removed", "left"),
        details={"removed": removed},
        data=passed,
    )


def _count(data: Dataset, bits: planes.Bits, rows: snps.Index) -> tuple[NDArray[Any], NDArray[Any]]:
    """``counts[snp, copies, class]`` among these samples, and the sizes of the classes."""
    if bits is data.bits and len(rows) == data.n_samples and data.width == 3:
        return data.counts, data.class_sizes
    stratum = np.full(data.n_samples, -1)
    stratum[rows] = 0
    strata = planes.Strata(stratum, 1, data.outcome.codes, data.n_classes)
    if not strata.sizes.all():
        lost = data.classes[strata.sizes[0].argmin()]
        raise InputError(f"QC leaves no sample of the class {lost!r}. Lower the sample call rate.")
    return strata.count(bits, 3)[:, 0], strata.sizes[0]


def _diploid(data: Dataset, columns: snps.Index) -> NDArray[np.bool_]:
    """Where Hardy-Weinberg applies: not on X, Y or MT, nor to a table's columns of 0 and 1."""
    if data.variants is not None:
        return ~hemizygous(data.variants)
    return np.array([data.labels[i] != ("0", "1") for i in columns])


def _filter_snps(
    log: _Steps,
    counts: NDArray[Any],
    sizes: NDArray[Any],
    diploid: NDArray[np.bool_],
    call_rate: float | None,
    hwe: float | None,
    maf: float | None,
    missing_by_class: float | None,
    paper: bool,
) -> None:
    called, pooled = np.einsum("vck->vk", counts), np.einsum("vck->vc", counts)
    calls, frequency = np.einsum("vk->v", called), snps.minor_allele_frequency(pooled)
    left = log.left
    if paper:
        missing = sizes.sum() - calls[left["SNP"]]
        rule = f"over {PAPER_MOST_MISSING} missing calls"
        log.remove("SNP", "call_rate", rule, missing > PAPER_MOST_MISSING, missing)
        log.remove("SNP", "maf", "one allele only", frequency[left["SNP"]] == 0)
    if call_rate:
        log.at_least("SNP", "call_rate", "call rate", calls[left["SNP"]] / sizes.sum(), call_rate)
    if hwe:
        tested, who = (counts[:, :, 0], "controls") if len(sizes) == 2 else (pooled, "all samples")
        p = np.where(diploid[left["SNP"]], snps.hardy_weinberg(tested[left["SNP"]]), 1)
        log.at_least("SNP", "hwe", f"Hardy-Weinberg p in {who}", p, hwe)
    if maf:
        log.at_least("SNP", "maf", "minor allele frequency", frequency[left["SNP"]], maf)
    if missing_by_class and len(sizes) > 1:
        p = snps.differential_missingness(called[left["SNP"]], sizes)
        log.at_least("SNP", "missing_by_class", "missingness by class, p", p, missing_by_class)
