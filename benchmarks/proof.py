"""What the proof of generated loops adds to `apply`, on the automatic schedules of the examples."""

from unittest.mock import patch

import polyana as pa
from benchmarks.harness import ROOT, Result, best_time
from polyana.transform.codegen import scanning


def run() -> list[Result]:
    kernels = [pa.load(path) for path in sorted((ROOT / "examples").glob("*.*"))]
    schedules = [kernel.auto_schedule(tile=True) for kernel in kernels]

    def apply_all() -> list[pa.Kernel]:
        return [schedule.apply() for schedule in schedules]

    proved, ours = apply_all(), best_time(apply_all)
    with patch.object(scanning, "prove"):
        trusted, theirs = apply_all(), best_time(apply_all)
    work = f"`apply`, {len(schedules)} tiled examples"
    return [Result(work, "Ours, trusting isl", ours, theirs, proved == trusted)]
