"""Random chains of integer operations as subscripts: values and dependences against the runner."""

import random

import numpy as np

from tests.support.external import needs_mlir
from tests.support.mlir import kernels_of, run_mlir

TRIPS, CELLS = 12, 16
WIDTHS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64, "index": 64}
TOTAL = "addi addi subi muli muli andi ori xori minsi maxsi minui maxui"
PARTIAL = "divsi divui remsi remui floordivsi ceildivsi shli shrsi shrui"


def random_chain(seed):
    """Stores a value in `V[i]`, and `i` in the cell of `A` that the value chooses."""
    rng, lines, values = random.Random(seed), [], [("%i", "index")]

    def emit(text, type):
        lines.append(f"%v{len(lines)} = arith.{text}")
        return f"%v{len(lines) - 1}", type

    def constant(number, type):
        return emit(f"constant {number % 2 ** min(WIDTHS[type], 63)} : {type}", type)[0]

    def converted(value, source, type):
        if source == type:
            return value, type
        names = ["extsi", "extui"] if WIDTHS[type] > WIDTHS[source] else ["trunci"]
        names = ["index_cast", "index_castui"] if "index" in (source, type) else names
        return emit(f"{rng.choice(names)} {value} : {source} to {type}", type)

    for _ in range(rng.randint(2, 7)):
        (a, type), choice = values[-1], rng.random()
        b = converted(*rng.choice(values), type)[0]
        if rng.random() < 0.6:
            b = constant(rng.choice([1, 3, -1, -5, 100, 40_000, 2**30 + 1, 2**62 + 3]), type)
        if choice < 0.3:
            values.append(converted(a, type, rng.choice(list(WIDTHS))))
        elif choice < 0.4:
            test = emit(f"cmpi {rng.choice(['slt', 'ult', 'eq'])}, {a}, {b} : {type}", "i1")[0]
            values.append(emit(f"select {test}, {b}, {a} : {type}", type))
        elif choice < 0.75 or type == "i1":
            values.append(emit(f"{rng.choice(TOTAL.split())} {a}, {b} : {type}", type))
        else:
            b = constant(rng.randint(1, 7), type)
            values.append(emit(f"{rng.choice(PARTIAL.split())} {a}, {b} : {type}", type))
    value = converted(*values[-1], "index")[0]
    cell = emit(f"andi {value}, {constant(CELLS - 1, 'index')} : index", "index")[0]
    cells, trips = f"memref<{CELLS}xindex>", f"memref<{TRIPS}xindex>"
    head = f"func.func @f{seed}(%A: {cells}, %V: {trips}) {{ affine.for %i = 0 to {TRIPS} {{"
    stores = f"memref.store %i, %A[{cell}] : {cells}", f"affine.store {value}, %V[%i] : {trips}"
    return "\n".join([head, *lines, *stores, "} return }"])


@needs_mlir
def test_chains_against_the_runner(seeds=(*range(60), 1010)):
    texts = list(map(random_chain, seeds))
    kernels = kernels_of("\n".join(texts))
    zeros = {"A": np.zeros(CELLS, np.int64), "V": np.zeros(TRIPS, np.int64)}
    calls, exact = [(kernel.name, zeros) for kernel in kernels], 0
    expected = run_mlir("\n".join(texts), calls)
    written = run_mlir("\n".join(kernel.to_mlir() for kernel in kernels), calls)
    for text, kernel, truth, again in zip(texts, kernels, expected, written):
        found = {name: array.copy() for name, array in zeros.items()}
        kernel.run(**found)
        np.testing.assert_equal([found, again], [truth, truth], text)
        cells = truth["V"] % CELLS
        distances = [j - i for j in range(TRIPS) for i in range(j) if cells[i] == cells[j]]
        ranges = [d.distance[0] for d in kernel.dependences() if d.array == "A"]
        if all(access.exact for s in kernel.statements for access in s.writes):
            exact += 1
            assert ranges == ([(min(distances), max(distances))] if distances else []), text
        else:
            assert ranges == [(1, TRIPS - 1)], text
    assert exact > len(texts) / 5
