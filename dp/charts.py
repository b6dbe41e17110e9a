"""What the structures over spans share. A chart is (..., n, n + 1), indexed by start and end.

The recurrences hold theirs as ``cells``: cells[w - 1] is (semiring, batch, n - w + 1, ...), the
spans of w words.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from .checks import require_shape
from .structure import Structure


def require_chart(name: str, scores: Tensor, last: str = "labels") -> None:
    n = scores.shape[1] if isinstance(scores, Tensor) and scores.dim() > 1 else 0
    require_shape(name, scores, batch=None, n=None, **{"n + 1": n + 1, last: None})


def spans_within(lengths: Tensor, n: int) -> Tensor:
    """(batch, n, n + 1): which entries are spans of their sentence."""
    end = torch.arange(n + 1, device=lengths.device)
    return (end[:-1, None] < end) & (end <= lengths[:, None, None])


def by_width(chart: Tensor) -> tuple[Tensor, ...]:
    """The cells of a (semiring, batch, n, n + 1, ...) chart."""
    n = chart.shape[2]
    start, end = torch.triu_indices(n, n + 1, 1, device=chart.device)
    order = (end - start).argsort(stable=True)
    return chart[:, :, start[order], end[order]].split(list(range(n, 0, -1)), 2)


def children(cells: Sequence[Tensor], width: int, splits: range) -> tuple[Tensor, Tensor]:
    """Left and right children (semiring, batch, starts, splits, ...), by the left one's width."""
    starts = cells[0].shape[2] - width + 1
    left = [cells[k - 1][:, :, :starts] for k in splits]
    right = [cells[width - k - 1][:, :, k:] for k in splits]
    return torch.stack(left, 3), torch.stack(right, 3)


def whole_sentences(firsts: Sequence[Tensor], lengths: Tensor) -> Tensor:
    """Each sentence's entry among the (semiring, batch, ...) values of the spans from word 0."""
    batch = torch.arange(len(lengths), device=lengths.device)
    return torch.stack(list(firsts), 2)[:, batch, lengths - 1]


def splits_of(used: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Where each used span splits (0 for the others), and whether they form a binary tree."""
    n = used.shape[-2]
    boundary = torch.arange(n, device=used.device)
    marks = used.float()
    with torch.autocast(used.device.type, enabled=False):  # bfloat16 counts only to 256
        split = ((marks[..., :n] * boundary) @ marks).long() * used
    leaves = used.diagonal(1, -2, -1).sum(-1)
    # If the root is there and every wider span splits, some of them form a tree; count them.
    rooted = at_root(used, lengths) & ((split > 0).sum((-2, -1)) == lengths - 1)
    is_tree = rooted & (leaves == lengths) & (used.sum((-2, -1)) == 2 * lengths - 1)
    return split.where(is_tree[..., None, None], 0), is_tree


def at_root(chart: Tensor, lengths: Tensor) -> Tensor:
    """The entries (..., batch) of a (..., batch, n, n + 1) chart for the whole sentences."""
    return chart[..., torch.arange(len(lengths), device=lengths.device), 0, lengths]


def child_labels(labels: Tensor, split: Tensor) -> tuple[Tensor, Tensor]:
    """The labels of each span's left and right child."""
    return labels.gather(-1, split), labels.gather(-2, split)


class ChartStructure(Structure):
    """A structure whose parts are labelled spans."""

    def _in_sentence(self) -> Tensor:
        return spans_within(self.lengths, self._potentials[0].shape[1])

    def _in_words(self, terminals: Tensor) -> Tensor:
        """(batch, n, symbols) scores with 0 in their padding."""
        return terminals.where(super()._in_sentence()[..., None], 0)

    def _work(self) -> int:
        parts = self._potentials[0]
        return parts.numel() + parts[..., 0].numel() * parts.shape[1]
