"""Turns one Python function into a program."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from polyana.errors import LimitError, SourceError
from polyana.ir.expressions import Expr, Literal, Opaque, Parameter, Ref, Span, op
from polyana.ir.nodes import WORLD, Program, Source, Statement, with_results
from polyana.ir.traversal import rewrite_refs, rewrite_values, walk
from polyana.ir.uses import arrays_in, scalars_read, used_arrays
from polyana.passes.finishing import finish, resolve_scalars
from polyana.passes.reach import let_calls_reach
from polyana.passes.scalars import IMPLIED
from polyana.passes.temporaries import is_small
from polyana.readers.python import ranks
from polyana.readers.python.builder import Builder, Findings, ReadAgain, varies
from polyana.readers.python.idioms import on_integers
from polyana.readers.python.inlining import Reader
from polyana.readers.python.inputs import (
    Given,
    arguments_of,
    declared,
    defaults_of,
    ranks_from_subscripts,
)
from polyana.readers.python.negatives import count_from_the_end
from polyana.readers.python.parameters import used_as_integers
from polyana.readers.python.scopes import Scope, function_of, names_of
from polyana.readers.python.shapes import DisagreementError
from polyana.readers.python.sizes import with_sizes
from polyana.readers.python.stores import copied, scalar, tensor
from polyana.readers.python.surroundings import Surroundings
from polyana.readers.python.values import Library, Masked, Tensor, Value, any_cell, cells_of

_MOST_READINGS = 500


def translate(
    function: ast.FunctionDef, around: Surroundings, like: Mapping[str, Given] = {}
) -> Program:
    around.check_nesting(function)
    if function.args.vararg or function.args.kwarg:
        raise around.error("*args or **kwargs", function, "name each argument")
    defaults = dict(_constant_defaults(function, around))
    findings = _first_findings(function, defaults, like)
    b, program = _settle(function, around, findings)
    first = min([function.lineno, *(x.lineno for x in function.decorator_list)])
    source = Source("python", around.file, around.text, first, function.end_lineno or first)
    numbers = tuple((x, y.value) for x, y in defaults.items() if isinstance(y, Literal))
    program = replace(program, source=source, defaults=numbers)
    inputs = [array.name for array in program.arrays if array.storage == "argument"]

    def finished(assume: bool) -> Program:
        # Once to make integers of the temporaries, and again for what substituting them gives.
        raised = resolve_scalars(on_integers(program), inputs, assume)
        wrapped = count_from_the_end(on_integers(raised), b, assume)
        steps = raised.assumptions
        return finish(with_sizes(replace(wrapped, premises=steps + wrapped.premises), b))

    kernel = finished(True)
    return replace(kernel, fallback=finished(False)) if kernel.premises else kernel


def _first_findings(
    function: ast.FunctionDef, defaults: Mapping[str, Value], like: Mapping[str, Given]
) -> Findings:
    given = {name: Given(0) for name, x in defaults.items() if isinstance(x, Literal)}
    fractions = {x for x, y in defaults.items() if isinstance(getattr(y, "value", 0), float)}
    written = ranks_from_subscripts(function)
    given = {x: y for x, y in given.items() if x not in written}
    given |= declared(function) | dict(like)
    findings = Findings(
        given, {x: y for x, y in written.items() if x not in names_of(function).rebound}
    )
    findings.integers = {x for x, y in given.items() if y.kind is int}
    # Reading would find these too, but would start again for each.
    ranges = [x.iter for x in names_of(function).loops]
    bounds = [
        y
        for x in ranges
        if isinstance(x, ast.Call) and getattr(x.func, "id", "") == "range"
        for y in x.args
    ]
    arguments = {x.arg for x in arguments_of(function)} - given.keys() - names_of(function).assigned
    findings.integers |= arguments.intersection(getattr(x, "id", "") for x in bounds)
    findings.fractions = fractions - like.keys()
    return findings


def _settle(
    function: ast.FunctionDef, around: Surroundings, findings: Findings
) -> tuple[Builder, Program]:
    """Read the function until a reading finds nothing new."""
    disagreement: SourceError | None = None
    candidates: list[Expr] = []
    for _ in range(_MOST_READINGS):
        scope = Scope(function, around)
        b = Builder(around, findings, scope.own | scope.shared | names_of(function).read)
        try:
            return b, _read(b, scope)
        except ReadAgain:
            pass
        except DisagreementError as error:
            ranks.check(b, ranks.FIRM)
            # Shapes that cannot be equal may still broadcast, if one of the extents is 1.
            if disagreement is None:
                disagreement, candidates = error.args[0], list(dict.fromkeys(b.broadcasts))
            if not candidates:
                raise disagreement from None
            findings.units, findings.assumed, findings.places = {candidates.pop(0)}, (), {}
        except SourceError as error:
            # A rank that was guessed, or a function that was not inlined, is the likelier cause.
            ranks.check(b, ranks.FIRM)
            is_open = isinstance(error, ranks.OpenRankError) and not findings.unreadable
            raise error if is_open else next(iter(findings.unreadable.values()), error) from None
    raise LimitError(f"{around.location(function)}: {function.name} is too intricate to read")


def _read(b: Builder, scope: Scope) -> Program:
    reader, findings, function = Reader(b, scope), b.findings, scope.function
    reader.locate(function)
    names, sizes = [x.arg for x in arguments_of(function)], set(findings.sizes)
    for name in names:
        value = scope.values[name] = b.new_input(name, "argument")
        if isinstance(value, Ref):
            scope.variables[name] = value
        elif isinstance(value, Parameter) and name in scope.assigned:
            b.emit(Statement((reader.variable(name, scope),), (value,), b.location, IMPLIED))
    result = reader.run()
    parts = result if isinstance(result, tuple) else () if result is None else (result,)
    returns = tuple(_returned(b, x) for x in parts)
    parameters = [
        x for x in dict.fromkeys([*names, *b.stems]) if x in b.stems and x not in b.arrays
    ]
    parameters += [x.name for x in b.extents if isinstance(x, Parameter)]
    arrays = tuple(replace(x, shape=b.input_shapes.get(x.name, x.shape)) for x in b.arrays.values())
    arguments = tuple(names)
    program = Program(
        function.name, tuple(parameters), arrays, tuple(b.body), arguments, (), returns
    )
    # Most loops leave a value in their index that nothing reads, so at first none does.
    read = scalars_read(with_results(program))
    if found := (b.indices & read) - findings.outlive:
        findings.outlive |= found
        raise ReadAgain
    program = let_calls_reach(program, [x for x in arrays if x.storage == "outer"], _may_reach)
    unsettled = any(x.storage != "local" and not x.shape for x in arrays)
    inputs = {
        y
        for x in (used_as_integers(program) if unsettled else ())
        for y in b.sources.get(x, ())
        if b.stems[x] == y and b.arrays[x].storage != "local"
    }
    if found := inputs - findings.integers - findings.fractions:
        findings.integers |= found
        findings.revised()
    for name in sorted(b.passed):
        if (
            not name.startswith("<")
            and not b.evidence.get(name)
            and not findings.ranks.get(name)
            and not findings.given.get(name, Given()).array
        ):
            findings.ranks[name] = 1
            findings.revised()
    program = _passed_whole(b, program)
    ranks.check(b)
    # Slices that were read before an assumption was made are simpler for knowing it.
    if b.clamps and (tuple(b.assumed) != findings.assumed or findings.sizes != sizes):
        findings.assumed = tuple(b.assumed) if findings.sizes == sizes else ()
        raise ReadAgain
    return program


def _may_reach(call: Opaque) -> bool:
    return call.name != "print" and Ref(WORLD) in call.writes


def _returned(b: Builder, value: Value) -> Expr:
    """A whole array is returned as a reference with no subscripts."""
    if not isinstance(value, Tensor | Masked) or (isinstance(value, Tensor) and not value.rank):
        if isinstance(value, tuple | str | None):
            raise b.error("a result that is no number or array", "return a flat tuple of those")
        return scalar(b, value)
    array = tensor(b, value)
    cell = array.element
    if array.view and isinstance(cell, Ref) and cell.subscripts == any_cell(array.rank):
        shape = b.input_shapes.get(cell.array) or b.arrays[cell.array].shape
        if all(
            x and b.facts.implies(op("==", x, op("max", y, 0))) for x, y in zip(shape, array.shape)
        ):
            return Ref(cell.array)
    if any(map(varies, array.shape)):
        raise b.error("a result whose shape depends on data", "return its length beside it")
    return Ref(cells_of(copied(b, array, "result"))[0].array)


def _passed_whole(b: Builder, program: Program) -> Program:
    """An array that only unknown calls touch may have more dimensions than the source shows.

    It gets one more, of no known size, which stands for them all.
    """
    names = {x for x in b.passed if x in b.input_shapes and b.evidence.get(x, 0) < ranks.FIRM}
    if not names:
        return program
    hidden = rewrite_values(
        program, lambda x: replace(x, reads=(), writes=()) if isinstance(x, Opaque) else x
    )
    names -= used_arrays(hidden)
    for name in names:
        b.demands.pop(name, None)
    program = rewrite_refs(
        program, lambda x: Ref(x.array, (*x.subscripts, Span())) if x.array in names else x
    )
    arrays = [replace(x, shape=(*x.shape, None)) if x.name in names else x for x in program.arrays]
    return replace(program, arrays=tuple(arrays))


def constant_value(node: ast.expr, around: Surroundings) -> Value:
    """The value of an expression outside any function, if it is made of constants; else `...`."""

    def is_constant(value: Value) -> bool:
        if isinstance(value, tuple):
            return all(map(is_constant, value))
        if isinstance(value, Expr):
            return (
                not arrays_in(value)
                and is_small(value)
                and not any(isinstance(x, Opaque | Parameter) for x in walk(value))
            )
        return isinstance(value, str | None) or (isinstance(value, Library) and not value.receiver)

    b = Builder(around, Findings(), set())
    with suppress(SourceError, LimitError, ReadAgain, DisagreementError):
        around.check_nesting(node)
        if not any(
            isinstance(x, ast.List | ast.ListComp) for x in ast.walk(node)
        ):  # a list may change
            value = Reader(b, Scope(function_of(None), around)).value(node)
            if not b.body and is_constant(value):
                return value
    return ...


def _constant_defaults(
    function: ast.FunctionDef, around: Surroundings
) -> Iterator[tuple[str, Value]]:
    for name, node in defaults_of(function).items():
        if (value := constant_value(node, around)) is not ...:
            yield name, value
