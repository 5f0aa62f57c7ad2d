"""NumPy, running the original, as the judge of a kernel."""

import copy

import numpy as np


def assert_same(found, expected, message=""):
    """Arrays must have one shape and one type, and floats the same values but for rounding."""
    if isinstance(expected, tuple):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair, message)
    elif expected is None:
        assert found is None, message
    else:
        if np.ndim(expected):
            assert (found.shape, found.dtype) == (expected.shape, expected.dtype), message
        tolerance = 1e-4 if np.asarray(expected).dtype == np.float32 else 1e-9
        np.testing.assert_allclose(found, expected, tolerance, tolerance, err_msg=message)


def assert_runs_as(functions, original, arguments, message=""):
    """Each function returns what the original does, and leaves its arguments the same."""
    after = copy.deepcopy(tuple(arguments))
    with np.errstate(all="ignore"):
        expected = original(*after)
        for function in functions:
            ours = copy.deepcopy(tuple(arguments))
            assert_same(function(*ours), expected, message)
            assert_same(ours, after, message)
