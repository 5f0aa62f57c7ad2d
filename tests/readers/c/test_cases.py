"""Small kernels that tools have got wrong. Each file ends with its question and its answer."""

from pathlib import Path

import numpy as np

import polyana as pa

CASES = Path(__file__).parent / "cases"


def program(name):
    return pa.load(CASES / f"{name}.c")


def test_a_conditional_scalar_keeps_both_loops_serial():
    kernel = program("c-conditional-scalar")
    assert [loop.parallel for loop in kernel.loops] == [False, False]
    found = {(d.kind, d.source.array, d.depth, d.exact) for d in kernel.dependences()}
    assert found == {("output", "where", 1, False), ("output", "where", 2, False)}
    assert not kernel.schedule().interchange("r", "c").check()


def test_the_exit_value_is_the_first_that_fails_the_test():
    text = (CASES / "c-exit-value.c").read_text()
    assert [s.writes[0].array for s in pa.loads(text).statements] == ["v", "k"]
    whole = pa.loads(text.replace("#pragma", "//"))
    assert [whole.run(n, np.ones(64, np.int32)) for n in (0, 9, 10)] == [2, 9, 16]


def test_division_truncates():
    kernel, cell = program("c-truncating-div-mod"), np.full((3, 5), 99, np.int32)
    kernel.run(cell)
    assert cell.tolist() == [[-5, -4, -3, 99, 99], [-2, -1, 0, 1, 2], [99, 99, 3, 4, 5]]
    assert kernel.loop("k").parallel
    assert not kernel.out_of_bounds()


def test_a_negative_index_compares_as_a_large_unsigned():
    domain = program("c-unsigned-compare").statements[0].domain
    assert [k for k in range(-9, 9) if domain.contains([k], [4])] == [0, 1, 2, 3]
    assert [k for k in range(-9, 0) if domain.contains([k], [2**32 - 2])] == [-3]


def test_each_member_of_a_struct_is_an_array():
    kernel = pa.load(Path(__file__).parent / "cases" / "struct-fields.c")
    assert kernel.loop("i").parallel
    assert kernel.program.arguments == ("n", "dt", "b.pos", "b.vel", "b.pinned")


def test_a_second_counter_has_a_closed_form():
    kernel = pa.load(Path(__file__).parent / "cases" / "second-counter.c")
    (tap,) = (x for x in kernel.statements[1].reads if x.array == "tap")
    assert kernel.loop("p").parallel and tap.exact
    subscript = kernel.statements[1].text.partition("tap[")[2].partition("]")[0]
    assert sorted(subscript.split(" + ")) == ["3 * dr", "4", "dc"]
