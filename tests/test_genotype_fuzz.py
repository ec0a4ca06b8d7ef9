import subprocess
import sys
from pathlib import Path

import pytest

from tests.test_genotype_formats import KINDS

ROUNDS = 250
SLOW_ROUNDS = 15  # for a reader that starts a process


@pytest.mark.parametrize("kind", [*KINDS, "imputed_vcf", "imputed_pgen", "lists"])
def test_a_damaged_file_is_read_or_refused(kind, tmp_path):
    """In a process of its own, since a library in C could crash it."""
    rounds = SLOW_ROUNDS if kind == "imputed_pgen" else ROUNDS
    command = [sys.executable, "-W", "error::RuntimeWarning", "-m", "tests.fuzz", kind]
    done = subprocess.run(
        [*command, str(rounds), tmp_path], cwd=Path(__file__).parents[1], capture_output=True
    )
    assert done.returncode == 0, done.stdout[-30:] + done.stderr[-2000:]
    assert 0 < int(done.stdout.split()[-1]) < rounds
