"""Bases of the integer lattice that suit a matrix."""

from __future__ import annotations

from collections.abc import Sequence

from polyana.constraints.rows import Row, combined, dot, nearest_quotient, unit
from polyana.constraints.steps import Steps


def reduced_basis(matrix: Sequence[Row], steps: Steps) -> list[Row]:
    """Integer vectors whose images under `matrix` are short and nearly orthogonal.

    Their integer combinations reach the image of every integer vector, each in one way.

    >>> reduced_basis([(1000, 999), (1, 1)], Steps())
    [(1, -1), (-999, 1000)]
    """
    height, width = len(matrix), len(matrix[0])
    # Each vector is stored after its image in one tuple, so that one operation updates both.
    vectors = [(*image, *unit(width, i)[:-1]) for i, image in enumerate(zip(*matrix))]
    independent = _independent(vectors, height, steps)
    return [vector[height:] for vector in _lll(independent, height, steps)]


def _independent(vectors: list[Row], height: int, steps: Steps) -> list[Row]:
    """An echelon basis of the same images, by Euclid's algorithm on one entry after another."""
    basis = []
    for entry in range(height):
        active = [vector for vector in vectors if vector[entry]]
        vectors = [vector for vector in vectors if not vector[entry]]
        while len(active) > 1:
            _, pivot = min((abs(vector[entry]), vector) for vector in active)
            steps.spend(len(active), pivot)
            active.remove(pivot)
            rest = [
                combined(vector, 1, pivot, -nearest_quotient(vector[entry], pivot[entry]))
                for vector in active
            ]
            vectors += [vector for vector in rest if not vector[entry]]
            active = [pivot, *(vector for vector in rest if vector[entry])]
        basis += active
    return basis


def _lll(basis: list[Row], height: int, steps: Steps) -> list[Row]:
    """Lenstra-Lenstra-Lovasz reduction by the first `height` entries, without fractions.

    `volumes[k]` is the Gram determinant of the first k vectors, and `overlaps[k][j]` is the
    Gram-Schmidt coefficient of vector k on vector j, times `volumes[j + 1]`.
    """
    volumes = [1]
    overlaps: list[list[int]] = []
    for k, vector in enumerate(basis):
        overlaps.append([])
        for j in range(k + 1):
            product = dot(vector[:height], basis[j])
            for i in range(j):
                product = (volumes[i + 1] * product - overlaps[k][i] * overlaps[j][i]) // volumes[i]
            overlaps[k].append(product)
        steps.spend(k + 1, overlaps[k])
        volumes.append(overlaps[k].pop())

    def shorten(k: int, j: int) -> None:
        if multiple := nearest_quotient(overlaps[k][j], volumes[j + 1]):
            steps.spend(2, basis[k])
            basis[k] = combined(basis[k], 1, basis[j], -multiple)
            for i, overlap in enumerate([*overlaps[j], volumes[j + 1]]):
                overlaps[k][i] -= multiple * overlap

    k = 1
    while k < len(basis):
        steps.spend(2, volumes)
        shorten(k, k - 1)
        overlap = overlaps[k][k - 1]
        swapped = (volumes[k - 1] * volumes[k + 1] + overlap * overlap) // volumes[k]
        if 4 * swapped >= 3 * volumes[k]:
            for j in reversed(range(k - 1)):
                shorten(k, j)
            k += 1
            continue
        basis[k - 1], basis[k] = basis[k], basis[k - 1]
        overlaps[k - 1], overlaps[k] = overlaps[k][:-1], [*overlaps[k - 1], overlap]
        for row in overlaps[k + 1 :]:
            old = row[k]
            row[k] = (volumes[k + 1] * row[k - 1] - overlap * old) // volumes[k]
            row[k - 1] = (swapped * old + overlap * row[k]) // volumes[k + 1]
        volumes[k] = swapped
        k = max(1, k - 1)
    return basis
