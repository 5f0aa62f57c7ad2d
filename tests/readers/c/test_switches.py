"""A `switch` leads where gcc's does, however its cases fall into one another."""

import random

import numpy as np

import polyana as pa
from tests.support.external import needs_compiler
from tests.support.native import build, call

SELECTORS = ["i", "i - 3", "m", "B[i]", "(unsigned)(i - 2)", "(unsigned char)(i - 2)", "i % 5 - m"]
LABELS = ["case -1", "case 0", "case 1", "case 2", "case 3 ... 5", "case 6", "case 9", "default"]


def random_switch(seed):
    rng, lines = random.Random(seed), []
    for number, label in enumerate(rng.sample(LABELS, rng.randint(1, 6)), 1):
        mark = f"A[i] = 7 * A[i] + {number};"
        arms = ["", "", mark, mark, f"{mark} break;", f"{{ {mark} break; }}", f"{mark} continue;"]
        arms += [f"if (i > m) break; {mark}", f"*p++ += {number};", "p = A + 40;"]
        lines.append(f"{label}: {rng.choice(arms)}")
    switch = f"switch ({rng.choice(SELECTORS)}) {{ {' '.join(lines)} ; }}"
    loop = f"for (int i = 0; i < 12; i++) {{ long *p = A + 20; {switch} *p += i; }}"
    return f"void f{seed}(long m, long *A, long *B) {{ {loop} }}\n"


@needs_compiler
def test_random_switches_run_as_the_compiled_ones_do(tmp_path):
    texts = [random_switch(seed) for seed in range(40)]
    library, table = build("".join(texts), tmp_path), np.arange(-2, 10)
    for seed, text in enumerate(texts):
        kernel = pa.loads(text, format="c")
        for m in (-1, 1, 4, 9):
            ours, theirs = np.ones(48, int), np.ones(48, int)
            kernel.run(m, ours, table)
            call(library[f"f{seed}"], m, theirs, table)
            assert ours.tolist() == theirs.tolist(), f"{text}with m = {m}"


def test_the_guard_on_a_case_does_not_name_all_the_others():
    def longest_line(count):
        cases = "".join(f"case {k}: A[i] += 1; {'break;' * (k % 4 == 3)}" for k in range(count))
        text = f"void f(int n, long *A) {{ for (int i = 0; i < n; i++) switch (i) {{ {cases} }} }}"
        lines = repr(pa.loads(text, format="c").program).splitlines()
        return max(len(line.strip()) for line in lines)

    assert longest_line(64) == longest_line(32)
