"""Several networks that score as one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ...corpus.trees import Sentences
from ...engine.spans import SpanTables
from .neural.scorer import NeuralScorer


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:
    """A `SpanScorer` whose log-odds are the mean of some built-in networks'."""

    kind: ClassVar[str] = NeuralScorer.kind

    networks: Sequence[NeuralScorer]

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
            begin=sum(part.begin for part in parts) / np.float32(len(parts)),
            width=sum(part.width for part in parts) / np.float32(len(parts)),
            left=np.hstack([part.left for part in parts]),
            right=np.hstack([part.right for part in parts]),
            output=np.vstack([part.output for part in parts]) / np.float32(len(parts)),
        )
