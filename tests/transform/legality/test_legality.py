import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import polyana as pa
from tests.support.schedules import c_kernel, example

SEIDEL_1D = """for (int t = 0; t < 9; t++)
  for (int i = 1; i < n - 1; i++)
    x[i] = x[i - 1] + x[i + 1];"""
DIAGONAL = "for (int i = 1; i < n; i++) for (int j = 1; j < n; j++) A[i][j] = A[i - 1][j - 1];"


def test_an_illegal_schedule_says_why_at_the_smallest_size():
    schedule = c_kernel(SEIDEL_1D).schedule().interchange("t", "i")
    verdict = schedule.check()
    assert not verdict
    assert repr(verdict) == (
        "illegal: with n=4, S0(t=0, i=2) on line 4 writes x[2], and S0(t=1, i=1) reads it, "
        "but would now run first"
    )
    assert [d.kind for d in verdict.violated] == ["flow", "anti"]
    assert pickle.loads(pickle.dumps(verdict)).witness == verdict.witness
    with pytest.raises(pa.IllegalScheduleError, match="would now run first") as caught:
        schedule.apply()
    assert pickle.loads(pickle.dumps(caught.value)).verdict == verdict


def test_a_schedule_may_be_illegal_on_the_way():
    assert c_kernel(SEIDEL_1D).schedule().interchange("t", "i").skew("i", by="t").check()


def test_assumptions_narrow_the_question():
    assert c_kernel(SEIDEL_1D).assume("n <= 3").schedule().interchange("t", "i").check()


def test_a_parallel_mark_is_judged_where_its_loop_ends_up():
    start = c_kernel(DIAGONAL).schedule()
    assert start.parallelize("j").check()
    moved = start.parallelize("j").interchange("i", "j")
    assert "the parallel loop j would run them at once" in moved.check().reason
    assert moved.serialize("j").check()
    assert not start.parallelize("i").reverse("j").check()  # a later legal step forgives nothing
    assert start.parallelize("i").interchange("i", "j").check()


def test_fusion_keeps_the_mark_of_either_loop():
    loops = "for (int i = 0; i < n; i++) x[i] = 1; for (int j = 1; j < n; j++) y[j] = x[j - 1];"
    start = c_kernel(loops).schedule()
    assert start.fuse("i", "j").check()
    assert not start.parallelize("j").fuse("i", "j").check()


def test_marks_survive_apply():
    marked = c_kernel(DIAGONAL).schedule().parallelize("j").apply()
    assert marked.schedule().check()
    assert not marked.schedule().interchange("i", "j").check()


def test_a_singular_matrix_is_illegal_without_any_dependence():
    kernel = c_kernel("for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) A[i][j] = 0;")
    verdict = kernel.schedule().transform(["i", "j"], [[1, 1], [2, 2]]).check()
    assert verdict.status == "illegal"
    assert verdict.reason == (
        "the matrix is singular: with n=2, S0(i=0, j=1) on line 2 and S0(i=1, j=0) "
        "would run at the same time"
    )


def test_only_inexact_violations_give_unknown():
    verdict = example("histogram.py").schedule().reverse("i").check()
    assert (verdict.status, bool(verdict), verdict.witness.exact) == ("unknown", False, False)
    with pytest.raises(pa.IllegalScheduleError):
        verdict.schedule.apply()


def test_an_exact_violation_wins_even_at_a_larger_size():
    loops = "for (int i = 0; i < n; i++) { x[(int)y[i]] = i; A[0][i + 5] = A[0][i]; }"
    verdict = c_kernel(loops).schedule().reverse("i").check()
    assert (verdict.status, verdict.witness.array) == ("illegal", "A")
    assert verdict.witness.parameters == {"n": 6}


def test_a_spent_budget_gives_unknown_and_the_next_call_works():
    schedule = example("gauss_seidel.c").schedule().tile({"t": 4, "i": 4})
    with pa.limits(isl_operations=5):
        verdict = schedule.check()
        with pytest.raises(pa.LimitError):
            schedule.legal_permutations(["i", "j"])
    assert (verdict.status, verdict.witness) == ("unknown", None)
    assert "isl_operations" in verdict.reason
    assert schedule.check().status == "illegal"


def test_huge_factors_are_exact():
    start = c_kernel(SEIDEL_1D).schedule()
    assert start.skew("i", by="t", factor=2**70).tile({"t": 2**65, "i": 2**80}).check()
    assert not start.skew("i", by="t", factor=-(2**70)).interchange("t", "i").check()


def test_threads_share_a_kernel():
    def reasons(kernel):
        starts = [kernel.schedule().skew("i", by="t", factor=f % 3 - 1) for f in range(12)]
        return [lambda s=s: s.tile({"t": 2, "i": 2}).check().reason for s in starts]

    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(lambda ask: ask(), reasons(c_kernel(SEIDEL_1D))))
    assert found == [ask() for ask in reasons(c_kernel(SEIDEL_1D))]
    assert [bool(reason) for reason in found[:3]] == [True, True, False]


def test_a_witness_has_sizes_at_which_its_cell_exists():
    kernel = pa.loads("""void f(int n, int m, double A[n][m]) {
      for (int i = 1; i < n; i++) A[i][2] = A[i - 1][2]; }""")
    assert kernel.schedule().reverse("i").check().witness.parameters == {"n": 3, "m": 3}
