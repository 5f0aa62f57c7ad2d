// The reordering that starts a radix-2 FFT, for each signal of a batch.
// The table is a permutation, so both loops are parallel. Repeat an entry and %k is not.
memref.global "private" constant @reversed : memref<8xindex> = dense<[0, 4, 2, 6, 1, 5, 3, 7]>

func.func @bit_reversal(%signals: memref<?x8xf64>, %reordered: memref<?x8xf64>) {
  %c0 = arith.constant 0 : index
  %batch = memref.dim %signals, %c0 : memref<?x8xf64>
  %reversed = memref.get_global @reversed : memref<8xindex>
  affine.for %b = 0 to %batch {
    affine.for %k = 0 to 8 {
      %sample = affine.load %signals[%b, %k] : memref<?x8xf64>
      %place = affine.load %reversed[%k] : memref<8xindex>
      memref.store %sample, %reordered[%b, %place] : memref<?x8xf64>
    }
  }
  return
}
