"""Relations as functions, and sets as loop bounds: what reading OpenScop asks of isl."""

from __future__ import annotations

from typing import NamedTuple

from polyana.affine.expr import Dim
from polyana.affine.linear import Linear
from polyana.constraints.region import Conjunction
from polyana.constraints.union import PointSet
from polyana.isl.context import budgeted
from polyana.isl.library import OUT, SET, isl
from polyana.isl.matrices import split, to_set
from polyana.isl.regions import conjunctions
from polyana.isl.schedule_pairs import form_of


class Scan(NamedTuple):
    """A set that is not empty, as conjunctions with floors in place of locals.

    `shadows` has, for each dim and each part, the plain forms that bound it by the dims before.
    """

    parts: list[Conjunction]
    shadows: list[list[Conjunction]]


@budgeted()
def described(points: PointSet) -> list[Conjunction]:
    return conjunctions(to_set(points).coalesce())


@budgeted()
def function_pieces(domain: PointSet, graph: PointSet) -> list[tuple[Scan, list[Linear]]] | None:
    """Disjoint pieces of the domain with the outputs in each; None unless it is a function there.

    The dims of `graph` are the inputs and then the outputs.
    """
    instances = to_set(domain)
    pairs = split(to_set(graph), domain.num_dims)
    there = pairs.intersect_domain(instances)
    if not there.is_single_valued() or not instances.is_subset(there.domain()):
        return None
    # Over the domain alone, isl would simplify the outputs with its equalities.
    function = pairs if pairs.is_single_valued() else there
    pieces = [(where.intersect(instances), outputs) for where, outputs in _pieces(function)]
    return [
        (_scan(where.coalesce()), [form_of(outputs.get_at(k)) for k in range(pairs.dim(OUT))])
        for where, outputs in pieces
        if not where.is_empty()
    ]


def _pieces(function: isl.Map) -> list[tuple[isl.Set, isl.MultiAff]]:
    pieces: list[tuple[isl.Set, isl.MultiAff]] = []
    function.as_pw_multi_aff().coalesce().foreach_piece(lambda *piece: pieces.append(piece))
    return pieces


def _scan(points: isl.Set) -> Scan:
    depth, shadows = points.dim(SET), []
    parts = [x for x in points.get_basic_sets() if not x.is_empty()]
    for level in range(depth):
        outer = [x.remove_dims(SET, level + 1, depth - level - 1).remove_divs() for x in parts]
        rows = [forms for x in outer for forms in conjunctions(isl.Set.from_basic_set(x))]
        shadows.append([tuple(x for x in forms if Dim(level) in dict(x.terms)) for forms in rows])
    return Scan(conjunctions(points), shadows)


@budgeted()
def outputs_of(domain: PointSet, graph: PointSet) -> tuple[list[Linear | None], bool]:
    """Each output as one form, where it is one; and whether every instance has outputs."""
    instances = to_set(domain)
    pairs = split(to_set(graph), domain.num_dims)
    count, forms = pairs.dim(OUT), list[Linear | None]()
    for k in range(count):
        single = pairs.project_out(OUT, k + 1, count - k - 1).project_out(OUT, 0, k)
        if not single.is_single_valued():
            single = single.intersect_domain(instances)
        pieces = _pieces(single) if single.is_single_valued() else []
        forms.append(form_of(pieces[0][1].get_at(0)) if len(pieces) == 1 else None)
    return forms, instances.is_subset(pairs.domain())
