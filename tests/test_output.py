"""What is written replaces only our own files, is what its suffix says, and reads back the same."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import pyepi
from pyepi import InputError
from pyepi.cli import main
from pyepi.followup import cells
from pyepi.io import saved, workbooks
from pyepi.io.bed import write_bed
from pyepi.io.cells import as_plain_text, from_plain_text
from pyepi.io.delimited import write_delimited
from pyepi.io.output import save_table
from tests.studies import Study, write, write_vcf
from tests.test_read_genotypes import PLINK

TABLES = ["t.tsv", "t.csv", "t.csv.gz", "t.tsv.bz2", "t.txt.xz", "t.xlsx"]
LEVELS = [
    "+",
    "-",
    "+/-",
    "++",
    "-ve",
    "+ve",
    "=1+1",
    "@home",
    "'=x",
    'a "b"',
    "c,d",
    "e;f",
    "é | ü",
]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulation = pyepi.simulate.sample(pyepi.simulate.xor(), cases=150, controls=150, snps=8)
    pyepi.simulate.write(simulation, "s.bed")
    return tmp_path


def run(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def test_every_command_replaces_its_own_results(here):
    hits, pair = "--hits scan.tsv", "--variables snp1,snp2"
    more = {"scan": "", "follow-up": hits, "replicate": "--hits follow-up.tsv", "score": pair}
    more |= {"conditional-test": pair, "permutation-test": f"{hits.replace('tsv', 'json')}"}
    more["permutation-test"] += " --permutations 19"
    lines = ["scan s.bed -o scan.json", "power xor --replicates 2 -o power.tsv"]
    for name in more | dict(main.commands):
        if name not in ("demo", "study", "info", "merge", "simulate", "power", "report"):
            traced = any(option.name == "trace" for option in main.commands[name].params)
            trace = f"--trace {name}.trace.tsv" if traced else ""
            lines.append(f"{name} s.bed {more.get(name, '')} -o {name}.tsv {trace}")
    for line in [*lines, lines[0], lines[2], "study s.bed -o study"]:
        assert run(f"{line} -q").exit_code == 0, line
    written = [*here.glob("**/*.tsv"), here / "scan.json"]
    assert len(written) > 30
    assert [path.name for path in written if not saved.is_ours(path)] == []


@pytest.mark.parametrize("name", ["notes.tsv", "notes.csv.gz", "notes.xlsx", "notes.json", "notes"])
def test_another_file_is_replaced_only_by_force(name, here):
    mine = pd.DataFrame({"variables": ["a,b"], "gene": ["LCT"]})
    mine.to_excel(name) if name.endswith("xlsx") else mine.to_csv(name, index=False)
    before = Path(name).read_bytes()
    assert "--force" in run(f"scan s.bed -o {name}").stderr
    assert Path(name).read_bytes() == before
    assert run(f"scan s.bed -o {name} --force").exit_code == 0
    assert run(f"mdr s.bed -o {name}").exit_code == 0
    assert Path(name).read_bytes() != before


@posix
def test_not_even_force_replaces_an_input(here):
    write(here / "keep.txt", [f"S{i}" for i in range(1, 300)])
    os.link("keep.txt", "link.txt")
    for name in ("s.bim.gz", "other.vcf"):
        Path(name).write_bytes(b"mine")
    for name in ("s.bim.gz", "other.vcf", "keep.txt", "link.txt"):
        refusal = run(f"scan s.bed --samples keep.txt --force -o {name}")
        assert "would overwrite your data" in refusal.stderr


@posix
def test_a_replaced_file_keeps_its_mode(here):
    for line, path in [
        ("scan s.bed -o h.tsv", "h.tsv"),
        ("study s.bed -o r --force", "r/hits.tsv"),
    ]:
        run(line)
        Path(path).chmod(0o600)
        assert run(line).exit_code == 0
        assert stat.S_IMODE(Path(path).stat().st_mode) == 0o600


@posix
def test_standard_output_appends(here):
    write(here / "log", ["earlier"])
    with (here / "log").open("a") as log:
        words = [sys.executable, "-m", "pyepi", "scan", "s.bed", "-q", "-o", "/dev/stdout"]
        subprocess.run(words, stdout=log, check=True)
    assert (here / "log").read_text() == "earlier\n" + run("scan s.bed -q").stdout


@pytest.mark.parametrize("name", TABLES)
def test_a_suffix_means_what_it_says(name, here):
    for line in ("scan s.bed -o h.tsv", f"scan s.bed -o {name}"):
        run(line)
    separator = "," if ".csv" in name else "\t"
    found = (
        pd.read_excel(name, engine="openpyxl")
        if name.endswith("xlsx")
        else pd.read_csv(name, sep=separator)
    )
    pd.testing.assert_frame_equal(found, pd.read_csv("h.tsv", sep="\t"), check_dtype=False)
    assert run(f"follow-up s.bed --hits {name} -o f{name}").exit_code == 0
    assert "\treplicated\t" in run(f"replicate s.bed --hits f{name}").stdout


@pytest.mark.parametrize("name", ["h.parquet", "h.xls", "h.json.gz", "h.bed", "h.zip", "h.xlsx.gz"])
def test_a_suffix_that_cannot_be_kept_is_refused_at_once(name, here):
    assert "cannot be written as" in run(f"scan absent.bed -o {name}").stderr


def test_a_repeated_option_that_cannot_add_up_is_refused(here):
    assert "--target takes one value" in run("scan s.bed --target a --target b").stderr
    assert run("scan s.bed --region 1-2 --region 3 -q -q").exit_code == 0


def test_a_workbook_holds_text_as_text_and_any_number_of_rows(tmp_path, monkeypatch):
    import openpyxl

    monkeypatch.setattr(workbooks, "MAX_ROWS", 3)
    names, logs = ["=A1", "007", "#N/A", "b", "c"], np.array([-400.0, -2, 0, -1, -3])
    save_table({"name": names, "p": 10**logs, "log10_p": logs}, tmp_path / "t.xlsx")
    book = openpyxl.load_workbook(tmp_path / "t.xlsx")
    assert [[cell.data_type for cell in row] for row in book.worksheets[0]["A2:B3"]] == [
        ["s", "s"],
        ["s", "n"],
    ]
    assert len(book.worksheets) == 3
    assert saved.read_table(tmp_path / "t.xlsx")["name"] == names


@given(st.text("'=+-@ /a1.|\\", max_size=6))
def test_escapes_can_be_undone(text):
    assert from_plain_text(as_plain_text(text)) == text
    assert not as_plain_text(text).lstrip().startswith(("=", "@", "+a", "-a"))
    if level := text.strip():
        assert cells.levels_in(cells.label([level, "|", level])) == (level, "|", level)


def texts(data):
    """Each cell's level by the name of its column, whatever the order of the levels."""
    rows = zip(data.names, data.labels, data.codes().tolist(), strict=True)
    return {name: [labels[c] if c != 255 else None for c in codes] for name, labels, codes in rows}


@settings(max_examples=30)
@given(
    name=st.sampled_from(TABLES),
    levels=st.lists(st.sampled_from(LEVELS), min_size=2, max_size=4, unique=True),
    classes=st.sampled_from([["control", "case"], ["no", "yes"], ["-", "+"], ["0", "1", "2"]]),
    seed=st.integers(0, 99),
)
def test_a_table_reads_back_the_same(name, levels, classes, seed, tmp_path_factory):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("t") / name
    frame = pd.DataFrame(
        {
            "id": [f"{i:04}" for i in rng.permutation(150)],
            "=marker, 1": rng.choice(levels, 150),
            "snp": rng.choice([0, 1, 2, np.nan], 150),
            "change": rng.choice([-1.5, 0, 3], 150),
            "age": rng.uniform(20, 80, 150).round(1),
            "Class": rng.choice(classes, 150),
        }
    )
    data = pyepi.read(frame)
    write_delimited(data, path)
    back = pyepi.read(path)
    assert texts(back) == texts(data)
    assert back.samples == data.samples == frame["id"].tolist()
    np.testing.assert_array_equal(back.y, data.y)


def test_formulas_stay_text_and_signs_stay_bare(tmp_path):
    write_delimited(pyepi.Dataset([['=1+1,"x"'], ["-1"], ["+"]], [0, 1, 1]), tmp_path / "t.csv")
    assert pd.read_csv(tmp_path / "t.csv")["X0"].tolist() == ['\'=1+1,"x"', "-1", "+"]
    with pytest.raises(InputError, match="Write a table"):
        write_bed(pyepi.read(tmp_path / "t.csv"), tmp_path / "t.bed")


@settings(max_examples=15)
@given(n=st.integers(4, 200), snps=st.integers(1, 30), measured=st.booleans())
def test_a_bed_reads_back_the_same(n, snps, measured, tmp_path_factory):
    folder, study = tmp_path_factory.mktemp("b"), Study.draw(n, snps, n)
    path = study.bed(folder)
    status = [f"{i}.5" if measured and n > 20 else y + 1 for i, y in enumerate(study.y)]
    people = [f"F{i // 3} {i % 3 + 1} {'1 2' if i % 3 == 2 else '0 0'} {i % 3}" for i in range(n)]
    write(folder / "s.fam", [f"{p} {s} {s} NA" for p, s in zip(people, status, strict=True)])
    data = pyepi.read(path, require_outcome=False)
    write_bed(data, folder / "copy.bed")
    for suffix in (".bed", ".bim", ".fam"):
        assert (folder / f"copy{suffix}").read_bytes() == (folder / f"s{suffix}").read_bytes()
    write_delimited(data, folder / "copy.tsv")
    again = pyepi.read(folder / "copy.tsv", phenotypes=folder / "s.fam", require_outcome=False)
    assert again.samples == data.samples
    np.testing.assert_array_equal(again.outcome.codes, data.outcome.codes)


def test_a_bed_keeps_the_pedigree_of_a_psam_and_the_x_of_a_species(tmp_path):
    path = Study.draw(4, 2).pgen(tmp_path)
    write(tmp_path / "s.psam", ["#IID PAT MAT SEX", "a 0 0 M", "b 0 0 F", "c a b NA", "d a b 2"])
    write(tmp_path / "s.pvar", ["#CHROM POS ID REF ALT", "29 5 u A G", "30 5 v A G"])
    write_bed(pyepi.read(path, chr_set="cow", require_outcome=False), tmp_path / "c")
    assert (tmp_path / "c.fam").read_text().splitlines()[1:3] == ["b b 0 0 2 -9", "c c a b 0 -9"]
    back = pyepi.read(tmp_path / "c.bed", regions="autosomes", require_outcome=False)
    assert back.names == ["u"]


@pytest.mark.parametrize(("given", "written"), [("0101", "0000"), ("MFfm", "1221")])
def test_a_bed_gets_a_sex_only_where_its_coding_is_clear(given, written, tmp_path):
    frame = pd.DataFrame({"snp": [0, 1, 2, 1], "sex": list(given), "Class": [0, 0, 1, 1]})
    write_bed(pyepi.read(frame, exclude="sex"), tmp_path / "s")
    people = (tmp_path / "s.fam").read_text().splitlines()
    assert "".join(line.split()[4] for line in people) == written


@pytest.mark.skipif(not PLINK, reason="needs PLINK 1.9")
def test_plink_accepts_the_alleles(tmp_path):
    records = ["1 1 . A G,T . . . GT 0/1 0/0 0/2 1/2", "1 2 . A . . . . GT 0/0 0/0 0/0 0/0"]
    data = pyepi.read(write_vcf(tmp_path / "s.vcf", "abcd", records), require_outcome=False)
    write_bed(data, tmp_path / "s.bed")
    words = ["--bfile", tmp_path / "s", "--recode", "A", "--keep-allele-order", "--memory", "256"]
    subprocess.run([PLINK, *words, "--out", tmp_path / "p"], capture_output=True, check=True)
    back = pyepi.read(tmp_path / "p.raw", require_outcome=False)
    np.testing.assert_array_equal(back.codes(), data.codes())


def test_a_level_with_a_bar_goes_through_study_and_replicate(here):
    rng = np.random.default_rng(0)
    both, drug = rng.integers(0, 2, (2, 400))
    frame = pd.DataFrame({"dx": np.where(both, "asthma | copd", "asthma"), "drug": drug})
    frame.assign(Class=both ^ drug ^ (rng.random(400) < 0.1)).to_csv("t.csv", index=False)
    assert run("study t.csv -o r").exit_code == 0
    assert "\treplicated\t" in run("replicate t.csv --hits r/findings.tsv").stdout


def test_a_study_of_several_files_gives_its_command(here):
    data = pyepi.read("s.bed")
    for name, columns in [("a", slice(4)), ("b", slice(4, None))]:
        write_bed(data.take(columns=columns), name)
    assert run("study a.bed b.bed -o r").exit_code == 0
    assert "pyepi study a.bed b.bed " in Path("r/study.json").read_text()
