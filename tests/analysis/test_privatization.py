import pytest

from tests.support.schedules import agrees, c_kernel


def kernel_of(body, after=""):
    return c_kernel(f"double t = 0; for (int i = 0; i < n; i++) {{ {body} }} {after}")


@pytest.mark.parametrize(
    ("body", "after", "expected", "clause"),
    [
        ("t = x[i]; y[i] = t * t;", "", "t", " private(t)"),
        ("t = x[i]; y[i] = t * t;", "x[0] = t;", "t", "lastprivate(t)"),
        ("if (x[i] > 0) { t = x[i]; y[i] = t * t; }", "", "t", " private(t)"),
        ("if (i < 3) t = 1; else t = x[i]; y[i] = t;", "", "t", " private(t)"),
        ("for (int j = 0; j < n; j++) x[j] = A[i][j]; y[i] = x[n - 1 - i];", "", "x", "x_spare"),
        ("if (x[i] > 0) { t = x[i]; y[i] = t * t; }", "x[0] = t;", None, ""),
        ("if (i < 3) { t = x[i]; y[i] = t; } else y[i] = 0;", "x[0] = t;", None, ""),
        ("if (x[i] > 0) t = x[i]; y[i] = t;", "", None, ""),
        ("if (i % 2 == 0) t = x[i]; y[i] = t;", "", None, ""),
        ("y[i] = t; t = x[i];", "", None, ""),
        ("for (int j = 1; j < n; j++) x[j] = A[i][j]; y[i] = x[i];", "", None, ""),
        ("for (int j = i; j < n; j++) x[j] = A[i][j]; y[i] = x[i];", "", None, ""),
    ],
)
def test_privatizable(body, after, expected, clause):
    kernel = kernel_of(body, after)
    assert kernel.loop("i").privatizable == (expected,) * bool(expected)
    assert not kernel.schedule().parallelize("i").check()
    opted = kernel.schedule().parallelize("i", private=True)
    assert bool(opted.check()) == bool(expected)
    if expected:
        assert clause in agrees(opted).to_c()


def test_a_later_nest_that_writes_first_does_not_see_the_value():
    nest = "for (int i = 0; i < n; i++) if (x[i] > 0) { t = x[i]; y[i] += t * t; }"
    assert c_kernel(f"double t; {nest} t = 1; y[0] = t;").loop("i").privatizable == ("t",)
    assert c_kernel(f"double t = 1; {nest} y[0] = t;").loop("i").privatizable == ()


def test_a_value_from_another_iteration_of_the_new_loop_is_not_private():
    start = kernel_of("t = x[i]; y[i] = t * t;").schedule()
    shifted = start.shift("i", 1, "S2").reorder("S2", "S1")
    assert shifted.check()
    assert not shifted.parallelize("i", private=True).check()
