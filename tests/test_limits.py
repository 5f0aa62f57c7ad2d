"""Input past each stated limit is refused by name, in a process with little memory."""

import os
import resource
import subprocess
import sys

import pytest

MEMORY = 2**30
LOOP = "void f(int n, int *A) {{ for (int i = 0; i < n; i++) {} }}"
DOUBLING = "#define M0 1\n" + "".join(f"#define M{n + 1} M{n} + M{n}\n" for n in range(60))
PYTHON_LOOP = "def f(n, A):\n for i in range(n):\n  A[i] = {}"


def nested(header, depth):
    return "".join(header.format(n) for n in range(depth))


def python_loops(depth):
    return "".join(f"{' ' * (n + 1)}for i{n} in range(n):\n" for n in range(depth))


FILES = {
    "loop_depth.c": LOOP.format(nested("for (int j{0} = 0; j{0} < n; j{0}++) ", 40) + "A[i] = 0;"),
    "loop_depth.py": f"def f(n, A):\n{python_loops(40)}{' ' * 41}A[0] = 0",
    "loop_depth.mlir": f"func.func @f() {{{nested('affine.for %i{} = 0 to 2 {{', 40)}{'}' * 41}",
    "nesting.c": LOOP.format(f"A[i] = {' + '.join('n' * 20_000)};"),
    "nesting.py": PYTHON_LOOP.format(" + ".join("n" * 20_000)),
    "nesting.mlir": "module {" * 20_000 + "}" * 20_000,
    "macro_tokens.c": DOUBLING + LOOP.format("A[i] = M60;"),
    "include_depth.c": '#include "include_depth.c"\n',
    "cases.c": LOOP.format(f"A[{' + '.join(f'abs(i - {n} * n)' for n in range(2, 60))}] = 0;"),
    "divisions.c": LOOP.format(f"A[{' + '.join(f'(i - {n}) / {n}' for n in range(2, 60))}] = 0;"),
}
SIMPLE = LOOP.format("A[i] = 0;")
CALLS = {
    "unroll_factor": f"pa.loads({SIMPLE!r}).schedule().unroll('i', 10**9).apply()",
    "dense_elements": f"pa.DenseElements.parse('dense<1> : tensor<{10**12}xi64>').to_numpy()",
    "verify_cells": f"k = pa.loads({SIMPLE!r}); pa.verify(k, k, n=2 * 10**9)",
    "file_bytes": "open('big.c', 'wb').truncate(2**32); pa.load('big.c')",
}
CALLS |= {name: f"pa.load({name!r}).dependences()" for name in FILES}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
@pytest.mark.parametrize("name", CALLS)
def test_refusal(name, tmp_path):
    if name in FILES:
        (tmp_path / name).write_text(FILES[name])
    result = subprocess.run(
        [sys.executable, "-c", f"import polyana as pa; {CALLS[name]}"],
        cwd=tmp_path,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},  # each thread reserves address space
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY)),
        capture_output=True,
        text=True,
        timeout=120,
    )
    message = result.stderr.splitlines()[-1]
    assert message.startswith("polyana.errors.LimitError")
    assert name.partition(".")[0] in message
