"""The quick ways to ask about dependences, against isl's list of them all."""

import random

import pytest

import polyana as pa
from polyana.analysis import patterns
from polyana.analysis.memory import MemoryDependences, memory_dependences
from polyana.transform.legality.judge import judge
from polyana.transform.legality.order import DependenceGraph
from polyana.transform.legality.violations import violations
from tests.support.nests import LANGUAGES, random_nest
from tests.support.schedules import c_kernel, random_schedule


def assert_flags_are_isls(kernel):
    flags = [loop.parallel for loop in kernel.loops]
    assert not kernel._memory.is_solved
    carriers = {
        d.loops[d.depth - 1] for d in memory_dependences(kernel._model, fast=False) if d.depth
    }
    assert flags == [loop not in carriers for loop in kernel._model.loops]


def assert_candidates_give_isls_verdicts(kernel, rng, count):
    rough = DependenceGraph(MemoryDependences(kernel._model, effort=0))
    for schedule in [random_schedule(kernel, rng) for _ in range(count)]:
        plan = schedule._plan
        assert judge(rough, plan) == judge(kernel._graph, plan, fast=False), schedule
        first, every = violations(rough, plan, only_first=True), violations(kernel._graph, plan)
        assert [(x.witness, x.loop) for x in first] == [(x.witness, x.loop) for x in every[:1]]


@pytest.mark.parametrize("seed", range(30))
def test_flags_and_verdicts_of_random_nests(seed):
    language = LANGUAGES[seed % 3]
    kernel = pa.loads(random_nest(500 + seed, language, plain=seed % 4 == 0).text, language)
    assert_flags_are_isls(kernel)
    assert_candidates_give_isls_verdicts(kernel, random.Random(seed), 2)


@pytest.mark.parametrize("seed", range(60))
def test_flags_where_subscripts_differ_by_constants(seed):
    rng = random.Random(seed)
    shapes = rng.choices(["i", "j", "2 * i", "-3 * i + n", "i + j", "0", "n", "i / 2", "X[i]"], k=2)

    def cell():
        return "A" + "".join(f"[{shape} + {rng.choice([0, 0, 0, 1, 2, 4])}]" for shape in shapes)

    body = " ".join(f"{cell()} += {cell()};" for _ in range(rng.randint(1, 2)))
    start, step = rng.choice(["0", "0", "n", "X[0]"]), rng.choice(["1", "2", "3", "-2", "m"])
    loop = f"for (int i = {start}; i {'>' if step == '-2' else '<'} 99; i += {step})"
    nest = f"{loop} for (int j = 0; j < n; j += {rng.choice('12')}) {{ {body} }}"
    assert_flags_are_isls(pa.loads(f"void f(int n, int m, int *X, double A[n][n]) {{ {nest} }}"))


@pytest.mark.parametrize(
    "steps",
    [
        lambda s: s.skew("j", by="i").tile({"i": 4, "j": 4}).unroll("j", 2),
        lambda s: s.skew("j", by="i").interchange("i", "j").unroll("i", 3),
    ],
)
def test_flags_and_verdicts_of_domains_with_many_pieces(steps):
    loops = "for (int i = 1; i < n; i++) for (int j = 1; j < n - 1; j++)"
    kernel = steps(c_kernel(f"{loops} A[i][j] = A[i - 1][j] + A[i][j - 1];").schedule()).apply()
    assert max(len(statement.region) for statement in kernel._model.statements) > 1
    assert_flags_are_isls(kernel)
    assert_candidates_give_isls_verdicts(kernel, random.Random(0), 4)


@pytest.mark.parametrize(
    ("cell", "parallel"),
    [("A[i + {k}][0]", False), ("A[i][{k}]", True), ("A[50 * i + {k}][0]", True)],
)
def test_a_flag_does_not_try_every_pair_of_statements(monkeypatch, cell, parallel):
    body = " ".join(f"{cell.format(k=k)} += 1;" for k in range(50))
    kernel, asked = c_kernel(f"for (int i = 0; i < n; i++) {{ {body} }}"), []
    between = patterns.PairSolver.between
    monkeypatch.setattr(patterns.PairSolver, "between", lambda *x: asked.append(x) or between(*x))
    assert kernel.loop("i").parallel is parallel
    assert len(asked) < 10
