"""From a scop to a kernel.

Each statement is first put in a nest of its own, which scans its domain. The scatterings are then
a schedule of that program, and the loop generator gives the kernel's loops, with its proof.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath

from polyana.affine.expr import Dim
from polyana.affine.linear import Linear, padded
from polyana.analysis.builder import build_model
from polyana.analysis.formulas import expr_of
from polyana.analysis.regions import dim_form
from polyana.constraints.flat import FlatAffineConstraints
from polyana.constraints.region import Conjunction, Region
from polyana.constraints.union import PointSet, union_of
from polyana.errors import Location, SourceError, UnknownNameError
from polyana.ir.expressions import Expr, Literal
from polyana.ir.nodes import Array, Body, If, Loop, Node, Note, Program, Source, written_arrays
from polyana.ir.piecewise import Scope
from polyana.ir.traversal import rewrite_nodes
from polyana.isl.functions import Scan, described, function_pieces, outputs_of
from polyana.openscop.bodies import Access, Action, actions_of
from polyana.openscop.parser import parse
from polyana.openscop.scop import Part, Relation, Scop, Statement
from polyana.passes.folding import conjunction, extremum
from polyana.passes.normalize import fresh_name, normalize
from polyana.readers.failures import within_the_stack
from polyana.transform.codegen.application import applied
from polyana.transform.forms import condition_of
from polyana.transform.plan import Plan, Row, source_plan
from polyana.transform.steps.maps import plan_of


def read_openscop(text: str, file: str, function: str | None = None) -> list[Program]:
    """A kernel for each scop, named after the file: `k`, or `k.0`, `k.1` if there are several."""
    scops, stem = parse(text, file), "scop" if file.startswith("<") else PurePath(file).stem
    named = {f"{stem}.{k}" if scops[1:] else stem: scop for k, scop in enumerate(scops)}
    if function not in (None, stem, *named):
        raise UnknownNameError("function", function, named)
    with within_the_stack(file):
        return [
            _kernel(scop, name, Source("openscop", file, text, *scop.lines))
            for name, scop in named.items()
            if function in (None, stem, name)
        ]


def _kernel(scop: Scop, name: str, source: Source) -> Program:
    scopes = [Scope(_iterators(x, scop), scop.parameters) for x in scop.statements]
    domains = [_domain(x, scop) for x in scop.statements]
    accesses = [list(_accesses(*x, scop)) for x in zip(scop.statements, scopes, domains)]
    actions, arrays, notes = actions_of(scop, scopes, accesses)
    nests: list[Node] = []
    times: dict[Location, list[Linear]] = {}  # pieces of one statement differ in their column
    for statement, scope, domain, action in zip(scop.statements, scopes, domains, actions):
        pieces = _pieces(statement, domain, scop)
        if pieces[1:]:  # a variable can be private to one loop only
            action = action._replace(private=())
        for number, (scan, time) in enumerate(pieces):
            times[place := statement.location._replace(column=number)] = time
            nests += _nest(scan, scope, action, place)
    context = described(_points(scop.context, scop))
    assumptions = () if () in context else (_condition(context, Scope((), scop.parameters)),)
    arrays = _with_storage(arrays, tuple(nests))
    arguments = (*scop.parameters, *(x.name for x in arrays if x.storage == "argument"))
    program = Program(name, scop.parameters, tuple(arrays), tuple(nests), arguments, assumptions)
    program = _in_order(normalize(program), times)
    body = rewrite_nodes(program.body, lambda x: replace(x, location=x.location._replace(column=0)))
    return normalize(
        replace(program, body=body, source=source, transformed=False, notes=tuple(map(Note, notes)))
    )


def _iterators(statement: Statement, scop: Scop) -> tuple[str, ...]:
    if shared := set(statement.iterators or ()) & set(scop.parameters):
        raise SourceError(f"{min(shared)} is both an iterator and a parameter", statement.location)
    depth = statement.domain.outputs if statement.domain else 0
    taken = {*scop.parameters, *scop.arrays.values()}
    given = statement.iterators or ()
    names: list[str] = []
    for k in range(depth):  # an inner iterator hides an outer one of its name
        unique = given and given[k] not in given[k + 1 :]
        names.append(given[k] if unique else fresh_name(f"i{k}", {*taken, *given, *names}))
    return tuple(names)


def _points(relation: Relation, scop: Scop) -> PointSet:
    """A relation as a set, whose dims are the inputs and then the outputs."""
    outputs, dims = relation.outputs, relation.outputs + relation.inputs
    names, pieces = [f"d{k}" for k in range(dims)], []
    symbols = [f"s{k}" for k in range(len(scop.parameters))]
    for locals_, rows in relation.parts:
        groups: tuple[list[tuple[int, ...]], list[tuple[int, ...]]] = [], []
        for kind, *row in rows:
            own, rest = row[dims : dims + locals_], row[dims + locals_ :]
            groups[kind].append((*row[outputs:dims], *row[:outputs], *rest[:-1], *own, rest[-1]))
        pieces.append(FlatAffineConstraints(dims, len(symbols), locals_, *groups, names, symbols))
    return union_of(pieces, names, symbols)


def _domain(statement: Statement, scop: Scop) -> PointSet:
    """The statement's instances. If the file gives no domain, it runs once."""
    once = Relation("DOMAIN", 0, 0, len(scop.parameters), (Part(0, ()),))
    return _points(statement.domain or once, scop)


def _accesses(statement: Statement, scope: Scope, domain: PointSet, scop: Scop) -> Iterator[Access]:
    for relation in statement.accesses:
        for part in relation.parts:
            graph = _points(relation._replace(parts=(part,)), scop)
            if graph.is_empty():
                continue
            (number, *subscripts), always = outputs_of(domain, graph)
            if number is None or number.terms:
                problem = "the first output of an access must be the number of its array"
                raise SourceError(problem, relation.location)
            unnamed = fresh_name(
                f"array{number.constant}", {*scop.arrays.values(), *scop.parameters}
            )
            name, sure = scop.arrays.get(number.constant, unnamed), relation.kind != "MAY_WRITE"
            if name not in (*scope.indices, *scope.parameters):
                yield Access(name, relation.kind != "READ", tuple(subscripts), sure and always)
            elif subscripts or relation.kind != "READ":  # Clan lists a plain use as a read
                raise SourceError(f"{name} is an iterator or a parameter", relation.location)


def _pieces(statement: Statement, domain: PointSet, scop: Scop) -> list[tuple[Scan, list[Linear]]]:
    """The parts of a domain, each with its time. With no scattering, all times are equal."""
    none = Relation("SCATTERING", 0, domain.num_dims, len(scop.parameters), (Part(0, ()),))
    scattering = statement.scattering or none
    pieces = function_pieces(domain, _points(scattering, scop))
    if pieces is None:
        raise SourceError("a scattering must give each instance one time", scattering.location)
    for scan, _ in pieces:
        for level, shadows in enumerate(scan.shadows):
            if any(len({x.coefficient(Dim(level)) > 0 for x in forms}) < 2 for forms in shadows):
                problem = f"dimension {level + 1} of this domain has no bound, so it never ends"
                raise SourceError(problem, (statement.domain or scattering).location)
    return pieces


def _condition(parts: Sequence[Conjunction], scope: Scope) -> Expr:
    """A test for a union. What all parts share is tested once, which keeps the cases few."""
    if not parts:
        return Literal(0)
    shared = _shared(parts)
    rests = [tuple(x for x in forms if x not in shared) for forms in parts]
    return conjunction(*(condition_of(x, scope) for x in ([shared], rests) if all(x)))


def _nest(scan: Scan, scope: Scope, action: Action, location: Location) -> Body:
    """Loops that cover a domain, around a test for it."""
    body = rewrite_nodes(action.body, lambda node: replace(node, location=location))
    body, private = (If(_condition(scan.parts, scope), body, (), location),), action.private
    for level, index in reversed(list(enumerate(scope.indices))):
        starts, stops = [], []
        for forms in scan.shadows[level]:
            bounds = [(x.bound_on(Dim(level)), x.coefficient(Dim(level)) > 0) for x in forms]
            lower = [expr_of(x, scope) for x, is_lower in bounds if is_lower]
            upper = [expr_of(x.shifted(1), scope) for x, is_lower in bounds if not is_lower]
            starts.append(extremum("max", *lower))
            stops.append(extremum("min", *upper))
        start, stop = (
            extremum("min", *dict.fromkeys(starts)),
            extremum("max", *dict.fromkeys(stops)),
        )
        body, private = (Loop(index, start, stop, 1, body, location, private),), ()
    return body


def _with_storage(arrays: Sequence[Array], body: Body) -> list[Array]:
    """The arrays, with each written scalar made an outer one, as it is around a scop in C."""
    written = written_arrays(body)
    return [
        replace(x, storage="outer")
        if x.storage == "argument" and not x.shape and x.name in written
        else x
        for x in arrays
    ]


def _shared(parts: Sequence[Conjunction]) -> Conjunction:
    return tuple(x for forms in parts[:1] for x in forms if all(x in other for other in parts))


def _around(region: Region) -> Region:
    """One conjunction that covers the region.

    Giving a row a region makes the generator write new loops for it, even if its order stays.
    """
    return (_shared(region),)


def _in_order(program: Program, times: dict[Location, list[Linear]]) -> Program:
    """The program with new loops, which run its statements at these times.

    As in CLooG, instances with equal times are ordered by their iterators, and then by the file.
    """
    model = build_model(program)
    length = max(map(len, times.values()), default=0)
    depth = max((len(x.loops) for x in model.statements), default=0)

    def plan_with(depth: int) -> Plan:
        return plan_of(
            source_plan(model),
            {
                Row(x.number, (), (), _around(x.region)): [
                    *padded(times[x.node.location], length),
                    *padded(list(map(dim_form, range(len(x.loops)))), depth)[:depth],
                    Linear((), x.number),
                ]
                for x in model.statements
            },
        )

    plan = plan_with(0)
    return applied(plan_with(depth) if plan.collision else plan)
