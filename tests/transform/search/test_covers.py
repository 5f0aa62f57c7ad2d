import random

import pytest

import polyana as pa
from polyana.transform.search.covers import simple_cover
from tests.support.schedules import agrees, c_kernel


@pytest.mark.parametrize("seed", range(8))
def test_a_cover_holds_every_pair(seed):
    rng = random.Random(seed)

    def cell():
        mixed = f"{rng.choice([3, 7, -5])} * i + {rng.choice([2, 13])} * j"
        first = rng.choice([mixed, f"({mixed}) % 90", f"({mixed} + n) / 4"])
        return f"A[{first}][{rng.choice(['j', 'i + 1', '(i - j) % 2'])}]"

    inner = rng.choice(["int j = 0; j < i; j++", "int j = n; j > 0; j -= 2"])
    body = f"{{ {cell()} = 1; if (j > 2) {cell()} += 2; }}"
    kernel = c_kernel(f"for (int i = 0; i < n; i++) for ({inner}) {body}")
    both = [
        (pa.to_isl(d.relation), pa.to_isl(simple_cover(d._model))) for d in kernel.dependences()
    ]
    assert all(exact.is_subset(cover) for exact, cover in both)
    assert not all(cover.is_subset(exact) for exact, cover in both)


def test_the_strides_of_a_flattened_array_are_kept():
    loops = "for (int i = 1; i < 8; i++) for (int j = 0; j < 8; j++) for (int k = 0; k < 8; k++)"
    cell = "x[64 * i + 8 * j + k]"
    kernel = c_kernel(f"{loops} {cell} = 1; {loops} {cell} += 2;", "double x[512]")
    assert all(simple_cover(d._model) == d.relation for d in kernel.dependences())
    assert len(agrees(kernel.auto_schedule()).loops) == 3


def test_a_loop_with_no_part_in_irregular_subscripts_is_still_parallel():
    loops = "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++)"
    body = "A[(7 * i + 13 * j) % 90][k] = 1; A[(i + 31 * j) % 90][k] += i;"
    kernel = c_kernel(f"{loops} {{ {body} }}", "int n, double A[90][n]")
    assert agrees(kernel.auto_schedule(parallel=True)).loops[0].parallel
