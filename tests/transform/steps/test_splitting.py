"""Split, peel and piecewise maps."""

import numpy as np
import pytest

import polyana as pa
from polyana.cli.step_text import with_step
from tests.support.schedules import agrees, c_kernel, example
from tests.transform.codegen.test_application import ROW_ARGUMENTS, ROWS, SCALE, SUM, local_shapes

MIRROR = "def mirror(N, A):\n for i in range(N):\n  A[i] = A[N - 1 - i] + i"
PERIODIC = """def periodic(T, N, A):
    for t in range(T):
        for i in range(N):
            A[t + 1, i] = A[t, N - 1 if i == 0 else i - 1] + 2 * A[t, 0 if i == N - 1 else i + 1]
"""


def as_python(text):
    names = {}
    exec(text, names)
    return list(names.values())[-1]


def test_a_mirror_splits_into_two_parallel_loops():
    kernel = pa.loads(MIRROR, "python")
    assert not kernel.schedule().parallelize("i").check()
    result = kernel.schedule().split("i", "2 * i < N").parallelize("i").parallelize("i.1").apply()
    assert [(x.name, x.parallel) for x in result.loops] == [("i", True), ("i.1", True)]
    for n in range(6):
        mine, theirs = np.arange(n) * 10.0, np.arange(n) * 10.0
        as_python(result.to_python())(n, mine)
        as_python(MIRROR)(n, theirs)
        assert mine.tolist() == theirs.tolist()


def test_the_wrong_half_first_has_a_witness():
    verdict = pa.loads(MIRROR, "python").schedule().split("i", "2 * i >= N").check()
    witness = verdict.witness
    assert (verdict.status, witness.parameters) == ("illegal", {"N": 2})
    assert (witness.source.indices, witness.sink.indices) == ((0,), (1,))
    assert len(set(verdict.violated)) == len(verdict.violated)


FOLDS = [
    lambda s: (
        s.split("i", "2 * i < N").transform(["i.1"], [[-1]]).shift("i.1", "N - 1").fuse("i", "i.1")
    ),
    lambda s: s.split("i", "2 * i < N").reschedule(
        {"S0": "(t, i)[T, N] -> (t, i, 0)", "S0.1": "(t, i)[T, N] -> (t, N - 1 - i, 1)"}
    ),
    lambda s: s.reschedule(
        "[N] -> { S0[t, i] -> [t, i, 0] : 2i < N; S0[t, i] -> [t, N - 1 - i, 1] : 2i >= N }"
    ),
    lambda s: s.reschedule(
        {
            "S0": [
                ("2 * i < N", "(t, i) -> (t, i, 0)"),
                ("2 * i >= N", "(t, i)[T, N] -> (t, N - 1 - i, 1)"),
            ]
        }
    ),
]


@pytest.mark.parametrize("fold", FOLDS)
def test_a_periodic_stencil_is_tiled_in_time_once_it_is_folded(fold):
    kernel = pa.loads(PERIODIC, "python")
    assert not kernel.schedule().skew("i", by="t").tile({"t": 3, "i": 4}).check()
    schedule = fold(kernel.schedule()).skew("i", by="t").tile({"t": 3, "i": 4})
    assert kernel.schedule(schedule.to_json()) == schedule
    assert kernel.schedule().reschedule(schedule.to_isl()).check()
    tiled = as_python(schedule.apply().to_python())
    for n in (1, 2, 9, 12):
        mine = np.random.default_rng(n).random((8, n))
        as_python(PERIODIC)(7, n, theirs := mine.copy())
        tiled(7, n, mine)
        assert np.array_equal(mine, theirs)


def test_a_condition_is_on_the_indices_as_they_now_stand():
    schedule = pa.loads(MIRROR, "python").schedule().shift("i", 10).split("i", "i < 12")
    assert schedule.apply().bind(N=9).loop("i").trip_count == 2


def test_a_statement_splits_within_its_loops():
    schedule = c_kernel(SUM).schedule().split("S2", "i == j")
    assert schedule.loops == ("i", "j", "k") and "S2.1(i, j) at (i, j) where" in str(schedule)
    assert {"S2", "S2.1"} <= {x.name for x in agrees(schedule).statements}


def test_the_pieces_of_a_loop_keep_their_variables_private():
    assert local_shapes(agrees(c_kernel(SUM).schedule().split("i", "2 * i < n"))) == [0, 0]
    assert set(local_shapes(agrees(pa.loads(SCALE, "mlir").schedule().peel("j", 1, 1)))) == {0}
    agrees(c_kernel(SUM).schedule().split("k", "2 * k < n").distribute("j"))


def test_loops_with_bounds_from_data_go_whole_into_each_piece():
    start = c_kernel(ROWS, ROW_ARGUMENTS).schedule()
    agrees(start.split("i", "i % 2 == 0").parallelize("i.1"))
    agrees(start.peel("i", last=1).unroll_and_jam("i", 2))


@pytest.mark.parametrize(
    ("header", "values"),
    [("i = 2; i < n; i += 3", range(2, 20, 3)), ("i = n - 1; i >= 4; i -= 2", range(19, 3, -2))],
)
@pytest.mark.parametrize(("first", "last"), [(1, 0), (0, 2), (2, 3)])
def test_peeling_counts_iterations(header, values, first, last):
    schedule = c_kernel(f"for (int {header}) x[i] += i;").schedule().peel("i", first, last)
    result = schedule.apply()
    for size in (0, 3, 6, 20):
        assert pa.verify(schedule.kernel, result, n=size, compiled=False).status != "differ"
    middle = result.bind(n=20).statement("S0").domain.points()
    assert sorted(x for (x,) in middle) == sorted(values[first : len(values) - last])


def test_peeling_an_inner_loop_of_a_triangle_and_of_a_tile():
    start = example("cholesky.c").schedule()
    agrees(start.peel(start.loops[1], 1, 1))
    agrees(c_kernel(SUM).schedule().tile({"k": 4}).peel("k", last=1), 9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("split(i, i * i < N)", "affine condition"),
        ("split(i, i + 1)", "affine condition"),
        ("split(i, q < N)", "no index or parameter is named 'q'"),
        ("split(i, i <)", 'something like "2 \\* i < N"'),
        ("split(q, i < 3)", "no loop is named 'q'"),
        ("peel(i, first=0)", "at least one iteration"),
        ("peel(i, last=-1)", "cannot be -1"),
        ("shift(i, 'N * N')", "affine amount"),
        ("tile(i=N)", "already has a variable N"),
        ("tile(i='a b')", "or a name such as"),
        ("separate_full_tiles()", "tile it first"),
        ("diamond(i, i)", "name the time loop, and then a loop in it"),
        ("vectorize(i, width=1)", "2 or more"),
        ("reschedule({S0: [['i < 3', '(i) -> (i)']]})", "no time at i=3, N=4"),
        ("reschedule({S0: [['i < 3', '(i) -> (i)'], ['i > 1', '(i) -> (i)']]})", "several times"),
    ],
)
def test_an_argument_that_makes_no_sense_says_what_would(text, message):
    with pytest.raises(pa.PolyanaError, match=message):
        with_step(pa.loads(MIRROR, "python").schedule(), text)


def test_the_steps_are_typed_printed_and_saved_alike():
    typed = start = example("heat_1d.c").schedule()
    texts = "split(x, 2 * x < n); peel(t, last=2); tile(x=Tx); diamond(t.1, x, size=8)"
    texts = texts.replace("t.1, x,", "t.1, x.2,") + "; separate_full_tiles(); vectorize(x, width=4)"
    for text in texts.split(";"):
        typed = with_step(typed, text)
    assert typed.steps[0].arguments == {"part": "x", "condition": "2 * x < n"}
    assert start.replay(typed.to_json()) == typed
    for item in typed.steps:
        start = with_step(start, repr(item))
    assert start == typed
