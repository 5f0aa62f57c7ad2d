"""Draw gauss-seidel.svg: an illegal tiling beside its repair."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

import polyana as pa

HERE = Path(__file__).parent

if __name__ == "__main__":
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
    # Text stays text, and neither a date nor a random id changes the file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "polyana"}):
        figure.savefig(HERE / "gauss-seidel.svg", bbox_inches="tight", metadata={"Date": None})
