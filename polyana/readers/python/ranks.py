"""Tells the ranks of inputs from their uses, and refuses to guess where those leave them open.

Each use leaves *evidence* for the rank that an input has been given so far, and may *demand*
some. An input is ambiguous if at the end it has less than was demanded.
"""

from __future__ import annotations

from collections.abc import Iterable

from polyana.errors import SourceError
from polyana.readers.python.builder import Builder
from polyana.readers.python.inputs import MOST_DIMENSIONS
from polyana.readers.python.values import Tensor, Value

LIKELY, FIRM = 1, 2
"""`len(A)` and `A[:]` make rank 1 likely. `A[i]`, or the use of `x` as a number, is firm."""


class OpenRankError(SourceError):
    """The source does not say how many dimensions an input has, or a type that matters as much."""


def rank_of(value: Value) -> int:
    return value.rank if isinstance(value, Tensor) else 0


def _deciding(b: Builder, value: Value) -> list[str]:
    """The inputs of unstated rank that give a value its rank."""
    names, ranks = b.origin_of(value), b.findings.ranks
    if not names:
        return []
    arrays = [x for x in names if ranks.get(x) or _is_declared_array(b, x)]
    return sorted(arrays if rank_of(value) else names.difference(arrays))


def _is_declared_array(b: Builder, name: str) -> bool:
    return name in b.findings.given and b.findings.given[name].array


def is_open(b: Builder, value: Value) -> bool:
    """Whether nothing so far has settled the rank of a value."""
    return any(b.evidence.get(name, 0) < FIRM for name in _deciding(b, value))


def note(b: Builder, value: Value, evidence: int = FIRM) -> None:
    """Record evidence that the rank which the value has been given so far is right."""
    for name in _deciding(b, value) if b.origins else ():
        b.evidence[name] = max(b.evidence.get(name, 0), evidence)


def demand(b: Builder, value: Value, evidence: int) -> None:
    """Record that the meaning of the code depends on the rank of this value."""
    for name in _deciding(b, value) if b.origins else ():
        if not name.startswith("<") and evidence > b.demands.get(name, (0,))[0]:
            b.demands[name] = evidence, ambiguous(b, [name])


def need(b: Builder, value: Value, rank: int, problem: str) -> None:
    """Read again with a higher rank for an input, unless the value has `rank` dimensions."""
    if rank_of(value) >= rank:
        return
    names, ranks = _deciding(b, value), b.findings.ranks
    if not rank_of(value):  # what seemed a cell may be a row
        names = sorted({*names, *(x for x in b.origin_of(value) if ranks.get(x))})
    if len(names) > 1:
        raise ambiguous(b, names)
    for name in names:
        known = ranks.get(name, int(_is_declared_array(b, name)))
        ranks[name] = known + rank - rank_of(value)
        if ranks[name] <= MOST_DIMENSIONS:
            b.findings.integers.discard(name)
            b.findings.revised()
    raise b.error(problem)


def advice(names: Iterable[str]) -> tuple[str, str]:
    """The problem that these ranks are open, and what to write."""
    names = sorted(names)
    like = ", ".join(f'"{name}": "float64[:,:]"' for name in names)
    flags = " ".join(f"--like '{name}=float64[:,:]'" for name in names)
    problem = f"the number of dimensions of {' and '.join(map(repr, names))} is not known"
    hint = f'write like={{{like}}} or {flags}, with a colon for each ("float" for a number)'
    return problem, hint


def ambiguous(b: Builder, names: Iterable[str]) -> OpenRankError:
    problem, hint = advice(names)
    return OpenRankError(problem, b.around.location(b.node), hint, b.around.line(b.node))


def untyped(b: Builder, name: str) -> OpenRankError:
    problem = f"'{name}' may be a mask or hold indices, since its type is not known"
    hint = f'write like={{"{name}": "int64[:]"}} or --like \'{name}=int64[:]\', or bool for a mask'
    return OpenRankError(problem, b.around.location(b.node), hint, b.around.line(b.node))


def check(b: Builder, least: int = LIKELY) -> None:
    """Refuse the inputs whose ranks are open, where at `least` so much evidence was demanded."""
    demands = {x: pair for x, pair in b.demands.items() if pair[0] >= least}
    open_ = {x: error for x, (wanted, error) in demands.items() if b.evidence.get(x, 0) < wanted}
    if open_:
        first, every = next(iter(open_.values())), ambiguous(b, open_)
        location = b.location._replace(file=first.file, line=first.line)
        raise OpenRankError(every.problem, location, every.hint)
