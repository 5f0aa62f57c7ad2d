"""Reads Python functions from their source, which is parsed and never executed.

The reader follows the code as Python would, with expressions in place of numbers and `Tensor`s in
place of arrays. `expressions`, `conditions`, `statements`, `loops`, `functions` and `inlining` read
the language, each with a class that extends the last. `calls` and the tables that it collects model
the libraries. `stores` and `nests` turn tensors into loops.
"""

from __future__ import annotations

import ast
import inspect
import textwrap
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

from polyana.errors import InvalidArgumentError, Location, SourceError, UnknownNameError
from polyana.ir.nodes import Loop, Program, nodes_in
from polyana.readers.failures import one_of, parsed_around_faults, within_the_stack
from polyana.readers.python.inputs import Given, arguments_of, from_examples
from polyana.readers.python.kernels import translate
from polyana.readers.python.modules import (
    decorators_of,
    live_definition,
    module_surroundings,
)
from polyana.readers.python.ranks import OpenRankError, advice
from polyana.readers.python.scopes import names_of
from polyana.readers.python.surroundings import Surroundings
from polyana.readers.python.syntax import nodes_of, parse

__all__ = ["OpenRankError", "read_function", "read_python"]

Like = Mapping[str, Any] | None


def read_python(
    text: str, file: str, function: str | None = None, like: Like = None, outermost: bool = False
) -> list[Program]:
    """Each function that is decorated with `kernel`, or else each one with loops or array code.

    With `outermost`, those that others of them call are left out.

    >>> (clear,) = read_python("def f(n, A):\\n  for i in range(n):\\n    A[i] = 0", "f.py")
    >>> clear.name, clear.parameters
    ('f', ('n',))
    """
    given = from_examples(like)
    with within_the_stack(file):
        head, stub = r"def\s+(?P<name>\w+)", "def {}(*_): raise SyntaxError"
        module = parsed_around_faults(
            lambda x: parse(x, file), textwrap.dedent(text), head, stub, function
        )
        with module_surroundings(module, file, text) as around:
            return _read_module(module, around, function, given, outermost)


def _read_module(
    module: ast.Module,
    around: Surroundings,
    function: str | None,
    given: Mapping[str, Given],
    outermost: bool,
) -> list[Program]:
    functions = {x.name: x for x in module.body if isinstance(x, ast.FunctionDef)}
    kernels = _kernels(functions, around, given)
    if function is not None and function not in functions:
        raise UnknownNameError("function", function, kernels)
    if function is None and not (kernels := kernels or _without_loops(functions, around)):
        hint = "put the loops in a def at the top level"
        raise SourceError("there is no function with loops", Location(around.file), hint)
    chosen = kernels if function is None else [function]
    _check_names(given, [functions[name] for name in chosen])
    called = {x for y in chosen for x in _reached(y, functions) if arguments_of(functions[y])}
    helpers = set() if called >= set(chosen) else called
    programs = []
    for name in [x for x in chosen if not (outermost and x in helpers)]:
        # The ranks of a helper's arguments may be settled only by its callers.
        with one_of(name, chosen), suppress(OpenRankError) if name in helpers else nullcontext():
            programs.append(translate(functions[name], around, given))
    return programs


def _kernels(
    functions: Mapping[str, ast.FunctionDef], around: Surroundings, like: Mapping[str, Given]
) -> list[str]:
    marked = [x for x, y in functions.items() if "polyana.kernel" in decorators_of(y, around)]
    takes = {x: {z.arg for z in arguments_of(y)} for x, y in functions.items()}
    fitting = [x for x in marked or functions if like and like.keys() <= takes[x]]
    looping = [x for x, y in functions.items() if nodes_of(y, ast.For, ast.While)]
    sliced = [
        x for x, y in functions.items() if x not in looping and takes[x] and _has_array_code(y)
    ]
    with_code = [x for x in functions if x in looping or x in sliced]
    return fitting or marked or with_code


def _has_array_code(function: ast.FunctionDef) -> bool:
    products = (isinstance(x.op, ast.MatMult) for x in nodes_of(function, ast.BinOp, ast.AugAssign))
    return bool(nodes_of(function, ast.Slice)) or any(products)


def _without_loops(functions: Mapping[str, ast.FunctionDef], around: Surroundings) -> list[str]:
    """The functions that have loops only if their arguments are arrays, which they may not say."""
    found, numbers = [], []
    called = {x for name in functions for x in _reached(name, functions)}
    for name in [x for x, y in functions.items() if arguments_of(y) and x not in called]:
        try:
            program = translate(functions[name], around)
        except SourceError as error:
            found += [name] * isinstance(error, OpenRankError)
            continue
        found += [name] * any(isinstance(node, Loop) for node in nodes_in(program.body))
        numbers += [x.name for x in program.arrays if x.storage == "argument" and not x.shape]
    if not found and numbers:
        problem, hint = advice(set(numbers))
        problem = f"there is no function with loops, and {problem}"
        raise SourceError(problem, Location(around.file), hint)
    return found


def _reached(name: str, functions: Mapping[str, ast.FunctionDef]) -> set[str]:
    """The other functions that one may call."""
    found, pending = {name}, [name] if len(functions) > 1 else []
    while pending:
        new = (names_of(functions[pending.pop()]).read & functions.keys()) - found
        found |= new
        pending += new
    return found - {name}


def _check_names(like: Mapping[str, Given], functions: list[ast.FunctionDef]) -> None:
    arguments = dict.fromkeys(y.arg for x in functions for y in arguments_of(x))
    for name in (like.keys() - arguments.keys()).difference(*(names_of(x).read for x in functions)):
        raise UnknownNameError("argument", name, arguments)


def read_function(function: Callable[..., Any], like: Like = None) -> Program:
    """A live function. Numbers from the scopes around it are taken at their present values."""
    function, examples = inspect.unwrap(function), from_examples(like)
    if not inspect.isfunction(function) or function.__name__ == "<lambda>":
        raise InvalidArgumentError(f"expected a function written with def, not {function!r}")
    with within_the_stack(function.__code__.co_filename):
        node, around = live_definition(function)
        _check_names(examples, [node])
        program = translate(node, around, examples)
    # Python evaluated the defaults in a scope that may have changed, or be gone.
    given = inspect.signature(function).parameters.values()
    defaults = tuple(
        (x.name, int(x.default) if isinstance(x.default, Integral) else float(x.default))
        for x in given
        if isinstance(x.default, Real)
    )
    return replace(program, defaults=defaults)
