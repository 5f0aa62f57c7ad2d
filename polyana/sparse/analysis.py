"""What the formats of an assignment mean for its loops, as values to inspect."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from polyana.affine.map import AffineMap
from polyana.arguments import listed
from polyana.budget import check_limit, current_limits
from polyana.errors import InvalidArgumentError, PolyanaError, UnknownNameError, UnsupportedError
from polyana.ir.expressions import show
from polyana.sparse.formats import Format, format_of
from polyana.sparse.graph import best_order, is_acyclic, iteration_graph, plan_for
from polyana.sparse.notation import Assignment, is_plain
from polyana.sparse.operands import Operand, Plan
from polyana.sparse.parser import parse
from polyana.viewable import Viewable, viewable_graph

Formats = Mapping[str, Format | str | Sequence[str]]


class Demand(NamedTuple):
    """An edge of the graph: `tensors` need the loop `before` outside the loop `after`."""

    before: str
    after: str
    tensors: tuple[str, ...]

    def __str__(self) -> str:
        need = "needs" if len(self.tensors) == 1 else "need"
        return f"{' and '.join(self.tensors)} {need} {self.before} before {self.after}"


class Conversion(NamedTuple):
    """`tensor` has the format `source`, but at `access` the loops see it as `target`."""

    tensor: str
    access: str
    source: Format
    target: Format

    def __str__(self) -> str:
        return f"convert {self.access} from {self.source} to {self.target}"


class CycleError(PolyanaError):
    """No loop order suits all of the formats. `conversions` would mend that."""

    def __init__(self, cycle: tuple[Demand, ...], conversions: tuple[Conversion, ...]) -> None:
        self.cycle, self.conversions = cycle, conversions
        cause, cure = ", but ".join(map(str, cycle)), " and ".join(map(str, conversions))
        super().__init__(f"the iteration graph has a cycle: {cause}; to break it, {cure}")


class OrderError(InvalidArgumentError):
    """A loop order that the formats of `tensors` forbid."""

    def __init__(self, order: tuple[str, ...], demand: Demand) -> None:
        self.order, self.tensors = order, demand.tensors
        super().__init__(f"the loop order {', '.join(order)} is not possible: {demand}")


@dataclass(frozen=True, repr=False)
class Analysis(Viewable):
    """An assignment with its formats. `_operands` are the result and then the inputs."""

    _assignment: Assignment
    _operands: tuple[Operand, ...]

    @property
    def expression(self) -> str:
        return str(self._assignment)

    @property
    def formats(self) -> dict[str, Format]:
        return {operand.access.array: operand.layout for operand in self._operands}

    @property
    def indices(self) -> tuple[str, ...]:
        """The result's, and then those that are summed over."""
        return self._assignment.indices

    @property
    def maps(self) -> dict[str, AffineMap]:
        """For each access, such as `"A[i, j]"`, the map from `indices` to its cell."""
        return {show(access): found for access, found in self._assignment.maps.items()}

    @property
    def iteration_graph(self) -> Any:
        """A new `networkx.DiGraph`. A node has `reduction`, and an edge has `tensors`."""
        return viewable_graph(iteration_graph(self._assignment, self._operands))

    @property
    def cycle(self) -> tuple[Demand, ...]:
        """Demands that contradict each other; empty if a loop order exists."""
        import networkx

        graph = iteration_graph(self._assignment, self._operands)
        edges = [] if is_acyclic(graph) else networkx.find_cycle(graph)
        return tuple(Demand(a, b, graph.edges[a, b]["tensors"]) for a, b in edges)

    @property
    def conversions(self) -> tuple[Conversion, ...]:
        """The fewest that break every cycle."""
        return self._conversions_to(self._choose_plan(None))

    def admissible_orders(self) -> list[tuple[str, ...]]:
        """Every topological sort of the iteration graph, in alphabetical order."""
        import networkx

        graph = self.iteration_graph
        sorts = networkx.all_topological_sorts(graph) if is_acyclic(graph) else ()
        orders = sorted(map(tuple, islice(sorts, current_limits().cases + 1)))
        check_limit("cases", len(orders), "the number of loop orders")
        return orders

    def __repr__(self) -> str:
        lines = [str(Demand(*edge)) for edge in self.iteration_graph.edges(data="tensors")]
        lines += [f"to break the cycle, {conversion}" for conversion in self.conversions]
        return "\n  ".join([self._heading(), *(lines or ["any loop order will do"])])

    def _heading(self) -> str:
        sparse = [f"{name}: {x}" for name, x in self.formats.items() if not x.is_dense]
        return f"{self.expression}  ({', '.join(sparse) or 'all dense'})"

    def _conversions_to(self, plan: Plan) -> tuple[Conversion, ...]:
        return tuple(
            Conversion(old.access.array, show(old.access), old.layout, new.layout)
            for old, new in zip(self._operands, plan.operands)
            if old != new
        )

    def _choose_plan(self, wish: Sequence[str] | None) -> Plan:
        """For a user's order, operands are converted only if no order would do without."""
        assignment, operands = self._assignment, self._operands
        if wish is None:
            return plan_for(assignment, operands, best_order(assignment, operands))
        order = tuple(listed(wish, "a loop order"))
        for name in order:
            if name not in self.indices:
                raise UnknownNameError("index", name, self.indices)
        if sorted(order) != sorted(self.indices):
            raise InvalidArgumentError(f"a loop order names each of {', '.join(self.indices)} once")
        plan = plan_for(assignment, operands, order)
        graph = iteration_graph(assignment, plan.operands if self.cycle else operands)
        for before, after, tensors in graph.edges(data="tensors"):
            if order.index(before) > order.index(after):
                raise OrderError(order, Demand(before, after, tensors))
        return plan


def analyze(expression: str, formats: Formats | None = None) -> Analysis:
    """The iteration graph of an assignment. A tensor that `formats` leaves out is dense.

    >>> analyze("C[i, j] = A[i, j] + B[i, j]", {"A": "csr", "B": "csc"})
    C[i, j] = A[i, j] + B[i, j]  (A: csr, B: csc)
      A needs i before j
      B needs j before i
      to break the cycle, convert B[i, j] from csc to csr
    """
    assignment, formats = parse(expression), {} if formats is None else formats
    if not isinstance(formats, Mapping):
        raise InvalidArgumentError(f"formats must map names to formats, not {formats!r}")
    accesses = (assignment.target, *assignment.inputs)
    tensors = dict.fromkeys(access.array for access in accesses)
    for name in formats:
        if name not in tensors:
            raise UnknownNameError("tensor", name, tensors)
    operands = tuple(
        Operand(x, format_of(formats.get(x.array, "dense"), x.array, len(x.subscripts)))
        for x in accesses
    )
    if not (operands[0].layout.is_dense or is_plain(assignment.target)):
        raise UnsupportedError(
            f"the sparse result {show(assignment.target)} needs one index for each dimension"
        )
    return Analysis(assignment, operands)
