"""`scf.while` and steps that are not constants, against `mlir-runner`."""

import numpy as np

import polyana as pa
from tests.support.external import needs_mlir
from tests.support.mlir import flags, kernels_of, mlir_opt, run_mlir

M = "memref<16xindex>"
BODIES = {
    "counts": f"""
        %r = scf.while (%i = %c1) : (index) -> index {{
          %more = arith.cmpi slt, %i, %n : index
          scf.condition(%more) %i : index
        }} do {{
        ^bb0(%j: index):
          %v = memref.load %A[%j] : {M}
          %w = arith.muli %v, %j : index
          memref.store %w, %A[%j] : {M}
          %next = arith.addi %j, %c2 : index
          scf.yield %next : index
        }}
        memref.store %r, %A[%c0] : {M}""",
    "searches": f"""
        %r:3 = scf.while (%i = %c0, %s = %c0) : (index, index) -> (index, index, index) {{
          %v = memref.load %A[%i] : {M}
          %more = arith.cmpi ne, %v, %n : index
          scf.condition(%more) %s, %i, %v : index, index, index
        }} do {{
        ^bb0(%t: index, %j: index, %u: index):
          %sum = arith.addi %t, %u : index
          %next = arith.addi %j, %c1 : index
          scf.yield %next, %sum : index, index
        }}
        memref.store %r#0, %A[%c0] : {M}
        memref.store %r#1, %A[%c1] : {M}
        memref.store %r#2, %A[%c2] : {M}""",
    "tests_last": f"""
        %r = scf.while (%i = %n) : (index) -> index {{
          memref.store %i, %A[%i] : {M}
          %next = arith.subi %i, %c1 : index
          %more = arith.cmpi sgt, %next, %c2 : index
          scf.condition(%more) %next : index
        }} do {{
        ^bb0(%j: index):
          scf.yield %j : index
        }}""",
    "steps": f"""
        %c16 = arith.constant 16 : index
        scf.for %i = %c1 to %c16 step %n {{
          memref.store %i, %A[%i] : {M}
        }}""",
}
CONSTANTS = "\n".join(f"%c{k} = arith.constant {k} : index" for k in range(3))
TEXT = "\n".join(
    f"func.func @{name}(%A: {M}, %n: index) {{\n{CONSTANTS}{body}\nreturn\n}}"
    for name, body in BODIES.items()
)


@needs_mlir
def test_they_run_as_mlir_runs_them():
    data = np.random.default_rng(0).permutation(16)
    calls = [(name, {"A": data, "n": n}) for name in BODIES for n in (1, 4, 11)]
    expected = run_mlir(TEXT, calls)
    for text in (TEXT, mlir_opt(TEXT, "--mlir-print-op-generic")):
        kernels = {k.name: k for k in kernels_of(text)}
        for (name, given), after in zip(calls, expected):
            assert pa.Kernel.from_program(kernels[name].program) == kernels[name]
            kernels[name].run(found := data.copy(), given["n"])
            assert found.tolist() == after["A"].tolist(), name


def test_a_while_that_counts_is_an_exact_loop():
    counts, searches, _, steps = kernels_of(TEXT)
    assert flags(counts) == flags(steps) == [True] and flags(searches) == [False]
    assert counts.loops[0].name == "i" and counts.bind(n=8).loops[0].trip_count == 4
    assert all(x.exact for x in counts.dependences())
    assert steps.bind(n=4).loops[0].trip_count == 4
