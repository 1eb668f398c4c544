"""Sums of products in twice the working precision.

A vector in that precision is a *pair*: two rows, of which the second corrects the first.
After Ogita, Rump and Oishi, "Accurate sum and dot product".
"""

import numpy as np

from mmtheory.numerics.arrays import Floats, chunks


def pair(vector: Floats) -> Floats:
    """The pair that equals `vector`."""
    return np.stack([vector, np.zeros_like(vector)])


def add(total: Floats, step: Floats) -> Floats:
    """The pair `total` plus the vector `step`."""
    high, low = _two_sum(total[0], step)
    return np.stack(_two_sum(high, low + total[1]))


def difference(first: Floats, second: Floats) -> Floats:
    """The difference of two pairs, rounded to a vector."""
    return np.asarray((first[0] - second[0]) + (first[1] - second[1]))


def product(matrix: Floats, vector: Floats) -> Floats:
    """`matrix` times the pair `vector`, as a pair."""
    result = np.empty((2, len(matrix)))
    high, low = _split(vector[0])
    for part in chunks(*matrix.shape):
        block = matrix[part]
        block_high, block_low = _split(block)
        terms = block * vector[0]
        errors = (block_high * high - terms) + block_high * low + block_low * high + block_low * low
        # Rounded to one coarse grid, the terms of a row add up without error.
        grid = np.ldexp(4.0, np.frexp(np.abs(terms).sum(axis=1, keepdims=True))[1])
        coarse = (terms + grid) - grid
        rest = ((terms - coarse) + errors).sum(axis=1) + block @ vector[1]
        result[:, part] = _two_sum(coarse.sum(axis=1), rest)
    return result


def _two_sum(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    total = first + second
    taken = total - first
    return total, (first - (total - taken)) + (second - taken)


def _split(values: Floats) -> tuple[Floats, Floats]:
    """Halves of 26 bits, whose products are exact."""
    shifted = (2**27 + 1) * values
    high = shifted - (shifted - values)
    return high, values - high
