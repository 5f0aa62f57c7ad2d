"""Finds the kernels of a file, and what the code around each one does to its variables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from pycparser import c_ast

from polyana.readers.c import library
from polyana.readers.c.syntax import Syntax, Unit, descendants, is_name, sequence
from polyana.readers.c.variables import Names, Variable

_LOOPS = (c_ast.For, c_ast.While, c_ast.DoWhile)
STEPS = {"++": 1, "p++": 1, "--": -1, "p--": -1}


class Function:
    """A definition, with its arguments declared and the places where each name may change."""

    def __init__(self, node: Syntax, file_scope: Names, neighbours: dict[str, Function]) -> None:
        self.node, self.names, self.file_scope = node, file_scope.inner(), file_scope
        self.neighbours = neighbours
        declarations = list(getattr(node.decl.type, "args", None) or ())
        if node.param_decls:  # before C89, the list had only the names
            typed = {getattr(x, "name", None): x for x in node.param_decls}
            declarations = [typed.get(getattr(x, "name", None)) for x in declarations]
        declared = [
            self.names.declare(x, "argument") for x in declarations if isinstance(x, c_ast.Decl)
        ]
        self.arguments = [variable for variable in declared if variable]
        self.changes: dict[str, list[Syntax]] = defaultdict(list)
        self.stores: dict[str, list[tuple[int, Syntax]]] = defaultdict(list)
        """What is assigned to a part of each array, and with how many subscripts."""
        self.allocated: set[Syntax] = set()
        """The arguments of allocators, such as the `&p` of `posix_memalign`."""
        self.has_goto = self.has_loop = self.has_scop = False
        for part in descendants(node.body):
            match part:
                case c_ast.Assignment(lvalue=c_ast.ID(name=name)):
                    self.changes[name].append(part)
                case c_ast.Assignment(lvalue=target):
                    depth = 0
                    while isinstance(target, c_ast.ArrayRef):
                        target, depth = target.name, depth + 1
                    if isinstance(target, c_ast.ID):
                        self.stores[target.name].append((depth, part.rvalue))
                case c_ast.FuncCall(name=c_ast.ID(name=name)) if name in library.ALLOCATORS:
                    self.allocated.update(descendants(part.args))
                case c_ast.UnaryOp(expr=c_ast.ID(name=name)) if part.op in (*STEPS, "&"):
                    self.changes[name].append(part)
                case c_ast.Goto():
                    self.has_goto = True
                case c_ast.For() | c_ast.While() | c_ast.DoWhile():
                    self.has_loop = True
                case c_ast.Pragma() if _pragma(part) in ("scop", "endscop"):
                    self.has_scop = True


@dataclass(frozen=True)
class Scop:
    """The statements of one kernel. `later` holds each run of code that may follow them."""

    function: Function
    statements: list[Syntax]
    names: Names
    lines: tuple[int, int]
    is_scop: bool
    later: tuple[list[Syntax], ...] = ()

    def is_read_later(self, variable: Variable) -> bool:
        """Whether anything may read what the kernel leaves in a scalar."""
        if variable.is_static:
            return True
        name, function = variable.name, self.function
        return self.is_scop and (
            function.has_goto
            or any(change.op == "&" for change in function.changes[name])
            or any(_first_use(name, run) == "read" for run in self.later)
        )

    def has_sole_use_of(self, variable: Variable) -> bool:
        """Whether a variable of the function around a scop is nothing but its scratch space."""
        if variable.origin != "function" or variable.is_static or variable.declaration.init:
            return False

        def uses(*nodes: Syntax) -> int:
            return sum(is_name(part, variable.name) for x in nodes for part in descendants(x))

        repeats = self.function.has_goto or any(uses(*run) for run in self.later)
        return not repeats and uses(self.function.node.body) == uses(*self.statements)


def functions_of(unit: Unit) -> list[Function]:
    file_scope = Names()
    functions: dict[str, Function] = {}
    for item in unit.items:
        if isinstance(item, c_ast.FuncDef):
            functions[item.decl.name] = Function(item, file_scope, functions)
        elif isinstance(item, c_ast.Decl | c_ast.Typedef):
            file_scope.declare(item, "global")
        elif _pragma(item) == "scop":
            raise unit.error("#pragma scop outside a function", item, "move it into the body")
    return list(functions.values())


def whole_body(function: Function, unit: Unit) -> Scop:
    node = function.node
    lines = unit.location(node.decl).line, unit.last_line(node.body)
    return Scop(function, sequence(node.body), function.names, lines, is_scop=False)


def scops_of(function: Function, unit: Unit) -> Iterator[Scop]:
    def search(node: Syntax, names: Names, later: tuple[list[Syntax], ...]) -> Iterator[Scop]:
        names = names.inner()
        if isinstance(node, _LOOPS):
            # The header's first part runs once; the rest may run again after the kernel.
            later += tuple([part] for part in node if part is not getattr(node, "init", None))
        items = list(node)
        if isinstance(node, c_ast.For) and isinstance(node.init, c_ast.DeclList):
            items[:1] = node.init.decls
        opening = None
        for at, item in enumerate(items):
            if opening is not None and _pragma(item) == "endscop":
                lines = unit.location(items[opening]).line + 1, unit.location(item).line - 1
                inside, after = items[opening + 1 : at], (items[at + 1 :], *later)
                yield Scop(function, inside, names.snapshot(), lines, True, after)
                for declaration in inside:
                    if isinstance(declaration, c_ast.Decl | c_ast.Typedef):
                        names.declare(declaration, "function")
                opening = None
            elif opening is not None:
                for part in descendants(item):
                    if _pragma(part) in ("scop", "endscop"):
                        raise unit.error(f"#pragma {_pragma(part)} inside a scop", part, _PAIR)
            elif _pragma(item) == "scop":
                opening = at
            elif _pragma(item) == "endscop":
                raise unit.error("#pragma endscop with no #pragma scop", item, _PAIR)
            elif isinstance(item, c_ast.Decl | c_ast.Typedef):
                names.declare(item, "function")
            elif any(isinstance(part, c_ast.Pragma) for part in descendants(item)):
                yield from search(item, names, (items[at + 1 :], *later))
        if opening is not None:
            raise unit.error("#pragma scop with no #pragma endscop", items[opening], _PAIR)

    return search(function.node.body, function.names, ())


_PAIR = "put one #pragma scop and its #pragma endscop in the same pair of braces"


def _pragma(node: Syntax) -> str | None:
    return str(node.string).strip() if isinstance(node, c_ast.Pragma) else None


def _first_use(name: str, run: list[Syntax]) -> str | None:
    """Says `read` if `run` may read the variable first, and `write` if it surely writes it."""
    for node in run:
        match node:
            case c_ast.ID() if node.name == name:
                return "read"
            case c_ast.Assignment(op="=") if is_name(node.lvalue, name):
                return "read" if _first_use(name, [node.rvalue]) == "read" else "write"
            case c_ast.Decl() if node.name == name:
                return "write"  # a new variable hides this one from the rest of the block
            case c_ast.ExprList() | c_ast.DeclList():
                use = _first_use(name, list(node))
            case c_ast.For():
                use = _first_use(name, sequence(node.init))
                if use is None:
                    use = _any_read(name, node)
                elif use == "write" and isinstance(node.init, c_ast.DeclList):
                    use = None
            case c_ast.Compound():
                use = "read" if _first_use(name, list(node)) == "read" else None
            case _:
                use = _any_read(name, node)
        if use:
            return use
    return None


def _any_read(name: str, node: Syntax) -> str | None:
    return "read" if any(_first_use(name, [part]) == "read" for part in node) else None
