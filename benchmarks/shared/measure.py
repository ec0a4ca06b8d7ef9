"""Timing, for every benchmark."""

import statistics
import subprocess
import sys
import time

PYEPI = [sys.executable, "-m", "pyepi"]

# A child's peak memory starts from its parent's, so a small process starts each command.
LAUNCHER = """
import os, subprocess, sys, time
started = time.perf_counter()
process = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(process.pid, 0)
print(time.perf_counter() - started, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 977))
sys.exit(status != 0)
"""


def command(*words):
    """Run a command. Gives its wall seconds and peak megabytes."""
    launch = [sys.executable, "-S", "-c", LAUNCHER, *map(str, words)]
    done = subprocess.run(launch, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, words))} failed:\n{done.stderr}")
    return tuple(map(float, done.stdout.split()))


def seconds(function, repeats=1):
    """The median wall time of a call."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def row(*cells):
    """Print a row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    row(*cells)
    row(*["---"] * len(cells))
