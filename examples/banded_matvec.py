def banded_matvec(width, A, x, y):
    """y = A x, where A is zero further than `width` from its diagonal."""
    n = len(x)
    for i in range(n):
        y[i] = 0.0
        for j in range(max(0, i - width), min(n, i + width + 1)):
            y[i] += A[i, j] * x[j]
