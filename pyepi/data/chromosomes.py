"""What the names of chromosomes mean in a species."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from pyepi.errors import InputError, suggestion

# Pairs of autosomes, as PLINK's --cow, --dog and so on have them. Its --rice is --chr-set -12.
SPECIES = {"human": 22, "cow": 29, "dog": 38, "horse": 31, "mouse": 19, "rice": -12, "sheep": 26}
MOST_AUTOSOMES = 95  # PLINK's limit
AFTER_AUTOSOMES = ("X", "Y", "XY", "MT")  # PLINK numbers them on, in this order
HUMAN_MT_LENGTH = 16_571  # in hg19; the Cambridge sequence is two shorter
PLACEHOLDERS = range(90, 100)  # such numbers mark unplaced SNPs more often than chromosomes
_ALIASES = {"M": "MT", "MITO": "MT"}


@dataclass(frozen=True)
class ChromosomeSet:
    """PLINK numbers X, Y, XY and MT after the autosomes, so 23 is X in humans but not in cattle."""

    autosomes: int = SPECIES["human"]
    haploid: bool = False
    roman: bool = False  # the chromosomes are numbered I, II, ..., and X is the tenth

    @classmethod
    def parse(cls, given: int | str) -> ChromosomeSet:
        """From a number of autosomes, which is negative for a haploid, or the name of a species.

        >>> ChromosomeSet.parse("cow").name("23"), ChromosomeSet.parse(29).name("30")
        ('23', 'X')
        """
        text = str(given).strip().lower()
        count = int(text) if re.fullmatch(r"-?[0-9]{1,9}", text) else SPECIES.get(text, 0)
        if not 0 < abs(count) <= MOST_AUTOSOMES:
            raise InputError(
                f"--chr-set takes the number of autosomes, from 1 to {MOST_AUTOSOMES} and negative "
                f"for a haploid, or a species, not {given!r}. {suggestion(text, SPECIES)}"
            )
        return cls(abs(count), haploid=count < 0)

    @classmethod
    def declared(cls, header: str) -> ChromosomeSet | None:
        """What the ##chrSet line of a VCF or a .pvar says, if there is one."""
        found = re.search(r"^##chrSet=<.*?(autosomePairCt|haploidAutosomeCt)=(\d+)", header, re.M)
        return cls(int(found[2]), found[1] == "haploidAutosomeCt") if found else None

    @classmethod
    def inferred(cls, ends: Mapping[str, int]) -> ChromosomeSet:
        """Human, unless that cannot be. `ends` has the last position on each chromosome."""
        plain = {_bare(name): end for name, end in ends.items()}
        if {"IX", "XI"} & plain.keys():
            return cls(MOST_AUTOSOMES, roman=True)
        numbers = {int(name) for name in plain if _is_number(name)}.difference(PLACEHOLDERS)
        human = cls()
        last_human = human.autosomes + len(AFTER_AUTOSOMES)
        if (
            max(numbers, default=0) > last_human
            or plain.get(str(last_human), 0) > HUMAN_MT_LENGTH
            or {"23", "X"} <= plain.keys()
            or {"23", "Z"} <= plain.keys()
        ):
            return cls(MOST_AUTOSOMES)
        return human

    def name(self, chromosome: object) -> str:
        """One spelling for each chromosome: no "chr", and letters for those after the autosomes."""
        name = _bare(chromosome)
        if _is_number(name) and 0 < int(name) - self.autosomes <= len(AFTER_AUTOSOMES):
            return AFTER_AUTOSOMES[int(name) - self.autosomes - 1]
        if self.roman and name == "X":
            return "10"
        return _ALIASES.get(name, name)


def _is_number(name: str) -> bool:
    return bool(re.fullmatch("[0-9]{1,9}", name))


def _bare(chromosome: object) -> str:
    name = str(chromosome).upper().removeprefix("CHR")
    return str(int(name)) if _is_number(name) else name
