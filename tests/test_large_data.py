"""Data that stays in its files gives what the same data gives in memory."""

import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyepi
from benchmarks.shared import biobank
from pyepi import limits
from pyepi.data import planes, views
from pyepi.data.views import View
from pyepi.engine import fetching, shards
from pyepi.errors import InputError
from pyepi.io import stores, vcf, vcf_index
from pyepi.io.bed import write_bed


@pytest.fixture(scope="module")
def bed(tmp_path_factory):
    """With two populations, missing calls, SNPs and a sample that fail QC, and a true pair."""
    rng, n = np.random.default_rng(0), 900
    origin = np.arange(n) % 2
    X = rng.binomial(2, rng.uniform(0.1, 0.6, (2, 330))[origin]).astype(float)
    y = rng.logistic(size=n) < origin - 1.5 + 2.5 * ((X[:, 5] + X[:, 200]) % 2)
    X[:, 10:300:40] = rng.random((n, 8)) < 0.002
    X[rng.random(X.shape) < 0.01] = X[7, ::3] = np.nan
    path = tmp_path_factory.mktemp("large") / "cohort.bed"
    write_bed(pyepi.Dataset(X, y), path)
    return path


@pytest.fixture
def tight(monkeypatch):
    """Call it to make everything too large to hold or to copy."""

    def tighten():
        monkeypatch.setattr(stores, "READ_AT_ONCE", 0)
        monkeypatch.setattr(stores, "HELD_SHARE", 0)
        monkeypatch.setattr(views, "COPIED_BYTES", 0)
        monkeypatch.setattr(planes, "BLOCK_BYTES", 1)
        monkeypatch.setattr(planes, "BLOCK_VARIABLES", 50)

    return tighten


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.lists(st.sampled_from("vsw"), max_size=5))
def test_a_view_shows_what_the_same_steps_make_of_the_codes(seed, steps):
    rng = np.random.default_rng(seed)
    codes = rng.choice(np.array([0, 1, 2, planes.MISSING], np.uint8), (9, 70))
    view = View.of(planes.pack(codes, 3))
    for step in steps:
        if step == "v":
            columns = rng.integers(len(codes), size=6)
            view, codes = view.of_variables(columns), codes[columns]
        elif step == "s":
            rows = rng.integers(-1, codes.shape[1], size=rng.integers(1, 140))
            view, codes = view.of_samples(rows), np.where(rows < 0, planes.MISSING, codes[:, rows])
        else:
            new = rng.integers(width := rng.integers(2, 20), size=(2, codes.shape[1]), dtype="u1")
            view = view.with_rows(np.array([1, len(codes)]), planes.pack(new, width))
            codes = np.vstack([codes[:1], new[:1], codes[2:], new[1:]])
    assert np.array_equal(planes.unpack(np.asarray(view), codes.shape[1]), codes)


def trait(data):
    noise = np.random.default_rng(1).normal(size=data.n_samples)
    return data.replace(outcome=pyepi.Dataset(np.eye(len(noise), 1), data.y + noise).outcome)


def dosed(data):
    dose = np.random.default_rng(2).normal(size=data.n_samples)
    return data.with_covariates(pd.DataFrame({"dose": dose}))


JOBS = {
    "qc": lambda data: pyepi.qc(data, ld=0.02),
    "g2": pyepi.scan,
    "boost": lambda data: pyepi.scan(data, statistic="boost"),
    "against": lambda data: pyepi.scan(data, variables=data.names[:9], against=data.names[5:]),
    "triples": lambda data: pyepi.exhaustive_igain(data.take(columns=range(80)), max_order=3),
    "additive": lambda data: pyepi.scan(trait(data), statistic="additive"),
    "exposure": lambda data: pyepi.scan(dosed(data), statistic="additive", exposures=["dose"]),
    "mdr": lambda data: pyepi.mdr(data, max_order=2, permutations=0),
    "beams": lambda data: pyepi.mbs_igain(data, seeds=30, top=10),
    "dasso": pyepi.dasso_mb,
    "relieff": pyepi.relieff,
    "cooling": lambda data: pyepi.evaporative_cooling(data, batch=0.3),
    "follow_up": lambda data: pyepi.follow_up(data, [("X5", "X200")]),
    "study": lambda data: pyepi.run_study(data, budget=0.002),
    "exposed": lambda data: pyepi.run_study(dosed(data), exposures=["dose"]),
}


@pytest.mark.parametrize("job", JOBS)
def test_data_in_its_file_gives_the_same_results(bed, tight, job):
    expected = JOBS[job](pyepi.read(bed))
    tight()
    data = pyepi.read(bed)
    found = JOBS[job](data)
    assert data.bits.store.is_on_disk
    pd.testing.assert_frame_equal(found.table, expected.table)
    assert found.provenance == expected.provenance


def test_a_file_for_each_chromosome_gives_the_same(tmp_path, tight):
    whole, parts = (biobank.write(tmp_path, 4400, 400, split) for split in (False, True))
    chosen = [f"I{i}" for i in range(0, 400, 3)]
    expected = pyepi.scan(pyepi.read(whole, samples=chosen))
    tight()
    data = pyepi.read(parts, samples=chosen)
    assert len(parts) == 22
    assert data.checksum == expected.provenance["checksum"]
    assert pyepi.scan(data, variables=data.names[::9]).table.equals(
        pyepi.scan(pyepi.read(whole, samples=chosen), variables=data.names[::9]).table
    )


def test_no_task_fetches_more_than_its_share(bed, tight, monkeypatch):
    tight()
    data, sizes, part = pyepi.read(bed), [], fetching.FetchingBackend.part
    monkeypatch.setattr(
        fetching.FetchingBackend, "part", lambda *a: sizes.append(len(a[1])) or part(*a)
    )
    pyepi.scan(data, background=False, threads=2)
    assert 0 < max(sizes) <= fetching.FEWEST_VARIABLES


def test_square_shards_merge_into_the_whole(bed, monkeypatch):
    data = pyepi.read(bed)
    stripes = pyepi.scan(data, shard=(1, 3))
    monkeypatch.setattr(shards, "SQUARES_FROM", 1)
    parts = [pyepi.scan(data, shard=(i, 3)) for i in (1, 2, 3)]
    assert pyepi.merge(parts).table.equals(pyepi.scan(data).table)
    with pytest.raises(InputError, match="do not add up"):
        pyepi.merge([stripes, *parts[1:]])


def test_data_that_fits_stays_once_it_is_read_twice(bed, tight, monkeypatch, tmp_path):
    tight()
    for suffix in (".bed", ".bim", ".fam"):
        shutil.copy(bed.with_suffix(suffix), tmp_path)
    passing = pyepi.read(tmp_path / bed.name)
    expected = passing.checksum, passing.codes()
    monkeypatch.setattr(stores, "HELD_SHARE", 1)
    staying = pyepi.read(tmp_path / bed.name)
    staying.codes(), staying.codes()
    assert len(pickle.dumps(staying.bits)) < staying.bits.nbytes / 2
    (tmp_path / bed.name).unlink()
    assert staying.checksum == expected[0]
    with pytest.raises(InputError, match="changed or gone"):
        passing.codes()


def test_a_question_about_a_few_variables_makes_no_pass_over_vast_data(bed, tight, monkeypatch):
    names = ["X5", "X200", "X17"]
    tight()
    monkeypatch.setattr("pyepi.data.dataset.VAST_GENOTYPES", 200_000)
    monkeypatch.setattr("pyepi.data.variables.GENOME_VARIANTS", (100, 100))
    chosen = pyepi.read(bed, columns=names)
    hits = pyepi.scan(chosen)
    findings, data, seen = pyepi.follow_up(chosen, hits), pyepi.read(bed), set()
    read = data.bits.store.read
    data.bits.store.read = lambda some, rows: seen.update(some.tolist()) or read(some, rows)
    assert "read as they are needed" in repr(data)
    assert pyepi.scan(data, variables=names).table.equals(hits.table)
    assert pyepi.replicate(data, findings).table.verdict[0] == "replicated"
    assert len(seen) <= 103
    with pytest.raises(InputError, match="no variable 'X999'"):
        pyepi.scan(data, variables=["X5", "X999"])


@pytest.mark.parametrize(("text", "problem"), [("lots", "like 4GB"), (4, "at least 300 MB")])
def test_a_wrong_memory_is_refused(bed, text, problem):
    with pytest.raises(InputError, match=problem):
        pyepi.read(bed, memory=text)


def test_what_cannot_fit_is_refused_with_the_figure(bed, tight, monkeypatch):
    tight()
    data = pyepi.read(bed)
    monkeypatch.setattr(limits, "SMALL", 0)
    monkeypatch.setattr(limits, "room", lambda cap=None: 1000)
    for job in (pyepi.run_study, pyepi.relieff, pyepi.scan):
        with pytest.raises(InputError, match=r"\d MB of memory, and 0 MB are left.*more memory"):
            job(data)


def test_the_room_heeds_the_user_and_the_control_group(tmp_path, monkeypatch):
    free = limits.room()
    with limits.capped("3GB"):
        assert limits.room() < min(3e9, free + 1e8)
    (tmp_path / "self").write_text("0::/job/step\n")
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/step/memory.max").write_text("max\n")
    (tmp_path / "job/memory.max").write_text("123456789\n")
    monkeypatch.setattr(limits, "CGROUP", tmp_path)
    monkeypatch.setattr(limits, "MEMBERSHIP", tmp_path / "self")
    assert limits._group_limits.__wrapped__() == [123456789]


@pytest.mark.skipif(sys.platform != "linux", reason="ulimit -d counts mapped memory on Linux")
def test_a_file_larger_than_the_ulimit_is_searched(tmp_path):
    [path] = biobank.write(tmp_path, 40_000, 60_000, filled=3)  # 600 MB, nearly all a hole
    command = (
        f"ulimit -d 450000; {sys.executable} -m pyepi scan {path} --order 1 --no-background -q"
    )
    done = subprocess.run(["bash", "-c", command], capture_output=True, text=True)
    assert done.stdout.splitlines()[1].split()[0] in ("rs3", "rs39997"), done.stderr


def test_a_beam_of_many_levels_takes_little_memory():
    script = """
import resource, numpy as np, pyepi
X = np.random.default_rng(0).integers([255, 255, 3, 3], size=(200_000, 4))
data = pyepi.Dataset(X, (X[:, 0] + X[:, 1]) % 2)
print(pyepi.mbs(data, max_order=3, seeds=4, background=False).table.variables[0])
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    if sys.platform != "linux":
        pytest.skip("reads /proc")
    best, kilobytes = subprocess.check_output([sys.executable, "-c", script]).splitlines()
    assert best == b"('X0', 'X1')"
    assert int(kilobytes) < 700_000


# VCF


@pytest.fixture(scope="module")
def plain_vcf(tmp_path_factory):
    pytest.importorskip("cyvcf2")
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("vcf") / "calls.vcf"
    samples = "\t".join(f"S{i}" for i in range(400))
    lines = ["##fileformat=VCFv4.2", '##FORMAT=<ID=GT,Number=1,Type=String,Description="">']
    lines += [f"##contig=<ID=chr{name}>" for name in (1, 2, 3, "X")]
    lines.append(f"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{samples}")
    for i in range(1200):
        calls = "\t".join(rng.choice(["0/0", "0/1", "1/1"], 400))
        ref = "ACGT" * 300 if i % 50 == 0 else "A"  # some reach past the next site
        place = f"chr{(1, 2, 'X')[i // 400]}\t{1000 * (1 + i % 400 - (i % 7 == 6))}"
        lines.append(f"{place}\trs{i}\t{ref}\tG\t.\t.\t.\tGT\t{calls}")
    path.write_text("\n".join(lines) + "\n")
    return path


def read_vcf(path, **options):
    return pyepi.read(path, require_outcome=False, **options)


def test_a_vcf_keeps_only_what_is_chosen(plain_vcf, monkeypatch):
    whole, ids = read_vcf(plain_vcf), ["S7", "S100", "S399"]
    source = vcf.Vcf(plain_vcf)
    source.expect(source.wanted._replace(samples=np.array([399, 7])))
    assert source._passed.bits.shape == (1200, 2, 1)
    assert np.array_equal(
        planes.unpack(source.read(samples=np.array([7, 8])), 2).T, whole.codes().T[7:9]
    )
    monkeypatch.setattr(vcf, "KEPT_GENOTYPES", 100)
    part = read_vcf(plain_vcf, samples=ids, columns=["rs900", "rs5"])
    assert np.array_equal(part.codes(), whole.codes([5, 900])[:, [7, 100, 399]])
    assert np.array_equal(part.genome.codes(), whole.codes()[:, [7, 100, 399]])


def test_a_vcf_that_cannot_fit_is_refused_before_it_is_parsed(plain_vcf, monkeypatch):
    monkeypatch.setattr(limits, "SMALL", 0)
    monkeypatch.setattr(limits, "room", lambda cap=None: 1000)
    monkeypatch.setattr(vcf, "_site", None)
    with pytest.raises(InputError, match=r"1,200 variants of 400 samples would take.*Read a part"):
        read_vcf(plain_vcf)


@pytest.fixture(params=[("z", ".vcf.gz", "-t"), ("z", ".vcf.gz", "-c"), ("b", ".bcf", "-c")])
def indexed(request, plain_vcf, tmp_path, monkeypatch):
    if not shutil.which("bcftools"):
        pytest.skip("needs bcftools")
    kind, suffix, index = request.param
    path = tmp_path / f"calls{suffix}"
    subprocess.run(["bcftools", "view", f"-O{kind}", "-o", path, plain_vcf], check=True)
    subprocess.run(["bcftools", "index", index, path], check=True)
    monkeypatch.setattr(vcf_index, "SPREAD_SITES", (150, 150))
    monkeypatch.setattr(vcf.Vcf, "_apart", lambda self, method, *given: method(self, *given))
    return path


@pytest.mark.parametrize(
    "regions", ["2:51000-90000,chr2:80000-95000", "23", "1:1-3000,X:399000-9000000"]
)
def test_an_indexed_vcf_is_read_by_region(plain_vcf, indexed, regions):
    expected, found = (read_vcf(path, regions=regions) for path in (plain_vcf, indexed))
    assert found.checksum == expected.checksum
    assert 120 < len(found.genome) < 200
    assert pd.Series(found.genome.variants.chromosome).value_counts().min() > 40
    assert np.array_equal(
        found.genome.codes(), expected.genome.codes(expected.genome.index(found.genome.names))
    )


def test_an_index_that_is_older_than_its_file_is_not_used(indexed):
    os.utime(indexed, (2e9, 2e9))
    assert len(read_vcf(indexed, regions="2").genome) == 1200
    with pytest.raises(InputError, match="No variant lies in 9"):
        read_vcf(indexed, regions="9")


def test_files_with_the_same_samples_keep_one_copy_of_them(tmp_path):
    from benchmarks.shared import biobank
    from pyepi.io.bed import Bed
    from pyepi.io.several import Several

    paths = biobank.write(tmp_path, 600, 40, split=True)
    fam = paths[2].with_suffix(".fam")
    fam.write_text("".join(reversed(fam.read_text().splitlines(keepends=True))))
    several = Several([*map(Bed, paths)])
    codes = pyepi.data.planes.unpack(several.read(), 40)
    first, second, third = (part.samples for part in several.parts)
    assert first is second
    assert first is not third
    np.testing.assert_array_equal(codes[400:, ::-1], pyepi.read(paths[2]).codes())


def test_a_long_table_is_written_in_parts_and_comes_back_whole(tmp_path, monkeypatch):
    from pyepi.io import output, results

    values = np.array([0.5, np.nan, np.inf, 2, 3])
    result = pyepi.Result({"name": list("abcde"), "x": values, "n": [*range(5)]}, "", {})
    output.save_table(result.columns, tmp_path / "whole.tsv")
    for module in (output, results):
        monkeypatch.setattr(module, "ROWS_AT_ONCE", 2)
    output.save_table(result.columns, tmp_path / "parts.tsv")
    assert (tmp_path / "parts.tsv").read_text() == (tmp_path / "whole.tsv").read_text()
    pyepi.save(result, tmp_path / "parts.json")
    assert pyepi.load(tmp_path / "parts.json").table.equals(result.table)
