"""Draws collshim's speedup over each peer, with one panel for each operation."""

from pathlib import Path

import matplotlib
from jobs import Curve, size_name
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#000000", "#0072b2", "#56b4e9", "#009e73", "#e69f00", "#d55e00", "#cc79a7")
MARKERS = "os^Dv<>"
SIZE_TICKS = [16, 1 << 10, 1 << 16, 1 << 20, 1 << 26]
SPEEDUP_TICKS = [0.5, 1, 2, 5, 10, 20, 50, 100, 200]


def draw_panel(axes: Axes, operation: str, curves: dict[str, Curve]) -> None:
    for (label, curve), colour, marker in zip(curves.items(), COLOURS, MARKERS, strict=False):
        axes.loglog(*zip(*curve.items(), strict=True), label=label, c=colour, marker=marker, ms=3.5)
    axes.set_title(operation, loc="left")
    axes.axhline(1, color="grey", linestyle="--", linewidth=1)
    axes.set_xticks(SIZE_TICKS, [size_name(size) for size in SIZE_TICKS])
    axes.set_yticks(SPEEDUP_TICKS, [f"{tick:g}x" for tick in SPEEDUP_TICKS])
    axes.minorticks_off()
    axes.grid(color="#e8e8e8")
    axes.spines[["top", "right"]].set_visible(False)


def draw(panels: dict[str, dict[str, Curve]], path: Path) -> None:
    figure = Figure(figsize=(9, 6.5), layout="constrained")
    grid = figure.subplots(2, 2, sharex=True, sharey=True).flat
    for axes, (operation, curves) in zip(grid, panels.items(), strict=True):
        draw_panel(axes, operation, curves)
    figure.suptitle("collshim's speed over each peer: 2 ranks on one node, float32")
    figure.supylabel("peer's time / collshim's time", fontsize="medium")
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=4, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "collshim"}):
        figure.savefig(path, metadata={"Date": None})
