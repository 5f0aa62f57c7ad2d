"""What is said about a function's inputs: by `like=`, annotations, signatures and subscripts."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from polyana.errors import InvalidArgumentError
from polyana.ir.types import DTYPES
from polyana.passes.kinds import Kind
from polyana.readers.python.syntax import nodes_of

MOST_DIMENSIONS = 64  # as in NumPy
_WRITTEN = re.compile(r"(?:\w+\.)*(\w+)\s*(?:\[((?:\s*::?1?\s*,?)*)\])?")
_NUMBA = {"boolean": "bool", "b1": "bool", "int_": "int64", "float_": "float64"}
_PYTHON: dict[str, Kind] = {"int": int, "float": float, "bool": bool, "complex": complex}


class Given(NamedTuple):
    """A rank, and the class of the numbers. Either may be unknown; `array` says rank >= 1."""

    rank: int | None = None
    kind: Kind | None = None
    array: bool = False

    @property
    def dtype(self) -> str | None:
        """None also for a type that the IR does not have, such as a complex one."""
        name = np.dtype(self.kind).name if self.kind else None
        return name if name in DTYPES else None


def from_examples(like: Mapping[str, Any] | None) -> dict[str, Given]:
    """An example is an array, a number, a type, or text such as `float64[:,:]`."""
    if like is not None and not isinstance(like, Mapping):
        raise InvalidArgumentError(f'like must map names to examples, as in {{"A": A}}: {like!r}')
    return {name: from_example(name, example) for name, example in (like or {}).items()}


def from_example(name: str, example: Any) -> Given:
    found = None
    if isinstance(example, Given):
        found = example
    elif isinstance(example, str):
        found = _from_text(example)
    elif isinstance(example, type | np.dtype):
        found = _from_text(getattr(example, "__name__", None) or str(example))
    elif isinstance(example, Number | np.generic):
        found = Given(0, type(example))
    elif isinstance(example, list | tuple) or hasattr(example, "__array__"):
        try:
            array = np.asarray(example)
            found = Given(array.ndim, array.dtype.type)
        except ValueError:  # its rows differ in length
            found = None
    if found is None or (found.kind and np.dtype(found.kind).kind not in "biufc"):
        raise InvalidArgumentError(
            f'the example for {name} must be an array, a number, or text such as "float64[:,:]",'
            f" not {example!r}"
        )
    return found


def _from_text(text: str) -> Given | None:
    """A type as Numba spells it."""
    match = _WRITTEN.fullmatch(text.strip())
    if not match:
        return None
    name, rank = match[1], len(re.findall(r"::?1?", match[2] or ""))
    if name in _PYTHON and not rank:
        return Given(0, _PYTHON[name])
    try:
        dtype = np.dtype(_NUMBA.get(name, name))
    except TypeError:
        return None
    # One letter is more likely a class of the user's than one of NumPy's codes.
    fits = dtype.kind in "biufc" and len(name) > 1 and rank <= MOST_DIMENSIONS
    return Given(rank, dtype.type) if fits else None


def arguments_of(function: ast.FunctionDef) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]


def defaults_of(function: ast.FunctionDef) -> dict[str, ast.expr]:
    given = function.args
    names = [x.arg for x in given.posonlyargs + given.args]
    keywords = {x.arg: value for x, value in zip(given.kwonlyargs, given.kw_defaults) if value}
    return dict(zip(names[len(names) - len(given.defaults) :], given.defaults)) | keywords


def declared(function: ast.FunctionDef) -> dict[str, Given]:
    """What annotations and the signatures of a Numba decorator say."""
    arguments = arguments_of(function)
    found = {x.arg: y for x in arguments if x.annotation and (y := _annotated(x.annotation))}
    calls = [x.args[0] for x in function.decorator_list if isinstance(x, ast.Call) and x.args]
    signatures = [x for call in calls for x in _signatures(call) if len(x) == len(arguments)]
    for argument, options in zip(arguments, zip(*signatures)):
        if None not in options and len({x.rank for x in options}) == 1:
            found[argument.arg] = options[0] if len(set(options)) == 1 else Given(options[0].rank)
    return found


def _parsed(node: ast.expr) -> ast.expr:
    try:
        quoted = isinstance(node, ast.Constant) and isinstance(node.value, str)
        return ast.parse(ast.literal_eval(node).strip(), mode="eval").body if quoted else node
    except (SyntaxError, ValueError):
        return node


def _annotated(node: ast.expr) -> Given | None:
    node = _parsed(node)
    text = ast.unparse(node)
    if match := re.fullmatch(r"(?:\w+\.)*(?:ndarray|NDArray)(?:\[(?:\w+\.)*(\w+)\]|\[.*\])?", text):
        element = _from_text(match[1] or "")
        return Given(None, element and np.dtype(element.kind).type, array=True)
    match node:
        case ast.Call(
            ast.Name("Array") | ast.Attribute(_, "Array"), [of, ast.Constant(int(n)), *_]
        ):
            element = _from_text(ast.unparse(of))
            return Given(n, element.kind) if element and 0 <= n <= MOST_DIMENSIONS else None
    return _from_text(text)


def _signatures(node: ast.expr) -> Iterator[list[Given | None]]:
    match _parsed(node):
        case ast.List(options):
            for option in options:
                yield from _signatures(option)
        case ast.Call(_, types) | ast.Tuple(types):
            yield list(map(_annotated, types))


def ranks_from_subscripts(function: ast.FunctionDef) -> dict[str, int]:
    """The most subscripts that each name is given at once: a first guess, which reading refines."""
    ranks: dict[str, int] = {}
    for node in nodes_of(function, ast.Subscript):
        if isinstance(node.value, ast.Name):
            parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
            name = node.value.id
            if len(parts) > ranks.setdefault(name, 1):
                count = sum(not _is_filler(part) for part in parts)
                ranks[name] = max(ranks[name], min(count, MOST_DIMENSIONS))
    return ranks


def _is_filler(node: ast.expr) -> bool:
    if isinstance(node, ast.Constant):
        return node.value is None or node.value is Ellipsis
    return "newaxis" in (getattr(node, "attr", None), getattr(node, "id", None))
