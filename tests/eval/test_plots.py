from itertools import combinations, pairwise

import numpy as np
import pytest

from parsegym.eval import Curve, Measurement
from parsegym.eval.labelling import lightness

# Setting, F1, pops and milliseconds: made up, and as crowded as a real curve.
LINES = {
    "linear": [("α=0.01", 81, 330, 0.48), ("α=0.003", 81.3, 310, 0.45), ("α=3e-4", 84, 600, 0.7)],
    "paper's features": [("α=0.003", 78, 850, 1.6), ("α=0.0002", 81.5, 1600, 2.1)],
    "english": [
        ("effort=-3", 88, 44, 0.68),
        ("effort=0", 88.3, 47, 0.63),
        ("effort=3", 88.4, 54, 0.65),
    ],
    "fom": [
        ("overtime=1", 63.5, 2400, 1.8),
        ("overtime=2", 73, 4800, 4.4),
        ("overtime=8", 82, 15e3, 24),
    ],
    "beam": [("beam=8", 62, 1100, 0.65), ("beam=16", 76, 3700, 2), ("beam=64", 83, 15e3, 20)],
    "coarse-to-fine": [("threshold=0.01", 78, 11e3, 1.6), ("threshold=1e-05", 83.5, 21e3, 3)],
    "cky": ("", 83, 6e4, 2),
    "hastar": ("", 83, 33e3, 80),
    "span-cky": ("", 88.3, 250, 0.64),
}


def crowded_curve():
    rng = np.random.default_rng(0)
    lengths = rng.integers(2, 41, 300)
    size = lengths**2 / np.mean(lengths**2)

    def measured(setting, f1, pops, milliseconds):
        noise = rng.normal(0, 0.1, len(lengths))
        earned = lengths * (f1 / 100 + noise - np.average(noise, weights=lengths))
        costs = {"pops": pops * size, "seconds": milliseconds * size / 1000}
        return Measurement(earned, lengths, lengths, costs, setting)

    return Curve(
        {
            name: [measured(*point) for point in line]
            if isinstance(line, list)
            else measured(*line)
            for name, line in LINES.items()
        }
    )


@pytest.fixture(scope="module")
def figure():
    return crowded_curve().figure()


def test_every_line_is_named_and_no_labels_collide(figure):
    for panel in figure.axes:
        assert {text.get_text() for text in panel.texts} >= set(LINES)
        boxes = [text.get_window_extent().padded(-1) for text in panel.texts]
        assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
        marked = [line.get_xydata() for line in panel.get_lines() if line.get_marker() != "None"]
        points = panel.transData.transform(np.concatenate(marked))
        assert not any(box.count_contains(points) for box in boxes)


def test_the_frontier_is_the_widest_line_and_passes_through_its_points(figure):
    widest = max(figure.axes[0].get_lines(), key=lambda line: line.get_linewidth())
    corners = widest.get_xydata()[1::2]
    assert corners == pytest.approx(np.array([[44, 88], [47, 88.3], [54, 88.4]]))


def test_lines_differ_without_colour(figure):
    handles = figure.legends[0].legend_handles[: len(LINES)]
    assert len({handle.get_marker() for handle in handles}) == len(LINES)
    greys = [lightness(handle.get_color()) for handle in handles[:6]]
    assert all(abs(one - other) > 0.25 for one, other in pairwise(greys))
