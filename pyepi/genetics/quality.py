"""Quality control of genotypes."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyepi.data import planes
from pyepi.data.dataset import Dataset
from pyepi.data.regions import hemizygous
from pyepi.data.views import Packed, View
from pyepi.errors import InputError, check_between, check_count
from pyepi.genetics import snps, species
from pyepi.journal import remembered
from pyepi.result import Columns, Result, provenance
from pyepi.runtime.pool import thread_count, within_threads
from pyepi.runtime.survey import survey

if TYPE_CHECKING:
    import pandas as pd

PAPER_MOST_MISSING = 5
SAMPLE_CALL_RATE, CALL_RATE = 0.9, 0.95  # for arrays, which try every SNP in every sample


@dataclass(repr=False, eq=False)
class Quality(Result):
    """The data that passed. `table` has a row for each step, and `removed` for each removal."""

    data: Dataset = field(kw_only=True)

    @cached_property
    def removed(self) -> pd.DataFrame:
        """Columns `name`, `kind`, `step`, and `value`, the statistic that failed."""
        import pandas as pd

        return pd.DataFrame(self.details["removed"])


@dataclass(frozen=True)
class _Limits:
    """Parameters of `qc`."""

    sample_call_rate: float | None
    call_rate: float | None
    hwe: float | None
    maf: float | None
    missing_by_class: float | None
    ld: float | None


@dataclass(frozen=True)
class _Calls:
    counts: NDArray[Any]  # counts[snp, copies, class]
    expected: NDArray[Any]  # expected[snp, class]: how many samples could have a call
    diploid: NDArray[np.bool_]  # the SNPs to which Hardy-Weinberg applies


class _Steps:
    """What is left, and a record of what each step removed."""

    def __init__(self, snp_names: list[str], sample_names: list[str]) -> None:
        self.names = {"SNP": snp_names, "sample": sample_names}
        self.left = {kind: np.arange(len(names)) for kind, names in self.names.items()}
        self.steps: dict[str, list[Any]] = {
            k: [] for k in ("step", "rule", "kind", "removed", "left")
        }
        self.removed: dict[str, list[Any]] = {k: [] for k in ("name", "kind", "step", "value")}
        self.remarks: list[str] = []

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
    sample_call_rate: float | None = SAMPLE_CALL_RATE,
    call_rate: float | None = CALL_RATE,
    hwe: float | None = 1e-6,
    maf: float | None = 0.01,
    missing_by_class: float | None = 1e-5,
    ld: float | None = None,
    ld_window: int = 50,
    ld_step: int = 5,
    relatives: bool = True,
    paper: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
) -> Quality:
    """Remove unreliable SNPs and samples, step by step. Other variables are left alone.

    The steps run in the order of the parameters. None or 0 turns one off.

    Parameters
    ----------
    data : Dataset
        {shared}
        It needs no outcome: read it with ``require_outcome=False``.
    autosomes : bool
        Remove the SNPs on X, Y and MT.
    sample_call_rate : float
        The least share of calls that a sample must have.
    call_rate : float
        The least share of calls that a SNP must have.
    hwe : float
        The least p-value of the exact Hardy-Weinberg test in the controls, or in everyone if there
        are not two classes. It is skipped for haploids, inbred lines and backcrosses.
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
    relatives : bool
        List the duplicates and close relatives. None is removed: every verdict allows for them.
    paper : bool
        The filter of Han, Park and Chen (2010) in place of the call rates, `maf` and
        `missing_by_class`: SNPs must vary, and lack at most five calls. They give no level for the
        Hardy-Weinberg test, so `hwe` still applies.
    threads, progress
        {shared}

    Returns
    -------
    Quality
        ``.data`` is what passed, ``.table`` the steps, and ``.removed`` each SNP or sample that
        went, with the reason. ``.relatives`` has each related pair and its kinship.

    Examples
    --------
    >>> X = np.random.default_rng(0).binomial(2, [0.3, 0.001, 0.4], (400, 3))
    >>> result = qc(Dataset(X, [0, 1] * 200, names=["a", "rare", "b"]))
    >>> result.data.names, result.removed[["name", "step"]].values.tolist()
    (['a', 'b'], [['rare', 'maf']])
    """
    if paper:
        sample_call_rate = call_rate = maf = missing_by_class = None
    remarks = []
    if data.variables.from_cross and (sample_call_rate, call_rate) == (SAMPLE_CALL_RATE, CALL_RATE):
        sample_call_rate = call_rate = None
        remarks.append("The usual call rates do not apply to a cross, which may be typed in part.")
    limits = _Limits(sample_call_rate, call_rate, hwe, maf, missing_by_class, ld)
    for name, limit in asdict(limits).items():
        check_between(name, limit or 0, 0, 0.5 if name == "maf" else 1)
    check_count("ld_window", ld_window, 2, 10_000)
    check_count("ld_step", ld_step, 1, ld_window)
    threads = thread_count(threads)

    survey(data, progress)
    columns, bits = snps.snps_of(data)
    whole = len(columns) == data.n_variables
    samples = data.samples or [f"row {i + 1}" for i in range(data.n_samples)]
    log = _Steps(data.names if whole else [data.names[i] for i in columns], samples)
    if len(columns):
        if autosomes and data.variants is not None:
            log.remove("SNP", "autosomes", "a place on X, Y or MT", hemizygous(data.variants))
        if sample_call_rate:
            _filter_samples(log, data, bits, sample_call_rate, progress)
        calls = _count(data, columns, bits, log)
        _filter_snps(log, calls, limits, paper)
        if ld:
            left, rows = log.left["SNP"], log.left["sample"]
            prune = partial(
                snps.prune,
                bits if len(rows) == data.n_samples else View.of(bits).of_samples(rows).settled(),
                left,
                snps.minor_allele_frequency(np.einsum("vck->vc", calls.counts[left])),
                data.variants,
                r2=ld,
                window=ld_window,
                step=ld_step,
                threads=threads,
                progress=progress,
            )
            [keep] = remembered(lambda: [prune()], "pruned", data, left, ld, ld_window, ld_step)
            log.remove("SNP", "ld", f"r² > {ld:g} to a neighbour, or no variation", ~keep)

    rows = log.left["sample"]
    failed = np.delete(columns, log.left["SNP"])
    passed = data.without(columns=failed, rows=np.delete(np.arange(data.n_samples), rows))
    gone = data.variables.removed.union(data.names[i] for i in failed.tolist())
    passed = passed.replace(variables=replace(passed.variables, removed=gone))
    summary = (
        f"{len(log.left['SNP']):,} of {len(columns):,} SNPs and {len(rows):,} of "
        f"{data.n_samples:,} samples pass QC."
    )
    if not len(columns):
        summary = "QC changed nothing, as no variable is a SNP."
    details: dict[str, Columns] = {"removed": dict(log.removed)}
    if relatives:
        from pyepi.genetics.kinship import find_relatives
        from pyepi.genetics.panel import Panel

        found = find_relatives(Panel(passed, threads, progress))
        details["relatives"] = found.columns([samples[row] for row in rows.tolist()])
        if len(found):
            remarks.append(f"They include {found}, which are kept: verdicts allow for them.")
    summary = " ".join([summary, *remarks, *log.remarks])
    passed = passed.replace(notes=(*passed.notes, *log.notes(), summary))
    options = {"autosomes": autosomes, "ld_window": ld_window, "ld_step": ld_step, "paper": paper}
    origin = provenance("qc", data, **asdict(limits), **options)
    return Quality(
        dict(log.steps),
        summary,
        origin,
        ("rule", "kind", "removed", "left"),
        details=details,
        data=passed,
    )


def _filter_samples(
    log: _Steps, data: Dataset, bits: Packed, least: float, progress: bool | None
) -> None:
    """By the SNPs that everyone has: a woman does not miss her calls on Y."""
    shared = log.left["SNP"]
    if data.variants is not None:
        shared = shared[~species.in_one_sex(data.variants)[shared]]
    gappy = shared if bits is not data.bits else shared[data.n_missing[shared] > 0]
    count = partial(snps.missing_by_sample, bits, gappy, data.n_samples, progress)
    [missing] = remembered(lambda: [count()], "missing", data, gappy)
    rate = 1 - missing / max(len(shared), 1)
    log.at_least("sample", "sample_call_rate", "call rate", rate, least)


def _count(data: Dataset, columns: snps.Index, bits: Packed, log: _Steps) -> _Calls:
    """Among the samples that are left."""
    rows, labels = log.left["sample"], data.outcome.labels

    def among(rows: snps.Index) -> planes.Strata:
        stratum = np.full(data.n_samples, -1)
        stratum[rows] = 0
        return planes.Strata(stratum, 1, data.outcome.codes, len(labels))

    if bits is data.bits and len(rows) == data.n_samples and data.width == 3:
        counts, sizes = data.counts, data.outcome.sizes
    else:
        strata = among(rows)
        [counts] = remembered(lambda: [strata.count(bits, 3)[:, 0]], "calls", data, rows)
        sizes = strata.sizes[0]
    if not sizes.all():
        lost = labels[sizes.argmin()]
        raise InputError(f"QC leaves no sample of the class {lost!r}. Lower the sample call rate.")
    expected = np.tile(sizes, (len(counts), 1))
    for own, carriers in species.sex_limited(data, log.left["SNP"]):
        strata, counts = among(rows[carriers[rows]]), counts.copy()
        counts[own], expected[own] = (
            strata.count(View.of(bits).of_variables(own), 3)[:, 0],
            strata.sizes[0],
        )
    return _Calls(counts, expected, _diploid(data, columns))


def _diploid(data: Dataset, columns: snps.Index) -> NDArray[np.bool_]:
    """Not X, Y or MT, nor a haploid species, nor a table's columns of 0 and 1."""
    if data.variants is not None:
        return ~hemizygous(data.variants) & (not data.variants.species.haploid)
    return np.array([data.labels[i] != ("0", "1") for i in columns])


def _filter_snps(log: _Steps, calls: _Calls, limits: _Limits, paper: bool) -> None:
    called, pooled = np.einsum("vck->vk", calls.counts), np.einsum("vck->vc", calls.counts)
    found, expected = np.einsum("vk->v", called), np.einsum("vk->v", calls.expected)
    frequency, left = snps.minor_allele_frequency(pooled), log.left
    n_classes = called.shape[1]
    if paper:
        missing = (expected - found)[left["SNP"]]
        rule = f"over {PAPER_MOST_MISSING} missing calls"
        log.remove("SNP", "call_rate", rule, missing > PAPER_MOST_MISSING, missing)
        log.remove("SNP", "maf", "one allele only", frequency[left["SNP"]] == 0)
    if limits.call_rate:
        rate = (found / np.maximum(expected, 1))[left["SNP"]]
        log.at_least("SNP", "call_rate", "call rate", rate, limits.call_rate)
    if limits.hwe:
        if n_classes == 2:
            _filter_by_hwe(log, calls.counts[:, :, 0], "controls", calls.diploid, limits.hwe)
        else:
            _filter_by_hwe(log, pooled, "all samples", calls.diploid, limits.hwe)
    if limits.maf:
        log.at_least("SNP", "maf", "minor allele frequency", frequency[left["SNP"]], limits.maf)
    if limits.missing_by_class and n_classes > 1:
        p = snps.differential_missingness(called[left["SNP"]], calls.expected[left["SNP"]])
        rule = "missingness by class, p"
        log.at_least("SNP", "missing_by_class", rule, p, limits.missing_by_class)


def _filter_by_hwe(
    log: _Steps, counts: NDArray[Any], who: str, diploid: NDArray[np.bool_], least: float
) -> None:
    counts, diploid = counts[log.left["SNP"]], diploid[log.left["SNP"]]
    p = np.where(diploid, snps.hardy_weinberg(counts), 1)
    if (p < least).any() and (reason := species.departure_from_random_mating(counts[diploid])):
        log.remarks.append(f"Hardy-Weinberg does not apply, as {reason}.")
        return
    log.at_least("SNP", "hwe", f"Hardy-Weinberg p in {who}", p, least)
