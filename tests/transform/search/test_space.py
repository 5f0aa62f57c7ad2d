"""The space of legal rows, and a schedule's distances, against the pairs of traced runs."""

import itertools
import pickle
import random

import pytest

import polyana as pa
from tests.support.nests import dependent_pairs, random_nest
from tests.support.schedules import agrees, c_kernel, example, random_schedule

SWEEP = c_kernel(
    "for (int i = 1; i < n; i++) for (int j = 1; j < n - 1; j++)"
    " A[i][j] = A[i - 1][j + 1] + A[i][j - 1];"
)
JACOBI = c_kernel(
    """for (int t = 0; t < n; t++) {
      for (int i = 1; i < n - 1; i++) y[i] = x[i - 1] + x[i + 1];
      for (int j = 1; j < n - 1; j++) x[j] = y[j - 1] + y[j + 1];
    }"""
)
RUNS = [{"N": 5, "M": 4}, {"N": 2, "M": 6}]


def traced(nest):
    for sizes in RUNS:
        for pair in dependent_pairs(nest.trace(**sizes)[0]):
            yield sizes, pair


def test_the_rows_of_a_sweep_are_exactly_those_that_its_distances_allow():
    space = SWEEP.schedule_space()
    assert space.constraints.dim_names == ("S0_i", "S0_j", "S0_n", "S0_const")
    for i, j in itertools.product(range(-3, 4), repeat=2):
        assert space.contains({"S0": {"i": i, "j": j, "n": -i, 1: j}}) == (i >= j >= 0)
    small = space.within(-1, 1).where("S0_n == 0 and S0_const == 0")
    assert list(small.points()) == [{"S0": {}}, {"S0": {"i": 1}}, {"S0": {"i": 1, "j": 1}}]


@pytest.mark.parametrize("seed", range(12))
def test_no_row_in_the_space_puts_a_traced_pair_backwards(seed):
    nest, rng = random_nest(seed, plain=seed % 2, depth=2), random.Random(seed)
    kernel = pa.loads(nest.text)
    space, pairs = kernel.schedule_space().within(-2, 2), list(traced(nest))
    names = space.constraints.dim_names

    def time(row, touch, sizes):
        values = {"s": 0, **sizes, **dict(zip(touch.loops, touch.indices)), "const": 1}
        return sum(c * values[x] for x, c in row[f"S{touch.statement}"].items())

    for _ in range(2):
        # An extreme row is the likeliest to be wrong.
        row = space.lexmin(" + ".join(f"{rng.randint(-2, 2)} * {x}" for x in names))
        assert all(time(row, a, sizes) <= time(row, b, sizes) for sizes, (a, b) in pairs)
        assert kernel.schedule().reschedule(row).check()


def test_the_space_holds_just_the_rows_that_the_legality_test_accepts():
    space, names = JACOBI.schedule_space(), ("t", "i", "t", "j", "const")
    for point in itertools.product((1, 2), (0, 1), (1, 2), (0, 1), range(3)):
        row = {"S0": dict(zip(names[:2], point)), "S1": dict(zip(names[2:], point[2:]))}
        assert space.contains(row) == bool(JACOBI.schedule().reschedule(row).check()), row


def test_rows_that_carry_a_dependence_and_those_after_them():
    space = SWEEP.schedule_space().within(0, 3)
    across, along = sorted(SWEEP.dependences(), key=lambda d: d.depth)
    assert space.carrying(across).lexmin() == {"S0": {"i": 1}}
    assert space.carrying(along).lexmin() == {"S0": {"i": 1, "j": 1}}
    both = space.carrying(across, along).lexmin()
    assert both == {"S0": {"i": 2, "j": 1}}
    assert space.carrying(along).distance_at_most(0).lexmin() is None
    inner = space.after({"S0": {"i": 1}})
    assert inner.dependences == (along,)
    assert inner.contains({"S0": {"i": -5, "j": 1}}) and not space.after(both).dependences
    wavefront = SWEEP.schedule().reschedule([both, {"S0": {"i": 1}}])
    agrees(wavefront.parallelize(wavefront.loops[1]))
    assert len(wavefront.loops) == 2 and SWEEP.schedule(wavefront.to_json()) == wavefront
    assert pickle.loads(pickle.dumps(space)).constraints == space.constraints


def test_jacobi_needs_a_skew_by_two_and_a_shift():
    space = JACOBI.schedule_space().within(0, 4).where("S0_i >= 1")
    row = space.lexmin()
    assert row == {"S0": {"t": 2, "i": 1}, "S1": {"t": 2, "j": 1, "const": 1}}
    agrees(JACOBI.schedule().reschedule([{"S0": {"t": 1}, "S1": {"t": 1}}, row]))


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda x: x.contains({"S9": {}}), "no statement is named 'S9'"),
        (lambda x: x.contains({"S0": {"k": 1}}), "choose from i, j, n, const"),
        (lambda x: x.contains({"S0": {"i": 0.5}}), "coefficient"),
        (lambda x: x.contains([1, 1]), "write a row like"),
        (lambda x: x.lexmin(), "bound the space first"),
        (lambda x: x.after({"S0": {"j": 1}}), "not in the space"),
        (lambda x: x.carrying(example("matmul.c").dependences()[0]), "kernel's dependences"),
        (lambda x: x.where("S0_k >= 0"), "S0_k"),
    ],
)
def test_a_senseless_argument_says_what_would_do(ask, message):
    with pytest.raises(pa.PolyanaError, match=message):
        ask(SWEEP.schedule_space())


def test_the_kernels_own_order_has_the_kernels_distances():
    def facts(dependences):
        return {(d.source, d.sink, d.kind, d.depth, d.distance, d.direction) for d in dependences}

    for kernel in (JACOBI, example("back_substitution.c")):
        assert facts(kernel.schedule().dependences()) == facts(kernel.dependences())
    swapped = SWEEP.schedule().interchange("i", "j").dependences()
    assert {(d.distance, d.forward) for d in swapped} == {
        (((-1, -1), (1, 1)), False),
        (((1, 1), (0, 0)), True),
    }
    assert {record["loop"] for record in swapped.records()} == {"j"}


@pytest.mark.parametrize("seed", range(15))
def test_distances_cover_the_traced_pairs_and_are_attained(seed):
    nest, sizes = random_nest(seed, plain=True, depth=2), RUNS[0]
    kernel = pa.loads(nest.text)
    kernel = kernel.bind(**{name: sizes.get(name, 0) for name in kernel.parameters})
    schedule = random_schedule(kernel, random.Random(seed))
    rows, seen = schedule._plan.rows, {}

    def place(touch):
        own = [row for row in rows if row.statement == touch.statement]
        row = next(x for x in own if schedule._plan.domain(x).contains(touch.indices))
        return row.loops, [x.to_expr().evaluate(touch.indices, ()) for x in row.values]

    for a, b in dependent_pairs(nest.trace(**sizes)[0]):
        (outer, first), (other, second) = place(a), place(b)
        loops = tuple(x for x, _ in itertools.takewhile(lambda x: x[0] == x[1], zip(outer, other)))
        gaps = [y - x for _, x, y in zip(loops, first, second)]
        seen.setdefault((f"S{a.statement}", f"S{b.statement}", loops), []).append(gaps)
    found = {}
    for d in schedule.dependences():
        found.setdefault((d.source.statement, d.sink.statement, d.loops), []).extend(
            zip(*d.distance)
        )
    assert set(found) == set(seen)
    for key, gaps in seen.items():
        assert [(min(x), max(x)) for x in zip(*gaps)] == [
            (min(x), max(x)) for x in zip(*found[key])
        ]
