"""Seeded constraint systems and boxes, and their points by plain enumeration."""

from itertools import product
from operator import mul

from polyana.affine.expr import constant, symbol
from polyana.constraints.box import HyperRectangularSet
from polyana.constraints.flat import FlatAffineConstraints

RADIUS = 3
WINDOW = range(-RADIUS, RADIUS + 1)


def random_row(rng, width, size):
    coefficients = [rng.randint(-size, size) * (rng.random() < 0.75) for _ in range(width)]
    return [*coefficients, rng.randint(-2 * size, 4 * size)]


def random_system(rng, dims, symbols=0, locals_=0, size=5, bounded=True):
    """Random rows and thin strips. If `bounded`, every column also lies in `WINDOW`."""
    width = dims + symbols + locals_
    rows = [random_row(rng, width, size) for _ in range(rng.randint(0, width + 2))]
    for *coefficients, offset in rows[: rng.choice([0, 0, 1, 2])]:
        rows.append([*(-c for c in coefficients), rng.randint(0, 2 * size) - offset])
    equalities = [random_row(rng, width, size) for _ in range(rng.choice([0, 0, 0, 1, 1, 2]))]
    for row in equalities[: rng.randint(0, 2)]:  # or few would have a solution in the window
        row[-1] = -sum(c * rng.randint(-1, 1) for c in row[:-1])
    for column, sign in product(range(width * bounded), (1, -1)):
        rows.append([*(sign * (i == column) for i in range(width)), RADIUS])
    return FlatAffineConstraints(dims, symbols, locals_, equalities, rows)


def value_at(row, point):
    return sum(map(mul, row, point)) + row[-1]


def satisfies(system, point):
    """Whether values for all columns, the locals too, satisfy every row."""
    assert len(point) == system.num_dims + system.num_symbols + system.num_locals
    return all(value_at(row, point) == 0 for row in system.equalities) and all(
        value_at(row, point) >= 0 for row in system.inequalities
    )


def solutions(system):
    """The values of all columns, in `WINDOW`."""
    width = system.num_dims + system.num_symbols + system.num_locals
    return {point for point in product(WINDOW, repeat=width) if satisfies(system, point)}


def points(system):
    """The values of the dims and symbols, where all columns are in `WINDOW`."""
    return {point[: system.num_dims + system.num_symbols] for point in solutions(system)}


def members(x, window=range(-RADIUS - 1, RADIUS + 2)):
    """The dims and symbols that `x` says it contains."""
    grid = product(window, repeat=x.num_dims + x.num_symbols)
    return {point for point in grid if x.contains(point[: x.num_dims], point[x.num_dims :])}


def random_bound(rng, offset):
    if rng.random() < 0.4:
        return constant(offset + rng.randint(-2, 2))
    bound = symbol(0) * rng.randint(-1, 2) + symbol(1) * rng.randint(-1, 1) + rng.randint(-1, 1)
    return rng.choice([bound, bound, bound // 2, bound.ceildiv(3), bound % 3]) + offset


def random_box(rng, num_dims):
    """A box over two symbols, and its points in `WINDOW` from the bounds as they were given."""
    lower, upper = (
        [[random_bound(rng, offset) for _ in range(rng.randint(1, 3))] for _ in range(num_dims)]
        for offset in (-2, 2)
    )
    context = rng.choice([None, None, "s0 >= 0", "s0 % 2 == 0 and s1 < s0", "s0 // 2 <= s1 % 3"])
    inside = set()
    for s0, s1 in product(WINDOW, repeat=2):
        if context is None or eval(context):
            spans = [
                range(
                    max(-RADIUS, *(bound.evaluate((), (s0, s1)) for bound in low)),
                    min(RADIUS, *(bound.evaluate((), (s0, s1)) for bound in high)) + 1,
                )
                for low, high in zip(lower, upper)
            ]
            inside |= {(*dims, s0, s1) for dims in product(*spans)}
    return HyperRectangularSet(lower, upper, context, symbol_names=["s0", "s1"]), inside
