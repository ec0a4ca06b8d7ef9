"""A simulation on disk: the data as PLINK files or a table, and the truth as JSON."""

import json
from pathlib import Path

from pyepi.data.labelling import GENOTYPES
from pyepi.errors import InputError, check_choice
from pyepi.io.bed import write_bed
from pyepi.io.bed_writer import files_of
from pyepi.io.cells import CodedTable
from pyepi.io.delimited import write_delimited
from pyepi.io.output import atomic, check_writable, save_table
from pyepi.simulate.sampling import Simulation
from pyepi.simulate.traits import Cause, SurvivalTime, Trait, resolved

TARGET = "status"


def check_outputs(model: Cause | None, path: Path, *, overwrite: bool) -> list[Path]:
    """The files that `write` would make, once it is clear that it can."""
    check_choice("The file type", path.suffix, (".bed", ".tsv", ".csv"))
    survival = isinstance(model, SurvivalTime)
    paths = files_of(path, survival=survival) if path.suffix == ".bed" else [path]
    paths.append(path.with_suffix(".truth.json"))
    for file in paths:
        check_writable(file)
        if file.exists() and not overwrite:
            raise InputError(
                f"{file} exists. Choose another name, or give --force (overwrite=True in Python)."
            )
    return paths


def write(simulation: Simulation, path: str | Path, *, overwrite: bool = False) -> list[Path]:
    """Write the data to a .bed, .tsv or .csv file, and the truth to NAME.truth.json.

    A table has a row per sample: `status` (1 for a case), or else the ID and `trait`, or the ID,
    `event` and `time`; then each SNP as 0, 1, 2 or NA. Beside a .bed, survival goes in
    NAME.survival.tsv. The paths written are returned.

    Parameters
    ----------
    simulation : (data, truth)
        As `sample` and `plant` give them.
    path : path
        The file for the data. Its suffix gives the format.
    overwrite : bool
        Replace files that exist.
    """
    data, truth = simulation
    paths = check_outputs(truth.model, Path(path), overwrite=overwrite)
    if any(labels != GENOTYPES for labels in data.labels):
        raise InputError("Only SNPs coded 0, 1, 2 can be written; this data has other variables.")
    if paths[0].suffix == ".bed":
        write_bed(data, paths[0])
    elif isinstance(truth.model, Trait):
        write_delimited(data, paths[0])
    else:
        save_table(CodedTable(data, {TARGET: (GENOTYPES, data.y)}, {}), paths[0])
    with atomic(paths[-1]) as file:
        record = {"sets": truth.sets, "model": resolved(truth.model).record()}
        print(json.dumps(record), file=file)
    return paths
