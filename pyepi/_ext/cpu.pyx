"""What the processor can run."""

cdef extern from "simd.h":
    int LANES
    int widest_back_end()


def baseline_lanes():
    """1 if the compiler had no vector types."""
    return LANES


def widest():
    """0 for the baseline alone, 1 with AVX2, 2 with the first AVX-512, 3 with its later parts."""
    return widest_back_end()
