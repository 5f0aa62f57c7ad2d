import math


def gram_schmidt(Q, R):
    """Makes the columns of Q orthonormal, and fills R so that the old Q is the new Q times R."""
    m, n = Q.shape
    for j in range(n):
        for p in range(j):
            R[p, j] = 0.0
            for i in range(m):
                R[p, j] += Q[i, p] * Q[i, j]
            for i in range(m):
                Q[i, j] -= R[p, j] * Q[i, p]
        square = 0.0
        for i in range(m):
            square += Q[i, j] * Q[i, j]
        R[j, j] = math.sqrt(square)
        for i in range(m):
            Q[i, j] /= R[j, j]
