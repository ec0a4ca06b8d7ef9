"""The quick way through a VCF whose samples have only calls, as PLINK and phasing programs write.

htslib alone takes several times as long as PLINK's whole run. This reads only lines on whose
meaning there can be no doubt. At the first other line it gives up, and htslib reads the file.
"""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pyepi._ext.text import vcf
from pyepi.data.planes import Codes
from pyepi.io import vcf_text
from pyepi.io.dosages import QUALITY_KEYS
from pyepi.io.genotypes import SEVERAL_ALTS

Place = tuple[str, str, int, str, str]  # ID, chromosome, position, ALT, REF

FILTERED = "sites that fail a FILTER, which are kept"
HALF_CALLS = "half-calls, which are missing"
HAPLOID_CALLS = "haploid calls, which count as 0 or 2"

_NAME, _WORD, _ALLELE = r"\w[\w.+-]*", r"[!-~]+", r"[!-+\--~]+"  # the last has no comma
_INFO_FIELD = rf"(?!(?:{'|'.join(QUALITY_KEYS)})\b){_NAME}(?:=[ -:<-~]+)?"  # no semicolon
_FIXED_COLUMNS = re.compile(
    rf"(?P<chromosome>{_NAME})\t(?P<position>\d{{1,9}})\t(?P<id>{_WORD})\t(?P<ref>{_ALLELE})\t"
    rf"(?P<alt>{_ALLELE}(?:,{_ALLELE}){{0,999}})\t{_WORD}\t"
    rf"(?P<filter>\.|{_NAME}(?:;{_NAME})*)\t(?:\.|{_INFO_FIELD}(?:;{_INFO_FIELD}){{0,9999}})\tGT\t",
    re.ASCII,
)


class NotPlainError(Exception):
    """The file must be left to htslib."""


def blocks(
    path: Path, n_samples: int, oddities: Counter[str]
) -> Iterator[tuple[list[Place], Codes]]:
    """Some sites at a time, with ``codes[site, sample]``. It adds to the `oddities`."""
    if not vcf_text.has_usual_calls(path):
        raise NotPlainError
    for text in vcf_text.blocks_of_lines(path):
        most_lines = len(text) // (2 * n_samples)
        codes = np.empty((most_lines, n_samples), np.uint8)
        counts = np.zeros(2, np.int64)
        sites = vcf.read_lines(text, codes, counts)
        if sites is None:
            raise NotPlainError
        places, filtered = [], 0
        for columns in map(_FIXED_COLUMNS.fullmatch, sites):
            if columns is None:
                raise NotPlainError
            chromosome, position, name, ref, alt, filters = columns.groups()
            places.append((name, chromosome, int(position), alt, ref))
            filtered += filters not in (".", "PASS")
        oddities[SEVERAL_ALTS] += sum("," in alt for _, _, _, alt, _ in places)
        oddities[FILTERED] += filtered
        half_calls, haploid_calls = counts.tolist()
        oddities[HALF_CALLS] += half_calls
        oddities[HAPLOID_CALLS] += haploid_calls
        yield places, codes[: len(places)]
