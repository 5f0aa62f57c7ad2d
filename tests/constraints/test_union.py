import pickle
import random

import pytest

from polyana.constraints.flat import FlatAffineConstraints
from polyana.constraints.points import EmptySetError
from polyana.constraints.union import ConstraintUnion, Relation
from polyana.errors import InvalidArgumentError
from polyana.isl.convert import to_isl
from tests.support.point_sets import members, points, random_system

parse = FlatAffineConstraints.parse


def random_union(rng):
    pieces = [random_system(rng, 1, 1, rng.randint(0, 1)) for _ in range(rng.randint(0, 3))]
    return ConstraintUnion(pieces, ["i"], ["N"]), set().union(*map(points, pieces))


def test_questions_match_enumeration_and_isl():
    rng = random.Random(0)
    for _ in range(40):
        (first, found), (second, others) = random_union(rng), random_union(rng)
        assert members(first) == found
        assert first.is_empty() == (not found)
        assert first.sample() in (found or [None])
        assert members(first.intersect(second)) == found & others
        assert to_isl(first.union(second)).is_equal(to_isl(first) | to_isl(second))
        assert members(first.project_out("i")) == {(n,) for _, n in found}
        assert members(first.with_inequality([1, -1, 0])) == {p for p in found if p[0] >= p[1]}
        assert members(first.with_equality([1, 1, 0])) == {p for p in found if p[0] == -p[1]}
        assert members(first.fix("N", 1)) == {p for p in found if p[1] == 1}
        if found:
            assert first.constant_bounds("i") == (min(found)[0], max(found)[0])
        else:
            with pytest.raises(EmptySetError):
                first.constant_bounds("i")


def test_an_empty_piece_adds_no_bound_and_an_unbounded_one_removes_it():
    some = parse("(i) : (0 <= i <= 3)")
    assert some.union("2*i == 1").constant_bounds(0) == (0, 3)
    assert some.union("i >= 9").constant_bounds(0) == (0, None)


def test_pieces_with_different_symbols_are_aligned():
    both = parse("(i)[N] : (i == N)").union(parse("(i)[M, N] : (i == M + 2*N)"))
    assert both.symbol_names == ("N", "M")
    assert [i for i in range(9) if both.contains([i], {"M": 1, "N": 3})] == [3, 7]


def test_a_relation_stays_a_relation():
    step = parse("(i, j, k)[N] : (0 <= i < N, j == 0, k == i + 1)")
    relation = Relation([step], step.dim_names, step.symbol_names, 2, "S", "T")
    assert pickle.loads(pickle.dumps(relation)) == relation
    assert str(relation.project_out("j").intersect("N == 4")).startswith("S[i] -> T[k]\n")
    assert relation.bounds_of("k - i") == (1, 1)
    assert relation.fix("N", 4).sources().constant_bounds("i") == (0, 3)
    assert relation.fix("N", 4).targets().constant_bounds("k") == (1, 4)


def test_text_can_name_primed_dims():
    later = parse("i' >= i + 2", ["i", "i'"])
    assert later.bounds_of("i' - i") == (2, None)


@pytest.mark.parametrize(
    "call",
    [
        lambda: ConstraintUnion([FlatAffineConstraints(2)], ["i"], []),
        lambda: ConstraintUnion([[1, 0]], ["i"], []),
        lambda: Relation([], ["i"], [], 2),
    ],
)
def test_pieces_must_fit_the_space(call):
    with pytest.raises(InvalidArgumentError):
        call()
