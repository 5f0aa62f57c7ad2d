"""Turns one region of a C file into a program."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from polyana.budget import check_limit
from polyana.errors import Location
from polyana.ir.expressions import INDEX, OPAQUE, Expr, Opaque, features
from polyana.ir.nodes import (
    WORLD,
    Array,
    Body,
    Note,
    Program,
    Source,
    Statement,
    written_arrays,
)
from polyana.ir.traversal import rewrite_values
from polyana.ir.types import is_float
from polyana.ir.uses import arrays_in, evaluated_in, scalars_read
from polyana.passes.finishing import finish, resolve_scalars, with_parameters, written_by
from polyana.passes.premises import with_premises
from polyana.passes.scalars import IMPLIED
from polyana.passes.temporaries import is_closed
from polyana.readers.c import access, flow, pointers
from polyana.readers.c.areas import POINTEE, Area, Pointer, is_pointer_variable
from polyana.readers.c.calls import END
from polyana.readers.c.context import Knowledge, Unmodelled, Whole
from polyana.readers.c.huge import as_parameters, may_be_huge, premises_on
from polyana.readers.c.idioms import rounded_division
from polyana.readers.c.reaches import Reaches, described, spelling_of
from polyana.readers.c.regions import Scop
from polyana.readers.c.statements import Statements
from polyana.readers.c.syntax.tree import (
    VOID,
    Jump,
    PointerTo,
    Record,
    Scalar,
    of_kinds,
)
from polyana.readers.c.wrapping import settle_wraps

_COST_OF_A_TRANSLATION = 2_000


def translate(region: Scop, name: str, source: Source) -> Program:
    """The kernel. If it rests on assumptions, its fallback is the one that does without them."""
    region.survey.unit.check_nesting(*region.statements)
    knowledge = Knowledge()
    program, premises, unsigned = _settled(region, name, source, knowledge)
    huge = may_be_huge(program, unsigned)
    if not premises and not huge:
        return program
    knowledge.may_assume, knowledge.data = False, huge
    fallback = as_parameters(_settled(region, name, source, knowledge)[0], huge)
    program = with_premises(program, premises, fallback)
    return replace(program, premises=(*program.premises, *premises_on(huge)), fallback=fallback)


def _settled(
    region: Scop, name: str, source: Source, knowledge: Knowledge
) -> tuple[Program, list[Expr], list[str]]:
    """The kernel, its premises, and the parameters that are `uint64`."""
    rounds = 0
    while True:
        rounds += 1
        location = Location(source.file, source.first_line)
        check_limit(
            "macro_tokens", rounds * _COST_OF_A_TRANSLATION, "the work on pointers", location
        )
        reader = Statements(region.survey.unit, region, knowledge)
        try:
            body, returns = _body(reader)
        except pointers.Reshaped:
            knowledge.joins.clear()
            continue
        reaches = Reaches(reader)
        _review(reader, reaches)
        if reader.is_stale:
            continue
        literal = Program(name, (), (), body, returns=returns, source=source)
        program, dtypes = _raised(reader, rewrite_values(literal, reaches.expand, OPAQUE))
        program, premises, wrapping = settle_wraps(program, dtypes, knowledge.may_assume)
        wrapped = [key for key, at in reader.places.items() if any(at is x for x in wrapping)]
        reader.learn(knowledge.general_loops, wrapped)
        knowledge.wrapping_loops.update(wrapped)
        if not reader.is_stale:
            unsigned = [x for x in program.parameters if dtypes[x] == "uint64"]
            return _annotated(reader, _finished(program)), premises, unsigned


def _finished(program: Program) -> Program:
    """No premise can test a value before it is loaded, so one that may be huge stays data."""
    result = finish(program)
    unsigned = {array.name for array in result.arrays if array.dtype == "uint64"}
    if may_be_huge(result, unsigned.intersection(result.loaded)):
        return finish(program, {x.name for x in program.arrays if x.dtype == "uint64"})
    return result


def _body(reader: Statements) -> tuple[Body, tuple[Expr, ...]]:
    region, items = reader.region, list(reader.region.statements)
    for symbol in region.function.signature.parameters:
        area = reader.variable(symbol)
        while isinstance(area.ctype, PointerTo):
            area = reader.child(area, POINTEE, area.ctype.target)
        if isinstance(area.ctype, Scalar) and symbol.name:
            reader.name_of(area)
    ctype = VOID if region.is_scop else region.function.signature.result
    jumps = [x for x in of_kinds(items, Jump) if x.token.text == "return"]
    last = jumps[0].value if jumps and jumps == items[-1:] and isinstance(ctype, Scalar) else None
    result = None
    if last is None and ctype != VOID and any(jump.value for jump in jumps):
        result = reader.temporary("result", reader.resolved(ctype), "result")
        reader.stack[0] = reader.stack[0]._replace(result=result)
    reader.block(items[:-1] if last else items)
    returns: tuple[Expr, ...] = ()
    if last:
        reader.location = last.token.location
        value = reader.computed(
            last, lambda: reader.number(access.convert(reader, reader.evaluate(last), ctype))
        )
        returns = ((reader.saved(value, "result") if END in reader.labels else value).expr,)
    flow.land(reader, ((), "return"))
    if result:
        returns = (_result(reader, result),)
    flow.land(reader, END)
    return (*_starts(reader), *reader.nodes), returns


def _result(reader: Statements, area: Area) -> Expr:
    place = pointers.start_of(area, area.ctype)
    try:
        operand = access.load(reader, place)
    except Unmodelled:
        operand = Whole(place)
    if not isinstance(operand, Pointer | Whole):
        return operand.expr
    if isinstance(operand, Whole):
        reader.learn(area.marks, ["vague"])
    areas = operand.areas if isinstance(operand, Pointer) else {area}
    reader.escape(areas)
    return Opaque("a result that is no number", (), (reader.reach(areas),), dtype="int64")


def _starts(reader: Statements) -> list[Statement]:
    """The subscripts that the pointers from outside the kernel start with."""
    starts = []
    location = (
        reader.region.statements[0].token.location if reader.region.statements else reader.location
    )
    for area in dict.fromkeys(x.parent for x in list(reader.names) if x.origin == "helper"):
        assert area is not None and is_pointer_variable(area)
        if reader.owner_of(area) is None:
            at = flow.initial(reader, area).at or ()
            pairs = zip(flow.helpers(reader, area, len(at)), at)
            starts += [Statement((ref,), (x,), location, IMPLIED) for ref, x in pairs]
            if "vague" in area.marks and not flow.is_seen_afterwards(reader, area):
                aim = Opaque(f"the pointer {area.title}", dtype="int64")
                starts.append(
                    Statement((reader.helper(area, "target"),), (aim,), location, IMPLIED)
                )
    return starts


def _review(reader: Statements, reaches: Reaches) -> None:
    """Ask for another translation if a loop was no range, or a copied struct grew members."""
    reader.is_stale |= any(len(area.children) > known for area, known in reader.copied.items())
    for key, area, header, body in reader.ranges:
        read = arrays_in(*(rewrite_values(x, reaches.expand, OPAQUE) for x in header))
        if area.is_exposed:
            reader.name_of(area)
        index = {reader.names.get(area)} - {None}
        if not read and not index:
            continue
        body = rewrite_values(body, reaches.expand, OPAQUE)
        # C evaluates the test again and again, so the body must leave it alone.
        if (read | index) & written_arrays(body) or (index and index & scalars_read(body)):
            reader.learn(reader.knowledge.general_loops, [key])


def _raised(reader: Statements, program: Program) -> tuple[Program, dict[str, str]]:
    """The program with its variables, after the passes; and the C type of each scalar."""
    region, written = reader.region, written_by(program)
    mentioned = written | arrays_in(*evaluated_in(program.body), *program.returns)
    areas = [
        x for x, name in list(reader.names.items()) if name in mentioned or _is_plain_argument(x)
    ]
    arrays = {area: described(reader, area) for area in areas}
    in_shapes = arrays_in(*(x for array in arrays.values() for x in array.shape if x))
    arrays |= {
        x: described(reader, x) for x, name in list(reader.names.items()) if name in in_shapes
    }
    order = sorted(arrays, key=_order)
    world = [Array(WORLD, (), None, "outer")] * (WORLD in mentioned)
    arguments = tuple(arrays[x].name for x in order if x.origin == "argument")
    program = replace(program, arrays=(*arrays.values(), *world), arguments=arguments)
    variables = {x for x in arrays if x.parent is None}
    unseen = {
        x
        for x in variables
        if not x.rank and arrays[x].name in written and not region.is_read_later(x.symbol)
    }
    parameters = [
        array.name
        for x, array in ((x, arrays[x]) for x in order)
        if isinstance(x.ctype, Scalar)
        and not x.ctype.spelling
        and array.name not in reader.knowledge.data
        and not (array.shape or is_float(array.dtype) or array.storage == "local")
        and (array.name not in written or (x in unseen and x.origin == "argument"))
    ]
    program = with_parameters(program, parameters)
    program = rewrite_values(program, partial(_without_reads, set(program.parameters)), OPAQUE)
    scratch = {
        arrays[x].name
        for x in variables
        if x.origin == "function" and arrays[x].name in written and region.has_sole_use_of(x.symbol)
    }
    program = replace(program, arrays=tuple(_sized(x, x.name in scratch) for x in program.arrays))
    program = resolve_scalars(
        rewrite_values(program, rounded_division, features("truncdiv", "rem")),
        [arrays[x].name for x in unseen],
    )
    return program, {x.name: str(x.dtype) for x in (*arrays.values(), *program.arrays)}


def _without_reads(parameters: set[str], expr: Expr) -> Expr:
    """A parameter is no memory that a call could read."""
    if not isinstance(expr, Opaque):
        return expr
    return replace(expr, reads=tuple(ref for ref in expr.reads if ref.array not in parameters))


def _is_plain_argument(area: Area) -> bool:
    return (
        area.origin == "argument"
        and isinstance(area.ctype, Scalar)
        and all(x.step in ("", POINTEE) for x in area.lineage)
    )


def _order(area: Area) -> tuple[object, ...]:
    """Arguments come first, and the members of a struct in their order."""
    steps = [
        [*x.parent.ctype.members, x.step].index(x.step) if isinstance(x.parent.ctype, Record) else 0
        for x in reversed(area.lineage)
        if x.parent
    ]
    return area.origin != "argument", area.symbol.token.serial, steps


def _sized(array: Array, is_scratch: bool) -> Array:
    """Forget the extents that are not functions of the parameters. Scratch space needs them."""

    def is_fixed(extent: Expr) -> bool:
        return is_closed(extent) and not extent.features & INDEX

    shape = tuple(x if x and is_fixed(x) else None for x in array.shape)
    storage = "local" if is_scratch and None not in shape else array.storage
    return replace(array, shape=shape, storage=storage)


def _annotated(reader: Statements, program: Program) -> Program:
    """The program with notes on what was assumed, and the source's spelling of its variables."""
    source, present = reader.unit.source, {*program.parameters, *(x.name for x in program.arrays)}
    notes = [Note(text, location) for text, location in reader.notes.items()]
    guessed = {
        x.symbol.name: x
        for x, name in reader.names.items()
        if x.symbol.kind == "undeclared" and name in present and isinstance(x.ctype, Scalar)
    }
    for kind, is_real in (("double", True), ("int", False)):
        names = [
            name
            for name, x in guessed.items()
            if is_float(getattr(x.ctype, "dtype", None)) == is_real
        ]
        if names:
            notes.append(Note(f"not declared, and taken as {kind}: {', '.join(names)}"))
    for macro, location in source.guesses.items():
        notes.append(Note(f"{macro} is taken as undefined, though {source.why_unread}", location))
    spellings, outer = [], {x.name for x in program.arrays if x.storage != "local"}
    outer |= set(program.parameters).difference(program.loaded)
    for area, name in reader.names.items():
        spelling = spelling_of(reader, area)
        if name in outer and not (name.isidentifier() and spelling == name + "[{}]" * area.rank):
            spellings.append((name, spelling))
    assert program.source is not None
    return replace(
        program, notes=tuple(notes), source=replace(program.source, spellings=tuple(spellings))
    )
