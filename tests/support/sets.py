"""Parametric sets for tests of counting: from isl's text, and random ones with their points."""

import itertools
import random

import islpy as isl
import numpy as np
import sympy

import polyana as pa
from polyana.isl.matrices import from_set

REACH = 9
"""Every dim and local of a random set lies within this of zero."""


def parsed(text):
    points = isl.Set(text)
    return from_set(points, (), points.get_var_names(isl.dim_type.param))


def at(formula, **values):
    """The formula's value, as users get it."""
    return formula.subs({sympy.Symbol(name, integer=True): x for name, x in values.items()})


def random_set(seed, largest=3):
    """One or two pieces over N and M, with strides, locals and coefficients up to `largest`."""
    rng = random.Random(seed)
    dims = rng.choice([1, 2, 2, 3])

    def piece():
        columns = dims + (locals_ := rng.choice([0, 0, 1]))

        def entry(density):
            size = rng.choice([1, 1, rng.randint(1, largest)])
            return size * rng.choice([1, -1]) if rng.random() < density else 0

        def row():
            variables = [entry(0.6) for _ in range(columns)]
            return [
                *variables[:dims],
                entry(0.5),
                entry(0.2),
                *variables[dims:],
                rng.randint(-3, 6),
            ]

        box = []
        for column, sign in itertools.product(range(columns), (1, -1)):
            box.append([0] * (columns + 2) + [rng.choice([0, 2, REACH, REACH])])
            box[-1][column + 2 * (column >= dims)] = sign
        equalities = [row()] if rng.random() < 0.2 else []
        inequalities = box + [row() for _ in range(rng.randint(1, 3))]
        return pa.FlatAffineConstraints(dims, 2, locals_, equalities, inequalities, (), ("N", "M"))

    pieces = [piece() for _ in range(rng.choice([1, 1, 1, 2]))]
    if len(pieces) == 1:
        return pieces[0]
    return pa.ConstraintUnion(tuple(pieces), pieces[0].dim_names, ("N", "M"))


def enumerated(points, *symbols):
    """The number of points of a random set, by trying each."""
    found = set()
    for piece in points.pieces:
        dims, columns = piece.num_dims, piece.num_dims + piece.num_locals
        grid = np.indices([2 * REACH + 1] * columns).reshape(columns, -1) - REACH
        fixed = np.outer([*symbols, 1], np.ones(grid.shape[1], int))
        values = np.vstack([grid[:dims], fixed[:-1], grid[dims:], fixed[-1:]])
        for row in piece.inequalities:
            values = values[:, row @ values >= 0]
        for row in piece.equalities:
            values = values[:, row @ values == 0]
        found |= set(map(tuple, values[:dims].T.tolist()))
    return len(found)


def quickly_at(formula, **values):
    """The formula's value, with every symbol replaced at once."""
    return formula.xreplace({sympy.Symbol(x, integer=True): sympy.S(n) for x, n in values.items()})
