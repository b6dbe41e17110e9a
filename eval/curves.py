"""Quality against cost for several systems: points, frontiers, intervals and tests."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium
import numpy as np

from ..core import InputError
from ..core.saving import StrPath, atomic_write
from ..corpus.conventions import PENN, Conventions
from ..corpus.trees import Treebank, load_treebank
from .agents import Player
from .baselines import baseline
from .evaluation import (
    Analyser,
    Evaluation,
    Progress,
    as_analyser,
    conventions_of,
    evaluate,
    reward_of,
)
from .measurement import Measurement, by_length, require_same_sentences
from .significance import CONFIDENCE, PERMUTATIONS, RESAMPLES, Comparison, Significance

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Result = Evaluation | Measurement
System = Analyser | Evaluation


class Point(NamedTuple):
    name: str  # of its line
    measurement: Measurement


class Curve:
    """Results on the same sentences. A list is one line of the plot; a lone result, a baseline.

    Args:
        quality: What the quality is called. In lower case it is the key in curve.json.
        axes: The costs to plot the quality against.
        seed: Fixes the intervals and tests.
    """

    def __init__(
        self,
        lines: Mapping[str, Result | Sequence[Result]],
        *,
        quality: str = "F1",
        axes: Sequence[str] = ("pops", "seconds"),
        title: str = "",
        seed: int = 0,
    ) -> None:
        self.points = [
            Point(name, _measurement(result))
            for name, results in _as_lists(lines).items()
            for result in results
        ]
        self.baselines = {str(name) for name, line in lines.items() if not _is_line(line)}
        self.quality, self.axes, self.title, self.seed = quality, tuple(axes), title, seed
        require_same_sentences([point.measurement for point in self.points])
        for name, measurement in self.points:
            if missing := [axis for axis in axes if axis not in measurement.costs]:
                raise InputError(f"{name} has no cost called {missing[0]!r} to plot")

    @cached_property
    def significance(self) -> Significance:
        """Bootstrap intervals and paired tests, for the points by their index."""
        return Significance([point.measurement for point in self.points], self.seed)

    def frontier(self, cost: str) -> list[int]:
        """Indices of the points that no other beats in both quality and cost, cheapest first."""
        ranked = sorted(
            (point.measurement.total(cost), -point.measurement.quality, index)
            for index, point in enumerate(self.points)
        )
        kept = ranked[:1]
        for candidate in ranked[1:]:
            if candidate[1] < kept[-1][1] or candidate[:2] == kept[-1][:2]:
                kept.append(candidate)
        return [index for _, _, index in kept]

    def to_dict(self) -> dict[str, Any]:
        """What curve.json holds: the points, each cost's frontier, and every pair's test."""
        lengths = self.points[0].measurement.lengths
        pairs = combinations(range(len(self.points)), 2)
        return {
            "title": self.title,
            "sentences": len(lengths),
            "words": int(np.sum(lengths)),
            "points": [self._describe(index) for index in range(len(self.points))],
            "frontier": {axis: self.frontier(axis) for axis in self.axes},
            "comparisons": [
                {"first": first, "second": second}
                | self.significance.compare(first, second)._asdict()
                for first, second in pairs
            ],
            "statistics": {
                "confidence": CONFIDENCE,
                "resamples": RESAMPLES,
                "permutations": PERMUTATIONS,
                "seed": self.seed,
            },
        }

    def figure(self) -> "Figure":
        """The plot, as a Matplotlib figure that pyplot does not know of."""
        from .plots import Plot, draw  # Matplotlib is slow to import

        names, measurements = map(list, zip(*self.points, strict=True))
        intervals = [*map(self.significance.quality_interval, range(len(names)))]
        frontiers = {cost: self.frontier(cost) for cost in self.axes}
        shown = self.baselines, self.quality, self.title
        return draw(Plot(names, measurements, intervals, frontiers, *shown))

    def save(self, folder: StrPath) -> None:
        """Write curve.json and curve.png. If either cannot be made, neither file changes."""
        folder = Path(folder)
        if folder.exists() and not folder.is_dir():
            raise InputError("is a file; name a folder for curve.json and curve.png", folder)
        with atomic_write(folder / "curve.json") as data, atomic_write(folder / "curve.png") as png:
            data.write(json.dumps(self.to_dict(), indent=1, allow_nan=False).encode() + b"\n")
            data.flush()
            self.figure().savefig(png, format="png", dpi=130)

    def _describe(self, index: int) -> dict[str, Any]:
        name, measurement = self.points[index]
        quality = self.quality.lower()
        work = {cost: self.significance.work_interval(index, cost) for cost in measurement.work}
        return {
            "name": name,
            "setting": measurement.setting,
            "baseline": name in self.baselines,
            quality: measurement.quality,
            **measurement.details,
            **{cost: measurement.total(cost) for cost in measurement.costs},
            "intervals": {quality: self.significance.quality_interval(index)} | work,
            "by_length": by_length(measurement),
        }


def compare(first: Result, second: Result, *, seed: int = 0) -> Comparison:
    """How much better `first` is than `second` on the same sentences, and how surely."""
    return Significance([_measurement(first), _measurement(second)], seed).compare(0, 1)


def curve(
    parsers: Mapping[str, Any],
    treebank: Treebank,
    *,
    env: gymnasium.Env | None = None,
    baselines: Sequence[str] = (),
    max_length: int | None = None,
    limit: int | None = None,
    conventions: Conventions | None = None,
    title: str = "",
    seed: int = 0,
    progress: Progress | None = None,
    **options: Any,
) -> Curve:
    """Evaluate each parser or agent on the same sentences.

    A list of parsers is one line, such as a policy's α values or a beam's widths. An `Evaluation`
    may stand in for its parser. `env` and `options` go to `evaluate`. `baselines` names searches,
    such as `cky`, to add on the grammar of the first. All are paid one reward: the option `reward`,
    or else the first agent's, or else the first parser's.
    """

    def ready(system: Any) -> System:
        return system if isinstance(system, Evaluation) else as_analyser(system, env)

    systems = {name: list(map(ready, line)) for name, line in _as_lists(parsers).items()}
    is_line = {str(name): _is_line(line) for name, line in parsers.items()}
    for search in [baselines] if isinstance(baselines, str) else baselines:
        line = baseline(next(iter(systems.values()))[0], search)
        is_line[search], systems[search] = _is_line(line), _as_lists({search: line})[search]
    if conventions is None:
        known = (conventions_of(system) for line in systems.values() for system in line)
        conventions = next((each for each in known if each != PENN), PENN)
    golds = load_treebank(treebank, max_length, limit, conventions)
    options["conventions"] = conventions
    if options.get("reward") is None:
        every = [system for line in systems.values() for system in line]
        options["reward"] = reward_of(next((s for s in every if isinstance(s, Player)), every[0]))
    total = len(golds) * sum(map(len, systems.values()))
    finished = 0

    def report(done: int, _: int) -> None:
        if progress:
            progress(finished + done, total)

    lines: dict[str, list[Evaluation]] = {name: [] for name in systems}
    for name, line in systems.items():
        for system in line:
            if not isinstance(system, Evaluation):
                system = evaluate(system, golds, progress=report, **options)
            lines[name].append(system)
            finished += len(golds)
    report(0, total)
    results: dict[str, Result | Sequence[Result]] = {
        name: evaluations if is_line[name] else evaluations[0]
        for name, evaluations in lines.items()
    }
    return Curve(results, title=title, seed=seed)


def _as_lists(lines: Mapping[str, Any]) -> dict[str, list[Any]]:
    lists = {str(name): list(line) if _is_line(line) else [line] for name, line in lines.items()}
    if not lists or not all(lists.values()):
        raise InputError("a curve needs at least one line, and each line at least one point")
    return lists


def _is_line(line: object) -> bool:
    return isinstance(line, list | tuple | Iterator)


def _measurement(result: Result) -> Measurement:
    return result.measurement() if isinstance(result, Evaluation) else result
