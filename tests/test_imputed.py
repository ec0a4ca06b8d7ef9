"""Dosages: best guesses to search, a limit on quality, and the dosages themselves on demand."""

import pickle
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import pyepi
from pyepi import InputError
from pyepi.io import formats
from tests.studies import Study, beside, write, write_bgen, write_vcf

STUDY = Study.draw(150, 12)
POOR = [3, 8]
FOUR = pd.DataFrame({"id": list("abcd"), "sick": [0, 1, 0, 1]})
DS = '##FORMAT=<ID=DS,Number=A,Type=Float,Description="">'


def draw_dosages():
    """Within 0.3 of the calls, which PLINK would mostly leave missing; but two are mere guesses."""
    rng = np.random.default_rng(1)
    calls = STUDY.spell([0, 1, 2, np.nan]).T
    dosages = abs(2 - abs(2 - abs(calls + rng.uniform(-0.3, 0.3, calls.shape))))
    dosages[POOR] = rng.uniform(0.55, 0.9, (2, 150))
    return dosages.round(3)


DOSAGES = draw_dosages()
GOOD = np.delete(np.arange(12), POOR)


def vcf(folder):
    cells = np.where(np.isnan(DOSAGES), ".", DOSAGES.astype(str))
    sites = [f"1 {100 * j + 100} rs{j} A G . . . DS" for j in range(12)]
    return write_vcf(folder / "s.vcf", STUDY.ids, beside(sites, cells), [DS])


def bcf(folder):
    if not shutil.which("bcftools"):
        pytest.skip("needs bcftools")
    subprocess.run(["bcftools", "view", "-Ob", "-o", folder / "s.bcf", vcf(folder)], check=True)
    return folder / "s.bcf"


def pgen(folder):
    import pgenlib

    path = STUDY.pgen(folder)
    with pgenlib.PgenWriter(bytes(path), 150, 12, dosage_present=True) as writer:
        writer.append_dosages_batch(np.nan_to_num(DOSAGES, nan=-9).copy(order="C"))
    return path


def bgen(folder):
    return write_bgen(folder / "s.bgen", STUDY.ids, DOSAGES)


@pytest.mark.parametrize("writer", [vcf, bcf, pgen, bgen])
def test_best_guesses_are_searched_and_dosages_follow_every_selection(
    writer, tmp_path, monkeypatch
):
    monkeypatch.setattr("pyepi.io.source.SLICE_DOSAGES", 400)
    monkeypatch.setattr("pyepi.io.stores.REMEMBERED_DOSAGES", 600)
    monkeypatch.chdir(tmp_path)
    path, options = writer(tmp_path).name, {"phenotypes": STUDY.phenotypes().query("IID != 'P5'")}
    data = pyepi.read(path, exclude_samples=["P0", "P9"], **options)
    rows = np.delete(np.arange(150), [0, 5, 9])
    np.testing.assert_array_equal(data.codes(), STUDY.codes[GOOD][:, rows])
    assert "Left out 2 variants with imputation quality < 0.3" in repr(data)
    assert pyepi.read(path, min_info=0, **options).n_variables == 12
    part = pyepi.read(path, columns=["rs2", "rs3"], **options)
    assert (part.names, len(part.genome)) == (["rs2"], 10)

    monkeypatch.chdir("/")
    taken = pyepi.qc(data.take(rows=slice(None, None, -2)), call_rate=0.97).data
    taken = pickle.loads(pickle.dumps(taken.take(columns=slice(None, None, -1))))
    assert 2 < taken.n_variables < 10
    samples = [STUDY.ids.index(name) for name in taken.samples]
    for columns in ([2, 0, 2], [1], range(taken.n_variables), []):
        variants = [STUDY.names.index(taken.names[i]) for i in columns]
        found = taken.variables.dosages(columns)
        np.testing.assert_allclose(found, DOSAGES[variants][:, samples], atol=2e-4)


@pytest.mark.parametrize("kind", ["bed", "vcf", "pgen"])
def test_calls_have_no_dosages(kind, tmp_path):
    data = pyepi.read(getattr(STUDY, kind)(tmp_path), phenotypes=STUDY.phenotypes())
    assert data.variables.dosages([0]) is None


def test_dosages_beyond_the_first_block_of_a_pgen_are_found(tmp_path):
    import pgenlib

    count = 2**16 + 5
    path = Study.draw(4, 1).pgen(tmp_path)
    write(tmp_path / "s.pvar", ["#CHROM POS ID REF ALT", *(f"1 {j} . A G" for j in range(count))])
    for last, expected in [(1.0, False), (0.7, True)]:
        with pgenlib.PgenWriter(bytes(path), 4, count, None, dosage_present=True) as writer:
            writer.append_biallelic_batch(np.ones((count - 1, 4), np.int8))
            writer.append_dosages(np.array([0, 1, 2, last]))
        assert formats.open_genotypes(path).has_dosages is expected


def test_quality_is_the_variance_over_2pq(tmp_path):
    expected = [np.nanvar(d) / (np.nanmean(d) * (1 - np.nanmean(d) / 2)) for d in DOSAGES]
    for writer in (vcf, pgen, bgen):
        found = formats.open_genotypes(writer(tmp_path)).quality(np.arange(12))
        np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_declared_quality_comes_first(tmp_path):
    info = ["R2=0.1", "AF=0.2;ER2=0.1;R2=0.95", "DR2=0.79", "INFO=0.8"]
    more = [f'##INFO=<ID={key},Number=1,Type=Float,Description="">' for key in ("R2", "INFO")]
    sites = [f"1 {j + 1} rs{j} A G . . {text}" for j, text in enumerate(info)]
    study = Study.draw(4, 4)
    paths = [
        write_vcf(tmp_path / "s.vcf", study.ids, [f"{s} GT 0/0 0/1 1/1 0/1" for s in sites], more),
        study.pgen(tmp_path),
    ]
    write(tmp_path / "s.pvar", [*more, "#CHROM POS ID REF ALT QUAL FILTER INFO", *sites])
    for path in paths:
        assert pyepi.read(path, phenotypes=study.phenotypes(), min_info=0.8).names == ["rs1", "rs3"]
        with pytest.raises(InputError, match="Lower --min-info"):
            pyepi.read(path, phenotypes=study.phenotypes(), min_info=1)


def test_vcf_dosages_beside_calls(tmp_path):
    records = [
        "1 1 a A C . . . GT:DS 0/0:0.1 ./.:1.7 0/1:. ./.:.",
        "X 2 b A C . . . GT:DS 1:0.9 0:0.1 0/1:0.9 1/1:2",
        "1 3 c A C,G . . . GT:DS 1/2:1,0.8 0/0:0,0.1 0/2:0,1 0/1:1,0",
        "1 4 typed A C . . . GT 0/0 0/1 1/1 ./.",
    ]
    data = pyepi.read(write_vcf(tmp_path / "s.vcf", "abcd", records, [DS]), phenotypes=FOUR)
    assert data.codes().tolist() == [[0, 2, 1, 255], [2, 0, 1, 2], [2, 0, 1, 1], [0, 1, 2, 255]]
    expected = [[0.1, 1.7, 1, np.nan], [1.8, 0.2, 0.9, 2], [1.8, 0.1, 1, 1], [0, 1, 2, np.nan]]
    np.testing.assert_allclose(data.variables.dosages(range(4)), expected, atol=1e-6)
    bad = write_vcf(tmp_path / "bad.vcf", "abcd", ["1 7 a A C . . . DS 0 1 3.5 2"])
    with pytest.raises(InputError, match=r"1:7: the dosage 3\.5"):
        pyepi.read(bad, phenotypes=FOUR)


def test_bgen_of_every_layout(tmp_path):
    import bgen

    nan = np.nan
    with bgen.BgenWriter(str(tmp_path / "s.bgen"), 4, list("abcd")) as writer:
        phased = np.array([[1, 0, 1, 0], [0, 1, 1, 0], [0, 1, 0.2, 0.8], [nan] * 4])
        writer.add_variant("phased", ".", "1", 1, ["A", "G"], phased, phased=True)
        writer.add_variant("", "three", "1", 2, ["A", "G", "T"], np.eye(6)[[0, 1, 3, 4]])
        mixed = np.array([[0.2, 0.8, nan], [1, 0, nan], [0, 1, 0], [0, 0, 1]])
        writer.add_variant("", "x", "X", 3, ["A", "G"], mixed, ploidy=np.array([1, 1, 2, 2], "u1"))
    data = pyepi.read(tmp_path / "s.bgen", phenotypes=FOUR)
    assert data.names == ["phased", "three", "x"]
    expected = [[0, 1, 1.8, nan], [0, 1, 1, 2], [1.6, 0, 1, 2]]
    np.testing.assert_allclose(data.variables.dosages(range(3)), expected, atol=0.01)


def test_the_samples_of_a_bgen(tmp_path):
    def sample_file(order):
        rows = [f"F{i} P{i} 0 {i % 3 + 1} {STUDY.y[i]}" for i in order]
        write(tmp_path / "s.sample", ["ID_1 ID_2 missing site sick", "0 0 0 D B", *rows])

    path = write_bgen(tmp_path / "s.bgen", [], DOSAGES)
    with pytest.raises(InputError, match=r"under the name s\.sample"):
        pyepi.read(path)
    sample_file(range(150))
    np.testing.assert_array_equal(pyepi.read(path).y, STUDY.y)
    sample_file(range(149))
    with pytest.raises(InputError, match="are not the 150 samples"):
        pyepi.read(path)
    sample_file(range(149, -1, -1))
    np.testing.assert_array_equal(pyepi.read(bgen(tmp_path)).y, STUDY.y)


def test_imputed_and_typed_files_in_one_list(tmp_path):
    records = [" ".join(["2 5 typed A C . . . GT", *["0/1"] * 149, "1/1"])]
    typed = write_vcf(tmp_path / "2.vcf", STUDY.ids[::-1], records)
    data = pyepi.read([pgen(tmp_path), typed], exclude_samples="P1")
    expected = np.delete([[2] + [1] * 149, DOSAGES[0]], 1, axis=1)
    np.testing.assert_allclose(data.variables.dosages([10, 0]), expected, atol=2e-4)


def test_dosages_never_come_from_a_changed_file(tmp_path):
    data = pyepi.read(path := vcf(tmp_path), phenotypes=STUDY.phenotypes())
    path.write_text(path.read_text().replace("rs1\t", "rs1b\t"))
    with pytest.raises(InputError, match="has changed"):
        data.variables.dosages([1])
