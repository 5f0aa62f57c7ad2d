import pytest

import polyana as pa
from polyana.analysis.differences import DifferenceSolver
from polyana.ir import piecewise
from tests.support.nests import random_nest

STENCIL = """
def stencil(N, A, B):
    for t in range(2):
        for i in range(2, 2 * N):
            A[i] = A[i - 2] + B[t]
"""
INDIRECT = """
def indirect(N, A, B):
    for i in range(N):
        if B[i] > 1:
            A[B[i]] = A[i] + 1
"""
BEFORE = "def before(N, A):\n    for i in range(N):\n        A[i] = A[i + N - 3]"
FAULTS = pa.loads(BEFORE, format="python").out_of_bounds()


def check(text, format="python"):
    return pa.crosscheck(pa.loads(text, format=format), points=50)


@pytest.mark.parametrize("seed", range(6))
def test_random_nests(seed):
    language = ("c", "python", "mlir")[seed % 3]
    report = check(random_nest(seed, language, depth=2).text, language)
    assert report, report


def test_everything_about_an_affine_kernel_is_compared():
    report = check(STENCIL)
    assert report and not report.unchecked
    by_isl = {c.answer for c in report.comparisons if (c.judge, c.status) == ("isl", "agree")}
    assert {"domain of S0", "trip_count_divisor of i", "dependences"} <= by_isl


def test_inexact_answers_are_shown_to_cover_the_trace():
    report = check(INDIRECT)
    assert report, report
    notes = {c.answer: c.note for c in report.comparisons if c.status == "agree"}
    assert "cover" in notes["domain of S0"] and "cover" in notes["dependences"]


def test_private_scalars_tables_and_calls():
    text = """
    void f(int n, double A[n], double B[n][3]) {
      static const int order[3] = {2, 0, 1};
      for (int i = n - 1; i >= 0; i -= 2) {
        double t = A[i / 2];
        for (int j = 0; j < 3; j++) B[i][order[j]] = i % 3 ? t * 2 : A[i];
        update(A);
      }
    }"""
    report = check(text, "c")
    assert report, report


def test_returning_an_array_reads_none_of_it():
    text = """
    func.func @f(%A: memref<4xf32>, %x: f32) -> memref<4xf32> {
      affine.for %i = 0 to 3 { affine.store %x, %A[%i] : memref<4xf32> }
      return %A : memref<4xf32>
    }"""
    report = check(text, "mlir")
    assert report, report


def test_assumptions_choose_the_sizes():
    kernel = pa.loads(STENCIL, format="python").assume("N >= 20 and N % 4 == 0")
    report = pa.crosscheck(kernel)
    assert report and not report.unchecked


def test_a_long_kernel_is_traced_in_part_and_says_so():
    report = pa.crosscheck(pa.loads(STENCIL, format="python").bind(N=10**30), points=20)
    assert report, report
    assert "count of S0" in report.unchecked and "too long to trace in full" in str(report)


def attribute(change):
    return lambda true: property(lambda self: change(true.fget(self)))


def method(change):
    return lambda true: lambda *args, **more: change(true(*args, **more))


def moved(witness):
    sink = witness.sink
    return pa.Witness(**vars(witness) | {"sink": pa.Instance(**vars(sink) | {"indices": (9, 9)})})


def dataflow_as(change):
    return lambda true: lambda self, dataflow=False: change(true, self) if dataflow else true(self)


WRONG = [
    (STENCIL, "operations", pa.Kernel, "operations", method(lambda _: {})),
    (STENCIL, "operations", pa.Kernel, "operations", method(lambda x: {"+": x["+"] + 1})),
    (STENCIL, "tile_sizes", pa.Kernel, "tile_sizes", method(lambda x: {**x, "i": x["i"] + 1})),
    (STENCIL, "tile_sizes", pa.Kernel, "tile_sizes", method(lambda x: dict.fromkeys(x, 1))),
    (STENCIL, "domain of loop", pa.Loop, "domain", attribute(lambda d: d.intersect("t >= 1"))),
    (STENCIL, "bounds", pa.Loop, "upper", lambda _: pa.Loop.lower),
    (STENCIL, "intensity", pa.Kernel, "intensity", method(lambda ratio: 2 * ratio)),
    (STENCIL, "region of", pa.ArrayRegion, "count", attribute(lambda n: n + 1)),
    (STENCIL, "tile_region", pa.ArrayRegion, "cells", attribute(lambda c: c.intersect("d0 >= 2"))),
    (STENCIL, "region of", pa.ArrayRegion, "buffer_shape", attribute(lambda s: (s[0] + 1,))),
    (STENCIL, "tile_footprint", pa.Kernel, "tile_footprint", method(lambda n: n - 1)),
    (STENCIL, "domain", pa.Statement, "domain", attribute(lambda d: d.intersect("i >= 3"))),
    (STENCIL, "domain", pa.Statement, "domain", attribute(lambda d: d.union("i == 1"))),
    (INDIRECT, "domain", pa.Statement, "domain", attribute(lambda d: d.intersect("i <= 0"))),
    (INDIRECT, "domain", pa.Statement, "exact", attribute(lambda _: True)),
    (STENCIL, "trip_count of", pa.Loop, "trip_count", attribute(lambda n: n + 1)),
    (STENCIL, "constant_trip", pa.Loop, "constant_trip_count", attribute(lambda _: 2)),
    (STENCIL, "constant_trip", pa.Loop, "constant_trip_count", attribute(lambda _: None)),
    (STENCIL, "trip_count_div", pa.Loop, "trip_count_divisor", attribute(lambda k: k * 2)),
    (STENCIL, "trip_count_div", pa.Loop, "trip_count_divisor", attribute(lambda _: 1)),
    (STENCIL, "parallel", pa.Loop, "parallel", attribute(lambda _: True)),
    (STENCIL, "dependences", pa.Kernel, "dependences", method(lambda found: found[1:])),
    (INDIRECT, "dependences", pa.Kernel, "dependences", method(lambda found: found[1:])),
    (STENCIL, "dependences", pa.Dependence, "relation", attribute(lambda r: r.intersect("i >= 3"))),
    (STENCIL, "dependences", pa.Dependence, "relation", attribute(lambda r: r.union("i == 0"))),
    (STENCIL, "distances", pa.Dependence, "distance", attribute(lambda d: (d[0], (1, 1)))),
    (STENCIL, "distances", pa.Dependence, "direction", attribute(lambda d: (d[0], "="))),
    (STENCIL, "dataflow", pa.Kernel, "dependences", dataflow_as(lambda true, k: true(k))),
    (STENCIL, "witnesses", pa.Dependence, "witness", method(moved)),
    (STENCIL, "count of", pa.Statement, "count", attribute(lambda n: n + 1)),
    (INDIRECT, "count of", pa.Statement, "count", attribute(lambda n: n.func(n.bound - 9))),
    (STENCIL, "counts of dep", pa.Dependence, "count", attribute(lambda n: 2 * n)),
    (BEFORE, "out_of_bounds", pa.Kernel, "out_of_bounds", method(lambda _: [])),
    (STENCIL, "out_of_bounds", pa.Kernel, "out_of_bounds", method(lambda _: FAULTS)),
    (STENCIL, "flops", pa.Kernel, "flops", method(lambda n: 2 * n)),
    (STENCIL, "footprint", pa.Kernel, "footprint", method(lambda n: n - 1)),
    (STENCIL, "live_in", pa.Kernel, "live_in", method(lambda n: n + 1)),
    (STENCIL, "live_out", pa.Kernel, "live_out", method(lambda n: n + 1)),
]


@pytest.mark.parametrize(
    ("text", "answer", "owner", "name", "patch"), WRONG, ids=[x[1] for x in WRONG]
)
def test_a_wrong_answer_is_caught_at_a_point(monkeypatch, text, answer, owner, name, patch):
    monkeypatch.setattr(owner, name, patch(getattr(owner, name)))
    report = check(text)
    caught = [c for c in report.disagreements if c.answer.startswith(answer)]
    assert caught and not report, report
    assert all("N" in c.point for c in caught)


def test_a_fault_of_the_fast_path_is_caught_by_isl_beyond_the_traced_sizes(monkeypatch):
    monkeypatch.setattr(DifferenceSolver, "meetings", lambda *_: {})
    report = check("def far(N, A):\n    for i in range(N):\n        A[i + 1000] = A[i]")
    [found] = [c for c in report.disagreements if c.judge == "isl"]
    assert found.point == {"N": 1001, "i": 0, "i'": 1000}


def test_both_judges_are_independent_of_the_affine_reading(monkeypatch):
    true = piecewise._divide
    monkeypatch.setattr(
        piecewise, "_divide", lambda name, a, d: true(name.replace("rem", "mod"), a, d)
    )
    text = "void f(int n, int *A) { for (int i = -n; i < n; i++) if (i % 2 == 1) A[i + n] = 0; }"
    caught = [c for c in check(text, "c").disagreements if c.answer == "domain of S0"]
    assert {c.judge for c in caught} == {"isl", "enumeration"}
    assert all(c.point["i"] < 0 for c in caught)
