def matrix_chain(n, size, cost):
    """cost[i, j] becomes the fewest multiplications that the product of matrices i to j takes.

    Matrix i is size[i] by size[i + 1], and cost starts as zeros. Chains of one length are
    independent of each other, so the loop over i is parallel.
    """
    for span in range(1, n):
        for i in range(n - span):
            j = i + span
            cost[i, j] = cost[i + 1, j] + size[i] * size[i + 1] * size[j + 1]
            for k in range(i + 1, j):
                cost[i, j] = min(
                    cost[i, j], cost[i, k] + cost[k + 1, j] + size[i] * size[k + 1] * size[j + 1]
                )
