"""Drawing a curve: quality against each cost, and cost against sentence length."""

import math
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullFormatter

from .labelling import PLAIN_TEXT, Label, place_labels, shorten, stack_labels
from .measurement import Measurement, by_length

# Dark and light by turns, for greyscale. Markers and dashes tell lines apart with no colour at all.
_COLOURS = ("#004488", "#56B4E9", "#007A5A", "#E58FC0", "#A02C00", "#A9A3D4", "#4B1D6E", "#A8A032")
_LINE_MARKERS = "osD^Pv"
_DASHES = ("-", "--", "-.", (0, (1, 1)), (0, (6, 1.5)))
_BASELINE_MARKERS = "X*hp<>d"
_BASELINE_COLOURS = ("#111111", "#666666")
_FRONTIER: dict[str, Any] = {"color": "#F7C91E", "linewidth": 7, "solid_joinstyle": "round"}
_RING: dict[str, Any] = {"marker": "o", "markersize": 12, "mec": "#111111", "mfc": "#F7C91E"}
_BEYOND = "#FFF8DC"  # the corner that no point reaches
# Points further than this below the best would flatten the differences that matter.
_QUALITY_RANGE = 25


class Series(NamedTuple):
    name: str
    points: list[int]
    colour: str
    marker: str
    dashes: Any
    is_baseline: bool

    @property
    def style(self) -> dict[str, Any]:
        size = 8 if self.is_baseline else 5
        line = {"linewidth": 1.6, "linestyle": self.dashes}
        return {"color": self.colour, "marker": self.marker, "markersize": size} | line


class Plot(NamedTuple):
    """What to draw. Points are numbered as `measurements` are."""

    names: list[str]  # each point's line
    measurements: list[Measurement]
    intervals: list[tuple[float, float]]  # of the quality
    frontiers: dict[str, list[int]]  # by cost, in the order of the panels
    baselines: set[str]
    quality: str
    title: str


def draw(plot: Plot) -> Figure:
    series = _series(plot)
    measurements = plot.measurements
    work = [axis for axis in plot.frontiers if all(axis in each.work for each in measurements)]
    count = len(plot.frontiers) + bool(work)
    figure = Figure(figsize=(5 * count, 5.4), layout=ConstrainedLayoutEngine(h_pad=0.1, w_pad=0.1))
    FigureCanvasAgg(figure)
    panels = list(figure.subplots(1, count, squeeze=False)[0])
    labels = [
        _draw_quality(panel, plot, series, cost)
        for panel, cost in zip(panels, plot.frontiers, strict=False)
    ]
    if work:
        ends = _draw_lengths(panels[-1], measurements, series, work[0])
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(color="#E8E8E8", linewidth=0.7)
        panel.set_axisbelow(True)
    _add_legend(figure, series, count)
    sentences = f"{len(measurements[0].lengths):,} sentences, 95% bootstrap intervals"
    title = f"{shorten(plot.title, 90)} ({sentences})" if plot.title else sentences
    figure.suptitle(title, fontsize=12, **PLAIN_TEXT)

    # Labels are placed in pixels, so the layout must be final first.
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    for panel, its_labels in zip(panels, labels, strict=False):
        place_labels(panel, its_labels)
    if work:
        stack_labels(panels[-1], ends)
    return figure


def _series(plot: Plot) -> list[Series]:
    members: dict[str, list[int]] = {}
    for index, name in enumerate(plot.names):
        members.setdefault(name, []).append(index)
    lines = zip(cycle(_COLOURS), cycle(_LINE_MARKERS), cycle(_DASHES))
    has_lines = len(members) > len(plot.baselines)
    baselines = zip(
        cycle(_BASELINE_COLOURS if has_lines else _COLOURS), cycle(_BASELINE_MARKERS), cycle("-")
    )
    series = []
    for name, points in members.items():
        is_baseline = name in plot.baselines
        series.append(Series(name, points, *next(baselines if is_baseline else lines), is_baseline))
    return series


def _draw_quality(panel: Axes, plot: Plot, series: list[Series], cost: str) -> list[Label]:
    measurements = plot.measurements
    x = np.array([np.mean(each.costs[cost]) for each in measurements], float)
    y = np.array([each.quality for each in measurements])
    low, high = np.array(plot.intervals).T
    in_range = y >= y.max() - _QUALITY_RANGE
    margin = max(0.07 * (high[in_range].max() - low[in_range].min()), 0.1)
    bottom = low[in_range].min() - margin * (1 if in_range.all() else 2)
    panel.set_ylim(bottom, high[in_range].max() + 1.6 * margin)

    labels = []
    for each in series:
        # One order for every panel, or noise in the timings would make a line zigzag.
        ordered = sorted(
            each.points, key=lambda i: measurements[i].total(next(iter(plot.frontiers)))
        )
        points = [i for i in ordered if x[i] > 0]
        panel.plot(x[points], y[points], zorder=3, **each.style)
        panel.vlines(x[points], low[points], high[points], each.colour, alpha=0.4, linewidth=1)
        places = {i: (x[i], max(y[i], bottom)) for i in points}
        named = sorted(points, key=lambda i: -y[i])
        labels.append(Label(each.name, [places[i] for i in named], each.colour, True))
        for i in points:
            # The ends say which way a line's setting runs; the rest would crowd the picture.
            is_end = not each.is_baseline and i in (points[0], points[-1])
            text = measurements[i].setting if is_end else ""
            if y[i] < bottom:
                panel.plot(x[i], bottom, "v", color=each.colour, fillstyle="none", clip_on=False)
                text = f"{shorten(text)} ({y[i]:.0f})".strip()
            labels.append(Label(text, [places[i]], each.colour, False))

    _log_axis(panel, "x", x, cost)
    if frontier := [i for i in plot.frontiers[cost] if x[i] > 0]:
        _draw_frontier(panel, x[frontier], y[frontier])
    note = f" ({np.sum(x <= 0)} at zero not shown)" if np.any(x <= 0) else ""
    per_sentence = " per sentence" if cost in measurements[0].work else ""
    panel.set_xlabel(f"{cost}{per_sentence}{note}", **PLAIN_TEXT)
    panel.set_ylabel(f"{plot.quality} (%)", **PLAIN_TEXT)
    return labels


def _draw_frontier(panel: Axes, x: np.ndarray, y: np.ndarray) -> None:
    """Steps at the best quality to be had for each cost."""
    (left, right), (bottom, top) = panel.get_xlim(), panel.get_ylim()
    steps_x = np.append(np.repeat(x, 2), right)
    steps_y = np.append(bottom, np.repeat(np.maximum(y, bottom), 2))
    panel.fill([left, *steps_x, right, left], [bottom, *steps_y, top, top], _BEYOND, zorder=0)
    panel.plot(steps_x, steps_y, zorder=1, **_FRONTIER)
    panel.plot(x, y, linestyle="none", zorder=2, **_RING)


def _draw_lengths(
    panel: Axes, measurements: list[Measurement], series: list[Series], cost: str
) -> list[Label]:
    """Each line is drawn at its most accurate point."""
    labels, drawn = [], []
    for each in series:
        table = by_length(max((measurements[i] for i in each.points), key=lambda it: it.quality))
        x, y = np.array(table["length"]), np.array(table[cost])
        drawn.append(y)
        if not np.any(y > 0):
            continue
        style: dict[str, Any] = each.style | {"markersize": 4, "linewidth": 1.3}
        panel.plot(x[y > 0], y[y > 0], **style)
        labels.append(Label(each.name, [(x[y > 0][-1], y[y > 0][-1])], each.colour, True))
    panel.set_xlim(0, 1.5 * x.max())
    panel.set_xlabel("sentence length in words, at each line's best point")
    panel.set_ylabel(f"{cost} per sentence", **PLAIN_TEXT)
    _log_axis(panel, "y", np.concatenate(drawn), cost)
    return labels


def _log_axis(panel: Axes, which: str, values: np.ndarray, cost: str) -> None:
    values = values[values > 0] if np.any(values > 0) else np.ones(1)
    decades = np.log10(values.max() / values.min())
    margin = 10 ** max((0.14 if which == "x" else 0.06) * decades, 0.2)
    panel.set(**{f"{which}lim": (values.min() / margin, values.max() * margin)})
    panel.set(**{f"{which}scale": "log"})
    axis = panel.xaxis if which == "x" else panel.yaxis
    axis.set_major_locator(LogLocator(subs=(1,) if decades > 2 else (1, 2, 5)))
    axis.set_major_formatter(
        EngFormatter("s") if cost == "seconds" else FuncFormatter(lambda value, _: _count(value))
    )
    axis.set_minor_formatter(NullFormatter())


def _count(value: float) -> str:
    return EngFormatter(sep="").format_eng(value) if value >= 1 else f"{value:g}"


def _add_legend(figure: Figure, series: list[Series], panels: int) -> None:
    lone: dict[str, Any] = {"linestyle": "none"}
    handles = [Line2D([], [], **each.style | (lone if each.is_baseline else {})) for each in series]
    handles.append(Line2D([], [], **_FRONTIER, **_RING))
    names = [shorten(each.name) for each in series] + ["Pareto frontier"]
    rows = math.ceil(sum(10 + len(name) for name in names) / (48 * panels))
    columns = math.ceil(len(names) / rows)
    # The names go in afterwards, since a legend drops those that start with an underscore.
    legend = figure.legend(
        handles,
        ["x"] * len(names),
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        handlelength=3,
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **PLAIN_TEXT)
