"""Second files, lists of samples, and lists of genotype files."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import pyepi
from pyepi import InputError
from pyepi.cli import main
from tests.studies import Study, beside, write, write_vcf

STUDY = Study.draw()
N = len(STUDY.y)
SHUFFLED = np.random.default_rng(3).permutation(N).tolist()


def bed_with_ids(folder, family, individual):
    path = STUDY.bed(folder)
    write(folder / "s.fam", [f"{family(i)} {individual(i)} 0 0 0 -9" for i in range(N)])
    return path


def table(folder, header, row, name="p.txt"):
    return write(folder / name, [*header, *(row(i, STUDY.y[i]) for i in SHUFFLED)])


@pytest.mark.parametrize(
    ("family", "individual", "header", "row", "said"),
    [
        (
            lambda i: i ^ 1,
            lambda i: i,
            ["ID_1 ID_2 missing sick", "0 0 0 B"],
            lambda i, y: f"{i ^ 1} {i} 0 {y}",
            "by IID",
        ),
        (
            lambda i: f"F{i}",
            lambda i: f"P{i}",
            ["FID IID sick"],
            lambda i, y: f"{f'F{i}' if i % 3 else 0} P{i} {y}",
            "ignoring FID",
        ),
        (
            lambda i: f"{i + 940:04}",
            lambda i: f"{i + 940:04}",
            ["FID,IID,sick"],
            lambda i, y: f"{i + 940},{i + 940},{y}",
            "leading zeros",
        ),
        (lambda i: 0, lambda i: i + 5, ["id,sick"], lambda i, y: f"{i + 5}.0,{y}", "by id"),
        (lambda i: 0, lambda i: f"0_P{i}", ["IID sick"], lambda i, y: f"P{i} {y}", "PLINK"),
        (lambda i: 0, lambda i: f"P_{i}_P_{i}", ["IID sick"], lambda i, y: f"P_{i} {y}", "PLINK"),
        (
            lambda i: f"F{i // 2}_{i % 2}",
            lambda i: f"F{i // 2}_{i % 2}",
            ["FID IID sick"],
            lambda i, y: f"F{i // 2} {i % 2} {y}",
            "FID_IID",
        ),
        (
            lambda i: 0,
            lambda i: f"P{i}",
            ['"line" "sick"'],
            lambda i, y: f'"{SHUFFLED.index(i) + 1}" "P{i}" {y}',
            "by line",
        ),
    ],
    ids=["oxford", "fids", "zeros", "floats", "0_", "double", "fid_iid", "row-names"],
)
def test_ids_as_other_programs_write_them(family, individual, header, row, said, tmp_path):
    paths = bed_with_ids(tmp_path, family, individual), table(tmp_path, header, row)
    if "ID_1" in header[0]:
        paths = paths[0], paths[1].rename(tmp_path / "p.sample")
    data = pyepi.read(paths[0], phenotypes=paths[1], target="sick")
    np.testing.assert_array_equal(data.y, STUDY.y)
    assert said in repr(data)


def test_ids_that_differ_only_by_zeros_stay_apart(tmp_path):
    path = bed_with_ids(tmp_path, lambda i: 0, lambda i: "0" * (i % 2) + str(i // 2 + 1))
    given = pd.DataFrame({"IID": ["1", "2", "3", "004"], "sick": [0, 1, 1, 0]})
    assert pyepi.read(path, phenotypes=given).samples == ["1", "2", "3"]


def test_an_id_within_a_family_never_matches_another_family(tmp_path):
    path = bed_with_ids(tmp_path, lambda i: f"F{i // 3}", lambda i: i % 3)
    given = pd.DataFrame({"FID": ["F0", "F1", "G"], "IID": [0, 1, 2], "sick": [0, 1, 1]})
    assert pyepi.read(path, phenotypes=given).samples == ["F0 0", "F1 1"]


def test_row_numbers_that_could_be_ids_are_a_question(tmp_path):
    path = bed_with_ids(tmp_path, lambda i: 0, lambda i: i + 1)
    rows = table(tmp_path, ["line sick"], lambda i, y: f"{N - i} {i + 1} {y}")
    with pytest.raises(InputError, match="Choose with --id-column"):
        pyepi.read(path, phenotypes=rows, target="sick")


def test_unmatched_ids_are_shown(tmp_path):
    given = STUDY.phenotypes().replace({"IID": {"P7": "P7b"}})
    printed = repr(pyepi.read(STUDY.bed(tmp_path), phenotypes=given))
    assert "match no sample (P7b). It lacks P7." in printed


def test_repeated_files_add_up_or_clash(tmp_path):
    path, ids = STUDY.bed(tmp_path), pd.DataFrame({"IID": STUDY.ids})
    age, pcs = ids.assign(age=np.arange(N) + 20.5), ids.assign(PC1=np.sin(np.arange(N)))[::-1]
    data = pyepi.read(path, covariate_file=[age, pcs, age])
    np.testing.assert_allclose(data.covariates, np.c_[age["age"], pcs["PC1"][::-1]])
    both = pyepi.read(path, phenotypes=[age, STUDY.phenotypes()], target="sick", covariates="age")
    np.testing.assert_array_equal(both.y, STUDY.y)
    with pytest.raises(InputError, match="Name the outcome"):
        pyepi.read(path, phenotypes=[STUDY.phenotypes(), age])
    with pytest.raises(InputError, match="both have a column 'age'"):
        pyepi.read(path, covariate_file=[age, age.assign(age=1)])
    age.to_csv(tmp_path / "a.csv", index=False)
    pcs.to_csv(tmp_path / "b.csv", index=False)
    words = [f"--covariate-file={tmp_path / name}" for name in ("a.csv", "b.csv")]
    assert "age, PC1" in CliRunner().invoke(main, ["qc", str(path), *words]).output


@pytest.mark.parametrize(
    "line", ["P{i}", "F{i} P{i}", "F{i}\tP{i}\t0\t0\t1\t2", "0 P{i}", '"P{i}",withdrew 2020']
)
@pytest.mark.parametrize("kind", ["bed", "vcf"])
def test_lists_of_samples(kind, line, tmp_path):
    path, options = getattr(STUDY, kind)(tmp_path), {"phenotypes": STUDY.phenotypes()}
    keep = write(tmp_path / "keep.txt", ["#IID", *(line.format(i=i) for i in SHUFFLED[:80])])
    drop = [f"P{i}" for i in [*SHUFFLED[70:90], 999]]
    data = pyepi.read(path, samples=keep, exclude_samples=drop, **options)
    rows = sorted(SHUFFLED[:70])
    assert data.checksum == pyepi.read(path, **options).take(rows=rows).checksum
    assert data.samples == [f"P{i}" for i in rows]
    assert "to exclude, but not in the data: P999." in repr(data)
    assert "to keep, but" not in repr(data)


def test_lists_that_leave_nobody_or_name_nobody(tmp_path):
    path = STUDY.bed(tmp_path)
    with pytest.raises(InputError, match="The list has Q1; the data has P0"):
        pyepi.read(path, exclude_samples="Q1")
    with pytest.raises(InputError, match="No sample is left"):
        pyepi.read(path, samples=[])
    assert pyepi.read(path, exclude_samples=[]).n_samples == N
    assert pyepi.read(path, exclude_samples=np.array(["P1", "P2"])).n_samples == N - 2


def test_what_a_verdict_needs_follows_the_listed_samples(tmp_path):
    rng = np.random.default_rng(0)
    frame = STUDY.phenotypes().assign(months=rng.uniform(0, 10, N), size=rng.normal(size=N))
    options = {"target": "sick", "time": "months", "within": 5, "samples": STUDY.ids[:100]}
    data = pyepi.read(STUDY.bed(tmp_path), phenotypes=frame, columns=["rs1", "rs2"], **options)
    assert data.everyone.samples == STUDY.ids[:100]
    rows = [STUDY.ids.index(name) for name in data.samples]
    np.testing.assert_array_equal(data.genome.codes(), STUDY.codes[:, rows])
    own = pyepi.read(frame, **options)
    expected = frame.set_index("IID").loc[own.samples, "size"]
    np.testing.assert_allclose(own.variables.measured["size"], expected)
    assert sorted(own.everyone.samples) == sorted(STUDY.ids[:100])


def chromosome_files(folder, order=SHUFFLED):
    """The first chromosome as a .bed, and the second as a VCF with its samples in this order."""
    first = Study(STUDY.calls[:, :12], STUDY.y).bed(folder)
    calls = STUDY.spell(["0/0", "0/1", "1/1", "./."]).T[12:, order]
    sites = [f"2 {100 * j + 100} rs{j} A G . . . GT" for j in range(12, 23)]
    return [first, write_vcf(folder / "2.vcf", [f"P{i}" for i in order], beside(sites, calls))]


def test_a_file_for_each_chromosome(tmp_path):
    whole = pyepi.read(STUDY.bed(tmp_path))
    files = chromosome_files(tmp_path)
    assert pyepi.read(files).checksum == whole.checksum
    part = pyepi.read(files, columns=["rs13", "rs2"], exclude_samples="P0")
    np.testing.assert_array_equal(part.codes(), STUDY.codes[[2, 13], 1:])
    np.testing.assert_array_equal(part.genome.codes(), STUDY.codes[:, 1:])
    result = CliRunner().invoke(main, ["scan", *map(str, files), "--exclude-samples", "P0,P1"])
    assert "129 samples" in result.output
    assert "23 variables" in result.output


def test_files_that_are_not_one_study(tmp_path):
    files = chromosome_files(tmp_path, SHUFFLED[1:])
    with pytest.raises(InputError, match=f"only one of them has P{SHUFFLED[0]}"):
        pyepi.read(files)
    with pytest.raises(InputError, match="given twice"):
        pyepi.read([files[0], files[0].with_suffix(".fam")])
    with pytest.raises(InputError, match="both hold rs0"):
        pyepi.read([files[0], STUDY.vcf(tmp_path)])
    with pytest.raises(InputError, match="only if each holds genotypes"):
        pyepi.read([files[0], STUDY.txt(tmp_path)])


def test_data_without_an_outcome_is_checked_but_not_searched(tmp_path):
    path = STUDY.vcf(tmp_path)
    data = pyepi.qc(pyepi.read(path, require_outcome=False), call_rate=0.97).data
    assert 0 < data.n_variables < 23
    assert "no outcome" in repr(data)
    for method in (pyepi.scan, pyepi.run_study, pyepi.relieff, pyepi.mdr, pyepi.dasso_mb):
        with pytest.raises(InputError, match="without an outcome"):
            method(data)
    assert CliRunner().invoke(main, ["qc", str(path)]).exit_code == 0
    with pytest.raises(InputError, match="no column 'x'"):
        pyepi.read(path, target="x", require_outcome=False)
