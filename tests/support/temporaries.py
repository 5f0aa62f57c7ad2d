"""Seeded random kernels that reuse temporaries, and random steps that move storage.

A kernel is `f(N, M, A, B, V)` over 64-bit integers, in C or in Python. Its locals are the scalar
t and the arrays T and U, which start with values, so that any read is defined.
"""

import random

import numpy as np

import polyana as pa
from tests.support.schedules import random_step

SIDE = 12
RANKS = {"A": 2, "B": 2, "V": 1, "t": 0, "T": 1, "U": 2}
SIZES = [(0, 3), (1, 1), (4, 0), (5, 7), (7, 4)]


def _body(rng):
    """Loops are (index, start, stop, body), tests (ref, body), statements (target, sign, reads)."""
    indices = iter("ijklpqrxyzabcdefgh")

    def ref(array, around):
        chosen = (
            [*around, "0", "1"][: RANKS[array]]
            if rng.random() < 0.3
            else ([*"00", *around])[2 + len(around) - RANKS[array] :]
        )
        if rng.random() < 0.15:
            chosen.reverse()
        return array, [f"{x} + {rng.choice([1, 1, 1, 1, 0, 2])}" for x in chosen]

    def loop(around, inside):
        index = next(indices)
        start = rng.choice(["0", "0", "0", "1", *around[-1:]])
        return index, start, rng.choice("NNM"), inside([*around, index])

    def reads(around):
        return [ref(rng.choice("AABV"), around) for _ in range(rng.randint(1, 2))]

    def guarded(statements, around):
        return [(ref("A", around), statements)] if rng.random() < 0.12 else statements

    def pattern(around):
        name, kind = rng.choice("ttTTUV"), rng.random()
        cell, out = ref(name, around), ref(rng.choice("BBBA"), around)
        if kind < 0.3:
            return guarded([(cell, "=", reads(around)), (out, "=", [cell, *reads(around)])], around)
        if kind < 0.6:
            total = loop(around, lambda inner: guarded([(cell, "+=", reads(inner))], inner))
            return [(cell, "=", reads(around)), total, (out, "=", [cell])][rng.random() < 0.2 :]
        name = rng.choice("TTUUV")
        return [
            loop(around, lambda inner: [(ref(name, inner), "=", reads(inner))]),
            loop(
                around,
                lambda inner: [
                    (ref("B", inner), "+=", [ref(name, inner)] * 1 + [ref(name, inner)])
                ],
            ),
        ]

    def nest():
        return loop([], pattern if rng.random() < 0.5 else lambda outer: [loop(outer, pattern)])

    return [nest() for _ in range(rng.choice([1, 1, 2]))]


def _lines(body, in_c):
    def cell(ref):
        name, subscripts = ref
        return name + (f"[{('][' if in_c else ', ').join(subscripts)}]" if subscripts else "")

    for node in body:
        if len(node) == 3:
            total = " + ".join(f"{n} * {cell(x)}" for n, x in enumerate(node[2], 2))
            yield f"{cell(node[0])} {node[1]} ({total} + 1) % 101" + ";" * in_c
            continue
        if len(node) == 2:
            test = f"{cell(node[0])} % 2 == 0"
            yield f"if ({test}) {{" if in_c else f"if {test}:"
        else:
            i, start, stop, _ = node
            yield (
                f"for (int {i} = {start}; {i} < {stop}; {i}++) {{"
                if in_c
                else f"for {i} in range({start}, {stop}):"
            )
        yield from ("    " + line for line in _lines(node[-1], in_c))
        yield from ["}"] * in_c


def random_kernel(seed):
    """The same kernel as C and as Python."""
    body, n = _body(random.Random(seed)), SIDE
    c = [
        f"void f(int N, int M, long A[{n}][{n}], long B[{n}][{n}], long V[{n}]) {{",
        f"long t = 1, T[{n}], U[{n}][{n}];",
        f"for (int u = 0; u < {n}; u++) {{ T[u] = 0; for (int v = 0; v < {n}; v++) U[u][v] = 0; }}",
        *_lines(body, True),
        "}",
    ]
    python = ["t = 1", f"T = np.zeros({n}, np.int64)", f"U = np.zeros(({n}, {n}), np.int64)"]
    python = ["    " + line for line in (*python, *_lines(body, False))]
    return {
        "c": "\n".join(c),
        "python": "\n".join(["import numpy as np", "def f(N, M, A, B, V):", *python]),
    }


def storage_step(schedule, rng):
    """The schedule after a step that moves storage, or as it is if none that was drawn fits."""
    arrays = [x.array for s in schedule.kernel.statements for x in (*s.reads, *s.writes, *s.writes)]
    ranks = {x.name: len(x.shape) for x in schedule.kernel.program.arrays}

    def loop():
        return rng.choice(schedule.loops)

    def pack(array):
        order = rng.sample(range(ranks[array]), ranks[array])
        panels = {x: rng.randint(1, 3) for x in order if rng.random() < 0.3}
        return schedule.pack(array, loop(), order, panels or None)

    draw = rng.choice(
        [
            lambda x: schedule.privatize(x, rng.choice([None, loop(), loop()])),
            lambda x: schedule.expand(x, [loop() for _ in range(rng.randint(1, 2))]),
            schedule.contract,
            schedule.reassociate,
            pack,
        ]
    )
    for _ in range(8 if schedule.loops else 0):
        try:
            return draw(rng.choice(arrays))
        except (pa.InvalidArgumentError, pa.UnsupportedError):
            pass
    return schedule


def legal_chain(kernel, rng, tries=10):
    """Old and new steps in any order. One that is illegal gets another step to become legal."""
    legal = schedule = kernel.schedule()
    for _ in range(tries):
        pending = schedule is not legal
        schedule = (storage_step if rng.random() < 0.6 else random_step)(schedule, rng)
        if verdict := schedule.check():
            legal = schedule
        else:
            assert verdict.witness or "singular" in verdict.reason, schedule
            if verdict.remedy:
                legal = schedule = schedule.replay(verdict.remedy)
            elif pending or rng.random() < 0.7:
                schedule = legal
    return legal


def outcomes(function):
    """What a function leaves in its arrays, at each of the sizes."""
    found = []
    for sizes in SIZES:
        rng = np.random.default_rng(sizes)
        arrays = [rng.integers(0, 100, (SIDE,) * RANKS[name]) for name in "ABV"]
        function(*sizes, *arrays)
        found.append([array.tolist() for array in arrays])
    return found


def by_cpython(text):
    namespace = {}
    exec(text, namespace)
    return namespace["f"]
