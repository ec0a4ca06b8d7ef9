"""The kernels that read many lines at once, against the readers that go line by line."""

import gzip
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import pyepi
from benchmarks.shared import biobank
from pyepi.data import dataset, variables
from pyepi.errors import InputError
from pyepi.io import bed, text, vcf, vcf_plain, vcf_text
from pyepi.io.genotypes import read_fam
from pyepi.io.sheets import blocks, spelling
from pyepi.io.sheets.blocks import Spans, Vocabulary
from pyepi.io.sheets.delimited import read_delimited

USUAL = ["0", "1", "2", "NA", "-9", "AG", "1.5", "-0.25", "sample_00017", "sample_00018"]
ODD = [
    *(
        "",
        " ",
        " 7 ",
        "é",
        "\u00a0",
        "\u00a0#",
        "#",
        "# a",
        "//",
        "#N/A",
        "\0",
        "\x0b",
        "\t",
        "1,5",
    ),
    *(
        '"a"',
        '""',
        '"a,b"',
        '"a b"',
        '"a;\tb"',
        '"a""b"',
        '"a\nb"',
        '"a" ',
        ' "a"',
        'a"b',
        '"',
        "\n",
    ),
]


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except InputError as error:
        return str(error)


def contents(sheet):
    return sheet.names, sheet.lines.tolist(), [sheet.text(i) for i in range(len(sheet.names))]


def random_lines(rng, count, width, separator, odd):
    """With `odd` unusual cells, all after the lines that show what kind of table it is."""
    cells = np.array(USUAL, object)[rng.integers(len(USUAL), size=(count, width))]
    for row in rng.integers(count - 10, count, odd):
        cells[row, rng.integers(width, size=rng.integers(1, width))] = ODD[rng.integers(len(ODD))]
    return "\n".join(map(separator.join, cells)) + "\n" * rng.integers(3)


@pytest.fixture
def both_ways(monkeypatch):
    """What a function gives in blocks must be what it gives line by line. Counts the blocks."""
    split, taken = Spans.of, []

    def counted(*arguments, **options):
        taken.append(spans := split(*arguments, **options))
        return spans

    def compare(function):
        monkeypatch.setattr(Spans, "of", counted)
        quick = outcome(function)
        monkeypatch.setattr(Spans, "of", lambda *arguments, **options: None)
        assert quick == outcome(function)
        return sum(map(bool, taken)), len(taken)

    monkeypatch.setattr(blocks, "BLOCK_CELLS", 9)
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 100)
    return compare


@pytest.mark.parametrize("separator", [",", ";", "\t", " ", " \t "])
def test_a_table_is_the_same_in_blocks(tmp_path, both_ways, separator):
    rng, file = np.random.default_rng(0), tmp_path / "table.txt"
    for trial in range(150):
        header = separator.join("abc") + "\n"
        file.write_text(header + random_lines(rng, 52, 3, separator, trial % 3), "utf-8")
        whole, tried = both_ways(lambda: contents(read_delimited(file)))
    assert 0.5 * tried < whole < tried


def test_empty_columns_after_the_last_name_are_dropped_from_blocks(tmp_path, both_ways):
    (file := tmp_path / "table.csv").write_text("a,b,,\n" + "1,2,,\n" * 50)
    assert both_ways(lambda: contents(read_delimited(file)))[0]
    assert read_delimited(file).names == ["a", "b"]


def test_a_fam_is_the_same_in_blocks(tmp_path, both_ways):
    rng, file = np.random.default_rng(0), tmp_path / "study.fam"
    for trial in range(150):
        file.write_text(random_lines(rng, 12, 6, " \t"[trial % 2], trial % 3), "utf-8")
        whole, tried = both_ways(lambda: contents(read_fam(file)))
    assert 0.5 * tried < whole < tried


def test_a_bim_is_the_same_in_blocks(tmp_path, both_ways):
    rng, file = np.random.default_rng(0), tmp_path / "study.bim"

    def read():
        ids, found = bed.read_bim(file)
        columns = found.chromosome, found.position, found.counted, found.other
        return ids, [column.tolist() for column in columns]

    odd = [*ODD, "1e+05", "-", "-3", "12.5", "007"]
    for trial in range(150):
        rows = [[f"chr{i // 5}", f"rs{i}", "0.5", str(31**i % 10**9), "A", "GT"] for i in range(12)]
        if trial % 3:
            rows[rng.integers(12)][rng.choice([0, 1, 3, 3, 5])] = odd[rng.integers(len(odd))]
        file.write_text("\r\n".join(map("\t".join, rows)) + "\n" * (trial % 4), "utf-8")
        whole, tried = both_ways(read)
    assert 0.5 * tried < whole < tried


def test_a_vocabulary_numbers_texts_as_a_dict_does():
    rng, letters = np.random.default_rng(0), [*"a1\0é", "\ud800"]
    texts = [
        "".join(letters[i] for i in rng.integers(5, size=n)) for n in rng.integers(0, 20, 9000)
    ]
    expected = {chr(code) if code else "": code for code in range(128)}
    places = [expected.setdefault(text, len(expected)) for text in texts]
    words = Vocabulary()
    assert words.row(texts).tolist() == places == words.row(texts).tolist()
    assert words.texts == list(expected)
    words.row([*USUAL, *ODD, *spelling.MISSING_WORDS, "'-1", "-a1"])
    assert words.tidied() == list(map(spelling.tidy, words.texts))


def test_numbers_are_those_that_python_reads_to_the_last_bit():
    rng = np.random.default_rng(0)
    values = rng.normal(size=5000) * 10.0 ** rng.integers(-6, 12, 5000)
    texts = [f"{value:.{rng.integers(18)}f}" for value in values]
    texts += [
        "",
        "-",
        ".",
        "-.",
        "5.",
        ".5",
        "-.5",
        "-0",
        "1.2.3",
        "1e5",
        "1_0",
        "e5",
        "1\0",
        "٣",
        "9" * 400,
    ]
    expected = np.array([spelling.plain_number(text) for text in texts])
    assert spelling.plain_numbers(texts).tobytes() == expected.tobytes()


HEADER = (
    "##fileformat=VCFv4.2\n##contig=<ID=1>\n##INFO=<ID=AC,Number=A,Type=Integer,Description=x>\n"
)
CALLS = ["0/0", "0/1", "1|0", "1/1", "./.", "./1", "0|.", "1/2"]
PLAIN_CALLS = ["0", "1", ".", "10/0", "00|12"]
ODD_CALLS = ["", "0/", "/1", "0/1/1", "0:1", "a/1", "0-1", "0/1 ", "0/1\t", "\0/1", "..", "1/-1"]
ODD_COLUMNS = [
    *(
        "",
        ".",
        " ",
        "0",
        "-1",
        "1e5",
        "9" * 12,
        "é",
        "a b",
        "A,C",
        "A,",
        "A,,C",
        "<DEL>",
        "chr2",
        "#",
    ),
    *(
        "PASS",
        "PASS;",
        "PASS;q",
        "q10",
        "a;;b",
        "AC=x",
        "AC",
        "AC=",
        "R2=0.1",
        "END=x",
        "GT:DP",
        "DS",
    ),
]


def vcf_of(rows):
    columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
    columns += [f"S{i}" for i in range(len(rows[0]) - 9)]
    return HEADER + "".join("\t".join(row) + "\n" for row in [columns, *rows])


def vcf_rows(rng, sites, samples):
    calls = rng.choice(CALLS, (sites, samples)).tolist()
    fixed = "A", "G", "50", ".", "AC=1;X", "GT"
    return [["1", str(100 * i + 1), f"rs{i}", *fixed, *own] for i, own in enumerate(calls)]


def vcf_contents(path):
    source = vcf.Vcf(path)
    sites, found = source.sites, source.sites.variants
    columns = found.chromosome, found.position, found.counted, found.other
    quality = source.quality(np.arange(len(sites.ids))).tobytes()
    calls = source.read().tobytes()
    return sites.ids, [column.tolist() for column in columns], +sites.oddities, quality, calls


def test_a_plain_vcf_is_read_as_htslib_reads_it(tmp_path, monkeypatch):
    rng, file, quick, plain = np.random.default_rng(0), tmp_path / "a.vcf", vcf_plain.blocks, []

    def counted(*arguments):
        yield from quick(*arguments)
        plain.append(file)

    def refused(*arguments):
        raise vcf_plain.NotPlainError

    changes = [(column, text) for column in range(9) for text in ODD_COLUMNS]
    changes += [(column, call) for column in (9, 40, -1) for call in PLAIN_CALLS + ODD_CALLS]
    monkeypatch.setattr(vcf_text, "BLOCK_BYTES", 500)
    for trial, (column, changed) in enumerate(changes):
        rows = vcf_rows(rng, 5, 70)
        rows[1 + trial % 4][column] = changed
        content = vcf_of(rows).replace("\n", "\r\n" if trial % 3 else "\n").encode()
        content = content.rstrip(b"\r\n") if trial % 5 == 0 else content
        file.write_bytes(gzip.compress(content) if trial % 7 == 0 else content)
        monkeypatch.setattr(vcf_plain, "blocks", counted)
        found = outcome(vcf_contents, file)
        monkeypatch.setattr(vcf_plain, "blocks", refused)
        assert found == outcome(vcf_contents, file), (column, changed)
    assert 0.25 * len(changes) < len(plain) < 0.75 * len(changes)


def bgzipped(content):
    """In the blocks of section 4.1 of the SAM specification. bcftools would parse each line."""
    for start in range(0, len(content), 60_000):
        rest = gzip.compress(content[start : start + 60_000])[10:]
        yield vcf_text.BGZF_END[:16] + (len(rest) + 17).to_bytes(2, "little") + rest
    yield vcf_text.BGZF_END


@pytest.mark.skipif(not shutil.which("bcftools"), reason="needs bcftools")
@pytest.mark.parametrize("fault", ["0/x", None])
def test_a_malformed_line_in_an_indexed_vcf_gets_a_clear_error(tmp_path, fault):
    rows = vcf_rows(np.random.default_rng(0), 41_000, 3)
    rows[500][-1:] = [fault] if fault else []
    (file := tmp_path / "a.vcf.gz").write_bytes(b"".join(bgzipped(vcf_of(rows).encode())))
    subprocess.run(["bcftools", "index", "--tbi", file], check=True)
    words = [sys.executable, "-m", "pyepi", "qc", file, "--region", "1:49000-51000"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert "a.vcf.gz: the next site from 1:49901 is malformed" in done.stderr
    with pytest.raises(InputError, match="line 505"):
        pyepi.read(file, require_outcome=False)


def test_a_few_samples_of_a_bed_take_no_memory_for_the_rest(tmp_path):
    [file] = biobank.write(tmp_path, 8000, 20_000)
    tracemalloc.start()
    try:
        data = pyepi.read(file, samples=[f"I{i}" for i in range(0, 20_000, 100)])
        assert np.asarray(data.bits).shape == (8000, 2, 4)
        assert tracemalloc.get_traced_memory()[1] < file.stat().st_size / 2
    finally:
        tracemalloc.stop()


def test_many_names_are_found_without_a_dict(monkeypatch):
    monkeypatch.setattr(variables, "MANY_NAMES", 3)
    monkeypatch.setattr(variables, "hash", len, raising=False)  # so that some collide
    names = ["bb", "a", "dddd", "cc", "e"]
    data = pyepi.Dataset(np.eye(5), np.arange(5) % 2, names=names)
    assert dict(data.variables.places) == {name: i for i, name in enumerate(names)}
    assert data.index(["cc", "a"]).tolist() == [3, 1]
    for absent in ("", "ff", "ggg", "hhhhh"):
        with pytest.raises(InputError, match="There is no variable"):
            data.index(absent)


def test_a_checksum_that_was_begun_ahead_is_the_same(monkeypatch):
    monkeypatch.setattr(dataset, "HASHED_AHEAD", 0)
    first, second = (pyepi.Dataset(np.eye(5), np.arange(5) % 2) for _ in range(2))
    first.hash_ahead()
    assert first.memo["checksum"].result() == first.checksum == second.checksum
