import subprocess
import sys
from pathlib import Path

import pytest

from tests.test_genotype_formats import KINDS

ROUNDS = 250


@pytest.mark.parametrize("kind", [*KINDS, "imputed_vcf", "imputed_pgen", "lists"])
def test_a_damaged_file_is_read_or_refused(kind, tmp_path):
    """In a process of its own, since a library in C could crash it."""
    command = [sys.executable, "-W", "error::RuntimeWarning", "-m", "tests.fuzz", kind]
    done = subprocess.run(
        [*command, str(ROUNDS), tmp_path], cwd=Path(__file__).parents[1], capture_output=True
    )
    assert done.returncode == 0, done.stdout[-30:] + done.stderr[-2000:]
    assert 0 < int(done.stdout.split()[-1]) < ROUNDS
