"""Runs C source as the compiler builds it, to compare with what polyana reads."""

import ctypes
import subprocess

import numpy as np


def build(text, folder):
    """A shared library of the functions in `text`."""
    source, library = folder / "native.c", folder / "native.so"
    source.write_text(text, encoding="utf-8")
    flags = ["-w", "-shared", "-fPIC", "-ffp-contract=off"]
    subprocess.run(["cc", *flags, source, "-o", library, "-lm"], check=True)
    return ctypes.CDLL(str(library))


def call(function, *arguments):
    def passed(value):
        if isinstance(value, np.ndarray):
            return ctypes.c_void_p(value.ctypes.data)
        return ctypes.c_double(value) if isinstance(value, float) else ctypes.c_long(value)

    function(*map(passed, arguments))
