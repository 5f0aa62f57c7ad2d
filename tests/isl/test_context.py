import islpy
import pytest

import polyana as pa
from polyana.isl.context import budgeted
from polyana.isl.matrices import value

STRIDED = "def f(N, A):\n for i in range(0, N, 3):\n  A[2 * i] = A[i]"


def test_a_spent_budget_is_an_error_and_the_next_call_works():
    kernel = pa.loads(STRIDED, format="python")
    outcomes = set()
    for operations in [*range(1, 2000, 37), 10**6]:
        fresh = kernel.assume("N >= 0")
        try:
            with pa.limits(isl_operations=operations):
                fresh.dependences()
            outcomes.add("answered")
        except pa.LimitError:
            outcomes.add("refused")
        assert [(d.kind, d.distance) for d in fresh.dependences()] == [("flow", ((3, None),))]
    assert outcomes == {"answered", "refused"}


def test_a_budget_that_ends_while_a_number_is_read():
    @budgeted()
    def read_often():
        number = value(7)
        for _ in range(1000):
            number.to_python()

    with pytest.raises(pa.LimitError), pa.limits(isl_operations=100):
        read_often()


def test_the_budget_leaves_the_users_context_alone():
    with pa.limits(isl_operations=1), pytest.raises(pa.LimitError):
        pa.loads(STRIDED, format="python").dependences()
    assert islpy.DEFAULT_CONTEXT.get_max_operations() == 0
