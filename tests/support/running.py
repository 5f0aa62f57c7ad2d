"""Ways to run a kernel, for the tests of the runtime and the writers."""

from dataclasses import replace

import numpy as np
import pytest

import polyana as pa
from polyana.ir.nodes import Loop, Parallel
from tests.support.external import needs_compiler


def defined(text):
    """The function that a Python module defines last."""
    names = {}
    exec(text, names)
    return list(names.values())[-1]


def interpreted(kernel):
    return kernel.run


def compiled(kernel):
    return kernel.compile(flags=["-O0"])


def printed(kernel):
    return np.errstate(all="ignore")(defined(kernel.to_python()))


ENGINES = [interpreted, pytest.param(compiled, marks=needs_compiler)]


def c(text):
    return pa.loads(text, format="c")


def python(text):
    return pa.loads(text, format="python")


def marked(kernel, **clauses):
    """The kernel with its outermost loops marked parallel, whether or not that is legal."""
    program, mark = kernel._program, Parallel(**clauses)
    body = [replace(x, parallel=mark) if isinstance(x, Loop) else x for x in program.body]
    return pa.Kernel(replace(program, body=tuple(body)))


def unguarded(kernel):
    """Without the branch for sizes at which a subscript wraps, which would read back as loops."""
    return pa.Kernel(replace(kernel.program, premises=(), fallback=None))
