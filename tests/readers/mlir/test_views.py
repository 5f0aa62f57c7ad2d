"""Views resolve to their buffer, cell for cell; what cannot be resolved touches all it may be."""

import numpy as np
import pytest

import polyana as pa
from tests.support.external import needs_mlir
from tests.support.mlir import carried, flags, kernel_of, mlir_opt

A = "memref<4x6xi64>"
CELLS = np.arange(24).reshape(4, 6)
ROWS = "%r = memref.subview %A[1, 0][2, 6][1, 1] : memref<4x6xi64> to "
ROWS += "memref<2x6xi64, strided<[6, 1], offset: 6>>\n"
VIEWS = {
    "subview": (
        f"%v = memref.subview %A[1, %n][2, 2][2, 3] : {A} to",
        "memref<2x2xi64, strided<[12, 3], offset: ?>>",
        CELLS[1::2, 2::3],
    ),
    "fewer dimensions": (
        f"%v = memref.subview %A[0, 3][4, 1][1, 1] : {A} to",
        "memref<4xi64, strided<[6], offset: 3>>",
        CELLS[:, 3],
    ),
    "cast": (f"%v = memref.cast %A : {A} to", "memref<?x?xi64>", CELLS),
    "no rank": (
        f"%u = memref.cast %A : {A} to memref<*xi64>\n%v = memref.cast %u : memref<*xi64> to",
        A,
        CELLS,
    ),
    "collapse": (
        f"%v = memref.collapse_shape %A [[0, 1]] : {A} into",
        "memref<24xi64>",
        CELLS.ravel(),
    ),
    "expand": (
        f"%v = memref.expand_shape %A [[0], [1, 2]] output_shape [4, 2, 3] : {A} into",
        "memref<4x2x3xi64>",
        CELLS.reshape(4, 2, 3),
    ),
    "reshape": (
        f"%s = memref.alloca() : memref<2xindex>\n"
        f"%v = memref.reshape %A(%s) : ({A}, memref<2xindex>) ->",
        "memref<3x8xi64>",
        CELLS.reshape(3, 8),
    ),
    "transpose": (
        f"%v = memref.transpose %A (i, j) -> (j, i) : {A} to",
        "memref<6x4xi64, strided<[1, 6]>>",
        CELLS.T,
    ),
    "rotation": (
        f"%e = memref.expand_shape %A [[0], [1, 2]] output_shape [4, 2, 3]"
        f" : {A} into memref<4x2x3xi64>"
        "\n%v = memref.transpose %e (i, j, k) -> (k, i, j) : memref<4x2x3xi64> to",
        "memref<3x4x2xi64, strided<[1, 6, 3]>>",
        CELLS.reshape(4, 2, 3).transpose(2, 0, 1),
    ),
    "reinterpret, which forgets the subview": (
        ROWS + "%v = memref.reinterpret_cast %r to offset: [%n], sizes: [3, 2], strides: [5, 2]"
        " : memref<2x6xi64, strided<[6, 1], offset: 6>> to",
        "memref<3x2xi64, strided<[5, 2], offset: ?>>",
        np.array([[2, 4], [7, 9], [12, 14]]),
    ),
    "a view of a view": (
        ROWS + "%v = memref.collapse_shape %r [[0, 1]]"
        " : memref<2x6xi64, strided<[6, 1], offset: 6>> into",
        "memref<12xi64, strided<[1], offset: 6>>",
        CELLS[1:3].ravel(),
    ),
}


@pytest.mark.parametrize("generic", [False, pytest.param(True, marks=needs_mlir)])
@pytest.mark.parametrize("name", VIEWS)
def test_a_view_has_the_cells_that_numpy_gives(name, generic):
    definition, type, expected = VIEWS[name]
    out = f"memref<{''.join(f'{n}x' for n in expected.shape)}i64>"
    loops = "".join(f"affine.for %i{k} = 0 to {n} {{\n" for k, n in enumerate(expected.shape))
    at = ", ".join(f"%i{k}" for k in range(expected.ndim))
    text = f"""func.func @f(%A: {A}, %out: {out}, %n: index) {{
      {definition} {type}
      {loops}
        %x = affine.load %v[{at}] : {type}
        affine.store %x, %out[{at}] : {out}
      {"}" * expected.ndim}
      return
    }}"""
    kernel = pa.loads(mlir_opt(text, "--mlir-print-op-generic") if generic else text, "mlir")
    result = np.zeros(expected.shape, np.int64)
    kernel.run(CELLS, result, 2)
    assert (result == expected).all()
    assert all(access.exact for s in kernel.statements for access in s.reads)


def shift(before, source="%A", target="%v", type="memref<9xf32>", arguments="", module=""):
    """`target[i + 1] = source[i]`."""
    return kernel_of(
        f"""{before}
        affine.for %i = 0 to 8 {{
          %x = affine.load {source}[%i] : {type}
          affine.store %x, {target}[%i + 1] : {type}
        }}""",
        f"%A: {type}, %B: {type}, %C: {type}, %c: i1{arguments}",
        module,
    )


def test_handles_on_one_global_are_one_buffer():
    handles = "".join(f"%{x} = memref.get_global @g : memref<9xf32>\n" for x in "uv")
    kernel = shift(handles, "%u", module="memref.global @g : memref<9xf32> = dense<0.0>\n")
    assert carried(kernel, "g") == {("flow", ((1, 1),), True)}


@pytest.mark.parametrize(
    "choice",
    [
        "%v = arith.select %c, %A, %B : memref<9xf32>",
        "%v = scf.if %c -> memref<9xf32> { scf.yield %B : memref<9xf32> }"
        " else { scf.yield %A : memref<9xf32> }",
        "%w, %v = affine.for %t = 0 to 3 iter_args(%p = %A, %q = %B)"
        " -> (memref<9xf32>, memref<9xf32>)"
        " { affine.yield %q, %p : memref<9xf32>, memref<9xf32> }",
        '%v = "some.alias"(%A) : (memref<9xf32>) -> memref<9xf32>',
        "%v = some.alias %A : memref<9xf32>",
        '"some.keep"(%A) : (memref<9xf32>) -> ()\n%v = "some.fetch"() : () -> memref<9xf32>',
        "%slot = memref.alloca() : memref<memref<9xf32>>\n"
        "affine.store %A, %slot[] : memref<memref<9xf32>>\n"
        "%v = affine.load %slot[] : memref<memref<9xf32>>",
    ],
)
def test_a_handle_that_may_be_a_buffer_touches_it_and_no_other(choice):
    found = carried(shift(choice), "A")
    assert {kind for kind, _, _ in found} == {"flow", "anti", "output"}
    assert not any(exact for _, _, exact in found)
    assert not carried(shift(choice, source="%C"), "C")


def test_a_buffer_that_a_loop_only_passes_on_stays_exact():
    passing = "%v = affine.for %t = 0 to 3 iter_args(%p = %A) -> memref<9xf32> {"
    kernel = shift(passing + "affine.yield %p : memref<9xf32> }")
    assert carried(kernel, "A") == {("flow", ((1, 1),), True)}


def test_a_broadcast_layout_overlaps_itself():
    assert flags(shift("", "%A", "%B", "memref<9xf32, strided<[0]>>")) == [False]
    assert flags(shift("", "%A", "%B", "memref<9xf32, strided<[2]>>")) == [True]


@pytest.mark.parametrize(("offset", "distance"), [(8, (2, 2)), (2, (1, 1)), (32, None)])
def test_views_of_bytes_overlap_by_the_byte(offset, distance):
    kernel = kernel_of(
        f"""%c0 = arith.constant 0 : index
        %shift = arith.constant {offset} : index
        %u = memref.view %raw[%c0][] : memref<99xi8> to memref<8xf32>
        %v = memref.view %raw[%shift][] : memref<99xi8> to memref<8xi32>
        affine.for %i = 0 to 8 {{
          %x = affine.load %u[%i] : memref<8xf32>
          %y = arith.fptosi %x : f32 to i32
          affine.store %y, %v[%i] : memref<8xi32>
        }}""",
        "%raw: memref<99xi8>",
    )
    assert carried(kernel, "raw") == ({("flow", (distance,), True)} if distance else set())


def test_sizes_of_views_are_parameters_or_expressions():
    kernel = kernel_of(
        """%c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %N = memref.dim %A, %c1 : memref<4x?xf32>
        %v = memref.collapse_shape %A [[0, 1]] : memref<4x?xf32> into memref<?xf32>
        %all = memref.dim %v, %c0 : memref<?xf32>
        affine.for %i = 0 to %all { }""",
        "%A: memref<4x?xf32>",
    )
    assert (kernel.parameters, kernel.bind(N=5).loop("i").constant_trip_count) == (("N",), 20)


def test_rows_of_a_flat_buffer_are_independent():
    kernel = kernel_of(
        """%v = memref.expand_shape %A [[0, 1]] output_shape [%m, %n]
            : memref<?xf32> into memref<?x?xf32>
        affine.for %i = 0 to %m { affine.for %j = 1 to %n {
          %x = affine.load %v[%i, %j - 1] : memref<?x?xf32>
          affine.store %x, %A[%i * symbol(%n) + %j] : memref<?xf32>
        } }""",
        "%A: memref<?xf32>, %m: index, %n: index",
    )
    assert carried(kernel, "A") == {("flow", ((0, 0), (1, 1)), True)}
