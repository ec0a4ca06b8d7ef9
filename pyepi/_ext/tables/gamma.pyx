"""The upper tail of the gamma distribution, as a logarithm: SciPy's ends at 1e-308."""

from libc.math cimport INFINITY, exp, fabs, lgamma, log, log1p


cdef double log_tail(double a, double x) noexcept nogil:
    cdef double front = a * log(x) - x - lgamma(a), term, total, b, c, d
    cdef double i = 0
    if x < a + 1:  # the series for the lower tail
        term = total = 1 / a
        while term > 1e-16 * total:
            i += 1
            term *= x / (a + i)
            total += term
        return log1p(-min(exp(front) * total, 1 - 1e-16))
    b, c = x + 1 - a, INFINITY  # Legendre's continued fraction, by Lentz's method
    total = d = 1 / b
    term = 0
    while fabs(term - 1) > 1e-15:
        i += 1
        b += 2
        d, c = 1 / (b + i * (a - i) * d), b + i * (a - i) / c
        term = c * d
        total *= term
    return front + log(total)


def log_tails(const double[::1] shapes, const double[::1] values, double[::1] out):
    """ln P(X >= value) for a gamma variable X of each shape and scale 1."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(out.shape[0]):
            if shapes[i] <= 0 or values[i] <= 0:
                out[i] = 0
            else:
                out[i] = -INFINITY if values[i] == INFINITY else log_tail(shapes[i], values[i])
