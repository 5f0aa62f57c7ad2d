"""MLIR's own tools: `mlir-opt` on text, and `mlir-runner` on a function and NumPy arguments."""

import re
import subprocess

import numpy as np

import polyana as pa
from polyana.api.kernel import Kernel
from polyana.ir.dense import DenseElements, literal_of
from polyana.readers.mlir import read_mlir
from tests.support.external import MLIR_OPT, MLIR_RUNNER

_LOWERING = [
    *("--expand-strided-metadata", "--lower-affine", "--convert-scf-to-cf", "--arith-expand"),
    *("--convert-math-to-llvm", "--convert-math-to-libm", "--convert-to-llvm"),
    "--reconcile-unrealized-casts",
]


def mlir_opt(text, *flags):
    command = [MLIR_OPT, "--allow-unregistered-dialect", *flags]
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def kernels_of(text):
    return [Kernel(program) for program in read_mlir(text, "<test>")]


def kernel_of(body, arguments="", before=""):
    """The kernel of a function with this body."""
    text = f"{before}func.func @kernel({arguments}) {{\n{body}\nreturn\n}}"
    return pa.loads(text, format="mlir", function="kernel")


def flags(kernel):
    return [loop.parallel for loop in kernel.loops]


def carried(kernel, array):
    """The dependences on one array that a loop carries, as (kind, distance, exact)."""
    found = (d for d in kernel.dependences() if d.array == array and d.depth)
    return {(d.kind, tuple(d.distance), d.exact) for d in found}


def run_mlir(text, calls):
    """Make each call (function, arguments by name) in one process. Gives the arrays after each."""
    globals_, main, layouts = [], [], []
    for number, (function, values) in enumerate(calls):
        header = re.search(rf"func @{function}\((.*?)\)(?: -> (.*?))? {{", text, re.DOTALL)
        arguments = re.findall(r"%([\w.]+): (memref<.*?>|\w+)", header[1])
        operands, after = [], []
        for name, type in arguments:
            value, given = f"%v{name}.{number}", values[name.removesuffix("_given")]
            operands.append(value)
            dense = DenseElements.from_numpy(given, re.search(r"(index|[if]\d+)>?$", type)[1])
            if not type.startswith("memref"):
                suffix = "" if type == "i1" else f" : {type}"
                main.append(f"{value} = arith.constant {literal_of(dense)}{suffix}")
                continue
            static = str(dense).rpartition(": ")[2].replace("tensor", "memref")
            globals_.append(f"memref.global @{value[1:]} : {static} = dense<{literal_of(dense)}>")
            main.append(f"{value}.0 = memref.get_global @{value[1:]} : {static}")
            main.append(f"{value} = memref.cast {value}.0 : {static} to {type}")
            array = np.asarray(given)
            layouts.append((number, name, array))
            pointer = "memref.extract_aligned_pointer_as_index"
            after += [
                f"{value}.1 = {pointer} {value}.0 : {static} -> index",
                f"{value}.2 = arith.constant {array.nbytes} : index",
                f"call @write(%stdout, {value}.1, {value}.2) : (i32, index, index) -> index",
            ]
        types = ", ".join(type for _, type in arguments)
        main += [
            f"call @{function}({', '.join(operands)}) : ({types}) -> {header[2] or '()'}",
            *after,
        ]
    whole = [text, *globals_, "func.func private @write(i32, index, index) -> index"]
    whole += ["func.func @main() {", "%stdout = arith.constant 1 : i32", *main, "return", "}"]
    lowered = mlir_opt("\n".join(whole), *_LOWERING).encode()
    command = [MLIR_RUNNER, "--entry-point-result=void"]
    done = subprocess.run(command, input=lowered, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    results, offset = [{} for _ in calls], 0
    for number, name, array in layouts:
        cells = np.frombuffer(done.stdout, array.dtype, array.size, offset)
        results[number][name], offset = cells.reshape(array.shape), offset + array.nbytes
    return results
