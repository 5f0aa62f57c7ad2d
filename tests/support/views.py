"""Reading back what a view or a picture shows."""

from html.parser import HTMLParser

import numpy as np
from IPython.core.formatters import DisplayFormatter
from matplotlib import pyplot

import polyana as pa
from tests.support.external import EXAMPLES


def example(name):
    return pa.load(EXAMPLES / name)


def bundle(value):
    """What IPython would send to a notebook, by MIME type."""
    return DisplayFormatter().format(value)[0]


class Page(HTMLParser):
    """The text, the tags, the images and the table rows of some markup."""

    def __init__(self, markup):
        super().__init__()
        self.text, self.tags, self.images, self.rows, self._in_cell = "", set(), [], [], False
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            self.images.append(dict(attributes)["src"])
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.text += data
        if self._in_cell:
            self.rows[-1][-1] += data


def page_of(value):
    return Page(bundle(value)["text/html"])


def plot(*args, **options):
    """`pa.plot` with no window, and no figure left open."""
    pyplot.switch_backend("agg")
    try:
        return pa.plot(*args, **options)
    finally:
        pyplot.close("all")


def drawn(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def rounded(points):
    return [tuple(point) for point in np.rint(points).astype(int).tolist()]


def points(ax):
    return {point for dots in drawn(ax, "points") for point in rounded(dots.get_offsets())}


def arrows(ax, label):
    """The lattice points that each arrow with this label in the legend joins."""
    shafts = [shaft for lines in drawn(ax, label) for shaft in lines.get_segments()]
    return {tuple(rounded(shaft[[0, -1]])) for shaft in shafts}


def labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]
