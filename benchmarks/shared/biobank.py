"""Large .bed files, written about as fast as a disk takes them."""

import numpy as np
from scipy.special import expit

EVEN = np.uint64(0x5555555555555555)
CHROMOSOMES, BLOCK = 22, 200
PAIR = (3, -3)  # the SNPs that interact; each has an effect of its own too


def records(snps, samples, seed):
    """The bytes of independent SNPs with allele frequencies of 1/8, 1/4, 3/8 and 1/2 in turn."""
    shape = snps, -(-samples // 32)
    a, b, c = np.random.default_rng(seed).integers(1 << 64, size=(3, *shape), dtype=np.uint64)
    a[0::4] &= b[0::4] & c[0::4]
    a[1::4] &= b[1::4]
    a[2::4] &= b[2::4] | c[2::4]
    first, second = a & EVEN, a >> np.uint64(1) & EVEN
    words = ~((first | second) | (first & second) << np.uint64(1))
    return words.view(np.uint8)[:, : samples // 4]


def copies(record):
    return np.array([2, 0, 1, 0])[record[:, None] >> np.arange(0, 8, 2) & 3].ravel()


def write(folder, snps, samples, split=False, filled=None):
    """One .bed, or one for each chromosome. Gives their paths. `samples` is a multiple of 4.

    With `filled`, only so many blocks are written, evenly spread. The rest is a hole in the file.
    """
    blocks = -(-snps // BLOCK)
    chromosome = 1 + np.arange(snps) // BLOCK * CHROMOSOMES // blocks
    written = set(np.linspace(0, blocks - 1, filled or blocks).round().astype(int).tolist())

    def block(number):
        return records(min(BLOCK, snps - number * BLOCK), samples, number)

    a, b = (copies(block(i % snps // BLOCK)[i % snps % BLOCK]) for i in PAIR)
    size = 45 / samples**0.5
    risk = expit(size * (a - a.mean()) * (b - b.mean()) + size * (a + b - a.mean() - b.mean()))
    y = 1 + (np.random.default_rng(0).random(samples) < risk)
    fam = "".join(f"F{i} I{i} 0 0 {1 + i % 2} {y[i]}\n" for i in range(samples))
    paths = []
    for part in np.unique(chromosome) if split else [0]:
        own = np.flatnonzero((chromosome == part) | (part == 0)).tolist()
        paths.append(path := folder / (f"chr{part}.bed" if split else "all.bed"))
        path.with_suffix(".fam").write_text(fam)
        lines = (f"{chromosome[i]} rs{i} 0 {1 + 3000 * i} A G\n" for i in own)
        path.with_suffix(".bim").write_text("".join(lines))
        with path.open("wb") as file:
            file.write(b"\x6c\x1b\x01")
            for start in own[::BLOCK]:
                if start // BLOCK in written:
                    file.seek(3 + (start - own[0]) * (samples // 4))
                    file.write(block(start // BLOCK).tobytes())
    return paths
