"""Genotype files as other programs write them, and one study in all of them."""

import gzip
import lzma
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyepi
from pyepi import InputError
from pyepi.io import formats, vcf_text
from pyepi.io.sheets import limits
from tests.studies import Study, write, write_vcf
from tests.test_read_genotypes import PLINK, edit, genotypes_of

STUDY = Study.draw()
KINDS = ["bed", "ped", "tped", "raw", "traw", "vcf", "pgen", "bgen", "hmp", "cross"]
FOUR = pd.DataFrame({"id": list("abcd"), "sick": [0, 1, 0, 1]})


def signed(data):
    return data.codes().view(np.int8).tolist()


@settings(max_examples=12)
@given(n=st.integers(30, 200), snps=st.integers(2, 30), seed=st.integers(0, 1000))
def test_one_study_in_each_format_gives_one_result(n, snps, seed, tmp_path_factory):
    study, checksums = Study.draw(n, snps, seed), set()
    kept = np.random.default_rng(seed).random(n) < 0.8
    options = {"phenotypes": study.phenotypes(), "samples": np.array(study.ids)[kept]}
    for kind in KINDS:
        data = pyepi.read(getattr(study, kind)(tmp_path_factory.mktemp("s")), **options)
        codes = data.codes()
        flipped = (data.variants.counted == "A")[:, None] & (codes != 255)  # if G is the commoner
        np.testing.assert_array_equal(
            np.where(flipped, 2 - codes, codes), study.codes[:, kept], kind
        )
        np.testing.assert_array_equal(data.y, study.y[kept], kind)
        checksums.add((tuple(data.names), round(pyepi.scan(data, top=1).table["score"][0], 8)))
    assert len(checksums) == 1


def test_a_call_without_reads_is_missing(tmp_path):
    records = [
        "1 1 a A C . . . GT:DP 0/0:0 0/0:7 0/1:. 1/1",
        "1 2 b A C . . . GT:AD:DP 0/0:0,0:0 ./.:0,0:0 0/1:1,1:2 0/0:0,0:0",
        "1 3 imputed A C . . . GT:DP:DS 0/0:0:0 1/1:0:2 0/1:0:1 0/0:3:0",
    ]
    declared = ['##FORMAT=<ID=DP,Number=1,Type=Integer,Description="">']
    for more in ([], declared):
        data = pyepi.read(write_vcf(tmp_path / "s.vcf", "abcd", records, more), phenotypes=FOUR)
        assert signed(data) == [[-1, 0, 1, 2], [-1, -1, 1, -1], [0, 2, 1, 0]]
        assert "3 calls without a read" in repr(data)


def test_polyploid_samples_are_refused_by_name(tmp_path):
    records = [f"1 {i} . A C . . . GT 0/1 0/0/1/1 1/1 0/1" for i in (1, 2)]
    path = write_vcf(tmp_path / "s.vcf", "abcd", records)
    with pytest.raises(InputError, match=r"polyploid samples.*: b\."):
        pyepi.read(path, phenotypes=FOUR)
    path = [path, write_vcf(tmp_path / "2.vcf", "abcd", ["2 1 . A C . . . GT 0/0 0/1 0/1 0/1"])]
    assert signed(pyepi.read(path, phenotypes=FOUR, exclude_samples="b"))[0] == [1, 2, 1]


@pytest.mark.parametrize("contig", ["1", "undeclared"])
@pytest.mark.parametrize("call", ["NA", "A/G", "0/x", "-1"])
def test_a_bad_call_is_refused_with_its_line(contig, call, tmp_path):
    records = [
        "1 1 . A C . . . GT 0/0 0/0 0/1 0/1",
        f"{contig} 2 . A C . . . GT 0/1 {call} 0/0 1/1",
    ]
    with pytest.raises(InputError, match=f"line 6: '{call}' is not a call"):
        pyepi.read(write_vcf(tmp_path / "s.vcf", "abcd", records), phenotypes=FOUR)


def test_a_leading_phase_is_read_or_named(tmp_path):
    """Which of the two depends on the htslib that cyvcf2 was built with."""
    path = write_vcf(tmp_path / "s.vcf", "abcd", ["1 1 . A C . . . GT |0|1 /0/0 |1|1 0/1"])
    edit(path, lambda lines: ["##fileformat=VCFv4.4", *lines[1:]])
    try:
        found = str(signed(pyepi.read(path, phenotypes=FOUR)))
    except InputError as error:
        found = str(error)
    assert found == "[[1, 0, 2, 1]]" or "'|0|1' starts with its phase" in found


def test_vcf_containers(tmp_path, monkeypatch):
    import cyvcf2

    path, options = STUDY.vcf(tmp_path), {"phenotypes": STUDY.phenotypes()}
    for name, mode in [("b.vcf.gz", "wz"), ("b.bcf", "wb")]:
        reader = cyvcf2.VCF(str(path))
        writer = cyvcf2.Writer(str(tmp_path / name), reader, mode)
        for record in reader:
            writer.write_record(record)
        writer.close()
        np.testing.assert_array_equal(pyepi.read(tmp_path / name, **options).codes(), STUDY.codes)
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-28])
        with pytest.raises(InputError, match="cut off"):
            pyepi.read(tmp_path / name, **options)
    for name, content, message in [
        ("x.vcf.xz", lzma.compress(path.read_bytes()), "packed with xz"),
        ("x.vcf", lzma.compress(path.read_bytes()), "packed with xz"),
        ("x.vcf.gz", gzip.compress(path.read_bytes())[:-9], "truncated"),
    ]:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=message):
            pyepi.read(tmp_path / name, **options)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n").replace(b"Genotype", b"G\xe9notype"))
    np.testing.assert_array_equal(pyepi.read(path, **options).codes(), STUDY.codes)
    with monkeypatch.context() as patch:
        patch.setattr(vcf_text, "MAX_OTHER_LINES", 2)
        with pytest.raises(InputError, match="before the #CHROM line"):
            pyepi.read(path, **options)
    monkeypatch.setattr(vcf_text, "MAX_LINE", 400)
    with pytest.raises(InputError, match="longer than the limit"):
        pyepi.read(path, **options)


@pytest.mark.parametrize("kind", ["ped", "tped"])
def test_two_dashes_are_no_call_unless_the_dash_is_an_allele(kind, tmp_path):
    for words in (
        ["A A", "A G", "G G", "- -"],
        ["A A", "- A", "- -", "0 0"],
        ["- -", "AT -", "AT AT", "0 0"],
    ):
        path = getattr(STUDY, kind)(tmp_path, words)
        np.testing.assert_array_equal(pyepi.read(path).codes(), STUDY.codes, str(words))


@pytest.mark.parametrize("shares", [[0.5, 0, 0.5], [0.25, 0.5, 0.25], [0.5, 0.5, 0]])
def test_the_last_sample_may_be_a_parent_of_the_cross(shares, tmp_path):
    study = Study.draw(40, 300)
    study.calls[:] = np.random.default_rng(0).choice(3, (40, 300), p=shares)
    study.calls[-1] = 2
    np.testing.assert_array_equal(pyepi.read(study.bed(tmp_path)).codes(), study.codes)


def test_a_negative_position_is_unplaced(tmp_path):
    path = STUDY.bed(tmp_path)
    edit(tmp_path / "s.bim", lambda x: [x[0], x[1].replace("200", "-9"), *x[2:]])
    data = pyepi.read(path)
    assert data.n_variables == 23
    assert "1 variants have a negative position" in repr(data)
    assert pyepi.read(path, regions="1:0-300").names == ["rs0", "rs2"]


def test_a_fam_with_more_traits_or_a_header(tmp_path):
    path = STUDY.bed(tmp_path)
    rows = [f"{line} {i / 7} {2 - STUDY.y[i]}" for i, line in enumerate(STUDY.people())]
    for lines in (rows, ["FID IID PAT MAT SEX sick weight well", *rows]):
        write(tmp_path / "s.fam", lines)
        np.testing.assert_array_equal(pyepi.read(path).y, STUDY.y)
        other = pyepi.read(path, target="PHENOTYPE3", covariates="PHENOTYPE2")
        np.testing.assert_array_equal(other.y, 1 - STUDY.y)
        np.testing.assert_allclose(other.covariates["PHENOTYPE2"] * 7, range(131))


@pytest.mark.parametrize(
    "words", [("A", "R", "G", "N"), ("aa", "A/G", "gg", "--"), ("AA", "AG", "GG", "NA")]
)
def test_hapmap_spellings(words, tmp_path):
    np.testing.assert_array_equal(genotypes_of(STUDY.hmp(tmp_path, words))[1], STUDY.codes)


def test_hapmap_alleles(tmp_path):
    path = Study.draw(4, 1).hmp(tmp_path)
    sites = ["+/- ++ 0 -- N", "A/C/T AA CT AT CC", "NA CC CT TT NN", "A/G GG GG GG GG"]
    rows = [site.replace(" ", " 1 5 + . . . . . . ", 1) for site in sites]
    edit(path, lambda x: [x[0], *(f"m{i} {row}".replace(" ", "\t") for i, row in enumerate(rows))])
    found, codes = genotypes_of(path)
    assert codes.tolist() == [[0, 1, 2, 255], [0, 2, 1, 2], [0, 1, 2, 255], [2, 2, 2, 2]]
    assert found.variants.counted.tolist() == ["-", "C,T", "T", "G"]
    edit(path, lambda x: [*x[:-1], x[-1] + "G"])
    with pytest.raises(InputError, match="line 5: 'GGG' is not a call"):
        genotypes_of(path)


@pytest.mark.parametrize(
    "words",
    [
        ("AA", "AB", "BB", "NA"),
        ("A", "H", "B", "D"),
        ("BB", "CB", "CC", "not CC"),
        ("B", "H", "D", ""),
        ("1", "2", "3", "-"),
        ("0", "1", "2", "NA"),
    ],
)
def test_cross_spellings(words, tmp_path):
    data = pyepi.read(STUDY.cross(tmp_path, words))
    np.testing.assert_array_equal(data.codes(), STUDY.codes)
    np.testing.assert_array_equal(data.y, STUDY.y)
    assert data.samples == STUDY.ids
    assert data.variants.chromosome[11:13].tolist() == ["1", "2"]
    assert data.variants.position[1] == 2_500_000


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("vcf", lambda x: [*x, "", "  "]),
        ("vcf", lambda x: [*x[:4], "", *x[4:9], " ", *x[9:]]),
        ("vcf", lambda x: [*x[:3], *(f"{line} " for line in x[3:])]),
        ("hmp", lambda x: ["# maize", *(line.replace("\t", ";") + ";" for line in x), ";;;"]),
        ("cross", lambda x: ["Cross 7,,", "", *(f"{line},," for line in x), ",,,"]),
        ("cross", lambda x: [line.replace(",", ";").replace(".", ",") for line in x]),
    ],
)
def test_files_that_went_through_an_editor(kind, change, tmp_path):
    edit(path := getattr(STUDY, kind)(tmp_path), change)
    data = pyepi.read(path, phenotypes=STUDY.phenotypes())
    np.testing.assert_array_equal(data.codes(), STUDY.codes)


@pytest.mark.parametrize("kind", ["bed", "ped", "raw", "pgen", "cross"])
def test_too_many_samples_are_refused_early(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "COUNT_AT_ROWS", 20)
    monkeypatch.setattr(limits, "MAX_SAMPLES", 100)
    with pytest.raises(InputError, match="over 100 samples"):
        pyepi.read(getattr(STUDY, kind)(tmp_path))


def test_crosses_and_tables_are_told_apart(tmp_path):
    assert not pyepi.read(STUDY.cross(tmp_path, positions=False)).variants.position.any()
    with pytest.raises(InputError, match="not those of two lines"):
        pyepi.read(STUDY.cross(tmp_path, ("AA", "CD", "BB", "-")))
    for rows in (
        [",1,2", ",2,1", "1,0,1", "0,2,2"],  # the first two samples have no outcome
        [",kg,cm", "1,70,180", "0,60,170", "1,5,5"],
        [",X,Y", "1,Y,X", "0,X,X", "1,Y,Y"],
        [",1,1", ",10.5,20.5", "1,11.5,3", "0,12.5,7"],
    ):
        assert formats.open_genotypes(write(tmp_path / "t.csv", ["y,a,b", *rows])) is None


@pytest.mark.skipif(not PLINK, reason="needs PLINK 1.9")
@pytest.mark.parametrize("export", ["A-transpose", "vcf", "vcf-iid"])
def test_what_plink_exports_joins_back(export, tmp_path):
    path = STUDY.bed(tmp_path)
    words = ["--bfile", path.with_suffix(""), "--recode", export, "--memory", "256"]
    subprocess.run([PLINK, *words, "--out", tmp_path / "p"], capture_output=True, check=True)
    exported = tmp_path / ("p.vcf" if "vcf" in export else "p.traw")
    data = pyepi.read(exported, phenotypes=path.with_suffix(".fam"))
    assert data.checksum == pyepi.read(path).checksum


def test_public_crosses_and_panels_read_as_they_are(public_data):
    hyper = pyepi.read(public_data / "rqtl/hyper.csv", target="bp", bins={"bp": 2})
    assert (hyper.n_samples, hyper.n_variables) == (250, 174)
    listeria = pyepi.read(public_data / "rqtl/listeria.csv", bins={"T264": 2})
    assert (listeria.n_samples, listeria.n_variables) == (116, 133)
    mice = pyepi.read(public_data / "mice/mouse_hs1940.bed", bins={"PHENOTYPE": 2})
    assert "1,926 variants have a negative position" in repr(mice)
    yeast = pyepi.read(
        public_data / "yeast/yeast.bed",
        phenotypes=public_data / "yeast/traits.tsv",
        target="IndolaceticAcid",
        bins={"IndolaceticAcid": 2},
    )
    assert (yeast.n_samples, yeast.n_variables) == (4130, 2256)
