"""A simulation on disk: the data as PLINK files or a table, and the truth as JSON."""

import json
from pathlib import Path

from pyepi.data.labelling import GENOTYPES
from pyepi.errors import InputError, check_choice
from pyepi.io.bed import write_bed
from pyepi.io.cells import CodedTable
from pyepi.io.output import atomic, check_writable, save_table
from pyepi.simulate.models import as_noisy_or
from pyepi.simulate.sampling import Simulation

TARGET = "status"


def check_outputs(path: Path, *, overwrite: bool) -> list[Path]:
    """The files that `write` would make, once it is clear that it can."""
    check_choice("The file type", path.suffix, (".bed", ".tsv", ".csv"))
    suffixes = (".bed", ".bim", ".fam") if path.suffix == ".bed" else (path.suffix,)
    paths = [path.with_suffix(suffix) for suffix in (*suffixes, ".truth.json")]
    for file in paths:
        check_writable(file)
        if file.exists() and not overwrite:
            raise InputError(
                f"{file} exists. Choose another name, or give --force (overwrite=True in Python)."
            )
    return paths


def write(simulation: Simulation, path: str | Path, *, overwrite: bool = False) -> list[Path]:
    """Write the data to a .bed, .tsv or .csv file, and the truth to NAME.truth.json.

    A table has a row per sample: `status` (1 for a case), then each SNP as 0, 1, 2 or NA.
    The paths written are returned.
    """

    data, truth = simulation
    paths = check_outputs(Path(path), overwrite=overwrite)
    if any(labels != GENOTYPES for labels in data.labels):
        raise InputError("Only SNPs coded 0, 1, 2 can be written; this data has other variables.")
    if paths[0].suffix == ".bed":
        write_bed(data, paths[0])
    else:
        save_table(CodedTable(data, {TARGET: (GENOTYPES, data.y)}, {}), paths[0])
    with atomic(paths[-1]) as file:
        record = {"sets": truth.sets, "model": as_noisy_or(truth.model).record()}
        print(json.dumps(record), file=file)
    return paths
