"""Finding relatives, and reading their relationships from other programs' files."""

import gzip
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import sparse

import pyepi
from benchmarks.shared.cohorts import far_apart, placed
from pyepi import InputError
from pyepi.cli import main
from pyepi.genetics import kinship
from pyepi.genetics.panel import Panel
from pyepi.io.bed import write_bed
from pyepi.io.kinship import read_kinship

CLOSE = {(0, 100): "duplicate", (1, 101): "first degree", (2, 101): "first degree"}


def related(snps=3000):
    """A hundred strangers, then a copy of the first, and a child of the next two."""
    rng = np.random.default_rng(0)
    alleles = rng.random((100, 2, snps)) < rng.uniform(0.15, 0.5, snps)
    child = sum(alleles[parent, rng.integers(2, size=snps), range(snps)] * 1 for parent in (1, 2))
    X = np.vstack([alleles.sum(axis=1), alleles[0].sum(axis=0), child]).astype(float)
    X[rng.random(X.shape) < 0.02] = np.nan
    return placed(X, np.arange(102) % 2, far_apart(snps))


def relatives_in(data):
    found = kinship.find_relatives(Panel(data, 1, False))
    pairs = zip(found.first.tolist(), found.second.tolist(), strict=True)
    return found, dict(zip(pairs, found.degrees, strict=True))


def test_kinship_equals_its_definition(back_end):
    data = related()
    found, degrees = relatives_in(data)
    assert degrees == CLOSE
    genotypes = Panel(data, 1, False).pruned
    codes = pyepi.data.planes.unpack(genotypes.bits, 102)
    X = np.where(codes == pyepi.data.planes.MISSING, np.nan, codes).T
    heterozygous = (X == 1).sum(axis=1) / np.isfinite(X).sum(axis=1)
    for (i, j), value in zip(CLOSE, found.kinship, strict=True):
        squares = np.nanmean((X[i] - X[j]) ** 2)
        assert value == pytest.approx(0.5 - squares / (4 * min(heterozygous[[i, j]])))


def test_a_large_cohort_still_shows_its_duplicates(monkeypatch):
    monkeypatch.setattr(kinship, "ALL_PAIRS", 10)
    data = related()
    whole = np.nan_to_num(np.where(data.codes().T > 2, 0, data.codes().T))
    whole[100] = whole[0]
    assert relatives_in(placed(whole, data.y, data.variants))[1][0, 100] == "duplicate"


def test_a_few_snps_or_two_populations_make_no_relatives():
    assert not relatives_in(related(80).take(rows=slice(100)))[1]
    rng = np.random.default_rng(1)
    X = rng.binomial(2, rng.uniform(0.05, 0.95, (2, 2000))[np.arange(200) % 2])
    assert not relatives_in(placed(X, np.arange(200) // 100, far_apart(2000)))[1]


@pytest.fixture
def three(tmp_path, monkeypatch):
    """Data whose samples are c, a and b, with the relationships in that order."""
    monkeypatch.chdir(tmp_path)
    data = pyepi.read(pd.DataFrame({"ID": [*"cab"], "x": [0, 1, 0], "y": [0, 1, 1]}), target="y")
    return data, np.array([[1, 0, 0.25], [0, 1, 0.5], [0.25, 0.5, 1]])


IDS = "f a\nf b\ng c\n"
FILES = {
    "k.grm.bin": {"k.grm.bin": np.float32([1, 0.5, 1, 0, 0.25, 1]).tobytes(), "k.grm.id": IDS},
    "k": {"k.grm.sp": "0 0 1\n1 0 .5\n1 1 1\n2 1 .25\n2 2 1\n", "k.grm.id": IDS},
    "k.grm.gz": {
        "k.grm.gz": gzip.compress(b"1 1 9 1\n2 1 9 .5\n2 2 9 1\n3 1 9 0\n3 2 9 .25\n3 3 9 1\n"),
        "k.grm.id": IDS,
    },
    "k.rel": {"k.rel": "1\n.5\t1\n0\t.25\t1\n", "k.rel.id": "#FID\tIID\n" + IDS},
    "k.cXX.txt": {"k.cXX.txt": "2\t0\t.5\n0\t2\t1\n.5\t1\t2\n"},
    "k.kin0": {
        "k.kin": "FID ID1 ID2 Kinship\r\nf a b 0.25\r\n",
        "k.kin0": "FID1 ID1 FID2 ID2 Kinship\nf b g c 0.125\nf a g c -0.01\n",
    },
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_same_matrix(name, three, tmp_path):
    for file, content in FILES[name].items():
        (tmp_path / file).write_bytes(content if isinstance(content, bytes) else content.encode())
    assert sparse.csr_array(read_kinship(name, three[0])).toarray() == pytest.approx(three[1])


def test_a_frame_follows_its_ids(three):
    data, matrix = three
    frame = pd.DataFrame(matrix, data.samples, data.samples).sort_index().sort_index(axis=1)
    assert read_kinship(frame, data) == pytest.approx(matrix)


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        (np.eye(4), "each of the 3 samples"),
        (np.tri(3), "not symmetric"),
        (np.full((3, 3), np.nan), "finite"),
        (pd.DataFrame(np.eye(2), list("ab"), list("ab")), "lacks 1 of the samples, such as 'c'"),
        (pd.DataFrame(np.eye(2), list("xy"), list("xy")), "No sample ID"),
        ("absent.grm.bin", "no kinship file"),
    ],
)
def test_refusals(given, reason, three):
    with pytest.raises(InputError, match=reason):
        pyepi.scan(three[0], order=1, kinship=given)


@pytest.mark.skipif(not shutil.which("plink1.9"), reason="PLINK is not installed")
def test_the_files_of_plink_itself_agree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_bed(related(), "x.bed")
    for option in ("--make-grm-bin", "--make-grm-gz", "--make-rel", "--genome"):
        subprocess.run(["plink1.9", "--bfile", "x", "--out", "x", "--silent", option], check=True)
    data = pyepi.read("x.bed")
    first, *others = (read_kinship(f"x.{end}", data) for end in ("grm.bin", "grm.gz", "rel"))
    assert all(other == pytest.approx(first, abs=1e-4) for other in others)
    for matrix in (first, read_kinship("x.genome", data)):
        assert [matrix[pair] for pair in CLOSE] == pytest.approx([1, 0.5, 0.5], abs=0.07)


def test_qc_and_the_study_list_the_pairs_and_keep_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_bed(related(), "x.bed")
    output = CliRunner().invoke(main, ["qc", "x.bed", "--related", "pairs.tsv"]).stdout
    assert "102 of 102 samples" in output
    assert "1 pair of duplicates and 2 pairs of close relatives" in output
    data = pyepi.read("x.bed")
    expected = [[data.samples[i], data.samples[j], degree] for (i, j), degree in CLOSE.items()]
    study = pyepi.run_study(data, max_order=1)
    for table in (pd.read_csv("pairs.tsv", sep="\t", dtype=str), study.relatives):
        assert table[["first", "second", "degree"]].values.tolist() == expected


@pytest.mark.parametrize("precision", ["<f4", "<f8"])
@pytest.mark.parametrize("square", [True, False])
def test_a_binary_matrix_may_have_either_precision(tmp_path, precision, square):
    table = pd.DataFrame({"id": [*"abcde"], "x": [0, 1, 0, 1, 1], "y": [1, 1, 0, 0, 1]})
    data = pyepi.read(table, target="y")
    matrix = np.eye(5) + 0.25 * (np.eye(5, k=1) + np.eye(5, k=-1))
    (matrix if square else matrix[np.tril_indices(5)]).astype(precision).tofile(
        tmp_path / "k.rel.bin"
    )
    (tmp_path / "k.rel.id").write_text("".join(f"{name} {name}\n" for name in "abcde"))
    np.testing.assert_allclose(read_kinship(tmp_path / "k.rel.bin", data), matrix)
