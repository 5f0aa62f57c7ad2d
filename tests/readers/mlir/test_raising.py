"""Counters and loaded sizes in MLIR gain from the passes that C and Python use."""

import numpy as np

import polyana as pa

SOURCE = """func.func @f(%n: index, %A: memref<?xf64>, %S: memref<2xi32>) -> index {
 %c0 = arith.constant 0 : index
 %c1 = arith.constant 1 : index
 %c2 = arith.constant 2 : index
 %z = arith.constant 0.0 : f64
 %r = scf.for %i = %c0 to %n step %c1 iter_args(%k = %c0) -> index {
   memref.store %z, %A[%k] : memref<?xf64>
   %k2 = arith.addi %k, %c2 : index
   scf.yield %k2 : index
 }
 return %r : index
}
func.func @g(%A: memref<?xf64>, %S: memref<2xi32>) {
 %z = arith.constant 0.0 : f64
 %l = affine.load %S[0] : memref<2xi32>
 %n = arith.index_cast %l : i32 to index
 affine.for %i = 0 to %n {
   %v = affine.load %A[%i + symbol(%n)] : memref<?xf64>
   affine.store %v, %A[%i] : memref<?xf64>
 }
 return
}"""


def test_a_carried_counter_gets_its_closed_form():
    kernel, cells = pa.loads(SOURCE, function="f", format="mlir"), np.ones(6)
    assert kernel.loops[0].parallel
    assert [kernel.run(n, cells, np.zeros(2, np.int32)) for n in (-1, 2)] == [0, 4]
    assert cells.tolist() == [0, 1, 0, 1, 1, 1]


def test_a_size_that_is_loaded_before_the_loop_acts_as_a_parameter():
    kernel, cells = pa.loads(SOURCE, function="g", format="mlir"), np.arange(5.0)
    assert kernel.loops[0].parallel
    kernel.schedule().reverse("i").apply().run(cells, np.array([2, 0], np.int32))
    assert cells.tolist() == [2, 3, 2, 3, 4]
