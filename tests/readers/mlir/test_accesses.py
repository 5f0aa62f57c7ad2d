"""Vectors, transfers, constant tables and allocations."""

import numpy as np
import pytest

from tests.support.mlir import carried, flags, kernel_of

A = "memref<64xf32>"


@pytest.mark.parametrize(("step", "distance"), [(4, None), (3, (3, 3)), (1, (1, 3))])
@pytest.mark.parametrize(
    "store",
    [
        f"affine.vector_store %x, %A[%i] : {A}, vector<4xf32>",
        f"vector.store %x, %A[%i] : {A}, vector<4xf32>",
        f"vector.transfer_write %x, %A[%i] {{in_bounds = [true]}} : vector<4xf32>, {A}",
    ],
)
def test_a_vector_covers_its_width(store, step, distance):
    kernel = kernel_of(
        f"""affine.for %i = 0 to 60 step {step} {{
          %y = affine.vector_load %B[%i] : {A}, vector<4xf32>
          %x = arith.addf %y, %y : vector<4xf32>
          {store}
        }}""",
        f"%A: {A}, %B: {A}",
    )
    assert carried(kernel, "A") == ({("output", (distance,), True)} if distance else set())
    assert flags(kernel) == [distance is None]


@pytest.mark.parametrize(("place", "dependent"), [("1, 1", True), ("0, 1", False), ("1, 2", False)])
def test_a_vector_in_a_reshaped_buffer_crosses_rows(place, dependent):
    kernel = kernel_of(
        f"""%v = memref.collapse_shape %A [[0, 1]] : memref<4x4xf32> into memref<16xf32>
        affine.vector_store %x, %v[2] : memref<16xf32>, vector<4xf32>
        %y = affine.load %A[{place}] : memref<4x4xf32>""",
        "%A: memref<4x4xf32>, %x: vector<4xf32>",
    )
    assert [d.exact for d in kernel.dependences()] == [True] * dependent


def test_a_transfer_follows_its_permutation_and_may_stop_short():
    kernel = kernel_of(
        """affine.for %i = 0 to 8 { affine.for %j = 0 to 8 {
          vector.transfer_write %x, %A[%i, %j] {permutation_map = affine_map<(i, j) -> (i)>}
              : vector<4xf32>, memref<8x8xf32>
        } }""",
        "%A: memref<8x8xf32>, %x: vector<4xf32>",
    )
    assert carried(kernel, "A") == {("output", ((1, 3), (0, 0)), False)}


def test_a_dma_lasts_until_its_wait():
    kernel = kernel_of(
        f"""%n = arith.constant 8 : index
        affine.dma_start %A[0], %B[0], %tag[0], %n : {A}, {A}, memref<1xi32>
        affine.dma_wait %tag[0], %n : memref<1xi32>
        %x = affine.load %B[3] : {A}
        affine.store %x, %A[3] : {A}
        affine.prefetch %A[3], read, locality<3>, data : {A}""",
        f"%A: {A}, %B: {A}, %tag: memref<1xi32>",
    )
    after_wait = {
        (d.array, d.kind, d.sink.line) for d in kernel.dependences() if d.source.line == 4
    }
    assert after_wait == {("B", "flow", 5), ("A", "anti", 6)}
    assert len(kernel.statements) == 4


TABLES = {
    "tensor": "%t = arith.constant dense<{}> : tensor<4xindex>\n"
    "%k = tensor.extract %t[%i] : tensor<4xindex>",
    "vector": "%t = arith.constant dense<{}> : vector<4xi8>\n"
    "%e = vector.extract %t[%i] : i8 from vector<4xi8>\n%k = arith.index_castui %e : i8 to index",
    "global": "%t = memref.get_global @table : memref<4xi32>\n"
    "%e = affine.load %t[%i] : memref<4xi32>\n%k = arith.index_cast %e : i32 to index",
}


def scatter(kind, entries, constant="constant"):
    return kernel_of(
        f"""affine.for %i = 0 to 4 {{
          {TABLES[kind].format(entries)}
          memref.store %i, %A[%k] : memref<4xindex>
        }}""",
        "%A: memref<4xindex>",
        f"memref.global {constant} @table : memref<4xi32> = dense<{entries}>\n",
    )


@pytest.mark.parametrize("kind", TABLES)
def test_a_scatter_through_a_table_is_exact(kind):
    permuting, cells = scatter(kind, [2, 0, 3, 1]), np.zeros(4, np.int64)
    permuting.run(A=cells)
    assert (flags(permuting), cells.tolist()) == ([True], [1, 3, 0, 2])
    repeating = scatter(kind, [2, 0, 3, 0])
    assert carried(repeating, "A") == {("output", ((2, 2),), True)}
    assert "A[0]" in str(repeating.loop("i").carried[0].witness())
    assert carried(scatter(kind, 1), "A") == {("output", ((1, 3),), True)}


def test_a_global_that_can_change_is_no_table():
    assert carried(scatter("global", [2, 0, 3, 1], ""), "A") == {("output", ((1, 3),), False)}


SCRATCH = """%u = llvm.mlir.undef : f32
  affine.store %u, %t[] : memref<f32>
  %x = affine.load %A[%i] : memref<64xf32>
  affine.store %x, %t[] : memref<f32>
  %y = affine.load %t[] : memref<f32>
  affine.store %y, %A[%i] : memref<64xf32>"""


@pytest.mark.parametrize("kind", ["alloc", "alloca"])
def test_a_buffer_allocated_in_a_loop_is_private(kind):
    loop, scalar = "affine.for %i = 0 to 64 {", f"%t = memref.{kind}() : memref<f32>"
    assert flags(kernel_of(f"{loop}\n{scalar}\n{SCRATCH} }}", f"%A: {A}")) == [True]
    assert flags(kernel_of(f"{scalar}\n{loop}\n{SCRATCH} }}", f"%A: {A}")) == [False]


def test_a_buffer_that_is_handed_to_the_next_iteration_is_not_private():
    kernel = kernel_of(
        f"""affine.for %t = 0 to 4 iter_args(%old = %A) -> {A} {{
          %new = memref.alloc() : {A}
          %x = affine.load %old[0] : {A}
          affine.store %x, %new[0] : {A}
          affine.yield %new : {A}
        }}""",
        f"%A: {A}",
    )
    found = {(d.source.line, d.sink.line, d.exact) for d in kernel.dependences() if d.depth}
    assert (5, 4, False) in found


def test_a_copy_only_reads_its_source():
    kernel = kernel_of(
        f"""affine.for %i = 0 to 4 {{
          %row = memref.subview %B[%i, 0][1, 64][1, 1]
              : memref<4x64xf32> to memref<64xf32, strided<[1], offset: ?>>
          memref.copy %A, %row : {A} to memref<64xf32, strided<[1], offset: ?>>
        }}""",
        f"%A: {A}, %B: memref<4x64xf32>",
    )
    assert flags(kernel) == [True]
    assert [(x.array, x.exact) for x in kernel.statements[0].writes] == [("B", False)]
