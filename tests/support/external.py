"""What some tests need from outside the project. Without it they skip, and say why.

CI installs every tool, so there a skip is a failure, unless a checkout of other people's code is
what is missing. An environment variable names each checkout.
"""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
SHARED = Path(os.environ.get("POLYANA_SHARED") or ROOT.parent / "shared")
MLIR_TESTS = SHARED / "mlir-tests"
MLIR_OPT = shutil.which("mlir-opt-22")
MLIR_RUNNER = shutil.which("mlir-runner-22")
CHROMIUM = shutil.which(os.environ.get("CHROMIUM", "chromium"))

NO_CHECKOUT = "does not name a checkout of"


def checkout(variable, what, default=None):
    """The folder that an environment variable names, or None, and a mark for tests that read it."""
    folder = os.environ.get(variable) or default
    reason = f"{variable} {NO_CHECKOUT} {what}"
    return folder and Path(folder), pytest.mark.skipif(not folder, reason=reason)


POLYBENCH, needs_polybench = checkout("POLYBENCH", "PolyBench/C 4.2.1")
NPBENCH, needs_npbench = checkout("NPBENCH", "spcl/npbench")
TSVC, needs_tsvc = checkout("TSVC", "TSVC 2")
PLUTO, needs_pluto = checkout("PLUTO", "Pluto")
PLUTO_BUILD, needs_pluto_build = checkout("PLUTO_BUILD", "Pluto, built with Clan, Candl and CLooG")
_, needs_shared = checkout("POLYANA_SHARED", "the shared test inputs", SHARED.is_dir() and SHARED)
if not SHARED.is_dir():  # it holds the results that are expected of PolyBench
    needs_polybench = needs_shared

needs_mlir = pytest.mark.skipif(
    not (MLIR_OPT and MLIR_RUNNER), reason="mlir-opt-22 and mlir-runner-22 are not on PATH"
)
needs_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
