def common_subsequence(a, b, L):
    """L[i, j] becomes the length of the longest subsequence common to a[:i] and b[:j].

    L starts as zeros. Which branch runs depends on the data, so the dependences are inexact.
    """
    n, m = len(a), len(b)
    for i in range(1, n + 1):
        for j in range(1, m + 1):
            if a[i - 1] == b[j - 1]:
                L[i, j] = L[i - 1, j - 1] + 1
            else:
                L[i, j] = max(L[i - 1, j], L[i, j - 1])
