"""From text to all dependences, distances and parallel flags, against plain islpy.

The peer reads nothing: its access maps are built before its clock starts. Each of our runs is the
first in a new process, so it finds no cache filled but by a chain of two nests.
"""

import gc
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import polyana as pa
from benchmarks.chain import chain_c, chain_mlir, chain_python
from benchmarks.dependences import access_maps, agree, ours, plain_islpy
from benchmarks.harness import Result, best_time

CHAINS = {"Python": chain_python, "C": chain_c, "MLIR": chain_mlir}
NESTS, ARRAYS = 1000, 250


def first_run(language, text):
    ours(pa.loads(CHAINS[language](2, 3), format=language.lower()))  # imports are not timed
    gc.collect()
    start = time.perf_counter()
    ours(pa.loads(text, format=language.lower()))
    return time.perf_counter() - start


def compare(language, varied):
    text = CHAINS[language](NESTS, ARRAYS, varied=varied)
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as processes:
        mine = min(processes.map(first_run, [language] * 3, [text] * 3))
    kernel = pa.loads(text, format=language.lower())
    maps = access_maps(kernel)
    theirs = best_time(lambda: plain_islpy(maps), 3)
    work = f"{language} text to dependences, {NESTS:,} nests{' that all differ' * varied}"
    return Result(work, "plain islpy, given its maps", mine, theirs, agree(kernel, maps))


def run():
    return [compare(language, varied) for varied in (False, True) for language in CHAINS]
