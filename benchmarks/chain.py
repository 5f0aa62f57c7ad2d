"""A long chain of stencils and matrix products, as a model compiler would emit it.

With `varied`, each nest has margins of its own, so that no two have the same bounds or subscripts.
"""

import random

_TYPE = "memref<64x64xf64>"


def chain_mlir(nests: int, arrays: int, seed: int = 0, varied: bool = False) -> str:
    """One function of `nests` nests over `arrays` arrays, with bounds and offsets that vary."""
    rng = random.Random(seed)
    memref = f"memref<{64 + 4 * nests}x{64 + 4 * nests}xf64>" if varied else _TYPE
    lines = [f"func.func @chain({', '.join(f'%A{n}: {memref}' for n in range(arrays))}) {{"]
    for number in range(nests):
        margin = number * varied
        out, left, right = (f"%A{n}" for n in rng.sample(range(arrays), 3))
        if rng.random() < 0.5:
            indices, reads = "ijk", [f"{left}[%i, %k]", f"{right}[%k, %j]", f"{out}[%i, %j]"]
        else:
            source, r = rng.choice([left, left, out]), rng.choice([1, 2]) + margin
            shifts = [f"%i - {r}, %j", f"%i + {r}, %j", f"%i, %j - {r}", f"%i, %j + {r}"]
            indices, reads = "ij", [f"{source}[{shift}]" for shift in shifts]
        first, stop = (0, rng.choice([32, 48, 64])) if len(indices) == 3 else (2, 62)
        lines += [f"affine.for %{x} = {first + margin} to {stop + 3 * margin} {{" for x in indices]
        lines += [f"%x{n} = affine.load {read} : {memref}" for n, read in enumerate(reads)]
        total = "%x0"
        for n in range(1, len(reads)):
            name = "mulf" if len(indices) == 3 and n == 1 else "addf"
            lines.append(f"%y{n} = arith.{name} {total}, %x{n} : f64")
            total = f"%y{n}"
        lines += [f"affine.store {total}, {out}[%i, %j] : {memref}", *"}" * len(indices)]
    return "\n".join([*lines, "return", "}", ""])


def _nests(nests: int, arrays: int, seed: int, varied: bool):
    """The loops of each nest, as (start, stop) by index, and its statement in Python."""
    rng = random.Random(seed)
    for number in range(nests):
        margin = number * varied
        out, left, right = (f"A{n}" for n in rng.sample(range(arrays), 3))
        rows, columns, inner = rng.choices("NMK", k=3)
        if rng.random() < 0.5:
            loops = {"i": (margin, rows), "j": (margin, columns), "k": (margin, inner)}
            yield loops, f"{out}[i, j] += {left}[i, k] * {right}[k, j]"
        else:
            source, r = rng.choice([left, left, out]), rng.choice([1, 2]) + margin
            loops = {"i": (r, f"{rows} - {r}"), "j": (r, f"{columns} - {r}")}
            shifts = [f"i - {r}, j", f"i + {r}, j", f"i, j - {r}", f"i, j + {r}"]
            yield loops, f"{out}[i, j] = " + " + ".join(f"{source}[{shift}]" for shift in shifts)


def chain_python(nests: int, arrays: int, seed: int = 0, varied: bool = False) -> str:
    """The same kind of chain, a statement to a nest, with sizes that are parameters."""
    lines = [f"def chain(N, M, K, {', '.join(f'A{n}' for n in range(arrays))}):"]
    for loops, body in _nests(nests, arrays, seed, varied):
        ends = {x: f"{start}, {stop}" if start else stop for x, (start, stop) in loops.items()}
        nest = [*(f"for {index} in range({ends[index]}):" for index in loops), body]
        lines += ["    " * (depth + 1) + line for depth, line in enumerate(nest)]
    return "\n".join([*lines, ""])


def chain_c(nests: int, arrays: int, seed: int = 0, varied: bool = False) -> str:
    """The chain of `chain_python`, in C."""
    declared = ", ".join(f"double A{n}[S][S]" for n in range(arrays))
    lines = [f"void chain(int N, int M, int K, int S, {declared}) {{"]
    for loops, body in _nests(nests, arrays, seed, varied):
        nest = [
            f"for (int {x} = {start}; {x} < {stop}; {x}++)" for x, (start, stop) in loops.items()
        ]
        nest.append(body.replace(", ", "][") + ";")
        lines += ["  " * (depth + 1) + line for depth, line in enumerate(nest)]
    return "\n".join([*lines, "}", ""])
