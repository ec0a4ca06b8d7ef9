"""Files of genes, and the nearest gene of each SNP."""

import gzip

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import pyepi
from pyepi import Dataset, InputError, simulate
from pyepi.cli import main
from pyepi.data.variables import Variants
from pyepi.genetics.genes import GeneMap
from pyepi.io.bed import write_bed
from pyepi.io.genes import Gene, read_genes

GENES = [Gene("chr1", 101, 200, "A;1"), Gene("chr1", 151, 900, "B"), Gene("chrX", 1, 50, "C")]


def gff(rows):
    return "".join(f"{c}\tus\t{kind}\t{a}\t{b}\t.\t+\t.\t{tags}\n" for c, kind, a, b, tags in rows)


FILES = {
    "genes.bed": "track name=x\nchr1\t100\t200\tA;1\t0\t+\nchr1\t150\t900\tB\nchrX\t0\t50\tC\n",
    "spaces.txt": "chrom start end name\r\nchr1 100 200 A;1\r\n\r\nchr1  150 900 B\r\nchrX 0 50 C",
    "sheet.csv": "Genes exported on 4 March\nchr,start,end,name\nchr1,100.0,200,A;1\n"
    'chr1,150,900,"B"\n,,,\nchrX,0,50,C\n',
    "genes.gtf": "#!genome-build x\n"
    + gff(
        (c, kind, a + shift, b, f'gene_id "g{a}"; gene_name "{name}"; level 2;')
        for c, a, b, name in GENES
        for kind, shift in (("gene", 0), ("exon", 9))
    ),
    "exons.gtf": gff(
        (c, "exon", *ends, f'gene_id "{name}"; transcript_id "t{ends[0]}";')
        for c, a, b, name in GENES
        for ends in ((b - 5, b), (a, a + 5))
    ),
    "genes.gff3": "##gff-version 3\n"
    + gff(
        [
            ("chr1", "chromosome", 1, 9000, "ID=chromosome:1"),
            ("chr1", "gene", 101, 200, "ID=gene:1;Name=A%3B1"),
            ("chr1", "mRNA", 101, 200, "ID=t1;Parent=gene:1;Name=A-201"),
            ("chr1", "ncRNA_gene", 151, 900, "ID=gene:2;gene_id=B"),
            ("NC_9.1", "region", 1, 9000, "ID=NC_9.1;chromosome=chrX;genome=chromosome"),
            ("NC_9.1", "gene", 1, 50, "ID=YAL001;Name=YAL001;gene=C"),
        ]
    )
    + "##FASTA\n>chr1\nACGT\n",
}


def placed(chromosomes, positions):
    rng, count = np.random.default_rng(0), len(positions)
    plain = Dataset(rng.integers(3, size=(40, count)), np.arange(40) % 2)
    alleles = (np.full(count, allele, object) for allele in "AG")
    variants = Variants(np.array(chromosomes, object), np.array(positions), *alleles)
    return Dataset.from_bits(plain.bits, plain.y, plain.classes, plain.names, variants=variants)


def bed_of(genes, path):
    path.write_text("".join(f"{c}\t{a - 1}\t{b}\t{name}\n" for c, a, b, name in genes))
    return path


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_genes(name, tmp_path):
    (tmp_path / name).write_bytes(FILES[name].encode())
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(FILES[name].encode()))
    (tmp_path / f"excel-{name}").write_bytes(FILES[name].encode("utf-16"))
    for path in tmp_path.iterdir():
        assert read_genes(path) == GENES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"l\x1b\x01\xff", "PLINK's genotypes"),
        (b"", "not a GTF"),
        (b"gene,symbol\n1,A\n", "not a GTF"),
        (b"1\tNA\t9\tA\n1\t5\t9\tB\n", "line 1: .* not 'NA' and '9'"),
        (b"1\t5\t9\n", "line 1: a gene needs its name"),
        (b"1\t5\t9\tA\n1\t9\t5\tB\n", "line 2: the start, 9, is past"),
        (b"1\t5\t9\tA\n1\t7\t1.23E+08\tB\n", "line 2: .* not '7' and '1.23E.08'"),
        (FILES["genes.gtf"].encode() + b"chr1\tus\tgene\t5", "line 8: expected 9 fields"),
        (gff([("1", "repeat", 1, 9, "ID=r")]).encode(), "no named feature"),
        (b"scaffold_7\t5\t9\tA\n", "It has scaffold_7, and the data has 1"),
    ],
)
def test_a_bad_file_is_refused_before_the_work(content, message, tmp_path, monkeypatch):
    (path := tmp_path / "genes.bed").write_bytes(content)
    monkeypatch.setattr("pyepi.study.run.survey", None)
    with pytest.raises(InputError, match=message):
        pyepi.run_study(placed(["1", "1"], [5, 9]), genes=path)


def test_positions_may_be_written_as_r_and_spreadsheets_write_them(tmp_path):
    (path := tmp_path / "genes.bed").write_text("1\t1e+05\t1.2e+07\tA\n2\t1,000\t2,500,000\tB\n")
    assert read_genes(path) == [("1", 100_001, 12_000_000, "A"), ("2", 1001, 2_500_000, "B")]


def test_genes_need_a_file_and_positions(tmp_path):
    with pytest.raises(InputError, match="no file of genes"):
        pyepi.follow_up(placed(["1", "1"], [5, 9]), ["X0"], genes=tmp_path / "gone.gtf")
    with pytest.raises(InputError, match="this data has none"):
        pyepi.run_study(Dataset([[0], [1]], [0, 1]), genes=bed_of(GENES, tmp_path / "g.bed"))


def test_the_nearest_gene_is_that_of_a_plain_search(tmp_path):
    rng = np.random.default_rng(1)
    starts, lengths = rng.integers(100, 5000, 60), rng.choice([1, 20, 600], 60, p=[0.3, 0.6, 0.1])
    genes = [
        Gene(f"chr{1 + i % 2}", a, a + size - 1, f"g{i}")
        for i, (a, size) in enumerate(zip(starts.tolist(), lengths.tolist(), strict=True))
    ]
    data = placed(rng.choice(["1", "2", "3"], 900).tolist(), rng.integers(-200, 6000, 900))
    found = GeneMap(bed_of(genes, tmp_path / "g.bed"), data).nearest(data, np.arange(900))
    places = zip(data.variants.chromosome, data.variants.position, *found, strict=True)
    for chromosome, at, name, distance in places:
        own = (gene for gene in genes if gene.chromosome == f"chr{chromosome}" and at > 0)
        gaps = {gene.name: max(gene.start - at, at - gene.end, 0) for gene in own}
        if gaps:
            assert distance == gaps[name] == min(gaps.values())
        else:
            assert (name, np.isnan(distance)) == ("", True)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (["7", "23", "25", "26"], ["chr7", "chrX", "X", "chrM"]),
        (["chr7", "chrX"], ["NC_000007.14", "NC_000023.11"]),
        (["4", "9", "10", "16"], ["chrIV", "chrIX", "chrX", "chrXVI"]),
        (["1", "5", "X"], ["I", "V", "X"]),
    ],
)
def test_chromosomes_match_however_they_are_spelled(ours, theirs, tmp_path):
    starts = [1000 * (i + 1) for i in range(len(ours))]
    rows = [(c, "gene", a, a, f"ID={a}") for c, a in zip(theirs, starts, strict=True)]
    (path := tmp_path / "genes.gff").write_text(gff(rows))
    data = placed(ours, starts)
    names, distances = GeneMap(path, data).nearest(data, np.arange(len(ours)))
    assert (names, distances.max()) == ([*map(str, starts)], 0)


def test_the_commands_put_genes_in_their_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data, truth = simulate.sample(simulate.xor(), cases=200, snps=60)
    write_bed(data, tmp_path / "g.bed")
    places = zip(data.variants.chromosome, data.variants.position, data.names, strict=True)
    bed_of(
        [Gene(f"chr{c}", at + 7, at + 9, f"<{n}>") for c, at, n in places], tmp_path / "genes.bed"
    )
    for command in (
        "study g.bed --genes genes.bed --max-order 2 --out s",
        "follow-up g.bed --hits s/hits.tsv --genes genes.bed --out found.tsv",
    ):
        done = CliRunner().invoke(main, command.split())
        assert done.exit_code == 0, done.output
    for name in ("s/findings", "s/hits", "found"):
        table = pd.read_csv(f"{name}.tsv", sep="\t")
        assert (table.genes == "<" + table.variables.str.replace(",", ">,<") + ">").all()
    for name in ("s/findings.members", "found.members"):
        table = pd.read_csv(f"{name}.tsv", sep="\t")
        assert (table.gene == "<" + table.variable + ">").all()
        assert set(table.gene_distance) == {7}
    page = (tmp_path / "s/report.html").read_text("utf-8")
    assert f"&lt;{truth.variables[0]}&gt; (7 bp away)" in page
    assert "--genes genes.bed" in page
