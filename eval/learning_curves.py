"""Drawing how training went."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from ..agents import Report
from .labelling import PLAIN_TEXT

_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7")
_PANELS = {
    "reward": "reward",
    "f1": "mean F1 of a sentence (%)",
    "pops": "pops per sentence",
    "delta": "δ, the oracle's share",
    "entropy": "entropy of a pop (nats)",
}


def draw_learning(lines: Mapping[str, Sequence[Sequence[Report]]], title: str) -> Figure:
    """Each line has the reports of one run or several. A band spans them, around their mean."""
    figure = Figure(figsize=(3.2 * len(_PANELS), 3.6), layout="constrained")
    panels = figure.subplots(1, len(_PANELS))
    for panel, (field, label) in zip(panels, _PANELS.items(), strict=True):
        ends = []
        for (name, runs), colour in zip(lines.items(), _COLOURS, strict=False):
            values = np.array([[getattr(report, field) for report in run] for run in runs])
            epochs = np.arange(values.shape[1]) - sum(r.stage == "supervised" for r in runs[0])
            panel.plot(epochs, values.mean(axis=0), color=colour, label=name)
            panel.fill_between(epochs, values.min(0), values.max(0), color=colour, alpha=0.2, lw=0)
            ends += [values[:, -1].min(), values.max()]
        if field == "reward":  # a dear start would flatten the differences that matter
            margin = max(np.ptp(ends), 0.01)
            panel.set_ylim(max(min(ends) - 2 * margin, panel.get_ylim()[0]), max(ends) + margin / 4)
        panel.set(xlabel="epoch", ylabel=label, yscale="log" if field == "pops" else "linear")
        if field == "pops":
            panel.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            panel.yaxis.set_major_formatter("{x:,.0f}")
            panel.yaxis.set_minor_formatter(NullFormatter())
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(color="#E8E8E8", linewidth=0.7)
    handles, names = panels[0].get_legend_handles_labels()
    figure.legend(handles, names, loc="outside lower center", ncols=len(names), frameon=False)
    figure.suptitle(title, **PLAIN_TEXT)
    return figure
