import pytest

import polyana as pa
from tests.support.external import EXAMPLES, needs_polybench
from tests.support.polybench import ENTRIES, load_polybench
from tests.support.schedules import agrees, c_kernel, example


def nest_of(kernel, statement):
    return [loop.name for loop in kernel.statement(statement).loops]


def test_matmul_is_tiled_with_the_contiguous_loop_innermost():
    schedule = example("matmul.c").auto_schedule(tile=4, parallel=True)
    result = agrees(schedule)
    assert nest_of(result, "S1") == ["i_tile", "j_tile", "k_tile", "i", "k", "j"]
    assert repr(schedule.steps[-1]) == "parallelize('i_tile')"
    assert schedule.kernel.schedule(schedule.to_json()) == schedule


def test_a_stencil_gets_time_tiles_in_a_wavefront():
    schedule = example("jacobi_2d.c").auto_schedule(tile=3, parallel=True)
    assert repr(schedule.steps[-1]) == "wavefront(['t_tile', 'i.0_tile'])"
    assert agrees(schedule, 6).loop("i.0_tile").parallel


def test_without_options_there_are_no_tiles_or_marks():
    assert [step.name for step in example("lu.c").auto_schedule().steps] == ["reschedule"]


@pytest.mark.parametrize("tile", [0, -1, 2.5, "8"])
def test_bad_tile_sizes(tile):
    with pytest.raises(pa.InvalidArgumentError):
        example("lu.c").auto_schedule(tile)


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("*.[cp]*")))
def test_every_example(name):
    agrees(example(name).auto_schedule(tile=3), 5)


@needs_polybench
@pytest.mark.parametrize("name", ENTRIES)
def test_polybench_at_sizes_that_the_tiles_do_not_divide(name):
    agrees(load_polybench(name).auto_schedule(tile=3, parallel=True), 7, tsteps=4, tmax=4)


def test_long_strides_are_hidden_from_the_scheduler_but_not_from_the_judge():
    kernel = c_kernel(
        """
    for (int i = 0; i < n; i++) for (int j = 0; j < i; j++) for (int k = j; k < n; k++) {
      x[(2 * i - j + 3 * k) % 90] += A[i][j];
      A[k][i] = x[(i + 3 * j + 2 * k) % 90];
    }""",
        "int n, double A[n][n], double x[90]",
    )
    agrees(kernel.auto_schedule(tile=2))


def is_tiled(schedule):
    return any(step.name == "tile" for step in schedule.steps)


@pytest.mark.parametrize("name", ["max_pool.py", "summed_area.py", "banded_matvec.py"])
def test_a_stream_is_walked_in_memory_order_and_tiled_only_on_request(name):
    kernel = example(name)
    schedule = kernel.auto_schedule(tile=True)
    assert not is_tiled(schedule) and is_tiled(kernel.auto_schedule(tile=8))
    assert agrees(schedule)
    innermost = kernel.loop(schedule.loops[-1])
    assert not any(any(stride.subscripts[:-1]) for stride in innermost.strides)


@pytest.mark.parametrize("name", ["matmul.c", "jacobi_2d.c", "transpose.c", "convolution.c"])
def test_reuse_or_scattered_cells_get_tiles(name):
    assert is_tiled(example(name).auto_schedule(tile=True))


def test_a_stream_is_tiled_for_a_wavefront():
    schedule = example("edit_distance.c").auto_schedule(tile=True, parallel=True)
    assert is_tiled(schedule) and schedule.steps[-1].name == "wavefront"


def test_a_pivot_that_the_first_iteration_writes():
    text = (
        "def f(n, A, B):\n for i in range(4):\n  for j in range(n):\n   B[j] = B[0] * 3 + A[i, j]"
    )
    kernel = pa.loads(text, "python")
    assert pa.verify(kernel, kernel.auto_schedule(tile=True).apply(), n=7)
