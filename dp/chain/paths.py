"""Samples and the k best taggings, found by walking back over forward scores.

A step takes O(k labels) time and memory a sentence, where a semiring would take O(k labels^2).
"""

import torch
from torch import Tensor

from ..semirings import NEVER
from ..structure import TopK

_ELEMENTS = 2**21


def _padded(scores: Tensor, inside: Tensor) -> Tensor:
    """Past a sentence's end there is only label 0, so that a walk need not know where it is."""
    only_first = scores.new_full(scores.shape[-1:], NEVER)
    only_first[0] = 0
    return scores.where(inside[..., None], only_first)


class _Steps:
    """The scores of the transitions into given tags, or 0 from a sentence's last word on."""

    def __init__(self, transitions: Tensor, inside: Tensor) -> None:
        self._rows = torch.nn.functional.pad(transitions.T, (0, 0, 0, 1))
        self._is_last = ~torch.nn.functional.pad(inside[:, 1:], (0, 1))

    def after(self, t: int, tags: Tensor) -> Tensor:
        """From (batch, k) tags at t + 1, (batch, k, labels)."""
        rows = tags.masked_fill(self._is_last[:, t, None], len(self._rows) - 1)
        return torch.nn.functional.embedding(rows, self._rows)


def sample_paths(
    alpha: Tensor, transitions: Tensor, inside: Tensor, k: int, generator: torch.Generator | None
) -> Tensor:
    batch, n, labels = alpha.shape
    alpha, steps = _padded(alpha, inside), _Steps(transitions.to(alpha), inside)
    samples = inside.new_zeros((batch, k, n + 1), dtype=torch.long)
    for tags in samples.split(max(1, _ELEMENTS // (batch * labels)), 1):
        for t in reversed(range(n)):
            scores = steps.after(t, tags[..., t + 1]).add_(alpha[:, t, None])
            uniform = torch.rand(
                scores.shape, generator=generator, dtype=scores.dtype, device=scores.device
            )
            gumbel = uniform.clamp_(min=torch.finfo(scores.dtype).tiny).log_().neg_().log_().neg_()
            tags[..., t] = scores.add_(gumbel).argmax(-1)
    has_tagging = (alpha.amax(-1) > NEVER).all(-1, keepdim=True)
    return samples[..., :n].transpose(0, 1).where(inside & has_tagging, -1).contiguous()


def best_paths(
    best: Tensor, emissions: Tensor, transitions: Tensor, inside: Tensor, k: int
) -> TopK:
    """A beam of k suffixes, which is exact as each is ranked by its best completion."""
    batch, n, labels = best.shape
    best, emissions = _padded(best, inside), _padded(emissions, inside)
    steps, beams = _Steps(transitions, inside), []
    suffixes, tags = best.new_full((batch, k), NEVER), inside.new_zeros(batch, k, dtype=torch.long)
    suffixes[:, 0] = 0
    for t in reversed(range(n)):
        through = steps.after(t, tags).add_(suffixes[..., None])
        scores, choice = (through + best[:, t, None]).flatten(1).topk(k)
        tags = choice % labels
        suffixes = through.flatten(1).gather(1, choice) + emissions[:, t].gather(1, tags)
        beams.append(choice)
    place, columns = torch.arange(k, device=best.device).expand(batch, k), []
    for choice in reversed(beams):
        columns.append(choice.gather(1, place))
        place = columns[-1] // labels
    paths = (torch.stack(columns, -1) % labels).transpose(0, 1)
    return TopK(scores.T, paths.where(inside & (scores.T > NEVER)[..., None], -1).contiguous())
