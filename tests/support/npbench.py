"""NPBench's kernels, found through NPBENCH, with small random inputs."""

import json
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from tests.support.external import NPBENCH

# Sizes at which the benchmarks' own initialisers work; any other size is from 5 to 7.
SIZES = {
    "lenet": {"N": 1, "H": 16, "W": 16},
    "conv2d_bias": {"N": 2, "K": 2, "C_in": 2, "C_out": 3},
    "resnet": {"N": 2, "W": 3, "H": 3, "C1": 3, "C2": 2},
    "mlp": {"N": 6, "C_in": 3, "S0": 5, "S1": 4, "S2": 3},
    "softmax": {"N": 2, "H": 3, "SM": 4},
    "gramschmidt": {"M": 6, "N": 4},
    "spmv": {"M": 6, "N": 7, "nnz": 15},
    "azimint_naive": {"N": 40, "npt": 4},
    "azimint_hist": {"N": 40, "npt": 4},
    "nbody": {"N": 4, "tEnd": 0.15},
    "cavity_flow": {"nt": 2, "nit": 2, "dt": 0.001},
    "channel_flow": {"nx": 4, "ny": 5, "nit": 1, "dt": 0.5},
    "stockham_fft": {"R": 2, "K": 2},
    "scattering_self_energies": dict.fromkeys(("Nkz", "NE", "Nqz", "Nw", "N3D", "NB", "Norb"), 2),
}


class Benchmark(NamedTuple):
    name: str
    folder: Path
    info: dict

    def path(self, variant="numpy"):
        return self.folder / f"{self.info['module_name']}_{variant}.py"

    def entry(self, variant):
        name = self.info["func_name"]
        return name if f"def {name}(" in self.path(variant).read_text() else "nopython_mode"

    def function(self, variant="numpy"):
        """The original, as plain Python."""
        text = self.path(variant).read_text().replace("import numba as nb", "")
        names = {"nb": SimpleNamespace(jit=lambda *_, **__: lambda f: f, prange=range)}
        exec(text, names)
        return names[self.entry(variant)]

    def inputs(self):
        """Fresh arguments by name, the same at each call."""
        return {
            x: y.copy() if isinstance(y, np.ndarray) else y for x, y in _inputs(self.name).items()
        }


@cache
def benchmarks():
    found = {}
    for file in sorted(NPBENCH.glob("bench_info/*.json")) if NPBENCH else ():
        info = json.loads(file.read_text())["benchmark"]
        folder = NPBENCH / "npbench" / "benchmarks" / info["relative_path"]
        found[file.stem] = Benchmark(file.stem, folder, info)
    return found


@cache
def _inputs(name):
    benchmark = benchmarks()[name]
    info, rng = benchmark.info, np.random.default_rng(0)
    given = info["parameters"]["S"].items()
    values = {x: 5 + n % 3 if isinstance(y, int) else y for n, (x, y) in enumerate(given)}
    values |= SIZES.get(name, {})
    if init := info.get("init"):
        names = {}
        exec((benchmark.folder / f"{info['module_name']}.py").read_text(), names)
        made = names[init["func_name"]](*(values[x] for x in init["input_args"]))
        values |= dict(zip(init["output_args"], made if isinstance(made, tuple) else [made]))
    formals = benchmark.function().__code__.co_varnames
    inputs = {formal: values[x] for formal, x in zip(formals, info["input_args"])}
    for value in inputs.values():
        if isinstance(value, np.ndarray) and value.dtype.kind == "f" and name != "channel_flow":
            value += 0.05 * rng.random(value.shape)  # PolyBench's data hide wrong orders
    return inputs
