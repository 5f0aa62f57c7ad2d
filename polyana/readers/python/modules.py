"""Finds what the names around a function mean, from a module's text or from live objects."""

from __future__ import annotations

import ast
import builtins
import inspect
import math
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from numbers import Integral, Real
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from polyana.errors import Location, PolyanaError, SourceError
from polyana.ir.expressions import Literal
from polyana.readers.python.calls import FUNCTIONS
from polyana.readers.python.elementwise import CONSTANTS
from polyana.readers.python.inputs import Given
from polyana.readers.python.kernels import constant_value
from polyana.readers.python.scopes import bound_names
from polyana.readers.python.surroundings import Binding, Data, Helper, Surroundings
from polyana.readers.python.syntax import nodes_of, parse
from polyana.readers.python.values import Library

_TRANSPARENT = ("numba.jit", "numba.njit", "numba.extending.register_jitable", "polyana.kernel")
"""The decorators that leave the meaning of a function as it is."""


def decorators_of(function: ast.FunctionDef, around: Surroundings) -> list[str | None]:
    return [around.qualified(getattr(x, "func", x)) for x in function.decorator_list]


@contextmanager
def module_surroundings(module: ast.Module, file: str, text: str) -> Iterator[Surroundings]:
    """A name is a constant if the module assigns it once, unconditionally, from constants."""
    times = Counter(bound_names(module.body))
    times.update(x for top in module.body for node in nodes_of(top, ast.Global) for x in node.names)
    bindings: dict[str, Binding] = dict.fromkeys(times, Data.OUTER)
    around = Surroundings(file, text, bindings.get)
    for node in _unconditional(module.body):
        starred = isinstance(node, ast.ImportFrom) and node.names[0].name == "*"
        for name, binding in _bindings(node, around):
            if times[name] == (0 if starred else 1):
                bindings[name] = binding
    try:
        yield around
    finally:
        bindings.clear()  # helpers refer back to `around`, and that cycle would keep the tree alive


def _unconditional(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements, and the imports that they try."""
    for node in body:
        yield node
        if isinstance(node, ast.Try):
            yield from (x for x in node.body if isinstance(x, ast.Import | ast.ImportFrom))


def _bindings(node: ast.stmt, around: Surroundings) -> Iterator[tuple[str, Binding]]:
    match node:
        case ast.Import():
            for alias in node.names:
                package = alias.name.partition(".")[0]
                yield (alias.asname, alias.name) if alias.asname else (package, package)
        case ast.ImportFrom(module=str(module), level=0):
            for alias in node.names:
                if alias.name == "*":
                    known = [x.partition(".") for x in (*CONSTANTS, *FUNCTIONS)]
                    yield from ((z, x + y + z) for x, y, z in known if x == module and "." not in z)
                else:
                    yield alias.asname or alias.name, f"{module}.{alias.name}"
        case ast.Assign(targets, value):
            for target in targets:
                yield from _constants(target, value, around)
        case ast.AnnAssign(target, _, ast.expr() as value):
            yield from _constants(target, value, around)
        case ast.FunctionDef(name) if _is_plain(node):
            if all(x in _TRANSPARENT for x in decorators_of(node, around)):
                yield name, Helper(node, around)


def _is_plain(function: ast.FunctionDef) -> bool:
    return not function.args.vararg and not function.args.kwarg


def _constants(
    target: ast.expr, node: ast.expr, around: Surroundings
) -> Iterator[tuple[str, Binding]]:
    if isinstance(target, ast.Tuple) and isinstance(node, ast.Tuple):
        if len(target.elts) == len(node.elts):
            for pair in zip(target.elts, node.elts):
                yield from _constants(*pair, around)
    elif isinstance(target, ast.Name):
        value = constant_value(node, around)
        if value is not ... and not isinstance(value, str | None):
            yield target.id, value.name if isinstance(value, Library) else value


def _as_users_know(file: str) -> str:
    """IPython keeps each cell under the name of a temporary file."""
    shell = sys.modules.get("IPython") and sys.modules["IPython"].get_ipython()
    cell = shell and shell.compile.format_code_name(file)
    return " ".join(cell) if cell else file


def live_definition(function: FunctionType) -> tuple[ast.FunctionDef, Surroundings]:
    """The source that Python has kept of a function, and the present values around it."""
    file = _as_users_know(function.__code__.co_filename)
    try:
        lines, first = inspect.findsource(function)
    except OSError:
        problem = f"Python has not kept the source of {function.__name__}"
        hint = "define it in a file, IPython or a notebook, or pass its text to polyana.loads"
        if file.startswith(("<timed ", "<magic-timeit>")):
            hint = "define it in a cell of its own, without %%time or %%timeit"
        raise SourceError(problem, Location(file), hint) from None
    block = "".join(inspect.getblock(lines[first:]))
    # Under an `if`, an indented definition parses whatever the margin of its comments.
    text = (
        "\n" * (first - 1) + "if True:\n" + block if block[:1].isspace() else "\n" * first + block
    )
    node = next((x for x in ast.walk(parse(text, file)) if hasattr(x, "decorator_list")), None)
    if not isinstance(node, ast.FunctionDef) or node.name != function.__code__.co_name:
        problem = f"the source of {function.__name__} is not a plain def, or has changed"
        hint = "define the function again, or pass its text to polyana.loads"
        raise SourceError(problem, Location(file, first + 1), hint)
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))

    @cache
    def find(name: str) -> Binding | None:
        try:
            value = cells[name].cell_contents if name in cells else function.__globals__[name]
        except (KeyError, ValueError):  # not assigned yet
            return None
        if value is function:
            return Helper(node, around)
        return _helper(value, function) or _describe(value)

    around = Surroundings(file, "".join(lines), find)
    return node, around


def _helper(value: Any, caller: FunctionType) -> Helper | None:
    """A function of the caller's own module or notebook, or one that Numba or polyana holds."""
    held = type(value).__name__ == "CPUDispatcher" or type(value).__module__.startswith("polyana.")
    function = getattr(value, "__wrapped__", None) if held else value
    if not isinstance(function, FunctionType) or function.__name__ == "<lambda>":
        return None
    if hasattr(function, "__wrapped__") or not (held or function.__globals__ is caller.__globals__):
        return None
    with suppress(PolyanaError):
        definition, around = live_definition(function)
        given = {x: _describe(y.default) for x, y in inspect.signature(function).parameters.items()}
        defaults = {x: y for x, y in given.items() if not isinstance(y, str | Data | Given)}
        return Helper(definition, around, None, defaults) if _is_plain(definition) else None
    return None


def _describe(value: object) -> Binding:
    if isinstance(value, bool | np.bool_):
        return Literal(int(value), "bool")
    if isinstance(value, Integral):
        return Literal(int(value))
    if isinstance(value, Real):
        is_single = type(value).__name__ == "float32"
        return Literal(float(value), "float32" if is_single else None)
    if isinstance(value, tuple):
        parts = tuple(map(_describe, value))
        return parts if all(isinstance(x, Literal | tuple) for x in parts) else Data.OUTER
    if isinstance(value, np.ndarray):
        return Given(value.ndim)
    if isinstance(value, ModuleType):
        return value.__name__
    name = getattr(value, "__name__", None)
    libraries = [sys.modules.get(x) for x in ("numpy", "numpy.linalg", "numba", "itertools")]
    for module in (builtins, math, *libraries):
        if module and isinstance(name, str) and vars(module).get(name) is value:
            return f"{module.__name__}.{name}"
    return Data.OUTER
