"""Bad input gets its place and a caret; input past a limit is refused, or kept small."""

import random
import re
import subprocess
import sys

import numpy as np
import pytest

import polyana as pa
from polyana.ir.expressions import subexpressions
from polyana.ir.nodes import expressions_of, nodes_in
from polyana.readers.mlir import read_mlir
from tests.support.external import EXAMPLES
from tests.support.mlir import carried, flags, kernel_of

A = "memref<8xf32>"
ARGUMENTS = f"%A: {A}, %n: index, %x: f32"


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (f"%v = affine.load %A[%n + `%j] : {A}", "%j is not defined"),
        (f"%v = affine.load `%B[0] : {A}", "%B is not defined"),
        ("%v = arith.addf `%v, %x : f32", "%v is not defined"),
        ("any.thing `%j : index", "%j is not defined"),
        ("affine.for %i = 0 to 4 { } %j = arith.addi `%i, %i : index", "%i is not defined"),
        ("%v = arith.addi `%n#1, %n : index", "%n#1 is not defined"),
        ("`%n = arith.constant 1 : index", "%n is already defined, on line 1"),
        ("%j = affine.apply `#map(%n)", "#map is not defined"),
        ("%j = affine.apply affine_map<(i, j) -> (i)>`(%n)", "takes 2 dim and 0 symbol operands"),
        ("affine.if affine_set<(i)[n] : (i >= n)>`(%n) { }", "takes 1 dim and 1 symbol operands"),
        (
            '`%j = "affine.apply"(%n) {map = affine_map<(i, j) -> (i)>} : (index) -> index',
            "takes 2 operands, not 1",
        ),
        ('`%j = "affine.apply"(%n) : (index) -> index', "lacks a valid attribute 'map'"),
        (f"`%v = affine.load %A[0, 0] : {A}", "has rank 1, but 2 subscripts"),
        (f"`%v = memref.load %A[%x] : {A}", "has the type f32, not index"),
        (
            "`%v = affine.load %A[0] : memref<9xf32>",
            "has the type memref<8xf32>, not memref<9xf32>",
        ),
        (f"%v = affine.load %A[%n `* %n] : {A}", "not affine"),
        ("`affine.for %i = 0 to 4 step 0 { }", "must be positive"),
        ("affine.for %i = 0 `until 4 { }", "expected 'to', found 'until'"),
        ("affine.for %i = 0 to `affine_map<() -> (1, 2)>() { }", "needs 'min'"),
        ("`%r = affine.for %i = 0 to 4 { }", "gives 0 results, not 1"),
        (
            "affine.for %i = 0 to 4 iter_args(%a = %x) -> f32 { `affine.yield %n : index }",
            "passes on (index) where (f32) is needed",
        ),
        ("%c = arith.constant `256 : i8", "out of range"),
        ("%c = arith.constant dense<[1, `true]> : tensor<2xi32>", "i1"),
        (f"`%g = memref.get_global @none : {A}", "no memref.global named @none"),
        ("`%v = arith.addi %x, %x : f32", "cannot take f32, f32"),
        ("`%m = memref.alloc() : memref<?xf32>", "1 dynamic sizes, not 0"),
        ("%c = arith.constant dense<=1`) : tensor<i8>", "expected '>', found ')'"),
        ("%v = `addf %x, %x : f32", "expected an operation"),
    ],
)
def test_a_fault_is_located(line, problem):
    """The backquote marks the column."""
    with pytest.raises(pa.SourceError, match=re.escape(problem)) as caught:
        kernel_of(line.replace("`", ""), ARGUMENTS)
    assert (caught.value.line, caught.value.column) == (2, line.index("`") + 1)
    assert str(caught.value).endswith("^")


def test_a_function_cannot_use_the_values_around_it():
    with pytest.raises(pa.SourceError, match="%c is not defined"):
        kernel_of("affine.for %i = 0 to %c { }", before="%c = arith.constant 1 : index\n")


def test_a_division_with_no_value_loads_as_unknown():
    kernel = kernel_of(
        f"affine.for %i = 0 to 4 {{ affine.store %x, %A[%i mod 0] : {A} }}", ARGUMENTS
    )
    assert carried(kernel, "A") == {("output", ((1, 3),), False)}


@pytest.mark.parametrize(
    ("body", "limit"),
    [
        ("".join(f"affine.for %i{k} = 0 to 2 {{" for k in range(33)) + "}" * 33, "loop_depth"),
        ("affine.if affine_set<() : ()>() {" * 5000 + "}" * 5000, "nesting"),
        ('"a.b"() ({' * 5000 + "}) : () -> ()" * 5000, "nesting"),
        ('"a.b"() {c = ' + "[" * 5000 + "]" * 5000 + "} : () -> ()", "nesting"),
        (f"%m = memref.alloc() : {'memref<' * 5000}f32{'>' * 5000}", "nesting"),
        (f"%v = affine.load %A[{'(' * 300}%n{' mod 7 + symbol(%n) * %n)' * 300}] : {A}", "nesting"),
        ("%g = memref.get_global @huge : memref<100000x100000xi32>", "dense_elements"),
    ],
    ids=range(7),
)
def test_limits(body, limit):
    huge = "memref.global constant @huge : memref<100000x100000xi32> = dense<1>\n"
    with pytest.raises(pa.LimitError, match=limit):
        kernel_of(body, ARGUMENTS, huge)


def chain(length, operation, type, first, last):
    steps = [f"%v{k + 1} = " + operation.format(f"%v{k}") + f" : {type}" for k in range(length)]
    return "\n".join(
        [f"affine.for %i = 0 to 4 {{ %v0 = {first}", *steps, last.format(f"%v{length}"), "}"]
    )


def size_of(kernel):
    return sum(
        len(list(subexpressions(*expressions_of(x)))) for x in nodes_in(kernel._program.body)
    )


@pytest.mark.parametrize("operation", ["addi {0}, {0}", "muli {0}, {0}", "maxsi {0}, {0}"])
def test_values_that_double_stay_small(operation):
    last = "affine.store {}, %A[%i] : memref<4xi64>"
    first = "arith.index_cast %i : index to i64"
    kernel = kernel_of(chain(100, "arith." + operation, "i64", first, last), "%A: memref<4xi64>")
    cells = np.zeros(4, np.int64)
    kernel.run(A=cells)
    assert size_of(kernel) < 100 * 100
    assert flags(kernel) == [True]
    # Modulo 2**64, squares of an odd number soon reach 1.
    expected = {"ad": [0] * 4, "mu": [0, 1, 0, 1], "ma": [0, 1, 2, 3]}
    assert cells.tolist() == expected[operation[:2]]


def test_a_long_sum_of_indices_stays_exact():
    last = "memref.store %x, %A[{}] : memref<?xf32>"
    body = chain(1000, "arith.addi {}, %i", "index", "arith.addi %i, %n : index", last)
    kernel = kernel_of(body, "%A: memref<?xf32>, %n: index, %x: f32")
    assert (flags(kernel), len(kernel.statements)) == ([True], 1)


def test_calls_that_double_become_opaque():
    functions = [f"func.func @f0(%A: {A}) {{ return }}"]
    for k in range(60):
        call = f"call @f{k}(%A) : ({A}) -> ()\n"
        functions.append(f"func.func @f{k + 1}(%A: {A}) {{\n{call}{call}return }}\n")
    body = f"affine.for %i = 0 to 2 {{ func.call @f60(%A) : ({A}) -> () }}"
    assert flags(kernel_of(body, ARGUMENTS, "".join(functions))) == [False]


def test_damaged_files_raise_only_our_errors():
    rng, refused = random.Random(0), 0
    files = [re.findall(r"[%#@]?\w+|\s+|.", x.read_text()) for x in sorted(EXAMPLES.glob("*.mlir"))]
    for _ in range(400):
        tokens = list(rng.choice(files))
        tokens[rng.randrange(len(tokens))] = rng.choice(["", *tokens])
        try:
            read_mlir("".join(tokens))
        except pa.PolyanaError:
            refused += 1
    assert refused > 100


def test_reading_imports_no_heavy_library():
    code = (
        "import sys, polyana.readers.mlir as reader;"
        f"reader.read_mlir(open({str(EXAMPLES / 'bit_reversal.mlir')!r}).read());"
        "print({'numpy', 'sympy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
