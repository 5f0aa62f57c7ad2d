"""What each step means, seen in the order in which generated code runs."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest

import polyana as pa
from polyana import ir
from polyana.transform.codegen.application import applied
from tests.support.schedules import agrees, c_kernel, example

GRID = "for i in range(3):\n  for j in range(2):\n   LOG(10 * i + j)"
DOWN = "for i in range(4, 0, -1):\n  for j in range(2):\n   LOG(10 * i + j)"
ODD = "for i in range(1, 7, 2):\n  for j in range(2):\n   LOG(10 * i + j)"
PAIR = "for i in range(3):\n  LOG(i)\n for j in range(1, 4):\n  LOG(10 + j)"
BODY = "for i in range(2):\n  LOG(i)\n  for j in range(2):\n   LOG(100 + 10 * i + j)"


def order(loops, change):
    """The labels in the order that they run. Logging makes any new order illegal, so none asks."""
    at_first = ir.Ref("at", (ir.Literal(0),))

    def advance(node):
        if not isinstance(node, ir.Statement):
            return node
        values = (*node.values, ir.Op("+", (at_first, ir.Literal(1))))
        return replace(node, targets=(*node.targets, at_first), values=values)

    read = pa.loads("def f(log, at):\n " + loops.replace("LOG", "log[at[0]] = "), "python")
    kernel = pa.Kernel.from_program(ir.rewrite(read.program, advance))
    log, at = np.zeros(20, int), np.zeros(1, int)
    kernel._derive(applied(change(kernel.schedule())._plan)).run(log, at)
    return log[: at[0]].tolist()


@pytest.mark.parametrize(
    ("loops", "change", "expected"),
    [
        (GRID, lambda s: s, [0, 1, 10, 11, 20, 21]),
        (GRID, lambda s: s.interchange("j", "i"), [0, 10, 20, 1, 11, 21]),
        (GRID, lambda s: s.permute(["j", "i"]), [0, 10, 20, 1, 11, 21]),
        (GRID, lambda s: s.reverse("i"), [20, 21, 10, 11, 0, 1]),
        (GRID, lambda s: s.skew("j", by="i", factor=-1).permute("j", "i"), [20, 10, 21, 0, 11, 1]),
        (GRID, lambda s: s.wavefront("i", "j", parallel=False), [0, 10, 1, 20, 11, 21]),
        (GRID, lambda s: s.transform(["i", "j"], [[0, -2], [3, 0]]), [1, 11, 21, 0, 10, 20]),
        (GRID, lambda s: s.tile({"j": 1, "i": 2}), [0, 10, 1, 11, 20, 21]),
        (GRID, lambda s: s.shift("i", 1).tile({"i": 2, "j": 1}), [0, 1, 10, 20, 11, 21]),
        (GRID, lambda s: s.shift("i", -1).tile({"i": 2, "j": 1}), [0, 1, 10, 20, 11, 21]),
        (GRID, lambda s: s.strip_mine("i", 2).reverse("i"), [10, 11, 0, 1, 20, 21]),
        (GRID, lambda s: s.unroll("i", 2), [0, 1, 10, 11, 20, 21]),
        (GRID, lambda s: s.unroll_and_jam("i", 2), [0, 10, 1, 11, 20, 21]),
        (ODD, lambda s: s.unroll_and_jam("i", 2), [10, 30, 11, 31, 50, 51]),
        (DOWN, lambda s: s.unroll_and_jam("i", 3), [40, 30, 20, 41, 31, 21, 10, 11]),
        (DOWN, lambda s: s.unroll("i", 3), [40, 41, 30, 31, 20, 21, 10, 11]),
        (DOWN, lambda s: s.tile({"i": 2, "j": 1}), [40, 41, 30, 20, 31, 21, 10, 11]),
        (DOWN, lambda s: s.transform(["i"], [[1]]), [10, 11, 20, 21, 30, 31, 40, 41]),
        (PAIR, lambda s: s.fuse("i", "j"), [0, 1, 11, 2, 12, 13]),
        (PAIR, lambda s: s.fuse("i", "j").shift("j", -1, "S1"), [0, 11, 1, 12, 2, 13]),
        (PAIR, lambda s: s.reorder("j", "i"), [11, 12, 13, 0, 1, 2]),
        (BODY, lambda s: s.distribute("i"), [0, 1, 100, 101, 110, 111]),
        (BODY, lambda s: s.distribute("i", [["j"], ["S0"]]), [100, 101, 110, 111, 0, 1]),
        (BODY, lambda s: s.interchange("i", "j"), [0, 1, 100, 110, 101, 111]),
        (BODY, lambda s: s.reorder("S1", "S0"), [100, 101, 0, 110, 111, 1]),
        (BODY, lambda s: s.sink("S0", into="j", at=1), [100, 0, 101, 110, 1, 111]),
    ],
)
def test_order(loops, change, expected):
    assert order(loops, change) == expected


def test_names_survive_steps_and_apply():
    schedule = example("matmul.c").schedule().tile({"i": (16, 4), "j": 8}).interchange("j", "k")
    assert schedule.loops == ("i_tile", "j_tile", "i_tile2", "i", "j.1", "k", "j")
    result = schedule.apply()
    assert tuple(loop.name for loop in result.loops) == schedule.loops
    assert [statement.name for statement in result.statements] == ["S0", "S1"]
    assert result.schedule().parallelize("j").check()


def test_a_fused_loop_answers_to_both_names():
    fused = example("jacobi_2d.c").schedule().fuse("j.0", "j.1")
    assert fused.loops == ("t", "i.0", "j.0")
    assert str(fused.reverse("i.1")).splitlines()[2] == "  for i.0, downward:"


def test_loops_and_statements_stand_for_their_names():
    kernel = example("matmul.c")
    by_name = kernel.schedule().shift("i", np.int64(2), "S1")
    assert kernel.schedule().shift(kernel.loop("i"), 2, kernel.statements[1]) == by_name


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s.reverse("i"), "ambiguous; choose from i.0, i.1"),
        (lambda s: s.reverse("z"), "no loop is named 'z'; choose from t, i.0"),
        (lambda s: s.reverse(3), "must be a name"),
        (lambda s: s.interchange("i.0", "j.1"), "j.1 is not inside i.0"),
        (lambda s: s.interchange("t", "t"), "named twice"),
        (lambda s: s.skew("t", by="i.0"), "not around all"),
        (lambda s: s.skew("i.0", by="t", factor=0.5), "must be an integer"),
        (lambda s: s.shift("i.0", 1, "S1"), "S1 is not inside i.0"),
        (lambda s: s.transform(["t", "i.0"], np.eye(2, dtype=int)), "not perfectly nested"),
        (lambda s: s.transform(["j.0", "i.0"], [[1, 0], [0, 1]]), "from the outermost"),
        (lambda s: s.transform(["i.0", "j.0"], [[1, 0]]), "matrix of 2 by 2"),
        (lambda s: s.tile({"t": 0}), "must be positive"),
        (lambda s: s.tile({}), "must be a dict"),
        (lambda s: s.tile(32), "must be a dict"),
        (lambda s: s.fuse("i.0", "j.1"), "cannot be fused"),
        (lambda s: s.distribute("t", [["S0"]]), "each statement of t once"),
        (lambda s: s.reorder("S0", "j.0"), "would move together"),
        (lambda s: s.sink("S0", into="i.1"), "does not stand beside"),
        (lambda s: s.parallelize("t", private=["Z"]), "no variable is named 'Z'"),
        (lambda s: s.wavefront("t"), "at least two"),
        (lambda s: s.replay(["reverse"]), "one of a schedule's steps"),
        (lambda s: s.replay("{"), "not valid JSON"),
        (lambda s: s.replay('{"version": 2, "steps": []}'), "version 2"),
        (lambda s: s.replay('{"version": 1, "steps": [{"step": "apply"}]}'), "no step is named"),
        (lambda s: s.replay('{"version": 1, "steps": [{"step": "reverse"}]}'), "needs the argu"),
    ],
)
def test_bad_steps(change, message):
    with pytest.raises(pa.InvalidArgumentError, match=message):
        change(example("jacobi_2d.c").schedule())


def test_unroll_factors_multiply_towards_the_limit():
    schedule = example("matmul.c").schedule().unroll("i", 32).unroll_and_jam("j", 32)
    with pytest.raises(pa.LimitError, match="unroll_factor"):
        schedule.unroll("k", 2)
    with pa.limits(unroll_factor=2048):
        assert schedule.unroll("k", 2).check()


def test_steps_are_values():
    kernel = c_kernel("for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) A[i][j] += x[j];")
    schedule = kernel.schedule().skew("j", by="i").tile({"i": [8, 2]}).parallelize("j", private="A")
    assert json.loads(schedule.to_json()) == {
        "version": 1,
        "steps": [
            {"step": "skew", "loop": "j", "by": "i", "factor": 1},
            {"step": "tile", "sizes": {"i": [8, 2]}},
            {"step": "parallelize", "loop": "j", "reductions": False, "private": ["A"]},
        ],
    }
    copies = [kernel.schedule(schedule.steps), kernel.schedule(schedule.to_json())]
    copies += [pickle.loads(pickle.dumps(schedule)), eval(repr(schedule), {"f": kernel})]
    assert {schedule, *copies} == {schedule}
    assert schedule != kernel.schedule()


NESTS = """for (int a = 0; a < n; a++) for (int j = 0; j < n; j++) A[a][j] = 1;
for (int b = 0; b < n; b++) for (int l = 0; l < n; l++) B[b][l] = 2;"""


def downward(schedule):
    return {x.name: [y.name for y in x.loops if y.step < 0] for x in agrees(schedule).statements}


def test_names_follow_their_statements_when_a_fused_loop_comes_apart():
    fused = c_kernel(NESTS).schedule().fuse("a", "b")
    for apart in (fused.interchange("a", "j"), fused.interchange("b", "l"), fused.distribute("b")):
        assert downward(apart.reverse("b")) == {"S0": [], "S1": ["a.1"]}
        assert downward(apart.reverse("a")) == {"S0": ["a"], "S1": []}
    assert fused.interchange("a", "j").interchange("b", "l").loops == ("j", "a", "l", "a.1")
    tiles = fused.tile({"a": 2}).distribute("a_tile", [["S0"], ["S1"]])
    assert downward(tiles.reverse("b_tile")) == {"S0": [], "S1": ["a_tile.1"]}
