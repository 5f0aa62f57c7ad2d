"""A reshape is a view or a copy as in NumPy, or else no write may tell which."""

import numpy as np
import pytest

import polyana as pa
from tests.support.running import defined


def _text(body):
    return f"import numpy as np\ndef f(A):\n    A[0, 0] += 1\n    {body}\n    return w"


@pytest.mark.parametrize(
    "body",
    [
        "w = A[::-1, ::-1].reshape(-1); w += 1",
        "w = A[:, ::2].reshape(-1)[1:]; A[:] = 0",
        "w = A[None].ravel(); w[0] = 5",
        "w = A.T.ravel(); w[:] = 9",
        "w = A.T * 2; v = w.ravel(); v += 1",
        "w = np.zeros_like(A.T); v = w.reshape(-1); v[0] = 1",
        "w = np.array(A.T); u = w + 1; v = u.ravel(); u[:] = 0",
        "w = np.zeros(A.shape, order='F'); v = w.ravel(); v[0] = 1",
        "w = np.ascontiguousarray(A[:1, 1:]); w[0] = 4",
        "w = np.ascontiguousarray(A.T); A[0] = 4",
        "w = np.array(A, order='F'); v = w.ravel(); v[1] = 4",
        "w = A.copy('F'); v = w.ravel(); v[1] = 4",
        "w = A[:, [1, 0]]; v = w.ravel(); v[1] = 4",
        "w = np.float64(A); w[0] = 4",
    ],
)
def test_a_write_that_strides_make_visible_is_refused(body):
    with pytest.raises(pa.SourceError, match=r"add \.copy\(\)"):
        pa.loads(_text(body), "python", function="f")


@pytest.mark.parametrize("shape", [(3, 4), (1, 2), (2, 1)])
@pytest.mark.parametrize(
    "body",
    [
        "w = A[::-1, ::-1].reshape(-1).copy(); w += 1; A[:] = 0",
        "w = A.T.flatten(); w[:] = 9",
        "w = A[:, ::2].reshape(-1) * 2; A[:] = 0",
        "w = A.T.ravel()",
        "w = np.array(A.T, order='C'); v = w.ravel(); v[1] = 4",
        "w = np.ascontiguousarray(A[:1]); w[0] = 4",
        "w = np.ascontiguousarray(A.T) * 2; A[0] = 4",
        "w = A.T.copy(); v = w.ravel(); v[1] = 9",
        "w = np.zeros(A.T.shape); v = w.ravel(); v[1] = 9",
        "w = A[1:].reshape(-1); w += 1",
    ],
)
def test_other_reshapes_run_as_in_numpy(body, shape):
    kernel = pa.loads(_text(body), "python", function="f")
    found, expected = (np.arange(float(np.prod(shape))).reshape(shape) for _ in "ab")
    assert np.array_equal(kernel.run(found), defined(_text(body))(expected))
    assert np.array_equal(found, expected)
