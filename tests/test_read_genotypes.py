import gzip
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from bed_reader import open_bed

import pyepi
from pyepi import InputError
from pyepi.io import bed, formats, plink_text
from tests.studies import Study, write, write_vcf

STUDY = Study.draw()
FORMATS = ["bed", "ped", "tped", "raw", "vcf", "pgen", "csv", "txt", "xlsx", "arff"]
PLINK = shutil.which("plink1.9")


def edit(path, change):
    write(path, change(path.read_text().splitlines()))


def genotypes_of(path):
    """Without the need for a phenotype."""
    source = formats.open_genotypes(path)
    return source.sites, pyepi.data.planes.unpack(source.read(), len(source.samples))


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_gives_the_same_data_and_results(kind, tmp_path):
    options = {"phenotypes": STUDY.phenotypes()} if kind == "vcf" else {}
    data = pyepi.read(getattr(STUDY, kind)(tmp_path), **options)
    plain = pyepi.Dataset(STUDY.spell([0, 1, 2, np.nan]), STUDY.y, STUDY.names)
    np.testing.assert_array_equal(data.codes(), STUDY.codes)
    assert data.checksum == plain.checksum
    pd.testing.assert_frame_equal(pyepi.scan(data, top=5).table, pyepi.scan(plain, top=5).table)
    if kind in FORMATS[:6]:
        assert set(data.variants.counted) == {"G"}
        assert data.samples == STUDY.ids
        assert any("counts" in note for note in data.notes)


@pytest.mark.parametrize("kind", FORMATS[:6])
def test_a_source_is_a_small_handle_that_slices_both_ways(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("pyepi.data.planes.BLOCK_BYTES", 1)
    monkeypatch.setattr("pyepi.data.planes.BLOCK_VARIABLES", 3)
    source = formats.open_genotypes(getattr(STUDY, kind)(tmp_path))
    source.read()
    stored = pickle.dumps(source)
    assert len(stored) < 500
    variants, samples = np.array([22, 3, 3, 0, 7, 8, 9]), np.arange(130, 0, -2)
    codes = pyepi.data.planes.unpack(pickle.loads(stored).read(variants, samples), len(samples))
    np.testing.assert_array_equal(codes, STUDY.codes[variants][:, samples])


@pytest.mark.parametrize("n", [2, 63, 64, 65, 130])
def test_bed_equals_bed_reader_in_blocks_and_in_part(n, tmp_path, back_end, monkeypatch):
    monkeypatch.setattr(bed, "BLOCK_BYTES", 70)
    path = Study.draw(n).bed(tmp_path)
    expected = open_bed(path).read(dtype="int8").T
    expected[expected < 0] = -1
    np.testing.assert_array_equal(pyepi.read(path).codes().view(np.int8), expected)
    part = pyepi.read(path, columns=["rs20", "rs1", "rs3", "rs4"], exclude="rs4")
    np.testing.assert_array_equal(part.codes().view(np.int8), expected[[1, 3, 20]])


def test_regions(tmp_path):
    path = STUDY.bed(tmp_path)
    assert pyepi.read(path, regions="chr2").names == STUDY.names[12:]
    assert pyepi.read(path, regions=["1:200-300", "2:1,300-1,300"]).names == ["rs1", "rs2", "rs12"]
    with pytest.raises(InputError, match="chromosomes are: 1, 2"):
        pyepi.read(path, regions="7")
    with pytest.raises(InputError, match="Did you mean 'rs12'"):
        pyepi.read(path, columns="RS12")


def test_any_file_of_a_set_or_its_prefix_will_do(tmp_path):
    STUDY.bed(tmp_path)
    edit(tmp_path / "s.bim", lambda x: [s.replace("\t100\t", "\t1e+02\t").expandtabs() for s in x])
    for name in ("s", "s.fam", "s.bim"):
        assert pyepi.read(tmp_path / name).variants.position[:2].tolist() == [100, 200]


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("s.bim", lambda x: x[:-1], "22 variants of s.bim"),
        ("s.bim", lambda x: [*x[:2], "1 rs2 0 300 G", *x[3:]], "line 3: expected 6"),
        ("s.bim", lambda x: [], "s.bim is empty"),
        ("s.fam", lambda x: x[:-1], "lost a line"),
        ("s.fam", lambda x: x[:-4], "127 samples of s.fam"),
        ("s.fam", lambda x: [*x[:-1], x[0]], "line 1 and again on line 131"),
        ("s.fam", lambda x: [s[:-1] + "2" for s in x], "no controls"),
        ("s.fam", lambda x: [s[:-1] + "-9" for s in x], "no phenotype"),
    ],
)
def test_a_damaged_set_is_refused(file, change, message, tmp_path):
    path = STUDY.bed(tmp_path)
    edit(tmp_path / file, change)
    with pytest.raises(InputError, match=message):
        pyepi.read(path)


def test_a_damaged_bed_is_refused(tmp_path):
    path = Study.draw(snps=150).bed(tmp_path)
    edit(tmp_path / "s.fam", lambda x: [*x, "F X 0 0 0 1"])
    whole = path.read_bytes()
    for content, message in [
        (whole, "a line too many"),
        (whole[:-1], "truncated"),
        (b"", "empty"),
        (b"chr1\t1\t2\n", "not a PLINK"),
        (whole[:2] + b"\0" + whole[3:], "sample-major"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            pyepi.read(path)
    (tmp_path / "s.fam").unlink()
    with pytest.raises(InputError, match=r"needs s\.fam"):
        pyepi.read(path)


@pytest.mark.parametrize(
    ("status", "kept"),
    [(["1", "2", "0", "-9", "NA"], 2), (["0", "1", "-9", "NA"], 2), (["1.0", "2.0"], 2)],
)
def test_fam_phenotypes(status, kept, tmp_path):
    path = STUDY.bed(tmp_path)
    place = np.arange(len(STUDY.y)) % len(status)
    write(tmp_path / "s.fam", Study(STUDY.calls, place).people(status))
    data = pyepi.read(path)
    assert data.classes == ("control", "case")
    np.testing.assert_array_equal(data.y, place[place < kept])
    np.testing.assert_array_equal(data.codes(), STUDY.codes[:, place < kept])


@pytest.mark.parametrize(
    "words", ["1 2", "0 1", "no yes", "False True", "Control Case", "unaffected affected"]
)
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("FID IID sick", "F{i} P{i} {y}"),
        ("#FID\tIID\tsick", "0\tP{i}\t{y}"),
        ("sick,Sample ID", "{y},P{i}"),
        ("name;sick", "F{i}_P{i};{y}"),
        ('"sick"', None),
        ("", "F{i} P{i} {y}"),
    ],
)
def test_phenotypes_are_joined_by_id(words, header, row, tmp_path):
    order = [*np.random.default_rng(0).permutation(130), 999]
    y = [*STUDY.y, *[0] * 900]
    rows = [(row or "{y}").format(i=i, y=words.split()[y[i]]) for i in order]
    paths = STUDY.bed(tmp_path), write(tmp_path / "p.txt", [header, *rows])
    if row is None:
        with pytest.raises(InputError, match="not a table"):
            pyepi.read(paths[0], phenotypes=paths[1])
        return
    data = pyepi.read(paths[0], phenotypes=paths[1])
    np.testing.assert_array_equal(data.y, STUDY.y[:130])
    np.testing.assert_array_equal(data.codes(), STUDY.codes[:, :130])
    assert "Matched 130 of 131" in repr(data)


def test_samples_are_never_matched_by_position(tmp_path):
    path = STUDY.bed(tmp_path)
    write(tmp_path / "s.fam", [f"{i} {i} 0 0 0 -9" for i in range(1, 132)])
    numbered = pd.DataFrame({"sick": STUDY.y}, index=range(1, 132))
    numbered.to_csv(tmp_path / "p.csv")
    for table in (numbered, tmp_path / "p.csv"):
        with pytest.raises(InputError, match="no column of sample IDs"):
            pyepi.read(path, phenotypes=table, target="sick")
    with pytest.raises(InputError, match="No sample ID"):
        pyepi.read(path, phenotypes=STUDY.phenotypes())
    rivals = numbered.assign(id=range(1, 132), sample=range(131, 0, -1))
    with pytest.raises(InputError, match="Choose with --id-column"):
        pyepi.read(path, phenotypes=rivals, target="sick")
    data = pyepi.read(path, phenotypes=rivals, target="sick", id_column="sample")
    np.testing.assert_array_equal(data.y, STUDY.y[::-1])


def test_ids_that_repeat_between_families(tmp_path):
    path = STUDY.bed(tmp_path)
    write(tmp_path / "s.fam", [f"F{i // 2} {i % 2} 0 0 0 -9" for i in range(131)])
    table = pd.DataFrame([(f"F{i // 2}", i % 2, y) for i, y in enumerate(STUDY.y)][::-1])
    table.columns = ["FID", "IID", "sick"]
    np.testing.assert_array_equal(pyepi.read(path, phenotypes=table).y, STUDY.y)
    with pytest.raises(InputError, match="needs the columns FID and IID"):
        pyepi.read(path, phenotypes=table.drop(columns="FID"))
    with pytest.raises(InputError, match="and again on line"):
        pyepi.read(path, phenotypes=pd.concat([table, table[:1]]))


def test_covariates_follow_their_samples(tmp_path):
    path = STUDY.bed(tmp_path)
    table = STUDY.phenotypes().assign(PC1=lambda t: t.index / 7, site="x")
    data = pyepi.read(path, phenotypes=table, target="sick").take(rows=[9, 4, 2, 0, 1, 3])
    found = data.covariate_table(["sex", "PC1", "site"])
    np.testing.assert_array_equal(found["sex"], [np.nan, 1, 2, np.nan, 1, np.nan])
    np.testing.assert_allclose(found["PC1"] * 7, [9, 4, 2, 0, 1, 3])
    both = pyepi.read(path, phenotypes=table, target="sick", covariate_file=table)
    assert list(both.covariates) == ["PC1", "site"]
    with pytest.raises(InputError, match="Did you mean 'PC1'"):
        data.covariate_table("PC_1")
    with pytest.raises(InputError, match="is the target"):
        pyepi.read(path, phenotypes=table, target="sick", covariates="sick")


def test_vcf_sites_of_every_kind(tmp_path):
    records = [
        "1 1 multi A C,G . . . GT 0/2 1/2 2|2 0/0",
        "1 2 half A C . . . GT ./1 0/. . 1/0",
        "X 3 haploid A C . . . GT 1 0 0/1 .",
        "Y 4 . A C . . . GT 1 0 0 .",
        "1 5 twin A C . . . GT 0/1/1 0/1 1 0/0",
        "1 6 twin A C . . . GT 0/0 0/0 0/0 0/1",
        "1 6 twin A C . . . GT 0/0 0/0 0/1 0/1",
        "",
    ]
    path = write_vcf(tmp_path / "s.vcf", "abcd", records)
    (tmp_path / "s.vcf.bgz").write_bytes(gzip.compress(path.read_bytes()))
    table = pd.DataFrame({"id": list("dcba"), "sick": [0, 0, 1, 1]})
    data = pyepi.read(tmp_path / "s.vcf.bgz", phenotypes=table)
    assert data.codes().view(np.int8).tolist()[:5] == [
        [1, 2, 2, 0],
        [-1, -1, -1, 1],
        [2, 0, 1, -1],
        [2, 0, 0, -1],
        [-1, 1, 2, 0],
    ]
    assert data.names[3:] == ["Y:4:A:C", "twin@1:5:A:C", "twin@1:6:A:C", "twin@1:6:A:C#2"]
    assert data.variants.counted[0] == "C,G"
    for words in ("2 half-calls", "6 haploid", "2 variants are on X", "Named 4"):
        assert words in repr(data)
    assert pyepi.read(path, phenotypes=table, regions="autosomes").n_variables == 5


@pytest.mark.parametrize(
    ("samples", "records", "message"),
    [
        ("aba", [], "'a' occurs 2 times"),
        ("ab", [], "no variants"),
        ("ab", ["1 1 . A C . . . DP:GT 3 4"], "GT must come first"),
        ("ab", ["1 1 . A C . . . GT 0/0 0/1", "1 2 . A C . . . GT 0/0"], "line 6 is truncated"),
        ("ab", ["1 1 . A C . . . GT 0/0 0/1", "1 2"], "line 6 is truncated"),
        ("ab", ["1 1 . A C . . . GQ 1 9"], "no GT field"),
    ],
)
def test_a_damaged_vcf_is_refused(samples, records, message, tmp_path):
    table = pd.DataFrame({"id": ["a", "b"], "sick": [0, 1]})
    with pytest.raises(InputError, match=message):
        pyepi.read(write_vcf(tmp_path / "s.vcf", samples, records), phenotypes=table)


@pytest.mark.parametrize("kind", FORMATS)
def test_an_empty_or_truncated_file_is_refused(kind, tmp_path):
    path = getattr(STUDY, kind)(tmp_path)
    whole = path.read_bytes()
    for content in (b"", whole[:-14]):
        path.write_bytes(content)
        with pytest.raises(InputError, match=path.name):
            pyepi.read(path, phenotypes=STUDY.phenotypes() if kind == "vcf" else None)


@pytest.mark.parametrize(
    ("kind", "module", "extra"),
    [("vcf", "cyvcf2", "vcf"), ("pgen", "pgenlib", "pgen"), ("xlsx", "python_calamine", "excel")],
)
def test_a_missing_extra_is_named(kind, module, extra, tmp_path, monkeypatch):
    path = getattr(STUDY, kind)(tmp_path)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"pyepi\[{extra}\]"):
        pyepi.read(path)


@pytest.mark.parametrize(
    "words",
    [["AA", "AG", "GG", "00"], ["ACT ACT", "ACT  A", "A A", "A 0"], ["2 2", "2 1", "1 1", "0 0"]],
)
def test_ped_spellings(words, tmp_path):
    np.testing.assert_array_equal(pyepi.read(STUDY.ped(tmp_path, words)).codes(), STUDY.codes)


@pytest.mark.parametrize("kind", ["ped", "tped"])
def test_alleles_that_appear_late_or_never(kind, tmp_path):
    study = Study.draw()
    study.calls[:, :3] = 0, 0, -1
    study.calls[-2:, 1:3] = 1, 0
    study.calls[:, 3] = -1
    study.calls[:64, 4], study.calls[64:, 4] = 2, 0
    np.testing.assert_array_equal(pyepi.read(getattr(study, kind)(tmp_path)).codes(), study.codes)


def test_pgen_counts_every_alt_allele(tmp_path):
    import pgenlib

    with pgenlib.PgenWriter(bytes(tmp_path / "s.pgen"), 4, 1, allele_ct_limit=3) as writer:
        writer.append_alleles(np.array([0, 2, 1, 2, 0, 0, -9, -9], np.int32), allele_ct=3)
    write(tmp_path / "s.pvar", ["#CHROM\tPOS\tID\tREF\tALT", "1\t5\tm\tA\tC,G"])
    write(tmp_path / "s.psam", ["#IID sick", "a 1", "b 2", "c 1", "d 2"])
    assert pyepi.read(tmp_path / "s.pgen").codes().tolist() == [[1, 2, 0, 255]]
    edit(tmp_path / "s.psam", lambda x: x[:-1])
    with pytest.raises(InputError, match="does not belong with the 3 samples"):
        pyepi.read(tmp_path / "s.pgen")


def test_plink_text_that_cannot_be_genotypes(tmp_path, monkeypatch):
    monkeypatch.setattr(plink_text, "BLOCK_BYTES", 500)
    np.testing.assert_array_equal(pyepi.read(STUDY.tped(tmp_path)).codes(), STUDY.codes)
    for kind, end, message in [("ped", "T", "rs22 has over two"), ("raw", "0.7", "not dosages")]:
        path = getattr(STUDY, kind)(tmp_path)
        edit(path, lambda x, end=end: [*x[:-1], f"{x[-1].rsplit(' ', 1)[0]} {end}"])
        with pytest.raises(InputError, match=message):
            pyepi.read(path)


def test_bed_and_phenotypes_need_no_pandas(tmp_path):
    STUDY.phenotypes().to_csv(tmp_path / "p.csv", index=False)
    code = "import pyepi, sys; repr(pyepi.read(sys.argv[1], phenotypes=sys.argv[2])); "
    code += "sys.exit('pandas' in sys.modules)"
    subprocess.run(
        [sys.executable, "-c", code, STUDY.bed(tmp_path), tmp_path / "p.csv"], check=True
    )


def test_public_pgen_equals_its_vcf(public_data):
    ours, codes = genotypes_of(public_data / "formats/pgen/chr21_phase3_start.pgen")
    theirs, expected = genotypes_of(public_data / "formats/vcf/1kg_phase3_chr21_start.vcf.gz")
    _, here, there = np.intersect1d(ours.ids, theirs.ids, return_indices=True)
    assert len(here) > 200
    np.testing.assert_array_equal(codes[here], expected[there])


@pytest.mark.skipif(not shutil.which("bcftools"), reason="needs bcftools")
def test_public_vcfs_equal_bcftools(public_data, tmp_path):
    def count(cell):
        call, depth = cell.split(":")
        alleles = call.replace("|", "/").split("/")
        copies = sum(allele != "0" for allele in alleles)
        unknown = "." in alleles or len(alleles) > 2 or depth == "0"
        return 255 if unknown else copies * 2 // len(alleles)

    paths = sorted(public_data.glob("**/*.vcf*"))
    subprocess.run(
        ["bcftools", "view", "-Ob", "-o", tmp_path / "s.bcf", STUDY.vcf(tmp_path)], check=True
    )
    assert len(paths) > 5
    for path in [*paths, tmp_path / "s.bcf"]:
        query = ["bcftools", "query", "-u", "-f", "[%GT:%DP ]\n", path]
        lines = subprocess.run(query, capture_output=True, text=True, check=True).stdout
        known = {call: count(call) for call in set(lines.split())}
        expected = [[known[call] for call in line.split()] for line in lines.splitlines()]
        np.testing.assert_array_equal(genotypes_of(path)[1], expected, path.name)


@pytest.mark.skipif(not PLINK, reason="needs PLINK 1.9")
def test_public_plink_files_equal_plink(public_data, tmp_path):
    paths = [p for p in public_data.glob("**/*") if p.suffix in (".bed", ".ped", ".tped")]
    assert len(paths) > 5
    for path in paths:
        flag = {".bed": "--bfile", ".ped": "--file", ".tped": "--tfile"}[path.suffix]
        export = ["--recode", "A", "--memory", "256", "--out", tmp_path / "p"]
        subprocess.run(
            [PLINK, flag, path.with_suffix(""), *export], capture_output=True, check=True
        )
        (ours, codes), (theirs, expected) = genotypes_of(path), genotypes_of(tmp_path / "p.raw")
        placed = ours.variants.position >= 0  # PLINK leaves out the others
        assert np.array(ours.ids)[placed].tolist() == theirs.ids
        codes = codes[placed]
        other = (ours.variants.counted[placed] != theirs.variants.counted)[:, None] & (codes != 255)
        np.testing.assert_array_equal(np.where(other, 2 - codes, codes), expected, path.name)
