import pytest

from tests.support.external import needs_polybench
from tests.support.polybench import ENTRIES, load_polybench
from tests.support.sets import at

pytestmark = needs_polybench


@pytest.mark.parametrize("name", ENTRIES)
def test_instances(name):
    entry = ENTRIES[name]
    found = [[s.line, at(s.count, **entry["sizes"])] for s in load_polybench(name).statements]
    assert found == entry["instances"]


def test_all_192_are_compared():
    assert sum(len(entry["instances"]) for entry in ENTRIES.values()) == 192


def test_cholesky():
    kernel = load_polybench("cholesky").assume("n >= 1")
    assert str(kernel.statements[0].count) == "n*(n - 2)*(n - 1)/6"
    assert str(kernel.flops()) == "n*(n + 1)*(2*n + 1)/6"


def test_the_one_access_out_of_bounds_with_symbolic_shapes():
    for name in ("gemm", "lu", "jacobi-2d", "nussinov"):
        assert load_polybench(name, POLYBENCH_USE_C99_PROTO="1").out_of_bounds() == []
    (fault,) = load_polybench("correlation", POLYBENCH_USE_C99_PROTO="1").out_of_bounds()
    assert (fault.text, str(fault.condition)) == ("corr[m - 1, m - 1]", "m <= 0")
