"""Small linear algebra for use inside other kernels."""

import numpy as np

from crossrec.arrays import Floats, Ints, kernel


@kernel
def dot(left: Floats, right: Floats) -> np.float32:
    """Over the length of `left`."""
    total = np.float32(0)
    for at in range(len(left)):
        total += left[at] * right[at]
    return total


@kernel
def add_scaled(total: Floats, scale: np.float32, vector: Floats) -> None:
    """total += scale · vector, over the length of `total`."""
    for at in range(len(total)):
        total[at] += scale * vector[at]


@kernel
def add_product(total: Floats, matrix: Floats, vector: Floats) -> None:
    """total += matrix @ vector"""
    for row in range(len(total)):
        total[row] += dot(vector, matrix[row])


@kernel
def solve_ridge(table: Floats, rows: Ints, weights: Floats, targets: Floats, solution: Floats) -> None:
    """Solves (I + Eᵀ diag(weights) E) x = Eᵀ targets, for E = table[rows], into a zeroed `solution`.

    Conjugate gradients never build the width × width matrix, and a short history needs only a few rounds.
    """
    width = len(solution)
    residual, direction = np.zeros(width, np.float32), np.zeros(width, np.float32)
    for n in range(len(rows)):
        add_scaled(residual, targets[n], table[rows[n]])
    error = previous = dot(residual, residual)
    tolerance = 1e-7 * error
    image = np.zeros(width, np.float32)
    for _ in range(2 * width):
        if error <= tolerance:
            break
        for at in range(width):
            image[at] = direction[at] = residual[at] + error / previous * direction[at]
        for n in range(len(rows)):
            add_scaled(image, weights[n] * dot(direction, table[rows[n]]), table[rows[n]])
        step = error / dot(direction, image)
        add_scaled(solution, step, direction)
        add_scaled(residual, -step, image)
        previous, error = error, dot(residual, residual)
