"""Whether two accesses have a pair of some kind at all, which needs no distances.

Tiling and unrolling leave domains of many pieces, each with divisions. One polyhedron that covers
such a domain usually shows that there is no pair. If it does not, the first piece that has a pair
ends the search.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import product

from polyana.affine.expr import Dim
from polyana.affine.linear import Linear
from polyana.analysis.dependences import DependenceModel, overlap
from polyana.analysis.model import AccessModel, LoopModel, Stretch, comparable
from polyana.analysis.regions import anonymous
from polyana.constraints.region import Region, intersect, where
from polyana.constraints.union import PointSet
from polyana.isl.schedule_pairs import Gap, Product
from polyana.isl.values import cover_of


class Existence:
    """Answers as `Pairs(dependence.relation()).has_sought` does, and keeps what it converts."""

    def __init__(self) -> None:
        self._cells = cache(self._cells_of)
        self._domain = cache(_Instances)
        self._product = cache(lambda a, b: Product((a.points, b.points), (a.cover, b.cover)))
        # The copies of an unrolled body ask the same few questions.
        self._answer = lru_cache(4096)(self._answered)

    def has_sought(self, dependence: DependenceModel, gaps: Sequence[Gap], ties: bool) -> bool:
        source, sink = comparable(dependence.source, dependence.sink)
        order, offset = dependence.order(), len(source.statement.loops)
        for (a, first), (b, second) in product(self._cells(source), self._cells(sink)):
            within = intersect(where(*overlap(a, b, offset), *order), dependence.within)
            if within and self._answer(first, second, within, tuple(gaps), ties):
                return True
        return False

    def _answered(
        self, first: _Instances, second: _Instances, within: Region, gaps: Sequence[Gap], ties: bool
    ) -> bool:
        return self._product(first, second).has_sought(within, gaps, ties)

    def _cells_of(self, access: AccessModel) -> list[tuple[tuple[Stretch, ...], _Instances]]:
        regions: dict[tuple[Stretch, ...], Region] = defaultdict(tuple)
        for case in access.cases:
            regions[case.cell] += (case.where,)
        scope = access.statement.scope
        depth, parameters = len(scope.indices), tuple(scope.parameters)
        return [(cell, self._domain(x, depth, parameters)) for cell, x in regions.items()]


class _Instances:
    def __init__(self, region: Region, depth: int, parameters: Sequence[str]) -> None:
        self.points: PointSet = anonymous(region, depth, parameters)
        self.cover = cover_of(self.points) if len(region) > 1 else self.points


def rivals(
    accesses: Sequence[AccessModel], loop: LoopModel, position: int = 0
) -> Iterator[Sequence[AccessModel]]:
    """Groups of accesses to one array, such that the loop carries nothing but within a group.

    Take a subscript that is the same in all accesses but for its constant, and has no inner
    index. From one iteration to another it moves by a multiple of some stride, so two accesses
    can meet only if their constants differ by such a multiple.
    """
    if not any(access.is_write for access in accesses):
        return
    for at in range(position, min(access.rank for access in accesses)):
        forms = [form for access in accesses if (form := _subscript(access, at))]
        if len(forms) < len(accesses) or any(form.terms != forms[0].terms for form in forms):
            continue
        indices = {x: c for x, c in forms[0].terms if not x.is_symbolic_or_constant}
        if not all(isinstance(x, Dim) and x.position < loop.depth for x in indices):
            continue
        stride = indices.get(Dim(loop.depth - 1), 0) * (loop.node.step if loop.exact else 1)
        groups: dict[int, dict[AccessModel, int]] = defaultdict(dict)
        for access, (_, constant) in zip(accesses, forms):
            groups[constant % stride if stride else constant][access] = constant
        for group in groups.values():
            if not stride or len(set(group.values())) > 1:
                yield from rivals(list(group), loop, at + 1)
        return
    yield accesses


def _subscript(access: AccessModel, position: int) -> Linear | None:
    """The one form that a subscript has in every case."""
    match list({case.cell[position] for case in access.cases}):
        case [(first, last)] if first == last:
            return first
    return None
