"""The descriptions of the parameters that mean the same in many functions.

A docstring asks for one by the line ``{shared}`` under the names of its parameters. Any further
lines of that entry follow the shared text::

    threads, progress
        {shared}
    seed : int
        {shared}
        It draws the folds.

`fill_in` completes the docstring where its function is made public: in the ``__init__.py`` of
`pyepi` and of its subpackages. So `help`, the manual and the command line all show the same words.
"""

import re
from typing import NamedTuple, TypeVar

Documented = TypeVar("Documented")

MARK = "{shared}"

_DESCRIPTIONS = """
data : Dataset
    The variables and the outcome, as `read` gives them.
top : int
    How many sets to report.
keep : int
    How many of the best variables to select.
paper : bool
    Run the method as it was published.
seed : int
    The seed of the random choices. The same seed gives the same result.
threads : int, optional
    How many threads to use. By default, one for each core that this process may use.
progress : bool, optional
    Whether to show messages and a progress bar. By default they show in a terminal or a notebook.
memory : str or int, optional
    The most memory that the process may hold, such as "4GB". By default, what the machine, its
    control group and ulimit allow.
checkpoint : path, optional
    Save progress in this file, and resume from it if it exists.
shard : (i, n), optional
    Search only the i-th of n equal parts, counted from 1. Save each part as .json, for `merge`.
client : distributed.Client, optional
    Run on this Dask cluster.

background : bool
    Allow for covariates, ancestry, main effects and relatives in each verdict. Without that, a
    verdict rests on the set's own table.
covariates : list of str, or DataFrame, optional
    What to adjust for, by default the covariates of the data. A DataFrame is indexed by sample
    ID, or has its rows in the data's order.
kinship : "auto", None, matrix or path
    The samples' relationships, such as a file from GCTA, GEMMA, KING or PLINK. "auto" seeks
    relatives in the genotypes, and None ignores them.
pcs : int, optional
    How many principal components of the genotypes to adjust for. By default, those that show
    structure and that the outcome follows.
window : int
    SNPs within this many base pairs, or in LD, are one locus. A set within one locus is never
    called an interaction, since one untyped variant could explain it. 0 turns this off.
transform : {"rank", "none"}
    For a measured outcome. "rank" tests the rank-normalised outcome, and asks that an interaction
    shows on the raw scale too. "none" tests the raw scale alone.
exposures : list of str, optional
    Search only the sets that have one of these, such as a treatment. Each may be a variable, a
    covariate, or any column of the files that were read.
genes : path, optional
    A GTF, GFF3 or BED file of the same genome build as the data, plain or compressed. Each SNP of
    the findings and hits gets its nearest gene.

max_order : int
    The size of the largest set, from 2 to 8.
threshold : float
    The least interaction power: the share of a set's information gain that no split of it
    accounts for.
alpha : float
    The strength of the prior. Each cell has a ninth of this many imagined samples.
prior : list of float, optional
    For BNPP: the prior probability of one model of 0, 1, 2, ... variables, up to the largest set.
seeds : int
    A beam starts at each of this many best variables.
candidates : int, optional
    Beams add only from this many best variables. By default they add from all.

neighbors : int or float, optional
    How many neighbours to take from each class, or below 1 what share of it. By default 0.2. A
    share also makes a rare class weigh as much as a common one, while a count gives every sample
    the same weight.
anchors : int, optional
    Seek the neighbours of only this many samples, drawn at random.
batch : float, optional
    The share of the remaining variables to remove in a step, by default 0.1. 0 removes one.
level : float, optional
    The chance that a step admits noise, allowing for all its candidates: 0.05 by default. With
    `paper`, it is the level of each test, uncorrected: 0.01 by default.
prune_level : float
    A member is pruned if its p-value is above this.
max_subset : int, optional
    Pruning tries subsets up to this size, and then all the other members together. By default 3,
    and with `paper` every size.

bins : int
    Into how many bins of equal frequency a measured column is cut.
outcome : {"auto", "classes", "measured"}
    What y is. "auto" takes numbers for a measurement if any has a fraction, or if over 32 are
    different. It takes a structured array of event and time for survival.

model : Model, NoisyOr, Trait or None
    What causes the outcome. None is noise alone.
maf : float, or one for each locus
    The minor allele frequency of the causal loci.
prevalence : float
    The share of the population with the disease.
heritability : float
    The share of the variance of disease status that the genotypes explain.
risk : float
    The greatest risk of disease that any genotype has.
snps : int
    How many SNPs in all.
noise_maf : float, or (low, high)
    The minor allele frequencies of the other SNPs are uniform in this range.
r2 : float
    Below 1, each causal locus is hidden, and a marker with the same MAF and this r² is typed.
missing : float
    The chance that a call is missing, which is the same for every SNP and sample.

ax : matplotlib axes, optional
    Where to draw. By default, in a new figure.
"""


class Entry(NamedTuple):
    """What a docstring says of one parameter."""

    kind: str = ""
    text: str = ""


def entries(section: str) -> dict[str, Entry]:
    """By name, from lines of ``name, name : kind`` at the margin with indented text below."""
    found = re.findall(r"^(\*{0,2}\w+(?:, \w+)*)(?: : (.*))?\n((?: +.*\n)*)", section, re.MULTILINE)
    return {
        name.lstrip("*"): Entry(kind, text.rstrip())
        for names, kind, text in found
        for name in names.split(", ")
    }


SHARED = entries(_DESCRIPTIONS)


def fill_in(public: Documented) -> Documented:
    """Put the shared descriptions into the docstring of a function or a class, and return it."""
    if public.__doc__ and MARK in public.__doc__:
        marked = rf"^( *)(\w+(?:, \w+)*)(?: : (.*))?\n +{re.escape(MARK)}$"
        public.__doc__ = re.sub(marked, _written_out, public.__doc__, flags=re.MULTILINE)
    return public


def _written_out(marked: re.Match[str]) -> str:
    margin, names, own_kind = marked.groups()
    lines = []
    for name in names.split(", "):
        kind, text = SHARED[name]
        lines += [f"{name} : {own_kind or kind}", *text.splitlines()]
    return "\n".join(margin + line for line in lines)
