"""Replaces jumps by guards, and each `while` by a loop that a flag ends.

A jump sets its label's flag. What lies between the jump and the label runs only if the flag is
not set, and a loop that the jump leaves tests it before each iteration. Where the jump ends a
branch, the code after it moves into the other branch instead, and then no flag is read:

    if (c) continue;          if (!c)
    A[i] = 0;                   A[i] = 0;

Flags are integer temporaries like any other, so the ones that nothing reads disappear later, and
the ones that hold an affine test are replaced by it.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from itertools import pairwise
from math import inf

from polyana.errors import InvalidArgumentError, Location
from polyana.ir.expressions import Literal, Ref
from polyana.ir.nodes import (
    JUMP,
    Body,
    Goto,
    If,
    Label,
    Loop,
    Node,
    Program,
    Statement,
    While,
    features_of,
    nodes_in,
    stop_of,
)
from polyana.ir.traversal import rewrite_nodes
from polyana.passes.flags import none_of
from polyana.passes.folding import conjunction, conjuncts, negation
from polyana.passes.gotos import Straightener, labels_in, redirected, targets_in
from polyana.passes.normalize import fresh_name
from polyana.passes.scalars import NewScalars, implied, made_private

_MOST_NESTED = 48
_Pending = dict[str, None]
"""The flags of the jumps that may be under way, in a fixed order."""


def without_jumps(program: Program) -> tuple[Program, set[str]]:
    """The program with only statements, loops and conditions, and the flags of its labels."""
    if not features_of(*program.body) & JUMP:
        return program, set()
    wanted = set(targets_in(program.body))
    if missing := wanted.difference(labels_in(program.body)):
        raise InvalidArgumentError(f"a jump to {min(missing)!r}, which is not a label")
    body = rewrite_nodes(
        program.body, lambda x: () if isinstance(x, Label) and x.name not in wanted else x
    )
    scalars = NewScalars(program)
    straightener = Straightener(body, scalars)
    body = rewrite_nodes(
        straightener.straightened(body),
        lambda x: _as_loop(x, straightener.new_label("end")) if isinstance(x, While) else x,
    )
    guards = _Guards(scalars)
    body = made_private(guards.sequence(body)[0], scalars.arrays)
    return scalars.declared_in(replace(program, body=body)), set(guards.flags.values())


def _as_loop(node: While, end: str) -> Body:
    """A loop with no bound. Each part of the test is a jump, since some may be affine."""
    where = node.location
    tests = [If(negation(x), (Goto(end, where),), (), where) for x in conjuncts(node.condition)]
    index = fresh_name("while", {x.index for x in nodes_in(node.body) if isinstance(x, Loop)})
    body = *tests, *node.body
    return Loop(index, Literal(0), stop_of(None, None), 1, body, where, node.private), Label(end)


class _Guards:
    def __init__(self, scalars: NewScalars) -> None:
        self.scalars = scalars
        self.flags: dict[str, str] = {}

    def sequence(self, body: Body) -> tuple[Body, _Pending]:
        """The nodes with guards for their jumps, and the jumps that leave them."""
        segments = _segments(body)
        for label, _ in segments[1:]:
            self.flags[label] = self.scalars.add("done", "int32")
        done: Body = ()
        pending: _Pending = {}
        starts: dict[str, Node] = {}
        for label, segment in segments:
            pending.pop(self.flags.get(label, ""), None)
            for piece in _pieces(segment):
                nodes, leaving = self._segment(piece)
                done += _unless(pending, nodes)
                pending |= leaving
                new = [flag for flag in leaving if flag not in starts]
                starts |= {flag: implied(flag, 0, _first_use(flag, nodes)) for flag in new}
        own = (self.flags[label] for label, _ in segments[1:])
        return (*(starts[flag] for flag in own if flag in starts), *done), pending

    def _segment(self, body: Body) -> tuple[Body, _Pending]:
        """The same, for nodes with no label between them."""
        for position, node in enumerate(body):
            if isinstance(node, Statement):
                continue
            before, rest = body[:position], body[position + 1 :]
            if isinstance(node, If) and rest and (_jumps(node.body) or _jumps(node.orelse)):
                node, rest = _with_rest(node, rest), ()
            node, pending = self._node(node)
            if pending:
                rest, later = self._segment(() if _jumps((body[position],)) else rest)
                return (*before, node, *_unless(pending, rest)), pending | later
            body = (*before, node, *body[position + 1 :])
        return body, {}

    def _node(self, node: Node) -> tuple[Node, _Pending]:
        if isinstance(node, Goto):
            flag = self.flags[node.label]
            return implied(flag, 1, node.location), {flag: None}
        if isinstance(node, If):
            (then, first), (otherwise, second) = map(self.sequence, (node.body, node.orelse))
            return replace(node, body=then, orelse=otherwise), first | second
        assert isinstance(node, Loop)
        body, pending = self.sequence(node.body)
        if pending:
            test = conjunction(node.condition or Literal(1), none_of(pending))
            node = replace(node, stop=stop_of(test, node.bound))
        return replace(node, body=body), pending


def _pieces(segment: Body) -> list[Body]:
    """Each jump nests the code after it one level deeper, so a long run of them is cut up."""
    jumping = [at for at, node in enumerate(segment) if targets_in((node,))]
    cuts = jumping[_MOST_NESTED::_MOST_NESTED]
    return [segment[start:stop] for start, stop in pairwise([0, *cuts, len(segment)])]


def _unless(pending: _Pending, body: Body) -> Body:
    return (If(none_of(pending), body, (), body[0].location),) if pending and body else body


def _first_use(flag: str, body: Body) -> Location:
    return next(x for x in nodes_in(body) if Ref(flag) in getattr(x, "targets", ())).location


def _jumps(body: Body) -> bool:
    """Whether the nodes never run to their end."""
    match body[-1:]:
        case (If(_, then, otherwise),):
            return _jumps(then) and _jumps(otherwise)
    return bool(body) and isinstance(body[-1], Goto)


def _with_rest(node: If, rest: Body) -> If:
    """The `if` with what follows it in the branch that does not jump, in the source's order."""
    if not _jumps(node.body):
        return replace(node, body=node.body + rest)
    otherwise = node.orelse + rest
    if _first_line(otherwise) < _first_line(node.body) < inf:
        return If(negation(node.condition), otherwise, node.body, node.location)
    return replace(node, orelse=otherwise)


def _first_line(body: Body) -> float:
    return min((x.location.line for x in nodes_in(body) if isinstance(x, Statement)), default=inf)


def _segments(body: Body) -> list[tuple[str, Body]]:
    """The runs of nodes between labels, each with the label before it.

    A run that only one jump leads to, as a `case` often is, takes the place of that jump.
    """
    cuts = [at for at, node in enumerate(body) if isinstance(node, Label)]
    names = ["", *(node.name for node in body if isinstance(node, Label))]
    runs = [body[a + 1 : b] for a, b in zip([-1, *cuts], [*cuts, len(body)])]
    segments, times = [("", runs[0])], Counter(targets_in(body) if cuts else ())
    for name, run, following in zip(names[1:], runs[1:], [*names[2:], None]):
        movable = times[name] == 1 and _jumps(segments[-1][1]) and (following or _jumps(run))
        if movable and any(_jumps_directly(nodes, name) for _, nodes in segments):
            if following and not _jumps(run):
                run += (Goto(following),)
                times[following] += 1
            segments = [(x, redirected(nodes, {name: run})) for x, nodes in segments]
        else:
            segments.append((name, run))
    return segments


def _jumps_directly(body: Body, label: str) -> bool:
    """Whether a jump to the label stands among the nodes, and in no loop of theirs."""
    return any(
        _jumps_directly(node.body + node.orelse, label)
        if isinstance(node, If)
        else isinstance(node, Goto) and node.label == label
        for node in body
    )
