"""A cache in ten lines, and the lines that CPython touches when it runs a kernel's source."""

from collections import OrderedDict, defaultdict

# No statement repeats a reference, so each load that CPython makes is one access.
SOURCES = {
    "product": """
def f(N, A, B, C):
    for i in range(N):
        for j in range(N):
            C[i, j] = 0
            for k in range(N):
                C[i, j] += A[i, k] * B[k, j]
""",
    "strides": """
def f(N, A, B, C):
    for t in range(3):
        for i in range(N - 2, 0, -1):
            for j in range(1 + (i + t) % 2, N - 1, 2):
                A[i, j] = A[i - 1, j] + A[i, j + 1] + B[j // 3, i]
        for i in range(0, N, 5):
            for j in range(i + 1):
                C[j, i] = B[i, (3 * j) % 7]
""",
    "choice": """
def f(N, A, B, C):
    for i in range(N):
        for j in range(N):
            if j % 8 < 3 or i == j:
                C[i, j] = A[j, i] if i < j else B[i, max(j - 2, 0)]
            else:
                B[N - 1 - i, j] = A[i, i]
""",
}


def lru_misses(lines, capacity, ways=None):
    ways = ways or capacity
    sets, missed = defaultdict(OrderedDict), []
    for line in lines:
        held = sets[line % (capacity // ways)]
        if held.pop(line, None) is None:
            missed.append(line)
        held[line] = True
        if len(held) > ways:
            held.popitem(last=False)
    return missed


def traced(source, n, line_bytes):
    """For three arrays of n by n doubles, one after another, each from the start of a line."""
    lines, per_line, namespace = [], line_bytes // 8, {}

    class Spy:
        def __init__(self, number):
            self.base = number * -(-n * n // per_line)

        def __getitem__(self, cell):
            lines.append(self.base + (cell[0] * n + cell[1]) // per_line)
            return 0.0

        def __setitem__(self, cell, _):
            self[cell]

    exec(source, namespace)
    namespace["f"](n, *map(Spy, range(3)))
    return lines
