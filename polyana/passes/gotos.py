"""Makes every jump go forward and outward, as `break`, `continue` and `return` do.

Code that a jump goes back over becomes a `while`. A jump into an `if` or a `while` sets a flag,
goes to the start of that node, and is passed on from there.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import count

from polyana.errors import SourceError
from polyana.ir.expressions import Literal, Ref, op
from polyana.ir.nodes import NOWHERE, Body, Goto, If, Label, Node, While, nodes_in
from polyana.ir.traversal import rewrite_bodies, rewrite_nodes
from polyana.passes.scalars import NewScalars, implied


def labels_in(body: Body) -> list[str]:
    return [node.name for node in nodes_in(body) if isinstance(node, Label)]


def targets_in(body: Body) -> list[str]:
    """The label of each jump."""
    return [node.label for node in nodes_in(body) if isinstance(node, Goto)]


class Straightener:
    def __init__(self, body: Body, scalars: NewScalars) -> None:
        self.scalars, self._taken, self._numbers = scalars, set(labels_in(body)), count()

    def new_label(self, stem: str) -> str:
        return next(x for n in self._numbers if (x := f"{stem} {n}") not in self._taken)

    def straightened(self, body: Body) -> Body:
        if not labels_in(body):
            return body
        while span := _jumped_back_over(body):
            starts, loop = self._repeated(body[span])
            body = (*starts, *body[: span.start], *loop, *body[span.stop :])
        done: Body = ()
        for node in body:
            inside = [] if isinstance(node, Label) else labels_in((node,))
            wanted = set(targets_in(done)) if inside else set()
            for label in filter(wanted.__contains__, inside):
                done, node = self._entered(done, node, label)
            done += (rewrite_bodies(node, self.straightened),)
        return done

    def _repeated(self, span: Body) -> tuple[Body, Body]:
        """The first values of new flags, and the nodes as a `while` that jumps back repeat."""
        first = span[0]
        location = next((x.location for x in nodes_in(span) if x.location.line), NOWHERE)
        again, end = self.new_label("again"), self.new_label("end")
        ways: dict[str, Body] = {}
        starts: Body = ()
        dispatch: Body = ()
        body: Body = ()
        for position, node in enumerate(span):
            for label in labels_in((node,)):
                if node is first and isinstance(first, Label):
                    ways[label] = (Goto(again),)
                elif label in _wanted_from(span, position):
                    flag = self.scalars.add("back", "int32")
                    ways[label] = implied(flag, 1, NOWHERE), Goto(again)
                    starts += (implied(flag, 0, location),)
                    dispatch += (_passing_on(flag, label, node),)
            if not (position == 0 and isinstance(node, Label)):
                body += redirected((node,), ways)
        body = (*dispatch, *body, Goto(end, location), Label(again))
        entry = (first,) if isinstance(first, Label) else ()
        return starts, (*entry, While(Literal(1), body, location), Label(end))

    def _entered(self, before: Body, node: Node, label: str) -> tuple[Body, Node]:
        """Send the jumps in `before` to the start of the node that holds their label."""
        if not isinstance(node, If | While):
            raise SourceError("a jump into a counted loop", node.location, "write it with while")
        flag, start = self.scalars.add("enter", "int32"), self.new_label("start")
        way = implied(flag, 1, node.location), Goto(start, node.location)
        before = implied(flag, 0, node.location), *redirected(before, {label: way}), Label(start)
        onward = _passing_on(flag, label, node)
        if isinstance(node, If) and label in labels_in(node.orelse):
            test = op("and", op("not", Ref(flag)), node.condition)
            return before, replace(node, condition=test, orelse=(onward, *node.orelse))
        test = op("or", Ref(flag), node.condition)
        return before, replace(node, condition=test, body=(onward, *node.body))


def _passing_on(flag: str, label: str, node: Node) -> If:
    way = implied(flag, 0, node.location), Goto(label, node.location)
    return If(Ref(flag), way, (), node.location)


def redirected(body: Body, ways: Mapping[str, Body]) -> Body:
    """The nodes with others in place of the jumps to some labels."""

    def change(node: Node) -> Node | Body:
        if not isinstance(node, Goto) or node.label not in ways:
            return node
        way = ways[node.label]
        return tuple(
            replace(x, location=node.location) if x.location == NOWHERE else x for x in way
        )

    return rewrite_nodes(body, change) if ways else body


def _across(node: Node) -> set[str]:
    """The labels in one branch of an `if` that the other branch jumps to."""
    if not isinstance(node, If):
        return set()
    pairs = (node.body, node.orelse), (node.orelse, node.body)
    return {x for a, b in pairs for x in set(labels_in(a)).intersection(targets_in(b))}


def _wanted_from(body: Body, position: int) -> set[str]:
    """The labels that a jump must go back to, if they are in the node at this position."""
    return _across(body[position]).union(targets_in(body[position + 1 :]))


def _jumped_back_over(body: Body) -> slice | None:
    """The first run of nodes that jumps go back over, with all the runs that overlap it."""
    last = {label: at for at, node in enumerate(body) for label in targets_in((node,))}
    start, stop = None, 0
    for position, node in enumerate(body):
        if start is not None and position >= stop:
            break
        ends = [last[x] for x in labels_in((node,)) if last.get(x, -1) > position]
        if ends or _across(node):
            start = position if start is None else start
            stop = max(stop, position + 1, *(end + 1 for end in ends))
    return None if start is None else slice(start, stop)
