"""Draws a study's tables."""

from pathlib import Path
from typing import Any

from crossrec_training.studies.extras import require
from crossrec_training.studies.results import Plot, Row, Table


def draw(table: Table, path: Path) -> None:
    """A row of panels for each of the table's plots."""
    panels = _split(table.rows, table.plots[0].panels)
    size = (4.2 * len(panels), 3.3 * len(table.plots))
    figure = require("matplotlib.figure", "plots").Figure(figsize=size, layout="constrained")
    grid = figure.subplots(len(table.plots), len(panels), squeeze=False)
    for plot, line in zip(table.plots, grid, strict=True):
        for (title, rows), axes in zip(panels.items(), line, strict=True):
            _draw_panel(axes, plot, rows)
            axes.set_title(title, parse_math=False)  # a domain's name is the user's text
    figure.savefig(path, dpi=120)


def _draw_panel(axes: Any, plot: Plot, rows: list[Row]) -> None:
    for name, points in _split(rows, plot.series).items():
        x, y = ([float("nan") if point[key] is None else point[key] for point in points] for key in plot[:2])
        axes.plot(x, y, "o" if isinstance(x[0], str) else ".-", label=name)
    axes.set(xlabel=plot.x, ylabel=plot.y)
    axes.grid(alpha=0.3)
    if plot.log_x:
        axes.set_xscale("log")
    if isinstance(rows[0][plot.x], str):
        axes.margins(x=0.12)
        axes.tick_params("x", labelrotation=25)
    if plot.series:
        axes.legend(title=plot.series)


def _split(rows: list[Row], key: str | None) -> dict[str, list[Row]]:
    parts: dict[str, list[Row]] = {}
    for row in rows:
        parts.setdefault(str(row[key]) if key else "", []).append(row)
    return parts
