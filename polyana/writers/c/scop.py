"""A kernel's body alone, to stand in place of its lines in the C file that it came from."""

from __future__ import annotations

import re

from polyana.ir.expressions import Opaque, Ref
from polyana.ir.nodes import WORLD, Program
from polyana.ir.uses import expressions_in, parameters_in, shared_locals
from polyana.passes.inference import with_types
from polyana.passes.loaded import unloaded
from polyana.writers.c.language import AS_MACROS, RESERVED, c_name
from polyana.writers.c.openmp import ParallelStatements
from polyana.writers.c.statements import INDENT, Statements, declared_in_loops, names_in_c
from polyana.writers.forms import assumptions_comment, check_repetition, indented
from polyana.writers.names import Identifiers

# A header cannot be included inside a function, and `size_t` may not be defined.
_ALLOCATORS = "extern void *aligned_alloc(__SIZE_TYPE__, __SIZE_TYPE__), free(void *);"


def to_c_body(program: Program, openmp: bool = True) -> str:
    """The statements, where parameters, arguments and outer variables exist under their names.

    Whatever else they need is declared in place, and macros last only for these lines.
    """
    program = unloaded(program)
    check_repetition(program, AS_MACROS)
    program = with_types(program)
    existing = {array.name for array in program.arrays if array.storage != "local"}
    existing |= set(program.parameters)
    calls = _known_calls(program)
    around = program.source.text if program.source else ""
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
    # The IR knows an unsigned parameter only by what it assumes, and indices may be negative.
    for name in parameters_in(*program.assumptions):
        names.parameters[name] = f"(long){names.parameters[name]}"

    arrays = {array.name: array for array in program.arrays}
    writer = (ParallelStatements if openmp else Statements)(arrays, names, calls)
    writer.macro_prefix, writer.stacked = "pa_", declared_in_loops(program)
    created, body, released = writer.with_locals(shared_locals(program), program.body)
    lines = [*created, *body, *released]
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
    partial = {call.name for call in opaque if set(call.reads) - {Ref(WORLD)}}
    return {call.name for call in opaque} - partial
