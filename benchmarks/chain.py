"""A long chain of stencils and matrix products, as a model compiler would emit it."""

import random

_TYPE = "memref<64x64xf64>"


def chain_mlir(nests: int, arrays: int, seed: int = 0) -> str:
    """One function of `nests` nests over `arrays` arrays, with bounds and offsets that vary."""
    rng = random.Random(seed)
    lines = [f"func.func @chain({', '.join(f'%A{n}: {_TYPE}' for n in range(arrays))}) {{"]
    for _ in range(nests):
        out, left, right = (f"%A{n}" for n in rng.sample(range(arrays), 3))
        if rng.random() < 0.5:
            indices, reads = "ijk", [f"{left}[%i, %k]", f"{right}[%k, %j]", f"{out}[%i, %j]"]
        else:
            source, r = rng.choice([left, left, out]), rng.choice([1, 2])
            shifts = [f"%i - {r}, %j", f"%i + {r}, %j", f"%i, %j - {r}", f"%i, %j + {r}"]
            indices, reads = "ij", [f"{source}[{shift}]" for shift in shifts]
        first, stop = (0, rng.choice([32, 48, 64])) if len(indices) == 3 else (2, 62)
        lines += [f"affine.for %{index} = {first} to {stop} {{" for index in indices]
        lines += [f"%x{n} = affine.load {read} : {_TYPE}" for n, read in enumerate(reads)]
        total = "%x0"
        for n in range(1, len(reads)):
            name = "mulf" if len(indices) == 3 and n == 1 else "addf"
            lines.append(f"%y{n} = arith.{name} {total}, %x{n} : f64")
            total = f"%y{n}"
        lines += [f"affine.store {total}, {out}[%i, %j] : {_TYPE}", *"}" * len(indices)]
    return "\n".join([*lines, "return", "}", ""])


def chain_python(nests: int, arrays: int, seed: int = 0) -> str:
    """The same kind of chain, a statement to a nest, with sizes that are parameters."""
    rng = random.Random(seed)
    lines = [f"def chain(N, M, K, {', '.join(f'A{n}' for n in range(arrays))}):"]
    for _ in range(nests):
        out, left, right = (f"A{n}" for n in rng.sample(range(arrays), 3))
        rows, columns, inner = rng.choices("NMK", k=3)
        if rng.random() < 0.5:
            loops = {"i": rows, "j": columns, "k": inner}
            body = f"{out}[i, j] += {left}[i, k] * {right}[k, j]"
        else:
            source, r = rng.choice([left, left, out]), rng.choice([1, 2])
            loops = {"i": f"{r}, {rows} - {r}", "j": f"{r}, {columns} - {r}"}
            shifts = [f"i - {r}, j", f"i + {r}, j", f"i, j - {r}", f"i, j + {r}"]
            body = f"{out}[i, j] = " + " + ".join(f"{source}[{shift}]" for shift in shifts)
        nest = [*(f"for {index} in range({ends}):" for index, ends in loops.items()), body]
        lines += ["    " * (depth + 1) + line for depth, line in enumerate(nest)]
    return "\n".join([*lines, ""])
