"""The tables of the manual, which doctest does not run."""

import re

import polyana as pa
from tests.support.external import ROOT


def test_the_rules_give_what_their_table_says():
    page = (ROOT / "docs" / "expressions.md").read_text(encoding="utf-8")
    rules = re.findall(r"^\| [A-Z][^|`]* \| `([^`]*)` \| `([^`]*)` \|$", page, re.MULTILINE)
    assert len(rules) >= 10
    assert [(old, str(pa.parse_expr(old).simplify())) for old, _ in rules] == rules


def test_every_name_that_stands_for_one_of_mlir_exists():
    kernel = pa.loads("def f(N, A):\n    for i in range(N):\n        A[i] = 0", format="python")
    owners = {
        "pa": pa,
        "e": pa.dim(0),
        "m": pa.AffineMap.identity(0),
        "v": pa.AffineValueMap(pa.AffineMap.identity(0), []),
        "c": pa.FlatAffineConstraints(),
        "h": pa.HyperRectangularSet([], []),
        "k": kernel,
        "loop": kernel.loops[0],
        "s": kernel.schedule(),
    }
    page = (ROOT / "docs" / "mlir-names.md").read_text(encoding="utf-8")
    names = re.findall(r"`(\w+)\.(\w+)", page)
    assert len(names) > 90
    assert [(owner, name) for owner, name in names if not hasattr(owners[owner], name)] == []
