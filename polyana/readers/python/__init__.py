"""Reads Python functions from their source, which is parsed and never executed."""

from __future__ import annotations

import ast
import inspect
import textwrap
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

from polyana.errors import InvalidArgumentError, Location, SourceError, UnknownNameError
from polyana.ir.nodes import Program
from polyana.passes.finishing import naming_the_others, within_the_stack
from polyana.readers.python.kernels import translate
from polyana.readers.python.modules import live_surroundings, module_surroundings
from polyana.readers.python.surroundings import Surroundings

__all__ = ["read_function", "read_python"]


def read_python(text: str, file: str, function: str | None = None) -> list[Program]:
    """Each function that is decorated with `kernel`, or else each function with loops.

    >>> (clear,) = read_python("def f(n, A):\\n  for i in range(n):\\n    A[i] = 0", "f.py")
    >>> clear.name, clear.parameters
    ('f', ('n',))
    """
    with within_the_stack(file):
        module = _parse(textwrap.dedent(text), file)
        around = module_surroundings(module, file, text)
        functions = {x.name: x for x in module.body if isinstance(x, ast.FunctionDef)}
        kernels = [name for name, x in functions.items() if _is_marked(x, around)]
        kernels = kernels or [name for name, x in functions.items() if _has_loop(x)]
        if function is not None and function not in functions:
            raise UnknownNameError("function", function, kernels)
        if function is None and not kernels:
            hint = "put the loops in a def at the top level"
            raise SourceError("there is no function with loops", Location(file), hint)
        chosen, programs = kernels if function is None else [function], []
        for name in chosen:
            with naming_the_others(name, chosen):
                programs.append(translate(functions[name], around))
        return programs


def read_function(function: Callable[..., Any]) -> Program:
    """A live function. Numbers from the scopes around it are taken at their present values."""
    function = inspect.unwrap(function)
    if not inspect.isfunction(function) or function.__name__ == "<lambda>":
        raise InvalidArgumentError(f"expected a function written with def, not {function!r}")
    file = function.__code__.co_filename
    try:
        lines, first = inspect.findsource(function)
    except OSError:
        problem = f"Python has not kept the source of {function.__name__}"
        hint = "define it in a file, IPython or a notebook, or pass its text to polyana.loads"
        raise SourceError(problem, Location(file), hint) from None
    block = "".join(inspect.getblock(lines[first:]))
    # Under an `if`, an indented definition parses whatever the margin of its comments.
    text = (
        "\n" * (first - 1) + "if True:\n" + block if block[:1].isspace() else "\n" * first + block
    )
    with within_the_stack(file):
        node = next((x for x in ast.walk(_parse(text, file)) if hasattr(x, "decorator_list")), None)
        if not isinstance(node, ast.FunctionDef) or node.name != function.__code__.co_name:
            problem = f"the source of {function.__name__} is not a plain def, or has changed"
            hint = "define the function again, or pass its text to polyana.loads"
            raise SourceError(problem, Location(file, first + 1), hint)
        program = translate(node, live_surroundings(function, file, "".join(lines)))
    # Python evaluated the defaults in a scope that may have changed, or be gone.
    given = inspect.signature(function).parameters.values()
    defaults = tuple(
        (x.name, int(x.default) if isinstance(x.default, Integral) else float(x.default))
        for x in given
        if isinstance(x.default, Real)
    )
    return replace(program, defaults=defaults)


def _parse(text: str, file: str) -> ast.Module:
    try:
        return ast.parse(text, file)
    except SyntaxError as error:
        line = error.lineno or 0
        quoted = "".join(text.split("\n")[line - 1 : line])
        location = Location(file, line, max(error.offset or 0, 0))
        raise SourceError(f"a syntax error: {error.msg}", location, text=quoted) from None
    except ValueError as error:
        raise SourceError(f"this is not Python source: {error}", Location(file)) from None
    except MemoryError:  # how the parser reports that its own stack is full
        raise RecursionError from None


def _is_marked(function: ast.FunctionDef, around: Surroundings) -> bool:
    return any(around.qualified(x) == "polyana.kernel" for x in function.decorator_list)


def _has_loop(function: ast.FunctionDef) -> bool:
    return any(isinstance(node, ast.For | ast.While) for node in ast.walk(function))
