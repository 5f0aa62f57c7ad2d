import pytest

import polyana as pa
from tests.support.views import Page, example

HEAT = example("heat_1d.c")


def test_controls_update_the_verdict_the_picture_and_the_code():
    explorer = pa.explore(HEAT, steps=3)
    _, verdict, _, picture, code = explorer.children
    assert explorer.controls["steps"].value == 3 and explorer.schedule == HEAT.schedule()
    first = picture.value
    explorer.controls["order"].value = ("x", "t")
    assert "illegal" in Page(verdict.value).text and picture.value != first
    explorer.controls["skew x by t"].value = 1
    explorer.controls["tile t"].value = 4
    assert explorer.schedule == HEAT.schedule().skew("x", by="t").permute("x", "t").tile({"t": 4})
    assert "illegal" not in Page(verdict.value).text
    assert explorer.schedule.apply().to_c().strip() in Page(code.value).text


def test_a_picture_that_is_too_large_leaves_the_verdict():
    explorer = pa.explore(HEAT, steps=1000, n=1000)
    _, verdict, notice, picture, _ = explorer.children
    assert "legal" in verdict.value and "too many points" in notice.value and not picture.value


@pytest.mark.parametrize(
    "arguments, parameters",
    [((3,), {}), ((HEAT, ["z"]), {}), ((HEAT,), {"N": 3}), ((HEAT,), {"n": "3"})],
)
def test_bad_arguments(arguments, parameters):
    with pytest.raises(pa.InvalidArgumentError):
        pa.explore(*arguments, **parameters)
