"""A CRF layer that takes the place of pytorch-crf's."""

from itertools import islice

import torch
from torch import Tensor, nn

from ...core.checks import whole
from ...core.errors import InputError
from ..checks import integers, require_range, require_shape
from ..modes import may_hold, uncompiled
from .constraints import Allowed, checked_allowed
from .linear import LinearChain

_REDUCTIONS = ("none", "sum", "mean", "token_mean")


class CRF(nn.Module):
    """A linear-chain CRF, with the constructor, methods and state dict of ``torchcrf.CRF``.

    Args:
        num_tags: how many tags there are.
        batch_first: whether tensors are (batch, n, ...) rather than (n, batch, ...).
        allowed: from ``allowed_transitions``. It binds the likelihood and decoding, and is not
            part of the state dict.

    A mask may have holes and begin with False: those positions are skipped, whatever their tags.
    """

    def __init__(
        self, num_tags: int, batch_first: bool = False, *, allowed: Allowed | None = None
    ) -> None:
        super().__init__()
        self.num_tags, self.batch_first = whole("num_tags", num_tags), batch_first
        self.start_transitions = nn.Parameter(torch.empty(num_tags))
        self.end_transitions = nn.Parameter(torch.empty(num_tags))
        self.transitions = nn.Parameter(torch.empty(num_tags, num_tags))
        # Not buffers: loaders that build a model without weights leave unsaved buffers unset.
        on_cpu = torch.empty(num_tags, device="cpu")
        self.allowed = None if allowed is None else checked_allowed(allowed, on_cpu)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for scores in (self.start_transitions, self.end_transitions, self.transitions):
            nn.init.uniform_(scores, -0.1, 0.1)

    def extra_repr(self) -> str:
        return f"num_tags={self.num_tags}"

    def distribution(self, emissions: Tensor, mask: Tensor | None = None) -> LinearChain:
        """For marginals, entropy, samples and the k best. It is always batch first."""
        require_shape("emissions", emissions, **self._axes(None, None), num_tags=self.num_tags)
        if mask is not None:
            require_shape("mask", mask, **self._axes(*emissions.shape[:2]))
            mask = self._by_sentence(mask)
        return LinearChain(
            self._by_sentence(emissions),
            self.transitions,
            mask=mask,
            start=self.start_transitions,
            end=self.end_transitions,
            allowed=self.allowed,
        )

    def forward(
        self, emissions: Tensor, tags: Tensor, mask: Tensor | None = None, reduction: str = "sum"
    ) -> Tensor:
        """The log-likelihood of the tags; negate it for a loss.

        A tag of -1 is unknown, and is summed over. Tags may also be booleans shaped like the
        emissions, which mark each word's candidates. A sentence whose tags are not allowed has
        -inf and no gradient, and one with nothing kept has 0. ``reduction`` is none, sum, mean
        (over sentences) or token_mean.
        """
        if reduction not in _REDUCTIONS:
            raise InputError(f"reduction is {reduction!r}, but must be one of {_REDUCTIONS}.")
        chain, axes = self.distribution(emissions, mask), self._axes(*emissions.shape[:2])
        has_candidates = isinstance(tags, Tensor) and tags.dim() == 3
        require_shape(
            "tags", tags, **axes | ({"num_tags": self.num_tags} if has_candidates else {})
        )
        kept = chain._words()
        if not has_candidates:
            tags = integers("tags", tags, kept.device).where(self._by_sentence(kept), 0)
            require_range("tags", tags, -1, self.num_tags - 1)
        if has_candidates or may_hold(tags < 0):
            likelihood = chain.partial_log_prob(self._by_sentence(tags))
        else:
            likelihood = chain.log_prob(self._by_sentence(tags))
        if reduction == "token_mean":
            return likelihood.sum() / kept.sum().clamp(min=1)
        if reduction == "none":
            return likelihood
        return likelihood.sum() if reduction == "sum" else likelihood.mean()

    @uncompiled
    def decode(self, emissions: Tensor, mask: Tensor | None = None) -> list[list[int]]:
        """Each sentence's best tags, one for each position kept; all -1 if none are allowed."""
        with torch.no_grad():
            chain = self.distribution(emissions, mask)
        kept = chain._words()
        tags = iter(chain.argmax().masked_select(kept).tolist())
        return [list(islice(tags, count)) for count in kept.sum(1).tolist()]

    def _axes(self, first: int | None, second: int | None) -> dict[str, int | None]:
        return {"batch": first, "n": second} if self.batch_first else {"n": first, "batch": second}

    def _by_sentence(self, values: Tensor) -> Tensor:
        return values if self.batch_first else values.transpose(0, 1)
