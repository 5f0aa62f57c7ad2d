import pytest
from matplotlib.figure import Figure

import polyana as pa
from tests.support.external import needs_compiler
from tests.support.views import example, page_of

pytestmark = needs_compiler
PRODUCT = example("matmul_update.c")


def drawn(x):
    ax = pa.plot(x, ax=Figure().add_subplot())
    return ax.get_lines(), [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_profile_by_array_and_two_together():
    plain = PRODUCT.reuse_profile(n=48)
    lines, labels = drawn(plain)
    assert labels[0] == "all arrays" and sorted(labels[1:]) == ["A", "B", "C"]
    assert [line.get_ydata()[-1] for line in lines] == [864, 288, 288, 288]
    swapped = PRODUCT.schedule().interchange("j", "k").reuse_profile(n=48)
    assert drawn([plain, swapped])[1] == ["matmul_update", "interchange('j', 'k')"]
    assert "442,368 accesses" in page_of(plain).text


def test_a_roofline_has_a_point_under_its_roof():
    roofline = PRODUCT.roofline(["1M"], n=48)
    (roof, point), _ = drawn(roofline)
    assert roofline.measured and max(roof.get_ydata()) == pytest.approx(roofline.peak / 1e9)
    assert (point.get_xdata()[0], point.get_ydata()[0]) == (4, roofline.attainable / 1e9)
    assert ["A", "288"] in page_of(roofline.levels[0]).rows
