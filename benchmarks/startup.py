"""Whole processes: importing polyana, and the command on 100 nests of MLIR."""

import compileall
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.chain import chain_mlir
from benchmarks.harness import ROOT, Result, best_time

_REMARK = re.compile(r"remark: dependence from (\d+) to (\d+) at depth (\d+) = (?!false)")


def call(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True)


def time_of(*command, repeats=5):
    """Output is discarded: through a pipe, mlir-opt's many small writes would slow it down."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return best_time(lambda: subprocess.run(command, check=True, **quiet), repeats)


def imports():
    ours, theirs = (
        time_of(sys.executable, "-c", f"import {modules}", repeats=15)
        for modules in ("polyana", "islpy, numpy")
    )
    return Result("`import polyana`", "`import islpy, numpy`", ours, theirs, True)


def command():
    text = chain_mlir(100, 25)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "chain.mlir"
        path.write_text(text)
        ours = (sys.executable, "-m", "polyana", "analyze", "--json", path)
        peer = ("mlir-opt-22", "--test-memref-dependence-check", path)
        peer += ("--mlir-print-op-on-diagnostic=false",)
        same = our_pairs(call(*ours).stdout) == peer_pairs(call(*peer).stderr, text)
        times = time_of(*ours), time_of(*peer)
    return Result("`polyana analyze --json`, 100 nests", "`mlir-opt-22`", *times, same)


def our_pairs(output):
    """Source line, sink line and depth. MLIR's test pass leaves out the SSA values."""
    return {
        (d["source"]["line"], d["sink"]["line"], d["depth"] or len(d["distance"]) + 1)
        for d in json.loads(output)["kernels"][0]["dependences"]
        if d["source"]["array"].startswith("A")
    }


def peer_pairs(remarks, text):
    lines = [n for n, x in enumerate(text.splitlines(), 1) if re.search(r"\.(load|store) ", x)]
    return {(lines[int(a)], lines[int(b)], int(depth)) for a, b, depth in _REMARK.findall(remarks)}


def run():
    compileall.compile_dir(ROOT / "polyana", quiet=1)  # as an install does, and the peers' did
    return [imports(), command()]
