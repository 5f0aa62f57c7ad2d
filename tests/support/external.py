"""What some tests need from outside the project. Without it they skip, and say why."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
SHARED = Path(os.environ.get("POLYANA_SHARED") or ROOT.parent / "shared")
MLIR_TESTS = SHARED / "mlir-tests"
POLYBENCH = Path(os.environ["POLYBENCH"]) if os.environ.get("POLYBENCH") else None
MLIR_OPT = shutil.which("mlir-opt-22")
MLIR_RUNNER = shutil.which("mlir-runner-22")
CHROMIUM = shutil.which(os.environ.get("CHROMIUM", "chromium"))

NO_POLYBENCH = "POLYBENCH does not name a checkout of PolyBench/C 4.2.1"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is not there")
needs_polybench = pytest.mark.skipif(not (POLYBENCH and SHARED.is_dir()), reason=NO_POLYBENCH)
needs_mlir = pytest.mark.skipif(
    not (MLIR_OPT and MLIR_RUNNER), reason="mlir-opt-22 and mlir-runner-22 are not on PATH"
)
needs_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
