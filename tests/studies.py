"""A small study, written in every format by plain Python."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass
class Study:
    calls: np.ndarray  # [sample, snp]: copies of G against A, or -1
    y: np.ndarray

    @classmethod
    def draw(cls, n=131, snps=23, seed=0):
        rng = np.random.default_rng(seed)
        calls = rng.binomial(2, rng.uniform(0.15, 0.35, snps), (n, snps))
        calls[rng.random(calls.shape) < 0.03] = -1
        return cls(calls, rng.permutation(np.arange(n) % 2))

    @property
    def names(self):
        return [f"rs{j}" for j in range(self.calls.shape[1])]

    @property
    def ids(self):
        return [f"P{i}" for i in range(len(self.y))]

    @property
    def codes(self):
        return self.calls.T.astype(np.uint8)

    def spell(self, words):
        return np.array(words)[self.calls]

    def people(self, status=("1", "2")):
        return [f"F{i} P{i} 0 0 {i % 3} {status[k]}" for i, k in enumerate(self.y)]

    def sites(self):
        return [f"{1 + j // 12}\trs{j}\t0\t{100 * j + 100}" for j in range(len(self.names))]

    def phenotypes(self):
        return pd.DataFrame({"IID": self.ids, "sick": self.y}).sample(frac=1, random_state=1)

    def frame(self, words=("0", "1", "2", "NA")):
        return pd.DataFrame(self.spell(words), columns=self.names).assign(Class=self.y)

    def bed(self, folder):
        two_bits = np.pad(self.spell([3, 2, 0, 1]).T, [(0, 0), (0, -len(self.y) % 4)])
        records = two_bits.reshape(len(self.names), -1, 4) @ [1, 4, 16, 64]
        (folder / "s.bed").write_bytes(b"\x6c\x1b\x01" + records.astype(np.uint8).tobytes())
        write(folder / "s.bim", [f"{site}\tG\tA" for site in self.sites()])
        write(folder / "s.fam", self.people())
        return folder / "s.bed"

    def ped(self, folder, words=("A A", "G A", "G G", "0 0")):
        write(folder / "s.map", self.sites())
        return write(folder / "s.ped", beside(self.people(), self.spell(words)))

    def tped(self, folder, words=("A A", "A G", "G G", "0 0")):
        write(folder / "s.tfam", self.people())
        calls = self.spell(words).T
        return write(folder / "s.tped", beside(self.sites(), calls))

    def raw(self, folder):
        header = " ".join(["FID IID PAT MAT SEX PHENOTYPE", *(f"{n}_G" for n in self.names)])
        rows = beside(self.people(), self.spell(["0", "1", "2", "NA"]))
        return write(folder / "s.raw", [header, *rows])

    def traw(self, folder):
        header = " ".join(["CHR SNP (C)M POS COUNTED ALT", *(f"0_{name}" for name in self.ids)])
        sites = [f"{site} G A" for site in self.sites()]
        return write(folder / "s.traw", [header, *beside(sites, self.spell([*"012", "NA"]).T)])

    def hmp(self, folder, words=("AA", "GA", "GG", "NN")):
        fixed = "rs# alleles chrom pos strand assembly# center protLSID assayLSID panelLSID QCcode"
        sites = [f"rs{j} A/G 1 {100 * j + 100} +{' NA' * 6}" for j in range(len(self.names))]
        lines = [" ".join([fixed, *self.ids]), *beside(sites, self.spell(words).T)]
        return write(folder / "s.hmp.txt", [line.replace(" ", "\t") for line in lines])

    def cross(self, folder, words=("A", "H", "B", "-"), positions=True):
        count = len(self.names)
        head = [["ID", "sick", *self.names], ["", "", *(str(1 + j // 12) for j in range(count))]]
        if positions:
            head.append(["", "", *(str(2.5 * (j % 12)) for j in range(count))])
        rows = np.column_stack([self.ids, self.y, self.spell(words)]).tolist()
        return write(folder / "cross.csv", map(",".join, head + rows))

    def bgen(self, folder):
        return write_bgen(folder / "s.bgen", self.ids, self.spell([0, 1, 2, np.nan]).T)

    def vcf(self, folder):
        calls = self.spell(["0/0", "1|0", "1/1", "./."]).T
        sites = [f"1 {100 * j + 100} rs{j} A G . . . GT" for j in range(len(calls))]
        return write_vcf(folder / "s.vcf", self.ids, beside(sites, calls))

    def pgen(self, folder):
        import pgenlib

        with pgenlib.PgenWriter(bytes(folder / "s.pgen"), *self.calls.shape) as writer:
            writer.append_biallelic_batch(self.spell([0, 1, 2, -9]).T.astype(np.int8, order="C"))
        sites = [f"1\t{100 * j + 100}\t{name}\tA\tG" for j, name in enumerate(self.names)]
        write(folder / "s.pvar", ["#CHROM\tPOS\tID\tREF\tALT", *sites])
        write(folder / "s.psam", ["#FID IID PAT MAT SEX PHENO1", *self.people()])
        return folder / "s.pgen"

    def csv(self, folder):
        self.frame(["AA", "G/A", "GG", "--"]).to_csv(folder / "s.csv.gz", index=False)
        return folder / "s.csv.gz"

    def txt(self, folder):
        self.frame().to_csv(folder / "s.txt", sep="\t", index=False)
        return folder / "s.txt"

    def xlsx(self, folder):
        self.frame([0, 1, 2, np.nan]).to_excel(folder / "s.xlsx", index=False)
        return folder / "s.xlsx"

    def arff(self, folder):
        head = [f"@attribute '{name}' {{0,1,2}}" for name in [*self.names, "sick"]]
        rows = [", ".join(map(str, row)) for row in self.frame(["0", "1", "2", "?"]).to_numpy()]
        return write(folder / "s.arff", ["% made up", "@relation s", *head, "@data", *rows])


def beside(starts, rows):
    return [" ".join([start, *row]) for start, row in zip(starts, rows, strict=True)]


def write(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def write_vcf(path, samples, records, more=()):
    head = [
        "##fileformat=VCFv4.2",
        "##contig=<ID=1>",
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        *more,
    ]
    columns = " ".join(["#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT", *samples])
    return write(path, [*head, *(line.replace(" ", "\t") for line in [columns, *records])])


def write_bgen(path, samples, dosages):
    import bgen

    with bgen.BgenWriter(str(path), dosages.shape[1], samples) as writer:
        for j, dosage in enumerate(dosages):
            chances = np.maximum(1 - abs(dosage[:, None] - [0, 1, 2]), 0)
            writer.add_variant("", f"rs{j}", "1", 100 * j + 100, ["A", "G"], chances, bit_depth=16)
    return path
