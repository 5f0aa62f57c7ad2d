"""The loop emitter: a `for` where one level is walked, and `while` loops where several are."""

from __future__ import annotations

from polyana.budget import check_limit
from polyana.ir.expressions import Expr, Index, Literal, Op, Ref, op
from polyana.ir.nodes import Body, If, Loop, While
from polyana.ir.uses import expressions_in
from polyana.sparse.levels import Cursor, Place, Walk, through_dense
from polyana.sparse.merger import Branch, Merger
from polyana.sparse.notation import accesses_in, indices_in, without
from polyana.sparse.operands import Plan
from polyana.sparse.results import DenseResult
from polyana.sparse.variables import Variables, add_to, assign


class LoopEmitter:
    def __init__(
        self, plan: Plan, merger: Merger, variables: Variables, result: DenseResult
    ) -> None:
        self.plan, self.merger, self.variables, self.result = plan, merger, variables, result
        self.operands = {operand.access: operand for operand in plan.inputs}
        parallel = indices_in(plan.output.access)
        self.sum_depth = max((plan.order.index(index) + 1 for index in parallel), default=0)
        """From this depth the result's cell is fixed, so the loops add into a scalar."""
        self.flagged = False
        self.emitted = 0
        self.ordered: set[Ref] = set()
        """The inputs whose coordinates must be sorted and distinct for the code to be right."""

    def nest(self) -> Body:
        start = Place({}, dict.fromkeys(self.operands, Cursor()))
        return self.result.whole(self._from(0, self.plan.assignment.value, start))

    def _from(self, depth: int, value: Expr | None, place: Place) -> Body:
        """The code for `value` inside `depth` loops."""
        if value is None:
            return ()
        for access in self._sparse_in(value):
            operand = self.operands[access]
            cursor = through_dense(self.variables, operand, place)
            place = place.moved({access: cursor})
            if any(map(place.knows, operand.subscripts[cursor.level :][:1])):
                return self._filtered(depth, value, place, access)
        if depth == len(self.plan.order):
            body = self._innermost(value, place)
        elif depth == self.sum_depth:
            body = self._summed(depth, value, place)
        else:
            body = self._loop(depth, value, place)
        return self.result.around(depth, place, body)

    def _sparse_in(self, value: Expr) -> list[Ref]:
        return [x for x in accesses_in(value) if not self.operands[x].layout.is_dense]

    def _walk(self, access: Ref, place: Place) -> Walk:
        return Walk(self.variables, self.operands[access], place.cursors[access])

    def _filtered(self, depth: int, value: Expr, place: Place, access: Ref) -> Body:
        self.ordered.add(access)
        walk = self._walk(access, place)
        coordinate = place.value_of(self.operands[access].subscripts[walk.level])
        found = self._from(depth, value, place.moved({access: walk.cursor()}))
        missing = self._from(depth, without(value, {access}), place)
        return *walk.filter(coordinate), If(walk.is_at(coordinate), found, missing)

    def _summed(self, depth: int, value: Expr, place: Place) -> Body:
        total, found = self.variables.local("sum", is_value=True), self.variables.local("found")
        # A sparse result gets an entry only if the sum has a term, which dense loops always give.
        self.flagged = self.plan.assembly != "dense" and any(
            place.cursors[x].level < self.operands[x].sparse_depth for x in accesses_in(value)
        )
        loops, store = self._loop(depth, value, place), self.result.store(total, place)
        start = () if self.result.counting else (assign(total, 0),)
        if self.flagged:
            return *start, assign(found, 0), *loops, If(found, store)
        return (*start, *loops, *store) if start else store

    def _innermost(self, value: Expr, place: Place) -> Body:
        self.emitted += 1
        check_limit("cases", self.emitted, "the number of cases in the loops")
        term = self._computed(value, place)
        if self.sum_depth == len(self.plan.order):
            return self.result.store(term, place)
        total = self.variables.local("sum", is_value=True)
        added = () if self.result.counting else (add_to(total, term),)
        return (*added, assign(self.variables.local("found"), 1)) if self.flagged else added

    def _computed(self, value: Expr, place: Place) -> Expr:
        match value:
            case Op(name, operands):
                return Op(name, tuple(self._computed(x, place) for x in operands))
            case Ref() if (operand := self.operands[value]).layout.is_dense:
                cell = tuple(map(place.value_of, operand.subscripts))
                return self.variables.dense_cell(operand, cell)
            case Ref():
                return self.variables.stored_value(value, place.cursors[value].position)
        assert isinstance(value, Literal)
        return Literal(value.value, self.variables.values_type)

    def _loop(self, depth: int, value: Expr, place: Place) -> Body:
        index = self.plan.order[depth]
        cases = self.merger.cases(value, index)
        if len(cases) == 1:
            cases = [Branch(self._leaders(cases[0].present, index), cases[0].value)]
        walks = {access: self._walk(access, place) for access in cases[0].present}
        if len(cases) == len(walks) == 1 and not (walk := walks[cases[0].present[0]]).repeats:
            # Order and repeats do not matter to a sum that is linear in the one tensor.
            inserts = depth < self.plan.output.sparse_depth - (self.plan.assembly == "workspace")
            if inserts or accesses_in(value).count(walk.access) > 1:
                self.ordered.add(walk.access)
            return self._alone(depth, cases[0].value, place, walk, walk.first, walk.last)
        self.ordered.update(walks)
        body = tuple(node for walk in walks.values() for node in walk.start())
        if not cases[-1].present:
            return *body, self._every_coordinate(depth, cases, place, walks)
        for case in cases:
            below = [other for other in cases if set(other.present) <= set(case.present)]
            body += self._together(depth, below, place, {x: walks[x] for x in case.present})
        return body

    def _leaders(self, factors: tuple[Ref, ...], index: str) -> tuple[Ref, ...]:
        """The factors of a product that are walked. The others are left to filter loops.

        A level under fewer of the outer loops would be walked whole for each row of another.
        """
        above = {}
        for access in factors:
            operand = self.operands[access]
            above[access] = set(operand.indices_above(operand.iterated()[index]))
        return tuple(x for x in factors if not any(above[x] < other for other in above.values()))

    def _alone(
        self, depth: int, value: Expr, place: Place, walk: Walk, first: Expr, last: Expr
    ) -> Body:
        index = self.plan.order[depth]
        position = Index(walk.local("q").array)
        coordinate = self.variables.coordinate(index)
        inner = place.at(index, coordinate).moved({walk.access: Cursor(walk.level + 1, position)})
        body = self._from(depth + 1, value, inner)
        if coordinate in expressions_in(body):
            body = assign(coordinate, walk.coordinate_at(position)), *body
        return (Loop(position.name, first, last, 1, body),)

    def _every_coordinate(
        self, depth: int, cases: list[Branch], place: Place, walks: dict[Ref, Walk]
    ) -> Loop:
        index = Index(self.plan.order[depth])
        tests = {access: walk.local("here") for access, walk in walks.items()}
        look = [assign(tests[access], walk.is_at(index)) for access, walk in walks.items()]
        body = *look, *self._step(depth, cases, place.at(index.name, index), walks, dict(tests))
        return Loop(index.name, Literal(0), self.variables.extent(index.name), 1, body)

    def _together(
        self, depth: int, cases: list[Branch], place: Place, walks: dict[Ref, Walk]
    ) -> Body:
        """The loop that lasts while all of `walks` have entries left."""
        index, first = self.plan.order[depth], next(iter(walks.values()))
        if len(walks) == 1 and not first.repeats:
            # Such loops come last and each has its own level, so `p` need not follow.
            rest = first.local("p"), first.local("end")
            return self._alone(depth, cases[0].value, place, first, *rest)
        coordinate = self.variables.coordinate(index)
        heads = {x: self.variables.local(f"at_{index}", x) for x in walks}
        look = [assign(heads[x], walk.coordinate_at(walk.local("p"))) for x, walk in walks.items()]
        tests: dict[Ref, Expr] = {x: op("==", head, coordinate) for x, head in heads.items()}
        if len(walks) == 1:
            look, tests = [assign(coordinate, look[0].values[0])], {}
        else:
            look.append(assign(coordinate, op("min", *heads.values())))
        body = *look, *self._step(depth, cases, place.at(index, coordinate), walks, tests)
        return (While(_all([walk.has_more() for walk in walks.values()]), body),)

    def _step(
        self,
        depth: int,
        cases: list[Branch],
        place: Place,
        walks: dict[Ref, Walk],
        tests: dict[Ref, Expr],
    ) -> Body:
        """At one coordinate: the first case whose accesses are there, and then their advance."""
        coordinate = place.coordinates[self.plan.order[depth]]
        # In a plain union each case knows just which levels are there, and the processor can
        # run ahead on its guess of the branch. Elsewhere the comparisons' results are added.
        complete = len(walks) > 1 and len(cases) == 2 ** len(walks) - 1 and bool(cases[-1].present)
        chain: Body = ()
        for present, value in reversed(cases):
            inner = place.moved({access: walks[access].cursor() for access in present})
            body = self._from(depth + 1, value, inner)
            conditions = [tests[access] for access in present if access in tests]
            if complete:
                body += tuple(node for access in present for node in walks[access].advance())
                conditions = conditions if chain else []
            chain = (If(_all(conditions), body, chain),) if conditions else body
        runs = [node for walk in walks.values() for node in walk.find_run(coordinate)]
        moves = [node for access, walk in walks.items() for node in walk.advance(tests.get(access))]
        return *runs, *chain, *(() if complete else moves)


def _all(conditions: list[Expr]) -> Expr:
    return op("and", *conditions) if conditions[1:] else conditions[0]
