"""Chromosomes of other species, ways of mating, and Y."""

import numpy as np
import pytest
from click.testing import CliRunner

import pyepi
from pyepi import InputError
from pyepi.cli import main
from tests.studies import Study, beside, write, write_vcf


def on(chromosomes, folder, study=None, position=5_000_000):
    study = study or Study.draw(200, len(chromosomes))
    path = study.bed(folder)
    write(folder / "s.bim", [f"{c} rs{j} 0 {position + j} G A" for j, c in enumerate(chromosomes)])
    return path


def autosomal(path, **options):
    return pyepi.read(path, regions="autosomes", **options).variants.chromosome.tolist()


@pytest.mark.parametrize(
    ("given", "chr_set", "expected"),
    [
        ("1 23 24 25", None, "1 25"),
        ("4 23 26 29 X", None, "4 23 26 29"),
        ("1 23 24 26", None, "1 23 24 26"),  # no human MT is this long
        ("chr1 chr23 chrX chrM", None, "chr1 chr23"),
        ("1 23 99", None, "1 99"),
        ("1 23 Z W", None, "1 23"),
        ("chrI chrIX chrX chrMito", None, "chrI chrIX chrX"),
        ("I V X", None, "I V"),
        ("4 23 29 30 31 33", "cow", "4 23 29"),
        ("4 23 24", 29, "4 23 24"),
        ("1 19 20", "mouse", "1 19"),
    ],
)
def test_which_chromosomes_are_autosomes(given, chr_set, expected, tmp_path):
    path = on(given.split(), tmp_path)
    assert autosomal(path, chr_set=chr_set) == expected.split()
    data = pyepi.read(path, chr_set=chr_set).take(columns=slice(None, None, -1))
    assert pyepi.qc(data, call_rate=0).data.variants.chromosome.tolist() == expected.split()[::-1]


def test_a_part_of_a_file_keeps_its_species_and_a_guess_is_told(tmp_path):
    data = pyepi.read(on([4, 23, 29], tmp_path), regions="23")
    assert pyepi.qc(data, call_rate=0).data.names == ["rs1"]
    assert "23 is X. For another species, give --chr-set" in repr(pyepi.read(on([4, 23], tmp_path)))
    with pytest.raises(InputError, match="Did you mean 'mouse'"):
        pyepi.read(tmp_path / "s.bed", chr_set="mous")


def test_the_declared_chromosome_set(tmp_path):
    study, line = Study.draw(8, 3), "##chrSet=<ID=1,autosomePairCt=29,X,Y,XY,M>"
    sites = [f"{chromosome} 5 rs{chromosome} A G" for chromosome in (2, 23, 30)]
    calls = study.spell(["0/0", "0/1", "1/1", "./."]).T
    records = beside([f"{site} . . . GT" for site in sites], calls)
    paths = write_vcf(tmp_path / "s.vcf", study.ids, records, [line]), study.pgen(tmp_path)
    write(tmp_path / "s.pvar", [line, "#CHROM POS ID REF ALT", *sites])
    for path in paths:
        assert autosomal(path, phenotypes=study.phenotypes()) == ["2", "23"]
        assert autosomal(path, phenotypes=study.phenotypes(), chr_set=22) == ["2", "30"]


@pytest.mark.parametrize(
    ("regions", "expected"),
    [
        ("1,2", "1 2"),
        ("1-3, X", "1 2 3 23"),
        (["chr12", "2"], "2 12"),
        ("12-23", "12 23"),
        ("3:5,000,000-5,000,002,12", "3 12"),
        ("chr1:1-9000000,2:1-9,000,000", "1 2"),
    ],
)
def test_lists_and_ranges_of_regions(regions, expected, tmp_path):
    data = pyepi.read(on([1, 2, 3, 12, 23], tmp_path), regions=regions)
    assert data.variants.chromosome.tolist() == expected.split()


@pytest.mark.parametrize("regions", ["1,7", "3-1", "1:5", ",", "1:9-2"])
def test_a_region_without_variants_is_refused(regions, tmp_path):
    with pytest.raises(InputError, match=r"No variant lies|A region looks like"):
        pyepi.read(on([1, 2, 3], tmp_path), regions=regions)


@pytest.mark.parametrize(
    ("shares", "said"),
    [([0.6, 0, 0.4], "inbred"), ([0.58, 0.04, 0.38], "inbred"), ([0.5, 0.5, 0], "backcross")],
)
def test_hardy_weinberg_is_for_random_mating(shares, said):
    rng = np.random.default_rng(0)
    X = rng.choice(3, (800, 30), p=shares)
    X[0] = 2
    result = pyepi.qc(pyepi.Dataset(X, np.arange(800) % 2))
    assert result.data.n_variables == 30
    assert said in result.summary
    X[:, 8:] = rng.binomial(2, 0.3, (800, 22))  # now the odd ones are errors
    assert pyepi.qc(pyepi.Dataset(X, np.arange(800) % 2)).data.n_variables == 22


def test_a_haploid_interaction_is_found(tmp_path):
    rng = np.random.default_rng(0)
    calls = rng.integers(0, 2, (300, 6))
    study = Study(calls, (calls[:, 0] ^ calls[:, 1]) ^ (rng.random(300) < 0.1))
    sites = [f"{j + 1} 5 rs{j} A G . . . GT" for j in range(6)]
    path = write_vcf(tmp_path / "s.vcf", study.ids, beside(sites, study.spell(["0", "1"]).T))
    found = pyepi.run_study(pyepi.read(path, phenotypes=study.phenotypes()))
    assert found.table["variables"][0] == ("rs0", "rs1")


def test_a_cross_may_be_typed_in_part(tmp_path):
    study = Study.draw(200, 14)
    study.calls[100:, ::2] = -1
    data = pyepi.read(study.cross(tmp_path))
    assert pyepi.qc(data).data.codes().shape == (14, 200)
    assert pyepi.qc(data, sample_call_rate=0, call_rate=0.8).data.n_variables == 7


@pytest.mark.parametrize("sex_known", [True, False])
def test_women_do_not_miss_their_calls_on_y(sex_known, tmp_path):
    rng = np.random.default_rng(0)
    woman = np.arange(400) % 2 == 1
    calls = np.hstack([rng.binomial(2, 0.3, (400, 10)), 2 * rng.integers(0, 2, (400, 4))])
    calls[woman, 10:] = -1
    calls[:100, 13] = -1  # this one does fail, in men
    study = Study(calls, (rng.random(400) < 0.2 + 0.6 * woman).astype(int))
    path = on([1] * 10 + ["Y"] * 4, tmp_path, study)
    people = zip(woman.tolist(), study.y, strict=True)
    write(
        tmp_path / "s.fam",
        [f"0 P{i} 0 0 {(1 + w) * sex_known} {y + 1}" for i, (w, y) in enumerate(people)],
    )
    result = pyepi.qc(pyepi.read(path), autosomes=False)
    assert result.data.n_samples == 400
    assert result.removed[["name", "value"]].values.tolist() == [["rs13", 0.75]]


def test_names_that_qc_removed_do_not_abort_a_list(tmp_path):
    study = Study.draw(300, 8)
    study.calls[:, 2] = 0
    path = study.bed(tmp_path)
    data = pyepi.qc(pyepi.read(path), call_rate=0, sample_call_rate=0).data
    result = pyepi.scan(data.take(rows=slice(250)), variables=["rs1", "rs2", "rs3"])
    assert result.table["variables"].tolist() == [("rs1", "rs3")]
    assert "QC removed 1 of the listed" in result.summary
    findings = pyepi.follow_up(data, [("rs1", "rs2"), ("rs1", "rs3")])
    assert findings.hits["variables"].tolist() == [("rs1", "rs3")]
    for call in (
        lambda: pyepi.score(data, ["rs1", "rs2"]),
        lambda: pyepi.scan(data, against="rs2"),
    ):
        with pytest.raises(InputError, match="QC removed 'rs2'"):
            call()
    with pytest.raises(InputError, match="no variable 'rs99'"):
        pyepi.scan(data, variables=["rs1", "rs3", "rs99"])
    words = ["scan", str(path), "--maf", "0.01", "--variables", "rs1,rs2,rs3"]
    assert CliRunner().invoke(main, words).exit_code == 0
