"""From the sums of pairs to weights, and on to the variable that leaves.

Cooling takes these steps thousands of times on short arrays, where NumPy's calls cost more than
their work. Each product is `volatile`, so that no processor fuses it with a subtraction.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t


def weights(
    const double[:, :, :, ::1] sums, const int64_t[::1] slots, double unit, double[::1] out
):
    """The mean difference at misses less that at hits, times the share of pairs known.

    `sums` is as `add_pairs` gives it, and `unit` is the weight of all hits, or of all misses.
    """
    cdef volatile double gain, loss
    cdef double hits, misses
    cdef Py_ssize_t i, slot
    for i in range(slots.shape[0]):
        slot = slots[i]
        hits = sums[0, 0, 1, slot] + sums[1, 0, 1, slot]
        misses = sums[0, 1, 1, slot] + sums[1, 1, 1, slot]
        gain = (sums[0, 1, 0, slot] + sums[1, 1, 0, slot]) * hits
        loss = (sums[0, 0, 0, slot] + sums[1, 0, 0, slot]) * misses
        out[i] = (gain - loss) / (max(hits + misses, 1.0) * (unit / 2))


def energies(double[::1] values):
    """Turn weights into energies, from 0 for the best to 1 for the worst."""
    cdef double best = -INFINITY, worst = INFINITY
    cdef Py_ssize_t i
    for i in range(values.shape[0]):
        best, worst = max(best, values[i]), min(worst, values[i])
    cdef double span = best - worst if best > worst else 1
    for i in range(values.shape[0]):
        values[i] = (best - values[i]) / span


def hottest(
    const double[::1] energy, const double[::1] mu, const double[::1] temperatures, int64_t[::1] out
):
    """For each temperature T, the first variable with the most free energy, energy - T mu."""
    cdef volatile double cooled
    cdef double most
    cdef Py_ssize_t trial, i
    for trial in range(temperatures.shape[0]):
        most = -INFINITY
        for i in range(energy.shape[0]):
            if energy[i] > most:  # neither T nor mu is negative
                cooled = temperatures[trial] * mu[i]
                if energy[i] - cooled > most:
                    most, out[trial] = energy[i] - cooled, i
