import itertools
import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from parsegym import InputError
from parsegym.eval import Curve, Measurement, compare

LENGTHS = np.array([2, 4, 7, 9, 10, 12, 21, 30, 33, 40])


def measured(share, pops, setting=""):
    costs = {"pops": pops * LENGTHS, "seconds": LENGTHS / 1000, "arcs": pops}
    return Measurement(share * LENGTHS, 100 * LENGTHS, LENGTHS, costs, setting)


def noisy(rng, lengths, rate):
    possible = lengths + rng.integers(0, 4, len(lengths))
    return Measurement(rng.binomial(possible, rate), possible, lengths, {"pops": lengths**2})


@pytest.mark.parametrize("seed", range(4))
def test_p_values_agree_with_trying_every_swap(seed):
    rng = np.random.default_rng(seed)
    first, second = noisy(rng, LENGTHS, 0.8), noisy(rng, LENGTHS, 0.73)
    pairs = np.array([[each.earned, each.possible] for each in (first, second)])
    gaps = []
    for swap in itertools.product([False, True], repeat=len(LENGTHS)):
        (a, b), (c, d) = np.where(swap, pairs[::-1], pairs).sum(-1)
        gaps.append(100 * (a / b - c / d))
    have = compare(first, second)
    assert have.difference == pytest.approx(gaps[0])
    assert have.p_value == pytest.approx(np.mean(np.abs(gaps) >= abs(gaps[0])), abs=0.02)
    assert compare(first, first) == (0, (0, 0), 1)


def test_intervals_agree_with_scipy():
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 40, 600)
    first, second = noisy(rng, lengths, 0.8), noisy(rng, lengths, 0.75)

    def assert_agrees(have, statistic, *data):
        found = stats.bootstrap(
            data, statistic, n_resamples=3000, paired=True, method="percentile", random_state=1
        )
        low, high = found.confidence_interval
        assert have == pytest.approx((low, high), abs=0.06 * (high - low))

    def quality(earned, possible, axis):
        return 100 * earned.sum(axis) / possible.sum(axis)

    data = Curve({"a": first, "b": second}, axes=["pops"]).to_dict()
    assert_agrees(data["points"][1]["intervals"]["f1"], quality, second.earned, second.possible)
    assert_agrees(data["points"][1]["intervals"]["pops"], np.sum, lengths**2.0)
    assert_agrees(
        data["comparisons"][0]["interval"],
        lambda a, b, c, d, axis: quality(a, b, axis) - quality(c, d, axis),
        first.earned, first.possible, second.earned, second.possible,
    )  # fmt: skip


@given(st.lists(st.tuples(st.integers(1, 4), st.integers(0, 4)), min_size=1, max_size=8))
def test_the_frontier_is_the_points_that_none_beats(points):
    curve = Curve({"line": [measured(*point) for point in points]})
    want = [
        index
        for index, (share, pops) in enumerate(points)
        if not any(s >= share and p <= pops and (s, p) != (share, pops) for s, p in points)
    ]
    assert sorted(curve.frontier("pops")) == want


def test_saving_writes_the_figures_and_the_picture(tmp_path):
    lines = {"policy": [measured(70, 2, "α=1"), measured(80, 9, "α=0")], "cky": measured(80, 500)}
    Curve(lines).save(tmp_path / "new folder")
    data = json.loads((tmp_path / "new folder/curve.json").read_text())
    assert [(point["f1"], point["pops"]) for point in data["points"]] == [
        (70, 336), (80, 1512), (80, 84000)
    ]  # fmt: skip
    assert data["frontier"] == {"pops": [0, 1], "seconds": [1, 2]}
    bands = data["points"][0]["by_length"]
    assert bands["sentences"] == [2, 3, 1, 1, 1, 1, 1]
    assert bands["pops"][:2] == pytest.approx([6, 52 / 3])
    assert (tmp_path / "new folder/curve.png").read_bytes().startswith(b"\x89PNG")


def test_a_failed_plot_changes_neither_file(tmp_path, monkeypatch):
    for name in ("curve.json", "curve.png"):
        (tmp_path / name).write_text("old")
    monkeypatch.setattr(Curve, "figure", lambda self: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        Curve({"a": measured(1, 1)}).save(tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old", "old"]


@pytest.mark.filterwarnings("error")
def test_odd_names_zero_costs_and_outliers_are_drawn():
    name = r"_a $\nope$"
    lines = {name: [measured(5, 1, name), measured(90, 5, name)], "$x^$": measured(91, 0)}
    figure = Curve(lines, quality="accuracy", axes=("arcs", "seconds"), title=name).figure()
    arcs, seconds, lengths = figure.axes
    assert [text.get_text() for text in figure.legends[0].get_texts()][:2] == [name, "$x^$"]
    assert arcs.get_xlabel() == "arcs (1 at zero not shown)"
    assert f"{name} (5)" in [text.get_text() for text in arcs.texts]
    assert arcs.get_xscale() == seconds.get_xscale() == lengths.get_yscale() == "log"
    assert lengths.get_ylabel() == "seconds per sentence"


def test_results_that_cannot_be_compared_are_refused():
    other = noisy(np.random.default_rng(0), LENGTHS[::-1], 0.5)
    with pytest.raises(InputError, match="not over the same sentences"):
        Curve({"a": measured(1, 1), "b": other})
    with pytest.raises(InputError, match="no cost called 'seconds'"):
        Curve({"b": other})
    with pytest.raises(InputError, match="at least one point"):
        Curve({"a": []})
    with pytest.raises(InputError, match="one value a sentence"):
        Measurement(LENGTHS, LENGTHS[1:], LENGTHS, {})


def test_importing_eval_loads_neither_matplotlib_nor_pooch():
    code = "import sys, parsegym.eval; print({'matplotlib', 'pooch', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
