"""Sparse kernels on a matrix with a million entries, beside SciPy. Our times include all checks."""

import numpy as np
import scipy.sparse as sp

from benchmarks.harness import Result, best_time
from polyana import sparse

SIZE, ENTRIES, RANK = 50_000, 1_000_000, 32


def random_matrix(seed):
    return sp.random_array((SIZE, SIZE), density=ENTRIES / SIZE**2, format="csr", rng=seed)


def sddmm_with_numpy(S, U, V, block):
    """Gathers the rows that each entry needs, `block` entries at a time to stay in the cache."""
    rows = np.repeat(np.arange(S.shape[0]), np.diff(S.indptr))
    columns, products = np.ascontiguousarray(V.T), np.empty(S.nnz)
    for start in range(0, S.nnz, block):
        part = slice(start, start + block)
        pair = U.take(rows[part], axis=0), columns.take(S.indices[part], axis=0)
        np.einsum("nk,nk->n", *pair, out=products[part])
    return sp.csr_array((products * S.data, S.indices, S.indptr), shape=S.shape)


def compared(work, peer, ours, *theirs, repeats=3):
    """Against the quickest of `theirs`. All take turns, so a slow spell of the machine hits all."""
    same = all(abs(ours() - way()).max() < 1e-9 for way in theirs)
    rounds = [[best_time(way, repeats) for way in (ours, *theirs)] for _ in range(5)]
    our_best, *their_bests = np.min(rounds, axis=0).tolist()
    return Result(work, peer, our_best, min(their_bests), bool(same))


def run():
    A, B, rng = random_matrix(0), random_matrix(1), np.random.default_rng(2)
    x, U, V = rng.random(SIZE), rng.random((SIZE, RANK)), rng.random((RANK, SIZE))
    spmv = sparse.compile("y[i] += A[i, j] * x[j]", {"A": "csr"})
    add = sparse.compile("C[i, j] = A[i, j] + B[i, j]", dict.fromkeys("ABC", "csr"))
    sddmm = sparse.compile("C[i, j] += S[i, j] * U[i, k] * V[k, j]", dict.fromkeys("SC", "csr"))
    by_blocks = [lambda n=n: sddmm_with_numpy(A, U, V, n) for n in (256, 1024, 4096, ENTRIES)]
    return [
        compared("CSR SpMV", "scipy", lambda: spmv(A=A, x=x), lambda: A @ x, repeats=50),
        compared("CSR + CSR", "scipy", lambda: add(A=A, B=B), lambda: A + B),
        compared(
            f"SDDMM of rank {RANK}",
            "NumPy take and einsum, best block size",
            lambda: sddmm(S=A, U=U, V=V),
            *by_blocks,
        ),
    ]
