"""All memory-based dependences, with distance ranges and parallel flags, against plain islpy.

We start from a loaded kernel on which nothing has been asked. The peer starts further on: its
access maps are built before its clock starts. Both clocks count CPU time.
"""

import gc
import pickle
import sys
import time
from collections import Counter, defaultdict

import islpy as isl

import polyana as pa
from benchmarks.chain import chain_python
from benchmarks.harness import Result, best_time
from tests.support.polybench import CHECKOUT, ENTRIES, load_polybench

IN, OUT, SET = isl.dim_type.in_, isl.dim_type.out, isl.dim_type.set


def ours(kernel):
    dependences = kernel.dependences()
    return dependences, [d.distance for d in dependences], [loop.parallel for loop in kernel.loops]


def access_maps(kernel):
    """Per array: (statement number, loops with their signs, whether it writes, map)."""
    maps = defaultdict(list)
    for number, statement in enumerate(kernel.statements):
        loops = [(loop.name, loop._model.node.step > 0) for loop in statement.loops]
        for access in statement.reads + statement.writes:
            cells = pa.to_isl(access.relation).reset_tuple_id(IN).coalesce()
            maps[access.array].append((number, loops, access.is_write, cells))
    return maps


def plain_islpy(maps):
    found, serial = [], set()
    for accesses in maps.values():
        for a, a_loops, a_writes, a_map in accesses:
            for b, b_loops, b_writes, b_map in accesses:
                if not (a_writes or b_writes):
                    continue
                loops = [x for x, y in zip(a_loops, b_loops) if x == y]
                if not loops and a >= b:
                    continue
                pairs = a_map.apply_range(b_map.reverse())
                for level, (name, upward) in enumerate(loops):
                    carried = (pairs.order_lt if upward else pairs.order_gt)(IN, level, OUT, level)
                    if not carried.is_empty():
                        found.append((a, b, level + 1, distances(carried, len(loops))))
                        serial.add(name)
                    pairs = pairs.equate(IN, level, OUT, level)
                if a < b and not pairs.is_empty():
                    found.append((a, b, None, ((0, 0),) * len(loops)))
    return found, serial


def distances(pairs, common):
    for side in (IN, OUT):
        pairs = pairs.project_out(side, common, pairs.dim(side) - common)
    deltas = pairs.deltas()
    ends = [(deltas.dim_min_val(i), deltas.dim_max_val(i)) for i in range(common)]
    return tuple(tuple(x.to_python() if x.is_int() else None for x in pair) for pair in ends)


def agree(kernel, maps):
    found, serial = plain_islpy(maps)
    numbers = {statement.name: n for n, statement in enumerate(kernel.statements)}
    mine = [
        (numbers[d.source.statement], numbers[d.sink.statement], d.depth, d.distance)
        for d in kernel.dependences()
    ]
    flags = all(loop.parallel == (loop.name not in serial) for loop in kernel.loops)
    return flags and Counter(mine) == Counter(found)


def first_call(kernels):
    fresh = pickle.loads(pickle.dumps(kernels))  # a pickle holds no result
    gc.collect()  # the last run's garbage is not this run's work
    start = time.process_time()
    for kernel in fresh:
        ours(kernel)
    return time.process_time() - start


def compare(work, kernels):
    mine = min(first_call(kernels) for _ in range(5))
    maps = [access_maps(kernel) for kernel in kernels]
    theirs = best_time(lambda: [plain_islpy(x) for x in maps], 5, time.process_time)
    return Result(work, "plain islpy", mine, theirs, all(map(agree, kernels, maps)))


def run():
    results = []
    if (CHECKOUT / "utilities").is_dir():
        kernels = [load_polybench(name) for name in ENTRIES]
        results.append(compare("Dependences of the 30 PolyBench kernels", kernels))
    else:
        print("PolyBench is left out: set POLYBENCH to a checkout", file=sys.stderr)
    for varied in (False, True):
        chain = pa.loads(chain_python(1000, 250, varied=varied), format="python")
        work = f"Dependences of 1,000 nests{' that all differ,' * varied} over 250 arrays"
        results.append(compare(work, [chain]))
    return results
