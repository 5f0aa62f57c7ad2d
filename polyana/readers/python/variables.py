"""Python declares nothing, so a function's arrays and their ranks are told from their uses."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Literal as OneOf

from polyana.ir.expressions import Expr, Parameter
from polyana.ir.nodes import Array
from polyana.passes.normalize import fresh_name
from polyana.readers.python.surroundings import Binding, Data, Surroundings

Storage = OneOf["argument", "outer", "local"]
_MOST_DIMENSIONS = 64  # as in NumPy
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def bound_names(body: Iterable[ast.AST]) -> Iterator[str]:
    """Each name that the statements bind in their own scope, once for each place."""
    stack = list(body)
    while stack:
        node = stack.pop()
        match node:
            case ast.Name(name, ast.Store() | ast.Del()):
                yield name
            case ast.alias(name, asname):
                yield asname or name.partition(".")[0]
        if isinstance(node, _SCOPES):
            yield node.name
        else:
            stack += ast.iter_child_nodes(node)


def subscripted(node: ast.expr) -> tuple[ast.expr, list[ast.expr]]:
    """What is subscripted, and by what: `A[i, j]` and `A[i][j]` are alike."""
    subscripts: list[ast.expr] = []
    while isinstance(node, ast.Subscript):
        subscripts[:0] = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        node = node.value
    return node, subscripts


class Variables:
    """`arrays` holds every variable met so far, and `extents` the parameters that shapes give."""

    def __init__(self, function: ast.FunctionDef | None, around: Surroundings) -> None:
        self.around = around
        body = function.body if function else []
        nodes = [node for statement in body for node in ast.walk(statement)]
        given = function.args if function else None
        self.arguments = [*given.posonlyargs, *given.args, *given.kwonlyargs] if given else []
        self._fractional = set(_with_float_defaults(given)) if given else set()
        self.assignments = Counter(bound_names(body))
        self.shared = {
            x for n in nodes if isinstance(n, ast.Global | ast.Nonlocal) for x in n.names
        }
        self.own = {*self.assignments, *(x.arg for x in self.arguments)} - self.shared
        self.ranks = _ranks(nodes)
        names = [node for node in nodes if isinstance(node, ast.Name)]
        self.read = {name.id for name in names if isinstance(name.ctx, ast.Load)}
        self.taken = self.own | self.shared | self.read
        self.arrays = {x.arg: self._array(x.arg, "argument") for x in self.arguments}
        self.extents: list[str] = []
        self.creation: dict[str, ast.expr] = {}
        """The expression that creates each local array."""

    def _array(self, name: str, storage: Storage) -> Array:
        return Array(name, (None,) * self.ranks.get(name, 0), None, storage)

    def binding(self, name: str) -> Binding | None:
        """What a name from outside the function means."""
        return Data.OUTER if name in self.shared else self.around.binding(name)

    def qualified(self, node: ast.expr) -> str | None:
        root = node
        while isinstance(root, ast.Attribute):
            root = root.value
        hidden = isinstance(root, ast.Name) and (root.id in self.own or root.id in self.shared)
        return None if hidden else self.around.qualified(node)

    def is_variable(self, name: str) -> bool:
        """Something imported by name from the user's own modules is data, as a global is."""
        binding = self.binding(name)
        package, _, member = binding.partition(".") if isinstance(binding, str) else ("", "", "")
        imported = bool(member) and package not in ("builtins", "math", "numpy")
        return name in self.own or binding is Data.OUTER or imported

    def find(self, node: ast.Name) -> Array:
        name = node.id
        if name not in self.arrays:
            if name in self.own and name in self.ranks:
                hint = "subscript the array itself, or create this one with np.zeros or np.empty"
                raise self.around.error(f"'{name}' may be a view of another array", node, hint)
            if name not in self.own and self.binding(name) is None:
                hint = "make it an argument, or define it before the function"
                raise self.around.error(f"'{name}' is not defined", node, hint)
            if not self.is_variable(name):
                hint = "make it an argument"
                raise self.around.error(f"the value of '{name}' is not known here", node, hint)
            self.arrays[name] = self._array(name, "local" if name in self.own else "outer")
        return self.arrays[name]

    def declared(self, kind: type) -> set[str]:
        """The arguments annotated with this type. A default such as 0.5 also says `float`."""
        names = {
            x.arg
            for x in self.arguments
            if x.annotation and ast.unparse(x.annotation).strip("'") == kind.__name__
        }
        return names | self._fractional if kind is float else names

    def rank_of(self, name: str) -> int:
        return len(self.arrays[name].shape) if name in self.arrays else self.ranks.get(name, 0)

    def fresh(self, stem: str) -> str:
        name = fresh_name(stem, self.taken)
        self.taken.add(name)
        return name

    def extent(self, name: str, dimension: int) -> Expr:
        """The size of an array along a dimension, which becomes a parameter if it is not known."""
        shape = list(self.arrays[name].shape)
        extent = shape[dimension]
        if extent is None:
            self.extents.append(self.fresh(f"{name}_shape{dimension % len(shape)}"))
            shape[dimension] = extent = Parameter(self.extents[-1])
            self.arrays[name] = replace(self.arrays[name], shape=tuple(shape))
        return extent


def defaults_of(given: ast.arguments) -> dict[str, ast.expr]:
    names = [x.arg for x in given.posonlyargs + given.args]
    keywords = {x.arg: value for x, value in zip(given.kwonlyargs, given.kw_defaults) if value}
    return dict(zip(names[len(names) - len(given.defaults) :], given.defaults)) | keywords


def _with_float_defaults(given: ast.arguments) -> Iterator[str]:
    for name, default in defaults_of(given).items():
        if isinstance(default, ast.Constant) and isinstance(default.value, float):
            yield name


def _ranks(nodes: list[ast.AST]) -> dict[str, int]:
    """The most dimensions that any use of each name needs."""
    ranks: dict[str, int] = {}

    def note(node: ast.expr, more: int) -> None:
        base, subscripts = subscripted(node)
        if isinstance(base, ast.Name):
            ranks[base.id] = max(ranks.get(base.id, 0), len(subscripts) + more)

    for node in nodes:
        match node:
            case ast.Subscript(ast.Attribute(owner, "shape"), ast.Constant(int(dimension))):
                note(owner, min(dimension + 1, _MOST_DIMENSIONS))
            case ast.Assign([ast.Tuple(names) | ast.List(names)], ast.Attribute(owner, "shape")):
                note(owner, len(names))
            case ast.Attribute(owner, "shape" | "size" | "dtype") | ast.Call(
                ast.Name("len"), [owner]
            ):
                note(owner, 1)
            case ast.Subscript():
                note(node, 0)
    twins = [pair for node in nodes if (pair := _same_shape(node))]
    for _, model in twins:
        note(model, 1)
    for made, model in (*twins, *reversed(twins), *twins):  # along a chain, both ways
        base, subscripts = subscripted(model)
        note(model, ranks.get(made.id, 0))
        if isinstance(base, ast.Name):
            note(made, ranks[base.id] - len(subscripts))
    return ranks


def _same_shape(node: ast.AST) -> tuple[ast.Name, ast.expr] | None:
    """`B` and `A`, of `B = np.zeros_like(A)`, `B = np.zeros(A.shape)` and their like."""
    match node:
        case ast.Assign([ast.Name() as made], ast.Call(function, [first, *_])):
            name = getattr(function, "attr", None) or getattr(function, "id", "")
            if name.removesuffix("_like") in ("zeros", "ones", "empty", "full"):
                if name.endswith("_like"):
                    return made, first
                if isinstance(first, ast.Attribute) and first.attr == "shape":
                    return made, first.value
    return None
