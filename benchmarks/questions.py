"""Questions that need less than all dependences: parallel flags, one verdict, one schedule.

Their kernels are those on which the distances cost most, so one row has all dependences to compare.
We start from a kernel on which nothing has been asked. Plain islpy has its access maps built
beforehand, and stops at its first answer too.
"""

import pickle
import time
import tracemalloc
from functools import partial
from unittest.mock import patch

import polyana as pa
from benchmarks.dependences import IN, OUT, access_maps, compare
from benchmarks.harness import ROOT, Result, best_time
from polyana.analysis.dependences import DependenceModel
from polyana.transform.search import scheduler

MODULO = """
def modulo(n, m, A, x):
    for i in range(1, 12):
        for j in range(m):
            for k in range(i, m):
                A[k, k] = x[(i - j + 7 * k) % 90] + 1
                x[13 * i + j + 7 * k] += A[(i + 31 * k + 3) % 90, (i + 3 * j + n) % 90]
"""


def copy_of(kernel):
    return pickle.loads(pickle.dumps(kernel))  # a pickle holds no result


def first_call(ask, kernel, repeats=5):
    fresh = [copy_of(kernel) for _ in range(repeats)]
    return best_time(lambda: ask(fresh.pop()), repeats, time.process_time)


def peak_megabytes(ask, kernel):
    fresh = copy_of(kernel)
    tracemalloc.start()
    ask(fresh)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 2**20


def flags(kernel):
    return [loop.parallel for loop in kernel.loops]


def flags_with_islpy(names, maps):
    def carries(name):
        for accesses in maps.values():
            inside = [x for x in accesses if name in dict(x[1])]
            for _, loops, _, written in (x for x in inside if x[2]):
                depth = list(dict(loops)).index(name)
                for *_, touched in inside:
                    pairs = written.apply_range(touched.reverse())
                    for level in range(depth):
                        pairs = pairs.equate(IN, level, OUT, level)
                    for order in (pairs.order_lt, pairs.order_gt):
                        if not order(IN, depth, OUT, depth).is_empty():
                            return True
        return False

    return [not carries(name) for name in names]


def peer_of_flags(kernel):
    return partial(flags_with_islpy, [loop.name for loop in kernel.loops], access_maps(kernel))


def long_loop():
    def kernel_of(count):
        body = " ".join(f"A[i + {k}] += B[i];" for k in range(count))
        loop = f"for (int i = 0; i < n; i++) {{ {body} }}"
        return pa.loads(f"void f(int n, double *A, double *B) {{ {loop} }}", format="c")

    kernels = kernel_of(1000), kernel_of(100)
    same = all(flags(kernel) == peer_of_flags(kernel)() for kernel in kernels)
    work, peer = "`loop.parallel`, one loop of 1,000 statements", "Ours, on 100"
    return [
        Result(work, peer, *(first_call(flags, x, 15) for x in kernels), same),
        Result(f"{work}: peak", peer, *(peak_megabytes(flags, x) for x in kernels), same, "MB"),
    ]


def tiled_twice():
    schedule = pa.load(ROOT / "examples" / "jacobi_2d.c").auto_schedule()
    band = schedule.loops
    kernel = schedule.tile(dict.fromkeys(band, 64)).tile(dict.fromkeys(band, 8)).apply()
    peer = peer_of_flags(kernel)
    times = first_call(flags, kernel), best_time(peer, 3, time.process_time)
    work = "Parallel flags of jacobi-2d, in two levels of time tiles"
    return [
        Result(work, "plain islpy", *times, flags(kernel) == peer()),
        compare("Dependences of the same kernel", [kernel]),
    ]


def transformed_again():
    """Both results must compute what the original does, and need a witness no larger."""

    def tiled(kernel):
        skewed = kernel.schedule().skew("i", by="t").skew("j", by="i").skew("j", by="t")
        return skewed.tile({"t": 4, "i": 4, "j": 8}).unroll("j", 4).apply()

    def interchanged(kernel):
        return kernel.schedule().interchange("i_tile", "j_tile").apply()

    def witness(kernel):
        return kernel.schedule().parallelize("t").check().witness

    original = pa.load(ROOT / "examples" / "gauss_seidel.c")
    once = tiled(original)
    times = first_call(interchanged, once, 3), first_call(tiled, original, 3)
    same = all(pa.verify(original, x, steps=6, n=19) for x in (once, interchanged(once)))
    work = "`interchange` and `apply`, on a tiled and unrolled Gauss-Seidel"
    peer, refusal = "Ours, tiling and unrolling it", first_call(witness, once, 3)
    is_smallest = witness(once).parameters == witness(original).parameters
    return [
        Result(work, peer, *times, same),
        Result("The witness of an illegal step on it", peer, refusal, times[1], is_smallest),
    ]


def modulo():
    """By the wall clock, since isl's long work runs in another process."""
    kernel, found = pa.loads(MODULO, format="python"), []

    def schedule():
        found.append(copy_of(kernel).auto_schedule())

    ours = best_time(schedule, 3)
    with patch.object(scheduler, "simple_cover", DependenceModel.relation):
        theirs = best_time(schedule, 1)
    same = all(pa.verify(kernel, x.apply(), n=9, m=7) for x in (found[0], found[-1]))
    work = "`auto_schedule`, two statements with `% 90` in subscripts"
    return Result(work, "Ours, giving isl the exact dependences", ours, theirs, same)


def run():
    return [*long_loop(), *tiled_twice(), *transformed_again(), modulo()]
