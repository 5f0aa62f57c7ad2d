"""A transformed Python function in the words of its own file: its imports, names and `prange`.

Numba cannot compile an import inside a function, so one that the file lacks goes above it.
"""

from __future__ import annotations

import ast
import builtins
import importlib
import re
import symtable
from collections.abc import Iterator
from contextlib import suppress

from polyana.api.kernel import Kernel
from polyana.errors import PolyanaError
from polyana.ir.nodes import Loop, Program, nodes_in
from polyana.passes.normalize import fresh_name
from polyana.passes.premises import guarded
from polyana.writers.forms import assumptions_comment
from polyana.writers.python import to_python
from polyana.writers.python.accumulators import with_one_type_each
from polyana.writers.python.type_checks import of_numba

_LIBRARIES = ("numpy", "math", "builtins")


def function_of(program: Program) -> ast.FunctionDef:
    source = program.source
    assert source is not None
    return next(
        node
        for node in ast.walk(ast.parse(source.text))
        if isinstance(node, ast.FunctionDef)
        and source.first_line <= node.lineno <= source.last_line
    )


def _imported(module: ast.Module) -> dict[str, str]:
    """The dotted name that each name of a module stands for. A later binding hides it."""
    names: dict[str, str] = {}
    for node in module.body:
        if isinstance(node, ast.Import):
            names |= {x.asname or x.name: x.name for x in node.names}
        elif isinstance(node, ast.ImportFrom):
            given = {x.asname or x.name: x.name for x in node.names}
            if given.pop("*", None) and node.module in _LIBRARIES:
                library = importlib.import_module(node.module)
                given = {x: x for x in getattr(library, "__all__", dir(library))}
            names |= {name: f"{node.module}.{x}" for name, x in given.items()}
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.pop(node.name, None)
        else:
            for x in ast.walk(node):
                if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store):
                    names.pop(x.id, None)
    return names


def _references(tree: ast.AST, names: dict[str, str]) -> Iterator[tuple[ast.expr, str]]:
    """Each `np.sqrt` or `sqrt` that is imported, with its dotted name."""
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Name(owner), member) if owner in names:
                yield node, f"{names[owner]}.{member}"
            case ast.Name(name) if "." in names.get(name, ""):
                yield node, names[name]


def _identity(dotted: str) -> object:
    """A key that is equal for two names of one function, such as `np.abs` and `np.absolute`."""
    library, _, member = dotted.partition(".")
    found = getattr(importlib.import_module(library), member, None) if library == "numpy" else None
    return found if callable(found) else dotted


class _Vocabulary:
    """How the file says things. `imports` collects the lines that it lacks."""

    def __init__(self, text: str, function: ast.FunctionDef, own: set[str]) -> None:
        """`own` are the new function's variables, which hide the file's names."""
        self.names = {x: y for x, y in _imported(ast.parse(text)).items() if x not in own}
        self.taken, self.imports = {*re.findall(r"\w+", text), *own}, list[str]()
        symbols = symtable.symtable(text, "", "exec").get_symbols()
        self.bound = {x.get_name() for x in symbols if x.is_assigned() or x.is_imported()}
        self.has_star = bool(re.search(r"\bimport\s*\*", text))
        self.spellings = {
            _identity(x): ast.unparse(at) for at, x in _references(function, self.names)
        }

    def spelling(self, dotted: str) -> str:
        library, _, member = dotted.partition(".")
        if library == "builtins" and member not in self.bound and not self.has_star:
            return member
        if _identity(dotted) in self.spellings:
            return self.spellings[_identity(dotted)]
        meanings = {meaning: name for name, meaning in self.names.items()}
        if dotted in meanings:
            return meanings[dotted]
        if library not in meanings:
            alias = meanings[library] = fresh_name(
                {"numpy": "np"}.get(library, library), self.taken
            )
            self.names[alias] = library
            self.imports.append(f"import {library}" + f" as {alias}" * (alias != library))
        return f"{meanings[library]}.{member}"


def _array_lines(read: Program, text: str) -> set[int]:
    """The lines that became loops though they have no `for`."""
    written = {x.lineno for x in ast.walk(ast.parse(text)) if isinstance(x, ast.For | ast.While)}
    loops = [x for x in nodes_in(read.body) if isinstance(x, Loop)]
    return {x.location.line or 0 for x in loops} - written


def _rank_checks(read: Program) -> list[str]:
    """`(A[1:] * 2).sum()` is a number at any rank, but its loop would add up rows."""
    ranks = [
        f"{x.name}.ndim == {len(x.shape)}"
        for x in read.arrays
        if x.storage == "argument" and x.shape
    ]
    return [f'assert {" and ".join(ranks)}, "these loops are for other ranks"'] if ranks else []


def new_body(program: Program, read: Program) -> tuple[list[str], list[str]]:
    """The imports that the file lacks, and the lines of the function's body, not indented.

    `read` is the program before it was transformed.
    """
    assert program.source is not None
    original = function_of(program)
    array_lines = _array_lines(read, program.source.text)
    if any("jit" in ast.unparse(x) for x in original.decorator_list):
        code = to_python(with_one_type_each(program), of_numba(program, array_lines))
    else:
        code = to_python(program)
    module = ast.parse(code)
    function, scope = module.body[-1], symtable.symtable(code, "", "exec").get_children()[-1]
    own = {x.get_name() for x in scope.get_symbols() if x.is_local()}
    words = _Vocabulary(program.source.text, original, own)
    plain = {x: f"builtins.{x}" for x in vars(builtins) if x not in own}
    changes = {at: words.spelling(x) for at, x in _references(function, plain | _imported(module))}
    lines = [line.encode() for line in code.splitlines()]  # columns count bytes

    threaded = "numba.prange" in words.spellings or any(
        "parallel=True" in ast.unparse(x) for x in original.decorator_list
    )
    written = [x for x in ast.walk(function) if isinstance(x, ast.For | ast.While)]
    loops = [x for x in nodes_in(guarded(program).body) if isinstance(x, Loop)]
    pranges = [
        node
        for node, loop in zip(sorted(written, key=lambda x: x.lineno), loops)
        if threaded and _suits_numba(loop, program) and isinstance(node, ast.For)
    ]
    calls = [node.iter for node in pranges if isinstance(node.iter, ast.Call)]
    changes |= {call.func: words.spelling("numba.prange") for call in calls}
    for at in sorted(changes, key=lambda x: x.col_offset, reverse=True):
        line = lines[at.lineno - 1]
        lines[at.lineno - 1] = (
            line[: at.col_offset] + changes[at].encode() + line[at.end_col_offset :]
        )
    texts = [line.decode() for line in lines]
    for node in pranges:
        texts[node.lineno - 1] = _as_prange(texts[node.lineno - 1], node, words)
    body = "\n".join(texts[function.lineno :]).splitlines()
    comment = assumptions_comment(program, "#")
    ranks = _rank_checks(read) if array_lines else []
    return words.imports, [*comment, *ranks, *(line.removeprefix("    ") for line in body)]


def _suits_numba(loop: Loop, program: Program) -> bool:
    """Whether a parallel loop can be a `prange`.

    Numba makes scalars private and finds their sums and products, but has no other clause.
    """
    marks = loop.parallel
    if marks is None or marks.last_private or loop.condition:
        return False
    shared = {a.name for a in program.arrays if a.shape or a.like} - set(loop.private)
    named = {*marks.private, *(name for _, name in marks.reductions)}
    return named.isdisjoint(shared) and all(sign in "+*" for sign, _ in marks.reductions)


def _as_prange(line: str, loop: ast.For, words: _Vocabulary) -> str:
    """`prange` takes no step, and its index is unsigned, which spoils `-i` and `min(i, n)`.

    In those cases it counts iterations, and the index is computed from the count.
    """
    indent, index = line[: loop.col_offset], ast.unparse(loop.target)
    head = ast.parse(line.strip() + "\n pass").body[0]
    assert isinstance(head, ast.For) and isinstance(head.iter, ast.Call)
    bounds = [ast.unparse(x) for x in head.iter.args]
    mixing = [
        x
        for x in ast.walk(loop)
        if isinstance(x, ast.UnaryOp | ast.IfExp | ast.Assign)
        or (isinstance(x, ast.Call) and ast.unparse(x.func).endswith(("min", "max", "imum")))
    ]
    operands = [operand for x in mixing for operand in ast.iter_child_nodes(x)]
    if len(bounds) < 3 and not any(isinstance(x, ast.Name) and x.id == index for x in operands):
        return line.removesuffix("  # parallel")
    count = fresh_name(f"{index}_count", words.taken)
    start, step = bounds[0] if bounds[1:] else "0", bounds[2] if bounds[2:] else "1"
    values = f"{words.spelling('builtins.range')}({', '.join(bounds)})"
    trips = f"{words.spelling('builtins.len')}({values})"
    value = ast.unparse(ast.parse(f"({start}) + " + f"({step}) * " * (step != "1") + count))
    return (
        f"{indent}for {count} in {ast.unparse(head.iter.func)}({trips}):\n"
        f"{indent}    {index} = {value}"
    )


def with_its_pranges(program: Program) -> Program:
    """Mark each loop that the user wrote as a `prange`, where it is still proved parallel."""
    assert program.source is not None
    names = _imported(ast.parse(program.source.text))
    pranges = {
        (node.lineno, ast.unparse(node.target))
        for node in ast.walk(function_of(program))
        if isinstance(node, ast.For)
        if any(dotted == "numba.prange" for _, dotted in _references(node.iter, names))
    }
    for loop in [x for x in nodes_in(program.body) if isinstance(x, Loop) and not x.parallel]:
        if (loop.location.line, loop.index.removesuffix("_tile")) in pranges:
            with suppress(PolyanaError):
                schedule = Kernel(program).schedule()
                marked = schedule.parallelize(loop.name, reductions=True, private=True).apply()
                new = [x for x in nodes_in(marked.program.body) if isinstance(x, Loop)]
                if any(x.name == loop.name and _suits_numba(x, marked.program) for x in new):
                    program = marked.program
                    pranges.remove((loop.location.line, loop.index.removesuffix("_tile")))
    return program
