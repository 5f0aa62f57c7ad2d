"""Judges many random kernels: `python -m tests.random_programs.long_run COUNT [FIRST_SEED]`."""

import faulthandler
import gc
import multiprocessing
import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress

from tests.random_programs.judge import REFUSALS, Case, judge

BATCH = 200
RUNNING = multiprocessing.Value("q", lock=False)  # the seed whose code a worker is running


def guarded(seeds):
    def before_running(seed):
        RUNNING.value = seed
        faulthandler.dump_traceback_later(20, exit=True)

    faulthandler.dump_traceback_later(60 + 4 * len(seeds), exit=True)
    gc.disable()  # the process is short-lived
    return judge(seeds, before_running)


def judged_apart(seeds):
    """In a process of its own. If that fails before any code runs, halving finds the cause."""
    RUNNING.value = -1
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            return pool.submit(guarded, seeds).result()
    except (BrokenProcessPool, AssertionError) as error:
        if len(seeds) == 1:
            return [f"seed {seeds[0]} does not compile, crashes or hangs: {error}"], Counter()
    half, culprit = len(seeds) // 2, RUNNING.value
    parts = [[culprit], [x for x in seeds if x != culprit]]
    first, second = parts if culprit >= 0 else (seeds[:half], seeds[half:])
    (faults, tally), (more, rest) = judged_apart(first), judged_apart(second)
    return faults + more, tally + rest


def main(count, first=0):
    seeds, total = range(first, first + count), Counter()
    for seed in range(20):  # so that each process finds every module loaded
        with suppress(*REFUSALS):
            Case(seed).transform()
    for start in range(0, count, BATCH):
        faults, tally = judged_apart(seeds[start : start + BATCH])
        total += tally + Counter(faults=len(faults))
        print(*faults, f"{seeds[start]}: {total['faults']} faults so far", sep="\n", flush=True)
    print(*(f"{number:8} {what}" for what, number in total.most_common()), sep="\n")
    print(f"{sum(os.times()[:4]):.0f} s of CPU")
    return total["faults"] > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
