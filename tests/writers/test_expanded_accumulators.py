"""An accumulator that becomes an array has a type of NumPy's, which Numba needs."""

import numpy as np
import pytest

import polyana as pa
from tests.support.running import defined


@pytest.mark.parametrize(("dtype", "term"), [("uint8", "A[j, i]"), ("float32", "np.exp(A[j, i])")])
def test_it_has_the_type_of_its_start(dtype, term):
    text = f"""import numpy as np
def f(A, B):
    for i in range(3):
        s = np.float32(0)
        for j in range(4):
            s += {term}
        B[i] = s / 7
"""
    kernel = pa.loads(text, "python", like={"A": f"{dtype}[:,:]"})
    code = kernel.schedule().expand("s", along=["i"]).apply().to_python()
    assert "object" not in code
    A, (found, expected) = np.arange(12, dtype=dtype).reshape(4, 3), np.zeros((2, 3))
    defined(code)(A, found)
    defined(text)(A, expected)
    assert (found == expected).all()
