"""A CRF layer that takes the place of pytorch-crf's."""

import warnings
from itertools import islice

import torch
from torch import Tensor, nn

from ...core.checks import whole
from ...core.errors import InputError
from ..checks import alike, booleans, integers, require_range, require_shape
from ..modes import is_traced, may_hold, uncompiled
from ..tuned import attached
from . import crf_cpu
from .constraints import Allowed, checked_allowed, first_forbidden
from .linear import LinearChain

_REDUCTIONS = ("none", "sum", "mean", "token_mean")
_IGNORED = -100  # the usual tag of a later word piece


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
        self._has_warned = False
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for scores in (self.start_transitions, self.end_transitions, self.transitions):
            nn.init.uniform_(scores, -0.1, 0.1)

    def extra_repr(self) -> str:
        return f"num_tags={self.num_tags}"

    def distribution(self, emissions: Tensor, mask: Tensor | None = None) -> LinearChain:
        """For marginals, entropy, samples and the k best. It is always batch first."""
        return self._chain(self._checked_mask(emissions, mask), *self._weights(emissions))

    def forward(
        self, emissions: Tensor, tags: Tensor, mask: Tensor | None = None, reduction: str = "sum"
    ) -> Tensor:
        """The log-likelihood of the tags; negate it for a loss.

        A tag of -1 is unknown, and is summed over. Tags may also be booleans shaped like the
        emissions, which mark each word's candidates. A sentence whose tags are not allowed has
        -inf and no gradient (with one warning), and one with nothing kept has 0. ``reduction``
        is none, sum, mean (over sentences) or token_mean.
        """
        if reduction not in _REDUCTIONS:
            raise InputError(f"reduction is {reduction!r}, but must be one of {_REDUCTIONS}.")
        mask, weights = self._checked_mask(emissions, mask), self._weights(emissions)
        axes = self._axes(*emissions.shape[:2])
        if isinstance(tags, Tensor) and tags.dim() == 3:
            require_shape("tags", tags, **axes, num_tags=self.num_tags)
        else:
            require_shape("tags", tags, **axes)
            tags = integers("tags", tags, emissions.device)
        likelihood = self._likelihood(tags, mask, weights)
        if reduction == "token_mean":
            words = emissions[..., 0].numel() if mask is None else mask.sum().clamp(min=1)
            return likelihood.sum() / words
        if reduction == "none":
            return likelihood
        return likelihood.sum() if reduction == "sum" else likelihood.mean()

    @uncompiled
    def decode(self, emissions: Tensor, mask: Tensor | None = None) -> list[list[int]]:
        """Each sentence's best tags, one for each position kept; all -1 if none are allowed."""
        with torch.no_grad():
            mask, weights = self._checked_mask(emissions, mask), self._weights(emissions)
            if _is_plain(weights) and (batch := crf_cpu.packed(weights, mask, self.allowed)):
                return crf_cpu.best_tags(batch)
            chain = self._chain(mask, *weights)
        kept = chain._words()
        tags = iter(chain.argmax().masked_select(kept).tolist())
        return [list(islice(tags, count)) for count in kept.sum(1).tolist()]

    def _likelihood(self, tags: Tensor, mask: Tensor | None, weights: list[Tensor]) -> Tensor:
        def by_chain(*weights: Tensor) -> Tensor:
            chain = self._chain(mask, *weights)
            if tags.dim() == 3:
                return chain.partial_log_prob(self._by_sentence(tags))
            known = tags.where(self._by_sentence(chain._words()), 0)
            if not is_traced() and (known == _IGNORED).any():
                raise InputError(
                    f"tags holds {_IGNORED} where the mask keeps a position. "
                    f"To skip those, pass mask=tags != {_IGNORED}."
                )
            require_range("tags", known, -1, self.num_tags - 1)
            if self.allowed is not None and not is_traced() and not self._has_warned:
                self._warn_if_forbidden(self._by_sentence(known), chain._words(), self.allowed)
            log_prob = chain.partial_log_prob if may_hold(known < 0) else chain.log_prob
            return log_prob(self._by_sentence(known))

        if (
            tags.dim() == 2
            and _is_plain(weights)
            and (batch := crf_cpu.packed(weights, mask, self.allowed))
            and (found := crf_cpu.log_likelihood(batch, self._by_sentence(tags)))
        ):
            return attached(found, by_chain, *weights)
        return by_chain(*weights)

    def _warn_if_forbidden(self, tags: Tensor, kept: Tensor, allowed: Allowed) -> None:
        if found := first_forbidden(allowed, tags.cpu(), kept.cpu()):
            self._has_warned = True
            warnings.warn(
                f"{found} is not allowed, so its likelihood is -inf and has no gradient. "
                "Are the tags in the scheme that was given? Later cases will not be reported.",
                RuntimeWarning,
                stacklevel=2,
            )

    def _chain(self, mask: Tensor | None, *weights: Tensor) -> LinearChain:
        emissions, start, transitions, end = weights
        return LinearChain(
            emissions, transitions, mask=mask, start=start, end=end, allowed=self.allowed
        )

    def _weights(self, emissions: Tensor) -> list[Tensor]:
        return alike(
            emissions=self._by_sentence(emissions),
            start_transitions=self.start_transitions,
            transitions=self.transitions,
            end_transitions=self.end_transitions,
        )

    def _checked_mask(self, emissions: Tensor, mask: Tensor | None) -> Tensor | None:
        require_shape("emissions", emissions, **self._axes(None, None), num_tags=self.num_tags)
        if mask is None:
            return None
        require_shape("mask", mask, **self._axes(*emissions.shape[:2]))
        return self._by_sentence(booleans("mask", mask, emissions.device))

    def _axes(self, first: int | None, second: int | None) -> dict[str, int | None]:
        return {"batch": first, "n": second} if self.batch_first else {"n": first, "batch": second}

    def _by_sentence(self, values: Tensor) -> Tensor:
        return values if self.batch_first else values.transpose(0, 1)


def _is_plain(weights: list[Tensor]) -> bool:
    return weights[0].is_cpu and not is_traced(*weights)
