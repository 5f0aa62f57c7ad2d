"""Names that mean something to isl, sympy, C or Python come through every tool unharmed."""

import numpy as np
import pytest
import sympy

import polyana as pa
from tests.support.external import needs_compiler, needs_mlir
from tests.support.mlir import mlir_opt

# A language, then the names of a size, an array and an index.
CASES = [
    ("c", "max", "lambda", "floord"),
    ("c", "lambda", "range", "min"),
    ("c", "N", "np", "mod"),
    ("python", "größe", "int", "double"),
    ("python", "floord", "größe", "max"),
    ("python", "S", "exists", "E"),
]
SOURCES = {
    "c": "void f(int {n}, double {a}[{n}]) {{\n"
    "for (int {i} = 1; {i} < {n}; {i}++) {a}[{i}] += {a}[{i} / 2];\n}}",
    "python": "def f({n}, {a}):\n for {i} in range(1, {n}):\n  {a}[{i}] += {a}[{i} // 2]",
}


@pytest.fixture(params=CASES, ids="-".join)
def case(request):
    language, n, a, i = request.param
    kernel = pa.loads(SOURCES[language].format(n=n, a=a, i=i), format=language)
    return kernel, kernel.schedule().tile({i: 4}).apply(), n, i


def test_isl_and_sympy(case):
    kernel, _, n, i = case
    size, (statement,) = sympy.Symbol(n, integer=True), kernel.statements
    assert kernel.assume(f"{n} >= 1").loop(i).trip_count == size - 1
    assert statement.count.subs(size, 9) == 8
    back = pa.from_isl(pa.to_isl(statement.domain))
    assert (back.dim_names, back.symbol_names) == ((i,), (n,))
    assert kernel.schedule().reverse(i).check().witness.parameters == {n: 3}
    assert kernel.schedule().reschedule(kernel.schedule().to_isl()).check()


def test_python(case):
    kernel, tiled, _, _ = case
    namespace = {}
    exec(tiled.to_python(), namespace)
    expected, found = np.arange(11.0), np.arange(11.0)
    kernel.run(11, expected)
    namespace["f"](11, found)
    assert found.tolist() == expected.tolist() != list(range(11))


@needs_compiler
def test_c(case):
    kernel, tiled, n, _ = case
    assert pa.verify(kernel, tiled, {n: 11}, compiled=True)
    assert len(pa.loads(tiled.to_c()).loops) == 2


@needs_mlir
def test_mlir(case):
    tiled = case[1]
    assert len(pa.loads(mlir_opt(tiled.to_mlir()), format="mlir").loops) == 2
