"""Binary trees scored span by span."""

from typing import ClassVar, Self

from torch import Tensor

from ..charts import ChartStructure, by_width, children, require_chart, splits_of, whole_sentences
from ..checks import Integers, alike
from ..semirings import NEVER, Semiring
from ..structure import Backend, Draw


class SpanTree(ChartStructure):
    """Binary trees with one label on every span, words and root too (Stern et al. 2017).

    Args:
        scores: (batch, n, n + 1, labels). Entry [b, i, j, a] scores label a over words[i:j].
            Entries with j <= i are ignored.
        lengths: (batch,), each from 1 to n. Spans past a sentence's end are ignored.

    A structure is (batch, n, n + 1) labels. Takes O(n^3 + n^2 labels) time.
    """

    _TUNED: ClassVar = {"numba": "span_tree.cpu", "triton": "span_tree.triton"}

    def __init__(
        self, scores: Tensor, lengths: Integers | None = None, *, backend: Backend = "auto"
    ) -> None:
        require_chart("scores", scores)
        super().__init__(alike(scores=scores), lengths, backend)

    @classmethod
    def _example(cls, draw: Draw, backend: Backend) -> Self:
        return cls(draw(2, 5, 6, 3), [5, 3], backend=backend)

    def _total(self, semiring: Semiring, parts: Tensor, *others: Tensor) -> Tensor:
        words, *wider = by_width(semiring.sum(parts, -1))
        cells = [words]
        for width, labelled in enumerate(wider, 2):
            below = semiring.times(*children(cells, width, range(1, width)))
            cells.append(semiring.times(semiring.sum(below, -1), labelled))
        return whole_sentences([cell[:, :, 0] for cell in cells], self.lengths)

    def _score(self, structures: Tensor) -> Tensor:
        _, is_tree = splits_of(structures >= 0, self.lengths)
        return self._part_scores(structures).where(is_tree, NEVER)
