"""Seeded random loop nests, as C, Python and MLIR, with a tracer that shares no code with polyana.

An expression is an int, a name, or `(operator, lhs, rhs)`. Parameters are N and M; the arrays
are A and B (two dims), V (one) and the scalar s, all of 64-bit integers. With both parameters
in `SIZES`, every subscript lies in `range(EXTENT)`.
"""

import itertools
import operator
import random
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

EXTENT, OFFSET = 160, 80
SIZES = range(-2, 8)
RANKS = {"A": 2, "B": 2, "V": 1, "s": 0}
LANGUAGES = ("c", "python", "mlir")

_COMPARE = {"<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne}
_MEANING = {"+": operator.add, "-": operator.sub, "*": operator.mul, "min": min, "max": max}
_MEANING |= {**_COMPARE, "and": operator.and_, "or": operator.or_}


class For(NamedTuple):
    index: str
    start: object
    stop: object
    step: int
    body: list


class If(NamedTuple):
    condition: tuple
    body: list
    orelse: list


class Assign(NamedTuple):
    """`target = (reads[0] * 2 + reads[1] + 1) % 1009`; a reference is (array, subscripts)."""

    number: int
    target: tuple
    reads: list


class Touch(NamedTuple):
    """One access of a traced run. `loops` names the enclosing loops, and `indices` their values."""

    statement: int
    reference: tuple
    is_write: bool
    loops: tuple
    indices: tuple
    cell: tuple


@dataclass
class Nest:
    """Loops have distinct indices, so these are their names. Statements count in source order."""

    body: list
    language: str

    def evaluate(self, expr, values):
        if not isinstance(expr, tuple):
            return values.get(expr, expr)
        name, a, b = expr[0], self.evaluate(expr[1], values), self.evaluate(expr[2], values)
        if name not in "/%":
            return _MEANING[name](a, b)
        quotient = -(-a // b) if self.language == "c" and a < 0 else a // b
        return quotient if name == "/" else a - b * quotient

    def trace(self, accesses=True, **sizes):
        """Every access in order, and for each loop the pairs (outer values, trip count)."""
        touches, trips = [], defaultdict(list)

        def run(body, values, loops):
            for node in body:
                if isinstance(node, For):
                    ends = (self.evaluate(x, values) for x in (node.start, node.stop))
                    indices = range(*ends, node.step)
                    trips[node.index].append((values, len(indices)))
                    for index in indices if accesses or _has_loops(node.body) else ():
                        run(node.body, {**values, node.index: index}, (*loops, node.index))
                elif isinstance(node, If):
                    holds = self.evaluate(node.condition, values)
                    run(node.body if holds else node.orelse, values, loops)
                elif accesses:
                    indices = tuple(values[name] for name in loops)
                    for ref, is_write in [*((r, False) for r in node.reads), (node.target, True)]:
                        cell = (ref[0], *(self.evaluate(x, values) for x in ref[1]))
                        touches.append(Touch(node.number, ref, is_write, loops, indices, cell))

        run(self.body, sizes, ())
        return touches, trips

    @property
    def text(self):
        """A function `kernel(N, M, A, B, V, s)`. In MLIR, s is a memref of rank 0."""
        return {"c": _as_c, "python": _as_python, "mlir": _as_mlir}[self.language](self.body)


def _has_loops(body):
    return any(
        _has_loops(node.body + node.orelse) if isinstance(node, If) else isinstance(node, For)
        for node in body
    )


def dependent_pairs(touches, dataflow=False):
    """The pairs of touches of one cell, by different instances, of which one writes."""
    by_cell = defaultdict(list)
    for touch in touches:
        by_cell[touch.cell].append(touch)
    for history in by_cell.values():
        for position, first in enumerate(history):
            for second in history[position + 1 :]:
                same = (first.statement, first.indices) == (second.statement, second.indices)
                if (first.is_write or second.is_write) and not same:
                    yield first, second
                if dataflow and second.is_write:
                    break


def random_nest(seed, language="c", *, plain=False, depth=3):
    """With `plain`, steps are 1 or -1 and nothing divides or scales."""
    rng = random.Random(seed)
    names = (f"{letter}{n or ''}" for n in itertools.count() for letter in "ijklpqr")
    numbers = itertools.count()
    upward = language == "mlir"  # affine.for has no negative step

    def affine(variables):
        expr = rng.choice(variables)
        if not plain:
            if rng.random() < 0.2:
                expr = (rng.choice("+-"), expr, rng.choice(variables))
            elif rng.random() < 0.15:
                expr = ("*", expr, rng.choice([2, -1]))
        if rng.random() < 0.5:
            expr = ("+", expr, rng.choice([-2, -1, 1, 2]))
        if not plain and rng.random() < 0.15:
            expr = (rng.choice("/%"), expr, rng.choice([2, 3]))
        return expr

    def bound(indices, low):
        def one():
            if indices and rng.random() < 0.35:
                return ("+", rng.choice(indices), rng.randint(-1, 1) if low else rng.randint(0, 2))
            if low:
                return rng.randint(-2, 2)
            return rng.choice(["N", "M", ("-", "N", 1), 4] + [("/", "M", 2)] * (not plain))

        if rng.random() < 0.25:
            usual = upward or rng.random() < 0.8
            return ("max" if low == usual else "min", one(), one())
        return one()

    def condition(indices):
        test = (rng.choice(list(_COMPARE)), affine(indices), rng.choice([0, 1, "M", *indices]))
        if rng.random() < 0.3:
            return (rng.choice(["and", "or"]), test, condition(indices))
        return test

    def reference(indices):
        array = rng.choice("AAABBVVs")
        subscripts = [affine(indices) if rng.random() < 0.9 else 1 for _ in range(RANKS[array])]
        if len(indices) >= len(subscripts) and rng.random() < 0.5:
            subscripts = [("+", x, rng.randint(-1, 1)) for x in indices[-2:][: len(subscripts)]]
        return array, tuple(("+", x, OFFSET) for x in subscripts)

    def loop(indices):
        index, step = next(names), 1 if plain else rng.choice([1, 1, 1, 2, 3])
        start, stop = bound(indices, True), bound(indices, False)
        if not upward and rng.random() < 0.25:
            start, stop, step = stop, start, -step
        return For(index, start, stop, step, block([*indices, index]))

    def block(indices, branch=True):
        nodes = []
        for _ in range(rng.choice([1, 1, 2])):
            if len(indices) < depth and rng.random() < 0.8 / len(indices):
                nodes.append(loop(indices))
            elif branch and rng.random() < 0.25:
                test, then = condition(indices), block(indices, False)
                nodes.append(If(test, then, block(indices, False) if rng.random() < 0.5 else []))
            else:
                reads = [reference(indices) for _ in range(rng.randint(1, 2))]
                nodes.append(Assign(next(numbers), reference(indices), list(dict.fromkeys(reads))))
        return nodes

    return Nest([loop([]) for _ in range(rng.choice([1, 1, 2]))], language)


def _infix(expr, spellings):
    if not isinstance(expr, tuple):
        return spellings.get(expr, str(expr))
    name, a, b = expr[0], _infix(expr[1], spellings), _infix(expr[2], spellings)
    return (
        f"{name}({a}, {b})" if name in ("min", "max") else f"({a} {spellings.get(name, name)} {b})"
    )


def _assignment(node, reference):
    first, *rest = map(reference, node.reads)
    return f"{reference(node.target)} = ({' + '.join([f'{first} * 2', *rest])} + 1) % 1009"


def _as_c(body):
    def show(expr):
        return _infix(expr, {"and": "&&", "or": "||"})

    def lines(nodes):
        for node in nodes:
            if isinstance(node, For):
                i, test = node.index, "<" if node.step > 0 else ">"
                step = f"{i} {'+' if node.step > 0 else '-'}= {abs(node.step)}"
                yield f"for (int {i} = {show(node.start)}; {i} {test} {show(node.stop)}; {step}) {{"
                yield from (*lines(node.body), "}")
            elif isinstance(node, If):
                yield from (f"if {show(node.condition)} {{", *lines(node.body))
                yield from ("} else {", *lines(node.orelse), "}")
            else:
                yield (
                    _assignment(node, lambda r: r[0] + "".join(f"[{show(x)}]" for x in r[1])) + ";"
                )

    square = f"[{EXTENT}][{EXTENT}]"
    head = [
        "#define min(a, b) ((a) < (b) ? (a) : (b))",
        "#define max(a, b) ((a) > (b) ? (a) : (b))",
        f"void kernel(int N, int M, long A{square}, long B{square}, long V[{EXTENT}], long s) {{",
    ]
    return "\n".join([*head, *lines(body), "}", ""])


def _as_python(body):
    def show(expr):
        return _infix(expr, {"/": "//"})

    def reference(ref):
        return f"{ref[0]}[{', '.join(map(show, ref[1]))}]" if ref[1] else ref[0]

    def lines(nodes):
        for node in nodes:
            if isinstance(node, For):
                ends = f"{show(node.start)}, {show(node.stop)}"
                yield f"for {node.index} in range({ends}, {node.step}):"
                yield from indented(node.body)
            elif isinstance(node, If):
                yield from (f"if {show(node.condition)}:", *indented(node.body))
                yield from ("else:", *indented(node.orelse)) if node.orelse else ()
            else:
                yield _assignment(node, reference)

    def indented(nodes):
        return ["    " + line for line in lines(nodes)]

    return "\n".join(["def kernel(N: int, M: int, A, B, V, s):", *indented(body), ""])


def _as_mlir(body):
    values = (f"%v{n}" for n in itertools.count())
    types = {name: f"memref<{f'{EXTENT}x' * rank}i64>" for name, rank in RANKS.items()}

    def show(expr):
        return _infix(expr, {"/": "floordiv", "%": "mod"})

    def over(indices, kind, sign, results):
        dims, operands = ", ".join(indices), ", ".join(f"%{i}" for i in indices)
        return f"affine_{kind}<({dims})[N, M] {sign} ({', '.join(results)})>({operands})[%N, %M]"

    def bound(expr, indices):
        extreme = isinstance(expr, tuple) and expr[0] in ("min", "max")
        results = map(show, expr[1:] if extreme else [expr])
        return f"{expr[0] if extreme else ''} {over(indices, 'map', '->', results)}"

    def truth(test, indices):
        """Lines that compute a condition, and its value. Only conjunctions fit affine.if."""
        if test[0] in _COMPARE:
            maps = {next(values): over(indices, "map", "->", [show(x)]) for x in test[1:]}
            parts = [([f"{x} = affine.apply {applied}"], x) for x, applied in maps.items()]
            predicate = {"<": "slt", "<=": "sle", "==": "eq", "!=": "ne"}[test[0]]
            name, kind = f"cmpi {predicate},", "index"
        else:
            parts, name, kind = [truth(x, indices) for x in test[1:]], f"{test[0]}i", "i1"
        (first, a), (second, b), result = *parts, next(values)
        return [*first, *second, f"{result} = arith.{name} {a}, {b} : {kind}"], result

    def constraints(test):
        if test[0] == "and":
            first, second = constraints(test[1]), constraints(test[2])
            return first and second and first + second
        forms = {"<": "{} + 1 <= {}", "<=": "{} <= {}", "==": "{} == {}"}
        return test[0] in forms and [forms[test[0]].format(show(test[1]), show(test[2]))]

    def place(ref, indices):
        spellings = {"/": "floordiv", "%": "mod", **{i: f"%{i}" for i in indices}}
        return f"%{ref[0]}[{', '.join(_infix(x, spellings) for x in ref[1])}] : {types[ref[0]]}"

    def lines(nodes, indices):
        for node in nodes:
            if isinstance(node, For):
                ends = f"{bound(node.start, indices)} to {bound(node.stop, indices)}"
                yield f"affine.for %{node.index} = {ends} step {node.step} {{"
                yield from (*lines(node.body, [*indices, node.index]), "}")
            elif isinstance(node, If):
                if conjunction := constraints(node.condition):
                    yield f"affine.if {over(indices, 'set', ':', conjunction)} {{"
                else:
                    computed, flag = truth(node.condition, indices)
                    yield from (*computed, f"scf.if {flag} {{")
                yield from (
                    *lines(node.body, indices),
                    "} else {",
                    *lines(node.orelse, indices),
                    "}",
                )
            else:
                loaded = [next(values) for _ in node.reads]
                for value, ref in zip(loaded, node.reads):
                    yield f"{value} = affine.load {place(ref, indices)}"
                total = loaded[0]
                for name, term in [*(("addi", x) for x in [*loaded, "%one"]), ("remsi", "%prime")]:
                    yield f"{(result := next(values))} = arith.{name} {total}, {term} : i64"
                    total = result
                yield f"affine.store {total}, {place(node.target, indices)}"

    arrays = ", ".join(f"%{name}: {kind}" for name, kind in types.items())
    head = [
        f"func.func @kernel(%N: index, %M: index, {arrays}) {{",
        "%one = arith.constant 1 : i64",
        "%prime = arith.constant 1009 : i64",
    ]
    return "\n".join([*head, *lines(body, []), "return", "}", ""])
