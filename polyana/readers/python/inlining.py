"""Reads calls. That of a function of the user's is inlined, and so is a comprehension."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from inspect import Parameter as Formal
from inspect import Signature

from polyana.budget import check_limit
from polyana.errors import SourceError
from polyana.ir.expressions import Expr, Index, Literal, Ref, op
from polyana.ir.traversal import substituted
from polyana.passes.folding import constant, has_call
from polyana.passes.temporaries import is_closed
from polyana.readers.python import calls, ranks
from polyana.readers.python.allocations import elements_of
from polyana.readers.python.elementwise import converted
from polyana.readers.python.functions import Functions
from polyana.readers.python.inputs import defaults_of
from polyana.readers.python.scopes import Scope
from polyana.readers.python.stores import settled, tensor
from polyana.readers.python.surroundings import Helper
from polyana.readers.python.syntax import nodes_of
from polyana.readers.python.values import (
    DataType,
    Library,
    List,
    Range,
    Tensor,
    Value,
)


class Reader(Functions):
    """The whole reader: each class that it extends adds one kind of construct."""

    def call(self, node: ast.Call) -> Value:
        b = self.b
        keywords = {x.arg: x.value for x in node.keywords}
        if None in keywords:
            raise b.error("** in a call", "name each argument")
        callee, given = self._callee(node.func), [*node.args, *keywords.values()]
        if isinstance(callee, Library) and callee.receiver is not None:
            receivers = [callee.receiver]
            values = self.after(receivers, lambda: self.operands(given))
            callee = Library(callee.name, receivers[0])
        else:
            values = self.operands(given)
        count = len(values) - len(keywords)
        arguments, named = values[:count], dict(zip(map(str, keywords), values[count:]))
        b.node, b.naming = node, self.named.get(id(node), "tmp")
        if isinstance(callee, Helper) and self._can_inline(callee):
            return self._inline(callee, arguments, named)
        if isinstance(callee, DataType) and len(values) == 1:
            return converted(b, tensor(b, values[0]), callee.formula)
        return calls.call(
            b, callee if isinstance(callee, Library) else Library(""), arguments, named
        )

    def _callee(self, node: ast.expr) -> Value:
        """What is called. A function that nothing defines is unknown, and so is its result."""
        scope = self.scope
        if isinstance(node, ast.Name):
            own = node.id in scope.own or (scope.parent and node.id in scope.parent.own)
            binding = None if own else scope.around.binding(node.id)
            if own:
                found = self.named_value(node.id)
                return (
                    found if isinstance(found, Helper | Library | DataType) else Library("", found)
                )
            return (
                binding
                if isinstance(binding, Helper)
                else Library(binding if isinstance(binding, str) else "")
            )
        if isinstance(node, ast.Attribute):
            root: ast.expr = node
            while isinstance(root, ast.Attribute):
                root = root.value
            if isinstance(root, ast.Name) and not any(root.id in x.own for x in self.scopes):
                name = scope.around.qualified(node)
                is_array = root.id in self.outer or node.attr in calls.METHODS.split()
                if (
                    not is_array
                    or scope.around.binding(root.id) is None
                    or (name and _is_module(scope.around.binding(root.id)))
                ):
                    return Library(name or "")
            if node.attr not in (*calls.METHODS.split(), *calls.OWN_METHODS, "type"):
                owner = self.value(node.value)
                if isinstance(owner, tuple):
                    raise self.b.error(
                        f"the method '{node.attr}' of a list", "create an array with np.zeros"
                    )
                if isinstance(owner, Library):
                    return Library(f"{owner.name}.{node.attr}")
                return Library(f"numpy.ndarray.{node.attr}", owner)
        return self.value(node)

    def _can_inline(self, helper: Helper) -> bool:
        definition = helper.definition
        stub = all(
            isinstance(x, ast.Pass)
            or (isinstance(getattr(x, "value", None), ast.Constant) and isinstance(x, ast.Expr))
            for x in definition.body
        )
        recursive = any(x.function is definition for x in self.scopes)
        if recursive:
            raise self.b.error(f"the recursive function '{definition.name}'", "write a loop")
        return not stub and definition.name not in self.b.findings.unreadable

    def _inline(
        self, helper: Helper, arguments: Sequence[Value], named: Mapping[str, Value]
    ) -> Value:
        b, definition = self.b, helper.definition
        try:
            bound = _signature(definition).bind(*arguments, **named).arguments
        except TypeError as error:
            raise b.error(f"this call of {definition.name} is wrong: {error}") from None
        b.inlined += 1
        check_limit("unroll_factor", b.inlined, "the number of inlined calls", b.location)
        outer = b.around, b.node, b.location
        scope = Scope(definition, helper.around, len(b.levels) - 1, helper.scope)
        self.scopes.append(scope)
        b.around = helper.around
        try:
            helper.around.check_nesting(definition)
            for name, default in defaults_of(definition).items():
                if name not in bound:
                    known = helper.defaults or {}
                    bound[name] = known[name] if name in known else self.value(default)
            self._pass(bound)
            result = self.run()
        except SourceError as error:
            if isinstance(error, ranks.OpenRankError) or helper.scope:
                raise
            b.findings.unreadable[definition.name] = error
            b.findings.revised()
        self.scopes.pop()
        b.around, b.node, b.location = outer
        return result

    def _pass(self, bound: Mapping[str, Value]) -> None:
        """A function that only returns an expression may take another, if it uses it once."""
        scope, body = self.scope, self.scope.function.body
        code = [x for x in body if not isinstance(getattr(x, "value", None), ast.Constant)]
        nodes = [x for part in code for x in ast.walk(part)]
        library = all(
            (scope.around.qualified(x.func) or "").startswith(("numpy.", "math.", "builtins."))
            and len(x.args) < 3
            and not x.keywords
            for x in nodes
            if isinstance(x, ast.Call)
        )
        brief = len(code) == 1 and isinstance(code[0], ast.Return) and library
        for name, value in bound.items():
            once = sum(isinstance(x, ast.Name) and x.id == name for x in nodes) == 1
            if isinstance(value, Tensor) and not value.rank:
                value = settled(self.b, value)
            if isinstance(value, Expr):
                own = (
                    isinstance(value, Ref)
                    and not value.subscripts
                    and self.b.arrays[value.array].storage != "outer"
                )
                steady = own or isinstance(value, Literal) or is_closed(value)
                if name in scope.assigned or not (steady or (brief and once)):
                    self.assign([ast.Name(name, ast.Store())], value)
                    continue
            scope.values[name] = (
                value
                if isinstance(value, Expr) or (brief and once)
                else settled(self.b, value, name)
            )

    def comprehension(self, node: ast.ListComp | ast.GeneratorExp) -> Value:
        """Over a tuple, it is a tuple. Over a range or an array, it is an array."""
        b, scope, (clause, *others) = self.b, self.scope, node.generators
        items, values = self.value(clause.iter), scope.values
        if isinstance(items, Range) and not self._is_argument(node):
            numbers = elements_of(b, items)
            if (length := constant(numbers.shape[0])) is not None:
                b.check_unrolling(length)
                items = tuple(numbers.at((Literal(n),)) for n in range(length))
        if others or clause.ifs or not (isinstance(items, tuple) or self._is_argument(node)):
            raise b.error("a comprehension of this kind", "write a loop")

        def element(item: Value) -> Value:
            pairs = self._pairs(clause.target, item)
            scope.values = values | {getattr(x, "id", ""): y for x, y in pairs}
            found = self.value(node.elt)
            scope.values = values
            return found

        if isinstance(items, tuple):
            return List(settled(b, element(x)) for x in items)
        count, item = self._sequence(items)
        index = Index(f"<item {next(b.numbers)}>")
        with b.block(op(">=", index, 0), op("<", index, count)) as nodes:
            found = element(item(index))
        if nodes or not isinstance(found, Expr) or has_call(found):
            raise b.error("a comprehension of more than a formula", "write a loop")
        return Tensor((count,), lambda cell: substituted(found, {index: cell[0]}))

    def _is_argument(self, node: ast.expr) -> bool:
        """Whether it goes straight to a function that takes a list as it takes an array."""
        takers = (
            "numpy.",
            "builtins.sum",
            "builtins.min",
            "builtins.max",
            "builtins.any",
            "builtins.all",
        )
        return any(
            node in x.args and (self.scope.around.qualified(x.func) or "").startswith(takers)
            for x in nodes_of(self.scope.function, ast.Call)
        )


def _is_module(binding: object) -> bool:
    return isinstance(binding, str) and (
        "." not in binding or binding.startswith(("numpy.", "scipy."))
    )


def _signature(function: ast.FunctionDef) -> Signature:
    given, optional = function.args, defaults_of(function)
    groups = (
        (given.posonlyargs, Formal.POSITIONAL_ONLY),
        (given.args, Formal.POSITIONAL_OR_KEYWORD),
        (given.kwonlyargs, Formal.KEYWORD_ONLY),
    )
    return Signature(
        [
            Formal(x.arg, kind, default=None if x.arg in optional else Formal.empty)
            for names, kind in groups
            for x in names
        ]
    )
