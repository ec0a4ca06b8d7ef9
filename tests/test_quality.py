import itertools
import math
import shutil
import subprocess
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.stats import fisher_exact

import pyepi
from pyepi import InputError
from pyepi.cli import main
from pyepi.genetics import snps
from tests.studies import Study

PLINK = shutil.which("plink1.9")
OFF = dict.fromkeys(["sample_call_rate", "call_rate", "hwe", "maf", "missing_by_class"])


def naive_hardy_weinberg(none, one, two):
    n, copies = none + one + two, one + 2 * two
    ways = {
        h: 2**h * math.comb(n, h) * math.comb(n - h, (copies - h) // 2)
        for h in range(copies % 2, min(copies, 2 * n - copies) + 1, 2)
    }
    return float(Fraction(sum(w for w in ways.values() if w <= ways[one]), sum(ways.values())))


def test_exact_tests(back_end):
    rng = np.random.default_rng(0)
    counts = [*itertools.product(range(6), repeat=3), *rng.integers(0, 200, (30, 3)).tolist()]
    expected = [naive_hardy_weinberg(*row) for row in counts]
    np.testing.assert_allclose(snps.hardy_weinberg(counts), expected, rtol=1e-9)
    assert snps.hardy_weinberg([[50_000, 0, 50_000]]) == 0
    for sizes in np.array([[12, 12], [300, 41]]):
        called = rng.integers(0, sizes + 1, (40, 2))
        expected = [fisher_exact([row, sizes - row]).pvalue for row in called]
        np.testing.assert_allclose(
            snps.differential_missingness(called, sizes), expected, rtol=1e-8
        )


def flawed():
    study = Study.draw(600, 40)
    calls, y = study.calls, study.y
    calls[calls < 0] = 0
    calls[np.flatnonzero(y == 0)[:60], 1] = -1
    calls[y == 0, 2] = 1
    calls[y == 1, 3] = 1  # out of equilibrium in cases only, as a true signal may be
    calls[:, 4] = np.arange(600) < 3
    calls[np.flatnonzero(y == 1)[:25], 5] = -1
    calls[:, 7] = calls[:, 6]
    calls[:, 8] = 0
    calls[599, 10:30] = -1
    return study


def test_each_step_removes_its_own(tmp_path, back_end):
    path = flawed().bed(tmp_path)
    bim = path.with_suffix(".bim")
    bim.write_text(bim.read_text().replace("4\trs39", "X\trs39"))
    data = pyepi.read(path)
    result = pyepi.qc(data, ld=0.8)
    assert dict(result.removed[["name", "step"]].to_numpy()) == {
        "rs39": "autosomes",
        "P599": "sample_call_rate",
        "rs1": "call_rate",
        "rs2": "hwe",
        "rs4": "maf",
        "rs8": "maf",
        "rs5": "missing_by_class",
        "rs7": "ld",
    }
    assert result.table["left"].tolist() == [39, 599, 38, 37, 35, 34, 33]
    np.testing.assert_array_equal(
        result.data.codes(), data.codes(data.index(result.data.names))[:, :599]
    )
    assert "QC removed 1 sample with call rate < 0.9." in result.data.notes
    assert not any("QC" in note for note in data.notes if "stand in for sex" not in note)
    paper = pyepi.qc(data, paper=True).removed["name"]
    assert set(paper) == {"rs39", "rs1", "rs5", "rs8", "rs2"}


def test_tables_keep_what_is_not_a_snp():
    study = flawed()
    table = study.frame(["AA", "GA", "GG", ""])
    data = pyepi.read(table.assign(smoker=np.arange(600) % 2))
    assert set(data.names) - set(pyepi.qc(data).data.names) == {"rs1", "rs2", "rs4", "rs5"}
    digits = pyepi.read(study.frame().assign(smoker=np.arange(600) % 2))
    assert pyepi.qc(digits).data.names == pyepi.qc(data).data.names
    clinical = pyepi.Dataset([["a", 1], ["b", 0]], [0, 1])
    assert "no variable is a SNP" in repr(pyepi.qc(clinical))


@pytest.mark.parametrize("threads", [1, 3])
def test_pruning_leaves_no_linked_neighbours(threads, back_end, monkeypatch, tmp_path):
    study, rng = Study.draw(150, 60), np.random.default_rng(1)
    for j in range(1, 60):
        same = rng.random(150) < rng.choice([0, 0.7, 0.95])
        study.calls[same, j] = study.calls[same, j - 1]
    data = pyepi.read(study.bed(tmp_path))
    options = OFF | {"ld": 0.3, "ld_window": 6, "ld_step": 1}
    expected = pyepi.qc(data, threads=1, **options).data.names
    monkeypatch.setattr(snps, "TASK_WORDS", 1)
    assert pyepi.qc(data, threads=threads, **options).data.names == expected
    r2 = pd.DataFrame(study.spell([0, 1, 2, np.nan])).corr().to_numpy() ** 2
    i, j = np.indices(r2.shape)
    linked = (r2 > 0.3) & (i != j) & (abs(i - j) < 6) & (i // 12 == j // 12)
    kept = np.isin(data.names, expected)
    assert not linked[kept][:, kept].any()
    assert linked[~kept].any(axis=1).all()
    assert 10 < kept.sum() < 50


def test_mistakes(tmp_path):
    data = pyepi.read(flawed().bed(tmp_path))
    with pytest.raises(InputError, match=r"maf must be a number from 0 to 0\.5"):
        pyepi.qc(data, maf=5)
    with pytest.raises(InputError, match="QC leaves no SNP"):
        pyepi.qc(data, maf=0.5, hwe=0.999)


def test_commands(tmp_path):
    path, saved, listed = flawed().bed(tmp_path), tmp_path / "clean.bed", tmp_path / "removed.tsv"
    arguments = ["qc", str(path), "--maf", "0", "--save", str(saved), "--out", str(listed)]
    result = CliRunner().invoke(main, arguments)
    assert "37 of 40 SNPs and 599 of 600 samples pass" in result.stdout
    assert pyepi.read(saved).checksum == pyepi.qc(pyepi.read(path), maf=0).data.checksum
    assert pd.read_csv(listed, sep="\t")["name"].tolist() == ["P599", "rs1", "rs2", "rs5"]
    assert "would overwrite" in CliRunner().invoke(main, arguments).stderr
    for options, left in [("--maf 0.01", 38), ("--qc", 35), ("--qc --hwe 0", 36)]:
        result = CliRunner().invoke(main, ["scan", str(path), *options.split()])
        assert f"{left} variables" in result.stderr


@pytest.mark.skipif(not PLINK, reason="needs PLINK 1.9")
@pytest.mark.parametrize(("window", "step", "r2"), [(50, 5, 0.5), (100, 33, 0.2)])
def test_equals_plink(window, step, r2, public_data, tmp_path):
    def plink(options):
        common = ["--bfile", stem, "--allow-no-sex", "--memory", "256", "--out", tmp_path / "p"]
        return subprocess.run([PLINK, *common, *options.split()], capture_output=True, check=True)

    stem = public_data / "for_exercise/for_exercise"
    data = pyepi.read(stem)
    limits = {"sample_call_rate": 0.9885, "call_rate": 0.985, "hwe": 1e-4, "maf": 0.05}
    result = pyepi.qc(data, **limits, missing_by_class=0, ld=r2, ld_window=window, ld_step=step)
    log = plink(
        f"--mind .0115 --geno .015 --hwe 1e-4 --maf .05 --indep-pairwise {window} {step} {r2}"
    )
    people, *variants, _ = result.table["removed"][1:]
    assert f"{people} people removed".encode() in log.stdout
    assert all(f"{count} variants removed".encode() in log.stdout for count in variants)
    assert result.data.names == (tmp_path / "p.prune.in").read_text().split()
    plink("--test-missing")
    theirs = pd.read_csv(tmp_path / "p.missing", sep=r"\s+").query("P < 0.01")["SNP"]
    assert pyepi.qc(data, **OFF | {"missing_by_class": 0.01}).removed["name"].tolist() == [*theirs]
