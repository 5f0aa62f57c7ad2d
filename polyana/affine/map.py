"""`AffineMap`: a function from dims and symbols to a tuple of affine expressions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from polyana.affine import inputs
from polyana.affine.expr import AffineExpr, Context, Dim, Symbol, as_expr
from polyana.affine.parser import AffineParser
from polyana.arguments import integer, listed, natural, position_in
from polyana.errors import InvalidArgumentError
from polyana.viewable import Mathematical


@dataclass(frozen=True, init=False, repr=False)
class AffineMap(Mathematical):
    """`(d0, d1)[s0] -> (d0 + s0, d1 floordiv 4)`.

    >>> AffineMap.parse("(i, j)[N] -> (i + N, j floordiv 4)").evaluate([1, 9], [10])
    (11, 2)
    """

    num_dims: int
    num_symbols: int
    results: tuple[AffineExpr, ...]

    def __init__(
        self, num_dims: int, num_symbols: int, results: Iterable[AffineExpr | int]
    ) -> None:
        vars(self).update(
            num_dims=natural(num_dims, "num_dims"),
            num_symbols=natural(num_symbols, "num_symbols"),
            results=tuple(map(as_expr, listed(results, "results"))),
        )
        inputs.check_declared(self.results, self.num_dims, self.num_symbols)

    @classmethod
    def parse(cls, text: str) -> AffineMap:
        """A map in MLIR's syntax, with or without `affine_map<...>` around it."""
        parser = AffineParser(text)
        return cls(*parser.whole("affine_map", parser.map))

    @classmethod
    def identity(cls, num_dims: int) -> AffineMap:
        """`(d0, d1, ...) -> (d0, d1, ...)`."""
        return cls.permutation(range(natural(num_dims, "num_dims")))

    @classmethod
    def permutation(cls, order: Iterable[int]) -> AffineMap:
        """The map whose result `k` is the dim `order[k]`.

        >>> AffineMap.permutation([1, 2, 0])
        (d0, d1, d2) -> (d1, d2, d0)
        """
        order = [integer(position, "a position") for position in listed(order, "an order")]
        if sorted(order) != list(range(len(order))):
            raise InvalidArgumentError(f"{order} is not a permutation of 0 to {len(order) - 1}")
        return cls(len(order), 0, map(Dim, order))

    @property
    def num_results(self) -> int:
        return len(self.results)

    @property
    def is_identity(self) -> bool:
        """Whether the results are the dims, in order."""
        return list(self.results) == inputs.variables(self.num_dims, 0)

    @property
    def is_permutation(self) -> bool:
        """Whether the results are the dims, each once."""
        ordered = sorted(self.results, key=lambda result: result.order)
        return ordered == inputs.variables(self.num_dims, 0)

    def inverse_permutation(self) -> AffineMap:
        """The map that finds the dims again, each from the first result that is that dim alone.

        >>> AffineMap.permutation([1, 2, 0]).inverse_permutation()
        (d0, d1, d2) -> (d2, d0, d1)
        """
        dims = inputs.variables(self.num_dims, 0)
        for dim in dims:
            if dim not in self.results:
                raise InvalidArgumentError(f"{dim} is not a result of {self!r}")
        return AffineMap(self.num_results, 0, [Dim(self.results.index(dim)) for dim in dims])

    def evaluate(self, dims: Sequence[int] = (), symbols: Sequence[int] = ()) -> tuple[int, ...]:
        """The results at a point."""
        inputs.check_point(dims, symbols, self.num_dims, self.num_symbols)
        return tuple(result.evaluate(dims, symbols) for result in self.results)

    def compose(self, other: AffineMap) -> AffineMap:
        """`self` after `other`. As in MLIR, the symbols are `self`'s and then `other`'s.

        >>> shift = AffineMap.parse("(d0)[s0] -> (d0 + s0)")
        >>> shift.compose(AffineMap.parse("(d0, d1)[s0] -> (d0 * s0 + d1)"))
        (d0, d1)[s0, s1] -> (d0 * s1 + d1 + s0)
        """
        return self._rewritten(*feeding(other, self.num_dims, self.num_symbols))

    def simplify(self, context: Context | None = None) -> AffineMap:
        """The map with each result simplified."""
        results = [result.simplify(context) for result in self.results]
        return AffineMap(self.num_dims, self.num_symbols, results)

    def replace_result(self, position: int, result: AffineExpr | int) -> AffineMap:
        """The map with one result changed."""
        results: list[AffineExpr | int] = list(self.results)
        results[position_in(results, position, "result")] = result
        return AffineMap(self.num_dims, self.num_symbols, results)

    def drop_unused_inputs(self) -> AffineMap:
        """The map without the dims and symbols that no result mentions.

        >>> AffineMap.parse("(d0, d1)[s0, s1] -> (d1 + s1)").drop_unused_inputs()
        (d0)[s0] -> (d0 + s0)
        """
        return self._rewritten(*inputs.renumbering(inputs.variables_in(self.results)))

    @property
    def _exprs(self) -> tuple[AffineExpr, ...]:
        return self.results

    def _rewritten(
        self, num_dims: int, num_symbols: int, replacements: Mapping[AffineExpr, AffineExpr]
    ) -> AffineMap:
        results = [result.substitute(replacements) for result in self.results]
        return AffineMap(num_dims, num_symbols, results)

    def __str__(self) -> str:
        return self._text(map(str, self.results))

    def __repr__(self) -> str:
        return self._text(map(repr, self.results))

    def _text(self, results: Iterable[str]) -> str:
        return f"{inputs.header(self.num_dims, self.num_symbols)} -> ({', '.join(results)})"


def feeding(
    inner: AffineMap, num_dims: int, num_symbols: int
) -> tuple[int, int, dict[AffineExpr, AffineExpr]]:
    """The dims, symbols and replacements that feed `inner` into something with these inputs."""
    if not isinstance(inner, AffineMap):
        raise InvalidArgumentError(f"expected an AffineMap to compose with, not {inner!r}")
    if inner.num_results != num_dims:
        raise InvalidArgumentError(
            f"cannot compose: {inner.num_results} results would feed {num_dims} dims"
        )
    later: dict[AffineExpr, AffineExpr] = {
        Symbol(i): Symbol(num_symbols + i) for i in range(inner.num_symbols)
    }
    fed = (result.substitute(later) for result in inner.results)
    replacements = dict(zip(inputs.variables(num_dims, 0), fed))
    return inner.num_dims, num_symbols + inner.num_symbols, replacements
