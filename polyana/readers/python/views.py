"""Subscripts, transposes and reshapes: the same elements under other positions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, reduce

from polyana.ir.expressions import (
    COMPARISONS,
    LOGIC,
    Cast,
    Expr,
    Expression,
    Literal,
    Op,
    Parameter,
    Ref,
    features,
    op,
    subexpressions,
)
from polyana.ir.uses import arrays_in
from polyana.passes.array_types import known_dtype, sample
from polyana.passes.folding import constant, has_call, total
from polyana.passes.sums import ONE, ZERO, add, collected, multiply, subtract, terms_of
from polyana.passes.temporaries import NOT_CLOSED, is_closed
from polyana.readers.python import ranks
from polyana.readers.python.builder import Builder, varies
from polyana.readers.python.parameters import integer_operands
from polyana.readers.python.shapes import agree, assume, broadcast, length, require, sliced
from polyana.readers.python.stores import cheap, scalar, stretched, strong, tensor
from polyana.readers.python.values import (
    Cell,
    Masked,
    Shape,
    Tensor,
    Value,
    any_cell,
    bases_of,
    cells_of,
)

_NOT_PLAIN = NOT_CLOSED | features(*COMPARISONS, *LOGIC)


def integer(b: Builder, value: Value, what: str) -> Expr:
    """A number that must be an integer. The scalar inputs that it is made of become parameters."""
    expr = scalar(b, value)
    if is_closed(expr):
        return expr
    found = {x for name in integer_operands(expr) for x in b.sources.get(name, ())}
    pending = [expr]
    while pending:
        match pending.pop():
            case Literal(float()) | Op("/"):
                raise b.error(f"{what} is not an integer", "divide with //, or use int()")
            case Op("+" | "-" | "*" | "neg", operands):
                pending += operands
    if found - b.findings.integers:
        b.findings.integers |= found
        b.findings.revised()
    ranks.note(b, expr)
    return expr


def small_integer(b: Builder, value: Value, what: str) -> int:
    """A number that must be written out, such as an axis."""
    number = constant(value) if isinstance(value, Expr) else None
    if number is None:
        raise b.error(f"{what} is not a constant", "write a number")
    return number


def is_set(b: Builder, value: Value) -> bool:
    """An option such as `keepdims`."""
    return value is not None and bool(small_integer(b, value, "this option"))


def shape_of(b: Builder, value: Value) -> Shape:
    """A shape as the source gives it: a number, or several."""
    given = value if isinstance(value, tuple) else (value,)
    shape = tuple(collected(b.steadied(integer(b, x, "a size"), "size")) for x in given)
    b.note_sizes(*shape)
    return shape


def array_of(b: Builder, value: Value, demanding: bool = True) -> Tensor:
    """The operand of a function of arrays. An input that it is made of is no number."""
    if isinstance(value, Expr) and (ranks.is_open(b, value) or _is_open_cell(b, value)):
        ranks.need(b, value, 1, "a number where an array is needed")
    array = tensor(b, strong(b, value))
    if demanding:
        ranks.demand(b, array, ranks.LIKELY)
    return array


def _is_open_cell(b: Builder, value: Expr) -> bool:
    return any(b.findings.ranks.get(name) for name in b.origin_of(value))


def axis_of(b: Builder, array: Value, value: Value, extra: int = 0) -> int:
    """An axis of an array that is to have `extra` more."""
    axis = small_integer(b, value, "an axis")
    ranks.need(b, array, max(axis + 1, -axis) - extra, f"this array has no axis {axis}")
    ranks.demand(b, array, ranks.FIRM)
    return axis % (ranks.rank_of(array) + extra)


def is_mask(b: Builder, value: Value) -> bool:
    """NumPy takes even a single boolean as a mask, and not as 0 or 1."""
    if isinstance(value, Op) and value.name in COMPARISONS | LOGIC:
        return True
    element = value.element if isinstance(value, Tensor) else value
    return isinstance(element, Expr) and known_dtype(b.type_of(element)) == "bool"


def plain_cell(b: Builder, value: Value, index: Value) -> Ref | None:
    """The element of `subscripted` in the common case, and otherwise None.

    That is a cell of a whole array, at subscripts of indices and parameters that do not fall.
    """
    parts = index if type(index) is tuple else (index,)
    if type(value) is not Tensor or len(parts) != len(value.shape):
        return None
    for part in parts:
        if not isinstance(part, Expression) or part.features & _NOT_PLAIN or _falls(part):
            return None
        if type(part) is Literal and part.dtype == "bool":
            return None
    if value not in b.wholes:
        ranks.note(b, value)
        b.wholes[value] = value.view and all(_is_whole(b, value, x) for x in range(value.rank))
    cell = value.at(parts) if b.wholes[value] else None
    return cell if isinstance(cell, Ref) and not value.costly else None


def subscripted(b: Builder, value: Value, index: Value, firm: bool = True) -> Tensor | Masked:
    """`value[index]`. With a subscript for each axis, the result has rank 0.

    It is `firm` evidence of the rank if the source itself wrote it.
    """
    parts = list(index) if type(index) is tuple else [index]
    parts = [tensor(b, x) if isinstance(x, tuple) else x for x in parts]
    used = sum(
        ranks.rank_of(x) if is_mask(b, x) else 1 for x in parts if x is not None and x is not ...
    )
    ranks.need(b, value, used or 1, "this array has too many subscripts")
    array = tensor(b, value)
    if firm and not any(x is ... or is_mask(b, x) for x in parts):
        ranks.note(b, array, ranks.LIKELY if parts == [slice(None)] else ranks.FIRM)
    ranks.demand(b, array, ranks.LIKELY)
    if any(is_mask(b, x) for x in parts):
        return _masked(b, array, parts)
    if sum(x is ... for x in parts) > 1:
        raise b.error("a subscript with more than one ...")
    at = next((n for n, x in enumerate(parts) if x is ...), len(parts))
    parts[at : at + 1] = [slice(None)] * (array.rank - used)
    if any(ranks.rank_of(x) for x in parts):
        return _gathered(b, array, parts)
    return _basic(b, array, parts)


def _basic(b: Builder, array: Tensor, parts: Sequence[Value]) -> Tensor:
    is_view = any(x is None or isinstance(x, slice) for x in parts)
    shape: list[Expr] = []
    places: list[tuple[Expr, Expr, int | None]] = []  # first position, step, axis of the result
    for part in parts:
        if part is None:
            shape.append(ONE)
        elif isinstance(part, slice):
            first, count, step = _slice(b, array.shape[len(places)], part)
            places.append((first, step, len(shape)))
            shape.append(count)
        else:
            position = integer(b, part, "a subscript")
            position = b.steadied(position, "at") if is_view else position
            position = b.kept(position) if has_call(position) else position
            places.append((_wrapped(b, array, len(places), position), ONE, None))

    def cell(at: Cell) -> Cell:
        return tuple(
            first if axis is None else _position(first, step, at[axis])
            for first, step, axis in places
        )

    return array.mapped(tuple(shape), cell)


def _position(first: Expr, step: Expr, at: Expr) -> Expr:
    if first == ZERO and step == ONE:
        return at
    at = at if is_closed(at) else Cast("int64", at)  # data may be of a narrow type
    return add(first, multiply(step, at))


def _slice(b: Builder, extent: Expr, part: slice) -> tuple[Expr, Expr, Expr]:
    start, stop, step = (
        x if x is None else collected(b.steadied(integer(b, x, "a bound of a slice"), stem))
        for x, stem in ((part.start, "start"), (part.stop, "stop"), (part.step, "step"))
    )
    step = step or ONE
    if step == ZERO:
        raise b.error("a slice whose step is zero")
    forward = not (b.facts.implies(op("<", step, 0)) or getattr(step, "name", "") == "neg")
    require(b, op(">" if forward else "<", step, 0), "a slice whose step may have either sign")
    return *sliced(b, extent, start, stop, step, forward), step


def _wrapped(b: Builder, array: Tensor, axis: int, position: Expr) -> Expr:
    """A subscript that counts from the end. On a whole axis, `negatives` settles a doubtful one."""
    if _is_whole(b, array, axis):
        if _falls(position) and b.is_steady(position) and b.facts.implies(op("<", position, 0)):
            position = total(array.shape[axis], position)
            b.from_the_end.add((cells_of(array)[0].array, collected(position)))
        return position
    wrapped = op("select", op("<", position, 0), op("+", array.shape[axis], position), position)
    return b.facts.simplified(wrapped) if b.is_steady(position) else wrapped


def _is_whole(b: Builder, array: Tensor, axis: int) -> bool:
    """Whether an axis of a tensor is all of an axis of a variable."""
    own, element, extent = any_cell(array.rank)[axis], array.element, array.shape[axis]
    if not isinstance(element, Ref) or own not in element.subscripts:
        return False
    name, at = element.array, element.subscripts.index(own)
    return extent == b.arrays[name].shape[at] or b.extents.get(extent) == (name, at)


@lru_cache(maxsize=1024)
def _falls(position: Expr) -> bool:
    """Whether all of its terms are subtracted, as in `-1` and `-i - 2`."""
    return max(terms_of(position).values(), default=0) < 0


def _masked(b: Builder, array: Tensor, parts: Sequence[Value]) -> Masked:
    masks = [n for n, x in enumerate(parts) if is_mask(b, x)]
    rest = [x for n, x in enumerate(parts) if n != masks[0]]
    if not ranks.rank_of(parts[masks[0]]) or any(x != slice(None) for x in rest):
        raise b.error("a mask as a subscript of this kind", "use a mask alone, or np.where")
    at, mask = masks[0], cheap(b, parts[masks[0]])
    shape = list(array.shape)
    for axis, extent in enumerate(mask.shape, at):
        shape[axis] = agree(b, shape[axis], extent)
    spread = mask.mapped(tuple(shape), lambda cell: cell[at : at + mask.rank])
    return Masked(
        replace(array, shape=tuple(shape)),
        spread,
        mask.rank == array.rank,
        at if mask.rank == 1 else None,
    )


def _gathered(b: Builder, array: Tensor, parts: Sequence[Value]) -> Tensor:
    """Arrays of integers as subscripts. The result can be assigned, but is no view."""
    fancy = [n for n, x in enumerate(parts) if x is not None and not isinstance(x, slice)]
    view = _basic(b, array, [slice(None) if n in fancy else x for n, x in enumerate(parts)])
    indices = [cheap(b, tensor(b, parts[n])) for n in fancy]
    for index in indices:
        ranks.demand(b, index, ranks.LIKELY)
        formula = b.type_of(index.element)
        if index.rank and arrays_in(formula) and sample(int) not in subexpressions(formula):
            raise ranks.untyped(b, min(arrays_in(formula)))
        if "float" in (known_dtype(b.type_of(index.element)) or ""):
            raise b.error("a subscript is not an integer")
    inner = broadcast(b, [x.shape for x in indices])
    indices = [stretched(b, x, inner) for x in indices]
    rest = [n for n in range(view.rank) if n not in fancy]
    # NumPy puts the new axes in front, unless the arrays stand side by side.
    at = fancy[0] if fancy[-1] - fancy[0] < len(fancy) else 0
    outer = [view.shape[n] for n in rest]

    def position(axis: int, index: Expr) -> Expr:
        if isinstance(index, Cast) and is_closed(index.operand):
            index = index.operand
        index = Cast("int64", index) if arrays_in(index) else index
        return op("select", op("<", index, 0), op("+", view.shape[axis], index), index)

    def cell(new: Cell) -> Cell:
        own, others = new[at : at + len(inner)], new[:at] + new[at + len(inner) :]
        found = dict(zip(rest, others)) | {
            n: position(n, x.at(own)) for n, x in zip(fancy, indices)
        }
        return tuple(found[n] for n in range(view.rank))

    gathered = view.mapped((*outer[:at], *inner, *outer[at:]), cell)
    return replace(gathered, view=False, scatters=array.view, may_share=frozenset())


def transposed(array: Tensor, order: Sequence[int]) -> Tensor:
    shape = tuple(array.shape[n] for n in order)
    return array.mapped(shape, lambda x: tuple(x[order.index(n)] for n in range(array.rank)))


def flipped(array: Tensor, axes: Sequence[int]) -> Tensor:
    ends = [subtract(x, 1) for x in array.shape]
    return array.mapped(
        array.shape,
        lambda cell: tuple(subtract(ends[n], x) if n in axes else x for n, x in enumerate(cell)),
    )


def _product(shape: Sequence[Expr]) -> Expr:
    return reduce(multiply, shape, ONE)


def reshaped(b: Builder, array: Tensor, wanted: Shape) -> Tensor:
    """The elements in row-major order under another shape, in which one extent may be -1."""
    open_ = Literal(-1)
    old = [(n, x) for n, x in enumerate(array.shape) if x != ONE]
    new = [(n, x) for n, x in enumerate(wanted) if x != ONE]
    if wanted.count(open_) > 1:
        raise b.error("a shape with more than one -1")
    # An argument that stands where an extent stood is taken to be that extent.
    plain = len(old) == len(new) and all(x not in b.extents for _, x in new)
    shape, kept = list(wanted), {}
    for end in (0, -1):
        while old and new:
            (source, before), (target, after) = old[end], new[end]
            last = len(old) == len(new) == 1
            guessed = plain and isinstance(after, Parameter)
            if not (last or guessed or b.facts.implies(op("==", length(b, before), after))):
                break
            shape[target] = before if after == open_ else agree(b, before, after)
            kept[source] = target
            del old[end], new[end]
    sizes = [length(b, x) for _, x in old]
    known = _product([x for _, x in new if x != open_])
    for target, extent in new:
        if extent == open_:
            whole = _product(sizes)
            shape[target] = whole if known == ONE else collected(op("floordiv", whole, known))
    total = _product([shape[n] for n, _ in new])
    if not b.facts.implies(op("==", total, _product(sizes))):
        _assume_size(b, total, _product(sizes))

    def cell(at: Cell) -> Cell:
        flat = reduce(lambda x, pair: add(multiply(x, shape[pair[0]]), at[pair[0]]), new, ZERO)
        found = {source: at[target] for source, target in kept.items()}
        for (source, _), extent in zip(old[:0:-1], sizes[:0:-1]):
            found[source], flat = op("mod", flat, extent), collected(op("floordiv", flat, extent))
        found |= {source: flat for source, _ in old[:1]}
        return tuple(found.get(n, ZERO) for n in range(array.rank))

    result = array.mapped(tuple(shape), cell)
    return result if len(old) < 2 or is_contiguous(b, array) else view_or_copy(result)


def view_or_copy(array: Tensor) -> Tensor:
    """Model as a copy what NumPy may make a view, and refuse writes that would tell them apart."""
    return replace(array.computed(), may_share=array.may_share | bases_of(array))


def _assume_size(b: Builder, new: Expr, old: Expr) -> None:
    if varies(op("-", new, old)):
        raise b.error("a reshape whose size cannot be shown to be that of its array")
    assume(b, op("==", new, old), "this shape does not have the size of its array")


def is_contiguous(b: Builder, array: Tensor) -> bool:
    """Whether it is some rows of a variable, so that NumPy can reshape it without a copy."""
    if not array.view or not b.turned.isdisjoint(bases_of(array)):
        return False
    cell, ref = any_cell(array.rank), cells_of(array)[0]
    skipped = len(ref.subscripts) - array.rank
    if skipped < 0 or ref.subscripts[skipped + 1 :] != cell[1:]:
        return False
    whole = b.arrays[ref.array].shape
    full = all(
        x == whole[n] or b.extents.get(x) == (ref.array, n)
        for n, x in enumerate(array.shape[1:], skipped + 1)
    )
    return full and cell[0] not in terms_of(subtract(ref.subscripts[skipped], cell[0]))
