"""`crosscheck` of systems of three variables, against release 0.1.0 from this checkout's history.

The answers are the same if both find no disagreement, and we still make each of its comparisons.
"""

import json
import subprocess
import sys
import tempfile

from benchmarks.harness import ROOT, Result

RELEASE = "fec7dbd"
SYSTEMS = [
    "(i, j)[N] : (0 <= j < i < N)",
    "(i, j, k) : (0 <= i < 10, 0 <= j <= i, j <= k < 8)",
    "(i, j)[N] : (0 <= i < N, 0 <= j < N, i + 2 * j <= N + 3)",
    "(i, j, k) : (0 <= i, 0 <= j, 0 <= k, 2 * i + 3 * j + k <= 12, i - j <= 2)",
]

MEASURE = """
import json, sys, timeit
import polyana as pa
from sympy.core.cache import clear_cache

systems = [pa.FlatAffineConstraints.parse(text) for text in sys.argv[1:]]
reports = [pa.crosscheck(system) for system in systems]
made = [
    f"{number} {c.answer} {c.judge}"
    for number, report in enumerate(reports)
    for c in report.comparisons
    if c.status == "agree"
]
timers = [timeit.Timer(lambda x=x: pa.crosscheck(x), clear_cache) for x in systems]
times = [min(timer.repeat(repeat=9, number=1)) for timer in timers]
json.dump({"time": sum(times) / len(times), "agree": all(reports), "made": made}, sys.stdout)
"""


def measure(folder) -> dict:
    """`python -c` imports the polyana of the folder that it runs in."""
    command = [sys.executable, "-c", MEASURE, *SYSTEMS]
    return json.loads(subprocess.check_output(command, cwd=folder))


def run() -> list[Result]:
    with tempfile.TemporaryDirectory() as folder:
        files = subprocess.check_output(["git", "archive", RELEASE, "polyana"], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=files, cwd=folder, check=True)
        ours, theirs = measure(ROOT), measure(folder)
    same = ours["agree"] and theirs["agree"] and set(theirs["made"]) <= set(ours["made"])
    counts = f"{len(ours['made'])} comparisons in all, to the peer's {len(theirs['made'])}"
    work = f"`crosscheck` of a system of three variables, mean of {len(SYSTEMS)} ({counts})"
    return [Result(work, "polyana 0.1.0", ours["time"], theirs["time"], same)]
