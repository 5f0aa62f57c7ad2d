"""Finds what the names around a function mean, from a module's text or from live objects."""

from __future__ import annotations

import ast
import builtins
import math
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from numbers import Integral, Real
from types import FunctionType, ModuleType

from polyana.errors import LimitError, SourceError
from polyana.ir.expressions import Literal
from polyana.ir.uses import arrays_in
from polyana.passes.temporaries import is_small
from polyana.readers.python.calls import LIBRARY_NAMES
from polyana.readers.python.expressions import Expressions
from polyana.readers.python.surroundings import Binding, Data, Surroundings
from polyana.readers.python.variables import Variables, bound_names


def module_surroundings(module: ast.Module, file: str, text: str) -> Surroundings:
    """A name is a constant if the module assigns it once, unconditionally, from constants."""
    times = Counter(bound_names(module.body))
    times.update(x for node in ast.walk(module) if isinstance(node, ast.Global) for x in node.names)
    bindings: dict[str, Binding] = dict.fromkeys(times, Data.OUTER)
    around = Surroundings(file, text, bindings.get)
    for node in _unconditional(module.body):
        starred = isinstance(node, ast.ImportFrom) and node.names[0].name == "*"
        for name, binding in _bindings(node, around):
            if times[name] == (0 if starred else 1):
                bindings[name] = binding
    return around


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
                    known = [x for x in LIBRARY_NAMES if x.startswith(f"{module}.")]
                    yield from ((x.partition(".")[2], x) for x in known)
                else:
                    yield alias.asname or alias.name, f"{module}.{alias.name}"
        case ast.Assign(targets, value):
            for target in targets:
                yield from _constants(target, value, around)
        case ast.AnnAssign(target, _, ast.expr() as value):
            yield from _constants(target, value, around)


def _constants(
    target: ast.expr, value: ast.expr, around: Surroundings
) -> Iterator[tuple[str, Binding]]:
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
        if len(target.elts) == len(value.elts):
            for pair in zip(target.elts, value.elts):
                yield from _constants(*pair, around)
    elif isinstance(target, ast.Name):
        with suppress(SourceError, LimitError):
            around.check_nesting(value)
            expr = Expressions(Variables(None, around)).value(value)
            if not arrays_in(expr) and is_small(expr):
                yield target.id, expr


def live_surroundings(function: FunctionType, file: str, text: str) -> Surroundings:
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))

    def find(name: str) -> Binding | None:
        try:
            value = cells[name].cell_contents if name in cells else function.__globals__[name]
        except (KeyError, ValueError):  # not assigned yet
            return None
        return _describe(value)

    return Surroundings(file, text, find)


def _describe(value: object) -> Binding:
    if isinstance(value, Integral):
        return Literal(int(value))
    if isinstance(value, Real):
        is_single = type(value).__name__ == "float32"
        return Literal(float(value), "float32" if is_single else None)
    if isinstance(value, ModuleType):
        return value.__name__
    name = getattr(value, "__name__", None)
    for module in (builtins, math, sys.modules.get("numpy"), sys.modules.get("numba")):
        if module and isinstance(name, str) and vars(module).get(name) is value:
            return f"{module.__name__}.{name}"
    return Data.OUTER
