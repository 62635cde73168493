"""Products with scattered rows of a matrix, which BLAS would need copied together first."""

from typing import Any

from dasksub.arrays import Array, FloatArray, IntArray
from dasksub.solvers.jit import subroutine


@subroutine
def dot(left: Array, right: FloatArray) -> float:
    """The inner product, without the cost of a call to BLAS."""
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@subroutine
def correlate(
    atoms: Array, indices: IntArray, count: int, vector: FloatArray, result: FloatArray
) -> None:
    """``result[:count] = atoms[indices[:count]] @ vector``, in the vector's precision."""
    real: Any = vector.dtype.type
    last, zero = count - 1, real(0)
    for i in range(0, count, 4):
        i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        a0, a1, a2, a3 = indices[i], indices[i1], indices[i2], indices[i3]
        s0 = s1 = s2 = s3 = zero
        for f in range(len(vector)):
            s0 += real(atoms[a0, f]) * vector[f]
            s1 += real(atoms[a1, f]) * vector[f]
            s2 += real(atoms[a2, f]) * vector[f]
            s3 += real(atoms[a3, f]) * vector[f]
        result[i], result[i1], result[i2], result[i3] = s0, s1, s2, s3


@subroutine
def subtract_rows(
    atoms: Array, indices: IntArray, weights: FloatArray, count: int, vector: FloatArray
) -> None:
    """``vector -= weights[:count] @ atoms[indices[:count]]``, four rows at a time."""
    whole = count - count % 4
    for i in range(0, whole, 4):
        a0, a1, a2, a3 = indices[i], indices[i + 1], indices[i + 2], indices[i + 3]
        w0, w1, w2, w3 = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        for f in range(len(vector)):
            vector[f] -= (
                w0 * atoms[a0, f] + w1 * atoms[a1, f] + w2 * atoms[a2, f] + w3 * atoms[a3, f]
            )
    for i in range(whole, count):
        a0, w0 = indices[i], weights[i]
        for f in range(len(vector)):
            vector[f] -= w0 * atoms[a0, f]


@subroutine
def extend_gram(
    atoms: FloatArray, indices: IntArray, first: int, count: int, gram: FloatArray
) -> None:
    """``gram[: count - first, :count] = atoms[indices[first:count]] @ atoms[indices[:count]].T``.

    Tiles of three rows by four keep twelve sums in registers, so each load is used several times.
    """
    last = count - 1
    for j in range(0, count, 4):
        j1, j2, j3 = min(j + 1, last), min(j + 2, last), min(j + 3, last)
        b0, b1, b2, b3 = indices[j], indices[j1], indices[j2], indices[j3]
        for i in range(max(first, j), count, 3):
            i1, i2 = min(i + 1, last), min(i + 2, last)
            a0, a1, a2 = indices[i], indices[i1], indices[i2]
            p0 = p1 = p2 = p3 = q0 = q1 = q2 = q3 = r0 = r1 = r2 = r3 = 0.0
            for f in range(atoms.shape[1]):
                p, q, r = atoms[a0, f], atoms[a1, f], atoms[a2, f]
                v0, v1, v2, v3 = atoms[b0, f], atoms[b1, f], atoms[b2, f], atoms[b3, f]
                p0, p1, p2, p3 = p0 + p * v0, p1 + p * v1, p2 + p * v2, p3 + p * v3
                q0, q1, q2, q3 = q0 + q * v0, q1 + q * v1, q2 + q * v2, q3 + q * v3
                r0, r1, r2, r3 = r0 + r * v0, r1 + r * v1, r2 + r * v2, r3 + r * v3
            i0, i1, i2 = i - first, i1 - first, i2 - first
            gram[i0, j], gram[i0, j1], gram[i0, j2], gram[i0, j3] = p0, p1, p2, p3
            gram[i1, j], gram[i1, j1], gram[i1, j2], gram[i1, j3] = q0, q1, q2, q3
            gram[i2, j], gram[i2, j1], gram[i2, j2], gram[i2, j3] = r0, r1, r2, r3
    for i in range(count - first):
        for j in range(i):
            gram[j, first + i] = gram[i, first + j]
