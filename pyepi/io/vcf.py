"""VCF and BCF, through cyvcf2."""

import itertools
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from pyepi.data import planes
from pyepi.data.planes import MISSING, Bits, Codes
from pyepi.errors import InputError, import_extra
from pyepi.io.genotypes import BLOCK_BYTES, variants_of
from pyepi.io.sheets.sheet import Sheet
from pyepi.io.source import Sites, Streamed
from pyepi.io.text import kind_of, lines_of

NO_CALL, NO_ALLELE = -1, -2  # cyvcf2's marks for "." and for the end of a call of low ploidy
WITHOUT_GT = "sites without GT, which are missing"


class Vcf(Streamed):
    def _read_samples(self) -> Sheet:
        with closing(_open(self.path)) as vcf:
            samples = list(vcf.samples)
        if not samples:
            raise InputError(f"{self.path} lists sites but no samples, so it has no genotypes.")
        rows = ((number, [name]) for number, name in enumerate(samples, 1))
        return Sheet.build(str(self.path), ["IID"], rows)

    def _stream(self) -> tuple[Sites, Bits]:
        return _read(self.path, len(self.samples))


def _open(path: Path) -> Any:
    cyvcf2 = import_extra("cyvcf2", "vcf", f"Reading {path}")
    cyvcf2.cyvcf2.set_htslib_log_level(1)  # errors, but no warnings about undeclared contigs
    try:
        return cyvcf2.VCF(str(path.absolute()), gts012=True, strict_gt=True)
    except Exception as error:  # cyvcf2 raises nothing more specific
        raise InputError(f"Cannot read {path}: {_fault_in_header(path)}.") from error


def _fault_in_header(path: Path) -> str:
    if not path.stat().st_size:
        return "it is empty"
    lines = lines_of(path) if kind_of(path) == ".vcf" else ()
    header = next((line for _, line in lines if not line.startswith("##")), "")
    for name, times in Counter(header.split()[9:]).most_common(1):
        if times > 1 and header.startswith("#CHROM"):
            return f"the sample ID {name!r} occurs {times} times. Give each sample its own ID"
    return "it needs ##fileformat=VCF first, a #CHROM line divided by tabs, and LF line ends"


def _read(path: Path, n_samples: int) -> tuple[Sites, Bits]:
    sites: list[tuple[str, str, int, str, str]] = []
    oddities: Counter[str] = Counter()

    def calls(vcf: Any) -> Iterator[Codes]:
        for site in vcf:
            if not site.FORMAT:  # asking such a site for its alleles can crash cyvcf2
                if site.CHROM.strip():
                    raise ValueError("the line ends before its genotypes")
                continue
            counted = ",".join(site.ALT) or "."
            oddities["sites with several ALT alleles, which count as one"] += len(site.ALT) > 1
            oddities["sites that fail a FILTER, which are kept"] += site.FILTER is not None
            if "GT" in site.FORMAT:
                codes = _codes(site.genotype.array()[:, :-1], oddities)
            else:
                oddities[WITHOUT_GT] += 1
                codes = np.full(n_samples, MISSING, np.uint8)
            sites.append((site.ID or ".", site.CHROM, site.POS, counted, site.REF))
            yield codes

    packed = []
    with closing(_open(path)) as vcf:
        rows = calls(vcf)
        try:
            while block := list(itertools.islice(rows, 1 + BLOCK_BYTES // n_samples)):
                packed.append(planes.pack(np.array(block), 3))
        except Exception as error:
            place = f"the site after {sites[-1][1]}:{sites[-1][2]}" if sites else "the first site"
            raise InputError(
                f"{path} is truncated or malformed at {place}. Each line needs a call for each of "
                f"the {n_samples:,} samples, between tabs and with no stray spaces."
            ) from error
    if not sites:
        raise InputError(f"{path} has no variants.")
    if oddities[WITHOUT_GT] == len(sites):
        raise InputError(f"{path} has no GT field. Turn its dosages into genotype calls first.")
    ids, *places = zip(*sites, strict=True)
    notes = ["Each genotype counts the alleles that are not REF."]
    notes += [f"There are {count:,} {what}." for what, count in oddities.items() if count]
    return Sites(list(ids), variants_of(*places), notes), np.concatenate(packed)


def _codes(alleles: Any, oddities: Counter[str]) -> Codes:
    """From ``alleles[sample, copy]``. cyvcf2's own gt_types would take 1/2 for one ALT allele."""
    first, second = alleles[:, 0].copy(), alleles[:, min(1, alleles.shape[1] - 1)].copy()
    if alleles.shape[1] != 2 or second.min() == NO_ALLELE:
        haploid = (second == NO_ALLELE) | (alleles.shape[1] == 1)
        polyploid = (alleles[:, 2:] != NO_ALLELE).any(axis=1)
        oddities["haploid calls, which count as 0 or 2"] += int((haploid & (first >= 0)).sum())
        oddities["calls of over two alleles, which are missing"] += int(polyploid.sum())
        second[haploid] = first[haploid]
        first[polyploid] = second[polyploid] = NO_CALL
    oddities["half-calls, which are missing"] += int(np.count_nonzero((first ^ second) < 0))
    codes = (first > 0).view(np.uint8) + (second > 0).view(np.uint8)
    codes[(first | second) < 0] = MISSING
    return codes
