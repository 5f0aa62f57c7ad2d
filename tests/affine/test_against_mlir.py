import pytest

from benchmarks.simplify import compare
from tests.support.external import needs_mlir


@needs_mlir
@pytest.mark.parametrize("semi_affine", [False, True])
def test_no_result_is_wrong_and_no_more_divisions_remain_than_in_mlir(semi_affine):
    result = compare(150, semi_affine)
    assert result.same_answers
    assert result.ours <= result.theirs
