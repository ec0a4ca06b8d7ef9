"""Damage genotype files at random, and read them. Anything but an InputError ends the process.

python -m tests.fuzz KIND ROUNDS FOLDER
"""

import gzip
import random
import re
import sys
from contextlib import suppress
from pathlib import Path

import pyepi
from tests import test_imputed
from tests.studies import Study, write

WORDS = [
    *(
        b"",
        b" ",
        b"\t",
        b"\n",
        b"\r",
        b"\0",
        b"\xff",
        b'"',
        b"#",
        b",",
        b":",
        b"/",
        b"|",
        b".",
        b"-",
    ),
    *(
        b"NA",
        b"-9",
        b"0",
        b"3",
        b"1e99",
        b"9" * 30,
        b"nan",
        b"GT",
        b"DS",
        b"DP",
        b"0/7",
        b"<",
        b"=",
    ),
    *(
        b"Integer",
        b"Flag",
        b"IID",
        "\N{SUPERSCRIPT TWO}".encode(),
        b"A" * 300,
        b"\n" + b"\t" * 17 + b"\n",
    ),
]


def damaged(content, rng):
    pieces = re.split(rb"([\s,:=])", content)
    lines, at = content.splitlines(keepends=True), rng.randrange(len(content) + 1)
    early = min(at, rng.randrange(64))
    match rng.randrange(8):
        case 0:
            return content[:at]
        case 1:
            return content[:at] + rng.randbytes(1) + content[at + 1 :]
        case 2:
            return content[:early] + rng.randbytes(1) + content[early + 1 :]
        case 3:
            return content[:at] + rng.choice(WORDS) + content[at:]
        case 4 if lines:
            lines[rng.randrange(len(lines))] = rng.choice([b"", *lines[:3], lines[-1]])
            return b"".join(lines)
        case 5:
            pieces[rng.randrange(min(len(pieces), 80))] = rng.choice(WORDS)
        case _:
            pieces[rng.randrange(len(pieces))] = rng.choice(WORDS)
    return b"".join(pieces)


def files_of(kind, folder):
    """The file to read, the options that it needs, and the files to damage."""
    study = test_imputed.STUDY if kind.startswith("imputed") else Study.draw(9, 5)
    if kind == "lists":
        main = study.bed(folder)
        rows = [f"F{i} P{i} 0 {y}" for i, y in enumerate(study.y)]
        sample = write(folder / "p.sample", ["ID_1 ID_2 missing sick", "0 0 0 B", *rows])
        keep = write(folder / "keep.txt", study.people())
        return main, {"phenotypes": sample, "samples": keep}, [sample, keep]
    if kind.startswith("imputed"):
        main = getattr(test_imputed, kind.removeprefix("imputed_"))(folder)
    else:
        main = getattr(study, kind)(folder)
    if main.suffix == ".bcf":  # unpacked, so that damage passes gzip's checksum
        main.write_bytes(gzip.decompress(main.read_bytes()))
    (folder / "s.bgen.bgi").unlink(missing_ok=True)
    return main, {"phenotypes": study.phenotypes()}, sorted(folder.iterdir())


def fuzz(kind, rounds, folder):
    """Returns how many of the damaged files were read."""
    main, options, files = files_of(kind, folder)
    read = 0
    for seed in range(rounds):
        print(kind, seed, flush=True)
        rng = random.Random(seed)
        file = rng.choice(files)
        content = whole = file.read_bytes()
        for _ in range(rng.choice([1, 1, 2])):
            content = damaged(content, rng)
        file.write_bytes(content)
        with suppress(pyepi.InputError):
            data = pyepi.read(main, **options)
            repr(data), data.variables.dosages([0])
            read += 1
        file.write_bytes(whole)
    return read


if __name__ == "__main__":
    print(fuzz(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])))
