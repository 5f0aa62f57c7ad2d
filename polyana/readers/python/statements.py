"""Translates Python statements."""

from __future__ import annotations

import ast

from polyana.budget import check_limit
from polyana.ir.expressions import Expr, Index, Literal, Parameter, Ref, op
from polyana.ir.nodes import Body, If, Loop, Node, Statement
from polyana.ir.uses import arrays_in
from polyana.passes.exit_values import last_value, with_last_value
from polyana.passes.folding import constant, has_call, plus
from polyana.passes.temporaries import is_small
from polyana.readers.python.allocations import allocate, creates_array
from polyana.readers.python.expressions import Expressions

_FORM = "write for i in range(start, stop, step)"
_REFUSED: dict[type, tuple[str, str]] = {
    ast.While: ("a while loop", _FORM),
    ast.Break: ("break", "put the condition in the loop's bounds, or guard the body with an if"),
    ast.Continue: ("continue from this depth", "guard the rest of the body with an if"),
    ast.Return: ("return inside the kernel", "guard the rest with an if, and return at the end"),
    ast.FunctionDef: ("a nested function", "write its body in place"),
    ast.Import: ("an import inside the kernel", "move it to the top of the file"),
    ast.ImportFrom: ("an import inside the kernel", "move it to the top of the file"),
}
_RANGES = ("builtins.range", "numba.prange")


class Statements:
    """`extent_names` gives the user's name for each size, after `n = len(A)`."""

    def __init__(self, reader: Expressions) -> None:
        self.reader, self.variables, self.error = reader, reader.variables, reader.error
        self.extent_names: dict[str, str] = {}
        self._created: list[str] = []
        self._blocks = self._loops = 0

    def block(self, items: list[ast.stmt], ends_iteration: bool = False) -> Body:
        """Where the block ends an iteration, `if c: continue` guards the rest of it."""
        nodes: list[Node] = []
        created = len(self._created)
        self._blocks += 1
        for at, item in enumerate(items):
            location = self.variables.around.location(item)
            check_limit("nesting", self._blocks, "the nesting of this code", location)
            if ends_iteration and isinstance(item, ast.Continue):
                break
            if ends_iteration and isinstance(item, ast.If) and _skips_the_rest(item):
                test, then = self.reader.condition(item.test), self.block(item.body, True)
                rest = self.block(item.orelse + items[at + 1 :], True)
                nodes.append(
                    If(test, then, rest, location)
                    if then
                    else If(op("not", test), rest, (), location)
                )
                break
            nodes += self._statement(item, ends_iteration and at == len(items) - 1)
        self._blocks -= 1
        if self._blocks:
            self.reader.expired.update(self._created[created:])
        return tuple(nodes)

    def _statement(self, node: ast.stmt, ends_iteration: bool) -> Body:
        reader, location = self.reader, self.variables.around.location(node)
        match node:
            case ast.For():
                return self._loop(node)
            case ast.If(test, then, otherwise):
                condition, first = reader.condition(test), self.block(then, ends_iteration)
                return (If(condition, first, self.block(otherwise, ends_iteration), location),)
            case ast.Assign(targets, value):
                return self._assignment(targets, value, node)
            case ast.AnnAssign(target, _, value):
                return self._assignment([target], value, node) if value else ()
            case ast.AugAssign(target, operator, value):
                ref = self._target(target)
                if has_call(ref):
                    problem = "an unknown call in the subscript of an augmented assignment"
                    raise self.error(problem, node, "store its result in a variable first")
                result = reader.binary(operator, ref, reader.value(value), node)
                return (Statement((ref,), (result,), location),)
            case (
                ast.Pass() | ast.Assert() | ast.Global() | ast.Nonlocal() | ast.Expr(ast.Constant())
            ):
                return ()
            case ast.Expr(value):
                return (Statement((), (reader.value(value),), location),)
        default = f"a {type(node).__name__.lower()} statement", "use for, if and assignments"
        problem, hint = _REFUSED.get(type(node), default)
        raise self.error(problem, node, hint)

    def _target(self, node: ast.expr) -> Ref:
        if isinstance(node, ast.Name) and isinstance(self.reader.known.get(node.id), Index):
            problem = f"the index '{node.id}' is modified inside its loop"
            raise self.error(problem, node, "use another name")
        if not isinstance(node, ast.Name | ast.Subscript):
            raise self.error("this kind of target", node, "assign to a variable or to a cell")
        return self.reader.cell(node)

    def _assignment(self, targets: list[ast.expr], value: ast.expr, node: ast.stmt) -> Body:
        reader = self.reader
        match targets, value:
            case [ast.Name(name)], _ if creates_array(reader, name, value):
                self._created.append(name)
                return allocate(reader, name, value)
            case [ast.Tuple(targets) | ast.List(targets)], ast.Attribute(owner, "shape"):
                values, unpacked = reader.shape(owner), True
            case [ast.Tuple(targets)], ast.Call(function, [_, _] as pair, []) if (
                self.variables.qualified(function) == "builtins.divmod"
            ):
                a, b = map(reader.repeatable, pair)
                values = [reader.binary(x, a, b, node) for x in (ast.FloorDiv(), ast.Mod())]
                unpacked = True
            case [ast.Tuple(targets) | ast.List(targets)], ast.Tuple(parts) | ast.List(parts):
                values, unpacked = [reader.value(part) for part in parts], True
            case _:
                values, unpacked = [reader.value(value)], False
        if unpacked and len(values) != len(targets):
            raise self.error(f"{len(values)} values for {len(targets)} targets", node)
        if len(values) == len(targets):
            pairs = [pair for pair in zip(targets, values) if not self._defines(*pair)]
            targets, values = [x for x, _ in pairs], [x for _, x in pairs]
        refs = tuple(map(self._target, targets))
        written: set[str] = set()
        for ref in refs:
            if written & arrays_in(*ref.subscripts):
                problem = "a subscript reads what an earlier target of this assignment writes"
                raise self.error(problem, node, "assign one target at a time")
            written.add(ref.array)
        location = self.variables.around.location(node)
        return (Statement(refs, tuple(values), location),) if refs else ()

    def _defines(self, target: ast.expr, value: Expr) -> bool:
        """Note a local that stands for an integer constant or a size throughout the function."""
        variables = self.variables
        if not isinstance(target, ast.Name) or self._blocks > 1:
            return False
        name = target.id
        only = variables.assignments[name] == 1 and name in variables.own - variables.arrays.keys()
        if not only or name in variables.ranks:
            return False
        if isinstance(value, Parameter) and name != "_":
            self.extent_names.setdefault(value.name, name)
        elif constant(value) is None:
            if is_small(value := self.reader.expanded(value)):
                self.reader.definitions[name] = value
            return False
        self.reader.known[name] = value
        return True

    def _loop(self, node: ast.For) -> Body:
        location = self.variables.around.location(node)
        check_limit("loop_depth", self._loops + 1, "the depth of this loop", location)
        start, stop, step = self._range(node.iter)
        if not isinstance(node.target, ast.Name):
            raise self.error("a loop with several indices", node, _FORM)
        if node.orelse:
            raise self.error("an else after a loop", node, "write its body after the loop")
        index = node.target.id
        if index in self.reader.known and index not in self.variables.read:
            index = self.variables.fresh(index)  # `for _ in ...` inside another
        else:
            self._target(node.target)
        if index in self.variables.shared:
            raise self.error(f"the index '{index}' is global", node, "use a local variable")
        self.reader.known[index] = Index(index)
        self._loops += 1
        outer, self._created = self._created, []
        body = self.block(node.body, ends_iteration=True)
        private = tuple(x for x in self._created if self.variables.arrays[x].contents is None)
        self._created = outer
        self._loops -= 1
        del self.reader.known[index]
        loop = Loop(index, start, stop, step, body, location, private)
        return with_last_value(loop, node.target.id)

    def _range(self, node: ast.expr) -> tuple[Expr, Expr, int]:
        plain = isinstance(node, ast.Call) and not node.keywords
        name = self.variables.qualified(node.func) if isinstance(node, ast.Call) else None
        match node:
            case ast.Call(_, [ast.Call(function) as inner]) if (
                plain
                and name == "builtins.reversed"
                and self.variables.qualified(function) in _RANGES
            ):
                start, stop, step = self._range(inner)
                toward = 1 if step > 0 else -1
                return last_value(start, stop, step), plus(start, -toward), -step
            case ast.Call(_, arguments) if plain and name in _RANGES and 1 <= len(arguments) <= 3:
                bounds = [self.reader.value(argument) for argument in arguments]
                for bound in bounds:
                    self.reader.check_integer(bound, node, "an argument of range")
                start, stop = bounds[:2] if len(bounds) > 1 else (Literal(0), bounds[0])
                stride = constant(bounds[2]) if len(bounds) == 3 else 1
                if not stride:
                    problem = "a loop whose step is " + (
                        "zero" if stride == 0 else "not a constant"
                    )
                    raise self.error(problem, node, "write a number, or a module's constant")
                return start, stop, stride
        raise self.error("a loop over something other than a range", node, _FORM)


def _skips_the_rest(node: ast.If) -> bool:
    return isinstance(node.body[-1], ast.Continue)
