"""A kernel's body alone, to stand in place of its lines in the C file that it came from."""

from __future__ import annotations

import re
from collections.abc import Mapping

from polyana.errors import UnsupportedError
from polyana.ir.expressions import (
    LOGIC,
    Cast,
    Expr,
    Literal,
    Op,
    Opaque,
    Parameter,
    Ref,
)
from polyana.ir.nodes import WORLD, Loop, Node, Program, Statement
from polyana.ir.types import promote, type_of
from polyana.ir.uses import (
    expressions_in,
    parameters_in,
    shared_locals,
    used_arrays,
    used_parameters,
)
from polyana.passes.inference import with_types
from polyana.passes.loaded import unloaded
from polyana.writers.c.comments import Comments, comments_of
from polyana.writers.c.expressions import not_modelled
from polyana.writers.c.language import AS_MACROS, RESERVED, c_name, c_type
from polyana.writers.c.openmp import ParallelStatements
from polyana.writers.c.statements import INDENT, declared_in_loops, names_in_c
from polyana.writers.forms import Code, assumptions_comment, check_repetition, indented
from polyana.writers.names import Identifiers

# A header cannot be included inside a function, and `size_t` may not be defined.
_ALLOCATORS = "extern void *aligned_alloc(__SIZE_TYPE__, __SIZE_TYPE__), free(void *);"
_SMALL = 1024


def to_c_body(program: Program, openmp: bool = True) -> str:
    """The statements, where parameters, arguments and outer variables exist under their names.

    Whatever else they need is declared in place, and macros last only for these lines. They end
    in the `return`, if the kernel has a result.
    """
    program = unloaded(program)
    check_repetition(program, AS_MACROS)
    assumed, program = parameters_in(*program.assumptions), with_types(program)
    existing = {array.name for array in program.arrays if array.storage != "local"}
    existing |= set(program.parameters)
    spellings = _spellings(program)
    existing |= {word for text in spellings.values() for word in re.findall(r"\w+", text)[:1]}
    calls = _known_calls(program)
    source = program.source
    around = source.text if source else ""
    macros = set(re.findall(r"#\s*define\s+(\w+)", around))
    identifiers = Identifiers(RESERVED | calls | macros, c_name)
    names = names_in_c(program, identifiers)
    # A header may define `min`, and a new variable must not hide one that the file has.
    identifiers.taken |= {*re.findall(r"\w+", around), *existing}
    for table in (names.indices, names.arrays):
        for name, text in table.items():
            if text in existing and not name == text == names.arrays.get(name):
                table[name] = names.fresh(name)
    for table in (names.parameters, names.arrays):
        table.update({name: name for name in table if name in existing and name.isidentifier()})
    names.parameters |= {x: spellings[x] for x in names.parameters if x in spellings}
    # The IR knows an unsigned parameter only by what it assumes, and indices may be negative.
    for name in assumed:
        names.parameters[name] = f"(long){names.parameters[name]}"

    arrays = {array.name: array for array in program.arrays}
    writer = _InPlace(arrays, names, calls)
    writer.threads = writer.vectors = openmp
    writer.spellings = spellings
    writer.comments = (
        comments_of(source, program.body) if source and source.language == "c" else None
    )
    writer.macro_prefix, writer.stacked = "pa_", declared_in_loops(program)
    created, body, released = writer.with_locals(shared_locals(program), program.body)
    body += writer.comments.last if writer.comments else []
    closing = [f"return {writer.text(value)};" for value in program.returns]
    if closing and released:
        result, dtype = names.fresh("result"), type_of(program.returns[0], arrays)
        body.append(f"{c_type(dtype)} {result} = {writer.text(program.returns[0])};")
        closing = [f"return {result};"]
    lines = [*created, *body, *released, *closing]
    if "aligned_alloc" in writer.functions:
        created = [_ALLOCATORS]
        lines = created + lines
    if created:
        lines = ["{", *indented(lines, INDENT), "}"]
    endings = [f"#undef {name}" for name in writer.macros.values()]
    comment = assumptions_comment(program, "//")
    return "\n".join([*comment, *writer.definitions(), *lines, *endings]) + "\n"


def _known_calls(program: Program) -> set[str]:
    """The C file's own text for the calls that can be printed: the IR keeps no pointer argument."""
    if program.source is None or program.source.language != "c":
        return set()
    opaque = [part for part in expressions_in(program.body) if isinstance(part, Opaque)]
    partial = {call.name for call in opaque if {*call.reads, *call.writes} - {Ref(WORLD)}}
    return {x.name for x in opaque if x.name.isidentifier() or x.name.endswith('"')} - partial


def _spellings(program: Program) -> dict[str, str]:
    """How the file reaches the variables in use that are no plain arrays."""
    used = used_arrays(program) | used_parameters(program)
    found = {}
    for name, spelling in program.source.spellings if program.source else ():
        if name in used and spelling is None:
            for part in expressions_in(program.body):  # the likelier cause
                if isinstance(part, Opaque) and part.name.startswith(("a ", "an ", "the ")):
                    raise not_modelled(part.name)
            raise UnsupportedError(
                f"the new code could not name the global {name.rstrip('_0123456789')}, which is "
                "hidden here; --to prints the kernel on its own"
                if name[-1].isdigit()
                else f"the new code could not name {name}: move the static declaration, or the "
                "allocation, before #pragma scop; --to prints the kernel on its own"
            )
        found[name] = spelling or name
    return found


def _decisive(expr: Op) -> range:
    """The positions of the operands that give the type in which it is computed."""
    return range(expr.name == "select", 1 if expr.name in ("<<", ">>") else len(expr.operands))


class _InPlace(ParallelStatements):
    """Prints members of structs as the file spells them, and its comments where they belong."""

    spellings: Mapping[str, str]
    comments: Comments | None
    in_position = False

    def _subscript(self, expr: Expr) -> Code:
        outside, self.in_position = self.in_position, True
        code = super()._subscript(expr)
        self.in_position = outside
        return code

    def code(self, expr: Expr) -> Code:
        if isinstance(expr, Ref) and expr.array in self.spellings:
            return Code(
                self.spellings[expr.array].format(
                    *(self._subscript(x).text for x in expr.subscripts)
                )
            )
        if isinstance(expr, Op) and (at := self._needs_long(expr)) is not None:
            operands = list(expr.operands)
            if not any(self._is_long(operands[x]) for x in _decisive(expr)):
                operands[at] = Cast("int64", operands[at])
            expr = Op(expr.name, tuple(operands))
        return super().code(expr)

    def _needs_long(self, expr: Op) -> int | None:
        """The position of an operand of 64 bits, if a narrower operation could differ.

        Parameters have 64 bits in the IR, but here they are the file's, which may be `int`. In a
        bound or a subscript, one plus or minus a small constant is taken to fit, as `n - 1` does.
        """
        decisive = _decisive(expr)
        types = [self._type(expr.operands[at]) for at in decisive]
        if expr.name in LOGIC or promote(*types) != "int64":
            return None
        most = _SMALL if self.in_position and expr.name in ("+", "-") else 0
        is_small = any(isinstance(x, Literal) and abs(x.value) < most for x in expr.operands)
        grows = expr.name in ("+", "-", "*", "<<") and not is_small
        if not grows and "uint32" not in types:
            return None
        wide = [at for at, dtype in zip(decisive, types) if dtype == "int64"]
        return min(wide, key=lambda at: isinstance(expr.operands[at], Literal))

    def _is_long(self, expr: Expr) -> bool:
        """Whether it is printed as one, whatever types the parameters have."""
        if self._type(expr) != "int64" or isinstance(expr, Literal):
            return False
        if isinstance(expr, Parameter):
            return self.names.parameters[expr.name].startswith("(long)")
        if isinstance(expr, Op) and self._needs_long(expr) is None:
            return any(self._is_long(expr.operands[at]) for at in _decisive(expr))
        return True

    def node(self, node: Node) -> list[str]:
        for marks in (node.parallel, node.vector) if isinstance(node, Loop) else ():
            copied = (
                (*marks.private, *marks.last_private, *(x for _, x in marks.reductions))
                if marks
                else ()
            )
            if self.threads and (name := next((x for x in copied if x in self.spellings), None)):
                raise UnsupportedError(
                    f"OpenMP cannot give each thread a copy of {name}; use a variable"
                )
        outside, self.in_position = self.in_position, not isinstance(node, Statement)
        lines = super().node(node)
        self.in_position = outside
        return self.comments.around(node, lines) if self.comments else lines
