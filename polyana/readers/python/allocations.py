"""Translates the creation of a local array: `np.zeros` and its like, or a table of constants."""

from __future__ import annotations

import ast

from polyana.budget import check_limit
from polyana.ir.expressions import Expr, Index, Literal, Ref
from polyana.ir.nodes import Array, Body, Loop, Statement
from polyana.ir.types import is_float
from polyana.passes.folding import integer
from polyana.readers.python.calls import TYPES
from polyana.readers.python.expressions import Expressions

_FILLS = {"numpy.zeros": 0, "numpy.ones": 1, "numpy.empty": None, "numpy.full": None}
_LIKE = {f"{name}_like" for name in _FILLS}


def creates_array(reader: Expressions, name: str, node: ast.expr) -> bool:
    if isinstance(node, ast.Call):
        return reader.variables.qualified(node.func) in (*_FILLS, *_LIKE, "numpy.array")
    return isinstance(node, ast.List | ast.Tuple) and name in reader.variables.ranks


def allocate(reader: Expressions, name: str, node: ast.expr) -> Body:
    """Declare the array, and return the loops that fill it."""
    variables = reader.variables
    if variables.assignments[name] > 1 or name in variables.arrays or name not in variables.own:
        raise reader.error(f"the array '{name}' is replaced", node, "give each array its own name")
    variables.creation[name] = node
    if not isinstance(node, ast.Call):
        variables.arrays[name] = _table(reader, name, node, None)
        return ()
    spelled = str(variables.qualified(node.func))
    function = spelled.removesuffix("_like")
    first = "a" if spelled in _LIKE else "object" if function == "numpy.array" else "shape"
    needed = [first, "fill_value"] if function == "numpy.full" else [first]
    given = dict(zip([*needed, "dtype", "order"], node.args))
    given |= {str(keyword.arg): keyword.value for keyword in node.keywords}
    if given.keys() - {"dtype"} != set(needed):
        raise reader.error(f"these arguments of {spelled}", node, "give a shape and a dtype")
    match given.get("dtype"), given.get("a"):
        case (ast.Attribute(model, "dtype"), _) | (None, ast.expr() as model):
            dtype, like = _type_like(reader, model)
        case written, _:
            dtype, like = _dtype(reader, written) if written else None, None
    if function == "numpy.array":
        if like:
            hint = "write np.float64 or the like"
            raise reader.error("a table that takes its type from an input", node, hint)
        variables.arrays[name] = _table(reader, name, given["object"], dtype)
        return ()

    shape = reader.shape(given["a"]) if "a" in given else _shape(reader, given["shape"])
    fill = _FILLS[function]
    value: Expr | None = None if fill is None else Literal(fill)
    if "fill_value" in given:
        value = reader.value(given["fill_value"])
        if not isinstance(value, Literal):
            raise reader.error("a fill value that is not a constant", node, "fill it in a loop")
        dtype = dtype or ("int64" if isinstance(value.value, int) else "float64")
    dtype = None if like else dtype or "float64"
    variables.arrays[name] = Array(name, tuple(shape), dtype, "local", like=like)
    if value is None:
        return ()
    location = variables.around.location(node)
    indices = [variables.fresh(f"{name}_{k}") for k in range(len(shape))]
    body: Body = (Statement((Ref(name, tuple(map(Index, indices))),), (value,), location),)
    for index, extent in reversed(list(zip(indices, shape))):
        body = (Loop(index, Literal(0), extent, 1, body, location),)
    return body


def _type_like(reader: Expressions, node: ast.expr) -> tuple[str | None, str | None]:
    """An array's type if the source says it, or else the input array that has that type."""
    array = reader.array(node)[0]
    return array.dtype, None if array.dtype else array.like or array.name


def _dtype(reader: Expressions, node: ast.expr) -> str:
    spelled = f"numpy.{node.value!s}" if isinstance(node, ast.Constant) else None
    dtype = TYPES.get(spelled or reader.variables.qualified(node) or "")
    if dtype is None:
        raise reader.error("a dtype that is not written out", node, "write np.float64 or the like")
    return dtype


def _shape(reader: Expressions, node: ast.expr) -> list[Expr]:
    if isinstance(node, ast.Attribute) and node.attr == "shape":
        return reader.shape(node.value)
    parts = node.elts if isinstance(node, ast.Tuple | ast.List) and node.elts else [node]
    check_limit(
        "loop_depth", len(parts), "the rank of this array", reader.variables.around.location(node)
    )
    return [reader.expanded(reader.value(part)) for part in parts]


def _table(reader: Expressions, name: str, node: ast.expr, dtype: str | None) -> Array:
    shape: list[Expr | None] = []
    level = [node]
    while rows := [x.elts for x in level if isinstance(x, ast.List | ast.Tuple)]:
        if len(rows) < len(level) or len({len(row) for row in rows}) > 1:
            raise reader.error(f"the rows of '{name}' differ in length", node)
        shape.append(Literal(len(rows[0])))
        level = [item for row in rows for item in row]
    exprs = [reader.value(item) for item in level] if shape else []
    values = [x.value for x in exprs if isinstance(x, Literal)]
    if not values or len(values) < len(exprs):
        hint = "create it with np.zeros, and fill it in a loop"
        raise reader.error(f"'{name}' is not a table of constants", node, hint)
    whole = all(isinstance(value, int) for value in values)
    dtype = dtype or ("int64" if whole else "float64")
    if not (whole or is_float(dtype)):
        raise reader.error(f"the integer table '{name}' is given fractions", node)
    contents = tuple(float(x) if is_float(dtype) else integer(int(x), dtype).value for x in values)
    return Array(name, tuple(shape), dtype, "local", contents)
