"""Draw the manual's pictures with `polyana.plot`: `python docs/pictures.py`."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

import polyana as pa

HERE = Path(__file__).parent
SMOOTH = """
def smooth(T, N, A):
    for t in range(T):
        for i in range(1, N - 1):
            A[i] = (A[i - 1] + A[i + 1]) / 2
"""


def save(figure, name):
    # Text stays text, and neither a date nor a random id changes the file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "polyana"}):
        figure.savefig(HERE / name, bbox_inches="tight", metadata={"Date": None})


def gauss_seidel():
    """An illegal tiling beside its repair."""
    kernel = pa.load(HERE.parent / "examples" / "gauss_seidel.c")
    tiled = kernel.schedule().tile({"t": 3, "i": 3})
    figure = Figure(figsize=(8.8, 2.5))
    panels = figure.subplots(1, 2, width_ratios=[8.4, 13.4], gridspec_kw={"wspace": 0.14})
    titles = "Gauss-Seidel at j=1, tiled: illegal", "After repair(), which skews i by t: legal"
    for ax, schedule, title in zip(panels, (tiled, tiled.repair()), titles):
        pa.plot(schedule, ax=ax, dims=("i", "t"), kinds="flow", steps=6, n=10, j=1)
        ax.set_title(title, x=0, ha="left", fontsize=11)
        ax.get_legend().set_visible(not schedule.check())
    panels[0].get_legend().set_bbox_to_anchor((1.0, 0.75), panels[1].transAxes)
    panels[1].set_xlabel("i + t")
    save(figure, "gauss-seidel.svg")


def concepts():
    """The pictures of concepts.md."""
    kernel = pa.loads(SMOOTH, format="python")
    tiled = kernel.schedule().tile({"t": 3, "i": 3})
    pictures = {
        "domain": (kernel, {"kinds": ()}, "The domain of S0"),
        "dependences": (kernel, {}, "Flow dependences"),
        "tiles": (tiled, {}, "Tiles of 3 by 3: illegal"),
        "skewed": (tiled.repair(), {}, "Skewed, then tiled: legal"),
        "wavefronts": (kernel, {"color": "wavefront"}, "Wavefronts"),
    }
    for name, (subject, options, title) in pictures.items():
        figure = Figure(figsize=(5.5, 2.4))
        options = {"dims": ("i", "t"), "kinds": "flow", "T": 4, "N": 8, **options}
        ax = pa.plot(subject, ax=figure.subplots(), **options)
        ax.set_title(f"{title}, at T=4, N=8", x=0, ha="left", fontsize=11)
        ax.set_xlabel("t + i" if name == "skewed" else "i")
        save(figure, f"pictures/{name}.svg")


if __name__ == "__main__":
    gauss_seidel()
    concepts()
