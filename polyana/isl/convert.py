"""Our values as islpy's objects and back, for users who also work in islpy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from polyana.affine.expr import AffineExpr, Dim
from polyana.affine.inputs import counts_of, variables_in
from polyana.affine.integer_set import IntegerSet
from polyana.affine.linear import Linear, divisions_in, linearize
from polyana.affine.map import AffineMap
from polyana.affine.values import AffineValueMap, IntegerValueSet
from polyana.constraints.flat import FlatAffineConstraints
from polyana.constraints.names import numbered
from polyana.constraints.points import Points
from polyana.constraints.union import PointSet, Relation, union_of
from polyana.errors import InvalidArgumentError
from polyana.isl.library import IN, OUT, PARAM, SET, isl
from polyana.isl.matrices import from_map, from_set, split, to_set, value


def to_isl(x: Any, *tuple_names: str) -> Any:
    """Convert to islpy. The result is in islpy's default context, so it mixes with your objects.

    Args:
        x: A set of points, which gives a `Set`; a relation or a map, which gives a `Map`; or an
            expression, which gives a `PwAff`.
        *tuple_names: One name for a set, or two for a map. By default tuples have no names, so that
            any two results combine. What comes straight from `from_isl` keeps its names.

    Raises:
        InvalidArgumentError: `x` is none of these, or the number of names is wrong.

    Examples:
        >>> import polyana as pa
        >>> pa.to_isl(pa.FlatAffineConstraints.parse("(i)[N] : (0 <= i < N)"))
        Set("[N] -> { [i] : 0 <= i < N }")
        >>> pa.to_isl(pa.AffineMap.parse("(i) -> (i)"), "S", "A").range()
        Set("{ A[d1] }")
    """
    result = _converted(x)
    if not (tuple_names := tuple_names or (x._isl_tuples if isinstance(x, Points) else ())):
        return result
    wanted = {isl.Set: 1, isl.Map: 2}.get(type(result))
    if len(tuple_names) != wanted or not all(isinstance(name, str) for name in tuple_names):
        raise InvalidArgumentError(f"a set takes one tuple name and a map two, not {tuple_names}")
    if isinstance(result, isl.Set):
        return result.set_tuple_name(*tuple_names) if tuple_names[0] else result
    for side, name in zip((IN, OUT), tuple_names):
        result = result.set_tuple_name(side, name) if name else result
    return result


def _converted(x: Any) -> Any:
    match x:
        case Relation():
            return split(_to_set(x), x.num_source_dims)
        case Points():
            return _to_set(x)
        case IntegerSet() | IntegerValueSet():
            return _to_set(FlatAffineConstraints.from_integer_set(x))
        case AffineMap() | AffineValueMap():
            graph = FlatAffineConstraints.from_map(x)
            results = (x if isinstance(x, AffineMap) else x.map).results
            return split(_to_set(graph), graph.num_dims - len(results))
        case AffineExpr():
            return _to_function(x)
    if is_isl_object(x):
        return x
    raise InvalidArgumentError(f"to_isl takes a set, relation, map or expression, not {x!r}")


def from_isl(s: Any) -> PointSet:
    """Convert an islpy set to constraints, or a map or function to a `Relation`. Names are kept.

    Args:
        s: The islpy object.

    Raises:
        InvalidArgumentError: It is not a set, a map or a function.

    Examples:
        >>> import polyana as pa
        >>> import islpy
        >>> pa.from_isl(islpy.Set("[N] -> { [i] : 0 <= i < N }"))
         i | N | const
         1 | 0 |     0  >= 0
        -1 | 1 |    -1  >= 0
    """
    s = _set_or_map(s)
    symbols = _names(s, PARAM, "s")
    if isinstance(s, isl.Set):
        points = s.from_params() if s.is_params() else s
        tuples = [points.get_tuple_name() if points.has_tuple_name() else ""]
        result = from_set(points, _names(points, SET, "d"), symbols)
    else:
        tuples = [s.get_tuple_name(side) if s.has_tuple_name(side) else "" for side in (IN, OUT)]
        result = from_map(s, _names(s.wrap(), SET, "d"), symbols, *tuples)
    vars(result).update(_isl_tuples=tuple(tuples))
    return result


def _space(dims: Sequence[str], symbols: Sequence[str]) -> isl.Space:
    space = isl.Space.set_alloc(isl.DEFAULT_CONTEXT, len(symbols), len(dims))
    for kind, names in ((SET, dims), (PARAM, symbols)):
        for position, name in enumerate(names):
            space = space.set_dim_name(kind, position, name)
    return space


def _to_set(points: Points) -> isl.Set:
    space = _space(points.dim_names, points.symbol_names)
    return to_set(union_of(points.pieces, points.dim_names, points.symbol_names), space)


def _to_function(expr: AffineExpr) -> isl.PwAff:
    """Built term by term, since isl may not find one formula again in a function's graph."""
    num_dims, num_symbols = counts_of([expr])
    space = isl.LocalSpace.from_space(
        _space(numbered("dim", num_dims), numbered("symbol", num_symbols))
    )
    atoms: dict[AffineExpr, isl.Aff] = {
        variable: isl.Aff.var_on_domain(
            space, SET if isinstance(variable, Dim) else PARAM, variable.position
        )
        for variable in variables_in([expr])
    }

    def function(form: Linear) -> isl.Aff:
        total = isl.Aff.val_on_domain(space, value(form.constant, isl.DEFAULT_CONTEXT))
        for atom, coefficient in form.terms:
            total = total.add(atoms[atom].scale_val(value(coefficient, isl.DEFAULT_CONTEXT)))
        return total

    form = linearize(expr)
    for atom, (numerator, divisor) in divisions_in([form]).items():
        atoms[atom] = (
            function(numerator).scale_down_val(value(divisor, isl.DEFAULT_CONTEXT)).floor()
        )
    return isl.PwAff.from_aff(function(form))


def _set_or_map(s: Any) -> isl.Set | isl.Map:
    for kind, convert in _widenings():
        if isinstance(s, kind):
            s = convert(s)
    if not isinstance(s, isl.Set | isl.Map):
        raise InvalidArgumentError(f"from_isl takes an islpy set, map or function, not {s!r}")
    points = s if isinstance(s, isl.Set) else s.wrap()
    if any(piece.is_rational() for piece in points.get_basic_sets()):
        raise InvalidArgumentError(f"polyana's sets hold integer points, and {s} is rational")
    return s


def _only(parts: Any) -> Any:
    if len(parts) != 1:
        raise InvalidArgumentError(f"from_isl needs a union in one space, not in {len(parts)}")
    return parts.get_at(0)


def _graph(function: isl.PwMultiAff) -> isl.Set | isl.Map:
    if function.involves_nan():
        raise InvalidArgumentError(f"{function} has no value at some points")
    return function.as_set() if function.get_space().is_set() else function.as_map()


def _widenings() -> list[tuple[type, Callable[[Any], Any]]]:
    """In order: each step may feed a later one."""
    return [
        (isl.Point, isl.Set.from_point),
        (isl.BasicSet, isl.Set.from_basic_set),
        (isl.BasicMap, isl.Map.from_basic_map),
        (isl.Aff, isl.PwAff.from_aff),
        (isl.PwAff, isl.PwMultiAff.from_pw_aff),
        (isl.MultiAff, isl.PwMultiAff.from_multi_aff),
        (isl.MultiPwAff, isl.PwMultiAff.from_multi_pw_aff),
        (isl.PwMultiAff, _graph),
        (isl.UnionSet, lambda union: _only(union.get_set_list())),
        (isl.UnionMap, lambda union: _only(union.get_map_list())),
    ]


def _names(s: isl.Set | isl.Map, kind: isl.dim_type, prefix: str) -> list[str]:
    """isl's names, and where it has none a numbered one that no other dim or parameter has."""
    given = [s.get_dim_name(kind, position) for position in range(s.dim(kind))]
    taken = {*given, *(s.get_dim_name(PARAM, position) for position in range(s.dim(PARAM)))}
    names = []
    for position, name in enumerate(given):
        if not name:
            name = f"{prefix}{position}"
            while name in taken:
                name += "_"
        names.append(name)
    return names


def is_isl_object(x: object) -> bool:
    """Whether it is one of islpy's. Asking does not import islpy."""
    return type(x).__module__.partition(".")[0] == "islpy"
