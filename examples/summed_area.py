def summed_area(A):
    """A[i, j] becomes the sum of A[:i + 1, :j + 1]: prefix sums along rows, then down columns."""
    n, m = A.shape
    for i in range(n):
        for j in range(1, m):
            A[i, j] += A[i, j - 1]
    for i in range(1, n):
        for j in range(m):
            A[i, j] += A[i - 1, j]
