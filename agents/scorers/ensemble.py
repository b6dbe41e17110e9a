"""Several networks that score as one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ...corpus.trees import Sentences
from ...engine.spans import SpanTables
from .neural.scorer import NeuralScorer


class Remembering:
    """A built-in network that reads a sentence only once, until `rows` is cleared."""

    kind: ClassVar[str] = NeuralScorer.kind

    def __init__(self, network: NeuralScorer) -> None:
        self._network = network
        self.labels, self.multiply_adds = network.labels, network.multiply_adds
        self.rows: dict[tuple[str, ...], tuple[SpanTables, slice]] = {}

    def tables(self, sentences: Sentences) -> SpanTables:
        keys = [*map(tuple, sentences)]
        if new := [key for key in keys if key not in self.rows]:
            tables, first = self._network.tables(new), 0
            for key in new:
                self.rows[key] = tables, slice(first, first := first + len(key) + 1)
            if len(new) == len(keys):
                return tables
        parts = [self.rows[key] for key in keys]
        by_boundary = {
            name: np.concatenate([getattr(tables, name)[rows] for tables, rows in parts])
            for name in ("begin", "left", "right")
        }
        return parts[0][0]._replace(**by_boundary)


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:
    """A `SpanScorer` whose log-odds are the mean of some built-in networks'."""

    kind: ClassVar[str] = NeuralScorer.kind

    networks: Sequence[NeuralScorer | Remembering]

    @property
    def labels(self) -> list[str]:
        return self.networks[0].labels

    @property
    def multiply_adds(self) -> int:
        return sum(network.multiply_adds for network in self.networks)

    def tables(self, sentences: Sentences) -> SpanTables:
        """Their hidden layers lie side by side, so the engine scores a span in one product."""
        parts = [network.tables(sentences) for network in self.networks]
        return SpanTables(
            begin=np.mean([part.begin for part in parts], 0),
            width=np.mean([part.width for part in parts], 0),
            left=np.hstack([part.left for part in parts]),
            right=np.hstack([part.right for part in parts]),
            output=np.vstack([part.output for part in parts]) / np.float32(len(parts)),
        )
