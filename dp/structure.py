"""What every structure offers, derived from its one recurrence."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any, ClassVar, Literal, NamedTuple

import torch
from torch import Tensor

from ..core.checks import whole
from ..core.errors import InputError
from .checks import Integers, checked_lengths, integers, require_range
from .products import RescaledProducts
from .semirings import NEVER, Best, Entropy, KBest, RelaxedSampling, Sampling, Semiring, finite

Backend = Literal["auto", "reference", "numba", "triton"]
# From the gradient of the log-partitions, and which potentials need theirs, to those gradients.
Backward = Callable[[Tensor, Sequence[bool]], Sequence[Tensor | None]]

_SAMPLING_ELEMENTS = 2**24


class TopK(NamedTuple):
    scores: Tensor  # (k, batch), falling; -inf once the structures run out
    structures: Tensor  # (k, batch, ...)


class Watched(NamedTuple):
    totals: Tensor
    tensors: list[Tensor]
    read: Callable[[Sequence[Tensor]], Tensor]  # from those tensors' gradients to structures


@contextmanager
def _recording() -> Iterator[None]:
    with torch.inference_mode(False), torch.enable_grad():
        yield


def _constant(tensor: Tensor) -> Tensor:
    return tensor.clone() if tensor.is_inference() else tensor.detach()


class _TunedLogPartition(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, structure: "Structure", *potentials: Tensor) -> Tensor:
        log_z, ctx.tuned_backward = structure._tuned_forward(*(p.detach() for p in potentials))
        ctx.structure = structure
        ctx.save_for_backward(*potentials)
        # A fresh tensor: were the backward pass to hold the output, neither would be freed.
        return log_z.to(potentials[0].dtype, copy=True)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        potentials, needed = ctx.saved_tensors, ctx.needs_input_grad[1:]
        if not torch.is_grad_enabled():
            return None, *ctx.tuned_backward(upstream, needed)
        # A second derivative is wanted, and only the recurrence has one.
        potentials = [p.view_as(p) for p in potentials]
        log_z = ctx.structure._recurrence(ctx.structure._log, *potentials)[0]
        wanted = [p for p, need in zip(potentials, needed, strict=True) if need]
        found = iter(
            torch.autograd.grad(log_z, wanted, upstream, create_graph=True, allow_unused=True)
        )
        return None, *(next(found) if need else None for need in needed)


class Structure(ABC):
    """A batch of distributions in which a structure's probability is exp(its score) / Z.

    A structure is made of labelled parts: words, segments or spans. It is written as an integer
    tensor that holds the label of each of its parts and -1 everywhere else. A score of -inf
    forbids. Where nothing is allowed the log-partition is -inf, gradients, marginals and entropy
    are 0, and structures are all -1.
    """

    # For each tuned backend, the module with its forward(), and perhaps argmax() and entropy().
    _TUNED: ClassVar[dict[str, str]] = {}

    def __init__(
        self, potentials: Sequence[Tensor], lengths: Integers | None, backend: Backend
    ) -> None:
        """The first potential scores the parts, (batch, n, ..., labels)."""
        self._potentials = tuple(potentials)
        self.lengths = checked_lengths(lengths, potentials[0])
        device = potentials[0].device
        self._tuned = self._choose(backend, device)
        plain = backend == "reference" or device.type not in ("cpu", "cuda")
        self._log = Semiring() if plain else RescaledProducts()

    @abstractmethod
    def _total(self, semiring: Semiring, parts: Tensor, *others: Tensor) -> Tensor:
        """The recurrence: (semiring, batch) totals. The parts come lifted, their padding 0."""

    @abstractmethod
    def _score(self, structures: Tensor) -> Tensor:
        """The scores (..., batch) of structures with -1 in their padding; -inf if ill-formed."""

    def _in_sentence(self) -> Tensor:
        """Which parts are not padding: a mask shaped like a structure."""
        n = self._potentials[0].shape[1]
        return torch.arange(n, device=self.lengths.device) < self.lengths[:, None]

    def _has_tuned(self, backend: str) -> bool:
        return backend in self._TUNED

    def _choose(self, backend: Backend, device: torch.device) -> ModuleType | None:
        name: str = backend
        if backend == "auto":
            name = {"cpu": "numba", "cuda": "triton"}.get(device.type, "reference")
            if not self._has_tuned(name) or (name == "triton" and not find_spec("triton")):
                return None
        if name == "reference":
            return None
        if not self._has_tuned(name) or (name == "numba" and device.type != "cpu"):
            raise InputError(
                f"This {type(self).__name__} on {device} has no backend {backend!r}. "
                "Use 'auto' or 'reference'."
            )
        if name == "triton" and not find_spec("triton"):
            raise InputError("The backend 'triton' needs: pip install 'parsegym[triton]'")
        return import_module(f".{self._TUNED[name]}", __package__)

    def _tuned_forward(self, *potentials: Tensor) -> tuple[Tensor, Backward]:
        assert self._tuned is not None
        return self._tuned.forward(self, *potentials)

    def _masked(self, parts: Tensor) -> Tensor:
        return parts.where(self._in_sentence()[..., None], 0)

    def _recurrence(self, semiring: Semiring, parts: Tensor, *others: Tensor) -> Tensor:
        return _reachable(self._total(semiring, semiring.lift(self._masked(parts)), *others))

    def _is_differentiated(self) -> bool:
        return torch.is_grad_enabled() and any(p.requires_grad for p in self._potentials)

    def _own_potentials(self, differentiated: bool) -> list[Tensor]:
        """Aliases of the potentials, on which ``requires_grad_`` leaves the caller's alone."""
        return [
            p.view_as(p) if differentiated and p.requires_grad else _constant(p)
            for p in self._potentials
        ]

    def log_partition(self) -> Tensor:
        """Log of the total weight of all structures, (batch,). Differentiable, also twice."""
        if self._tuned:
            return _TunedLogPartition.apply(self, *self._potentials)
        return self._recurrence(self._log, *self._potentials)[0]

    def marginals(self) -> Tensor:
        """The probability of each labelled part, shaped like the parts' scores; 0 in padding.

        Differentiable; faster under ``torch.no_grad()``, where it can use the tuned kernels.
        """
        differentiated = self._is_differentiated()
        if self._tuned and not differentiated:
            log_z, backward = self._tuned_forward(*(p.detach() for p in self._potentials))
            needed = [index == 0 for index in range(len(self._potentials))]
            marginals = backward(torch.ones_like(log_z), needed)[0]
            assert marginals is not None
            return marginals.to(self._potentials[0].dtype)
        with _recording():
            parts, *others = self._own_potentials(differentiated)
            log_z = self._recurrence(self._log, parts.requires_grad_(), *others)
            return torch.autograd.grad(log_z.sum(), parts, create_graph=differentiated)[0]

    def entropy(self) -> Tensor:
        """In nats, (batch,). Differentiable; much faster under ``torch.no_grad()``."""
        parts, *others = self._potentials
        if self._tuned and hasattr(self._tuned, "entropy") and not self._is_differentiated():
            entropy = self._tuned.entropy(self, *(p.detach() for p in self._potentials))
            return entropy.clamp(min=0).to(parts.dtype)
        semiring = Entropy()
        log_z, entropy = self._total(semiring, semiring.lift(self._masked(parts)), *others)
        return entropy.masked_fill(log_z == NEVER, 0)

    def argmax(self) -> Tensor:
        """The best structure, (batch, ...). Among ties it is one of the best."""
        if self._tuned and hasattr(self._tuned, "argmax"):
            return self._tuned.argmax(self, *(p.detach() for p in self._potentials))
        return self._traced(Best(), 1).structures[0]

    def topk(self, k: int) -> TopK:
        """The scores and the structures of the k best, best first."""
        whole("k", k)
        found = self._traced(KBest(k), k)
        if self._is_differentiated():
            return TopK(self._score(found.structures), found.structures)
        return found

    def sample(self, k: int, generator: torch.Generator | None = None) -> Tensor:
        """k independent exact samples, (k, batch, ...)."""
        whole("k", k)
        copies = max(1, min(k, _SAMPLING_ELEMENTS // self._work()))
        rounds = -(-k // copies)
        return self._traced(Sampling(-(-k // rounds), generator), rounds).structures[:k]

    def rsample(
        self,
        k: int,
        temperature: float = 1.0,
        hard: bool = False,
        generator: torch.Generator | None = None,
    ) -> Tensor:
        """k differentiable samples, each shaped like ``marginals()``.

        Every choice of the sampler is a Gumbel-softmax, so a sample is a blend of structures that
        tends to an exact one-hot sample as the temperature falls. With ``hard`` it is that
        one-hot sample, and has a straight-through gradient.
        """
        whole("k", k)
        if not 0 < temperature < float("inf"):
            raise InputError(f"temperature is {temperature}, but must be positive and finite.")
        differentiated = self._is_differentiated()
        semiring = RelaxedSampling(k, generator, temperature, hard)
        with _recording():
            parts, *others = self._own_potentials(differentiated)
            lifted = semiring.lift(self._masked(parts.requires_grad_()))
            totals = _reachable(self._total(semiring, lifted, *others))
            (samples,) = torch.autograd.grad(totals.sum(), lifted, create_graph=differentiated)
        semiring.drawing = False
        return samples

    def score(self, structures: Tensor) -> Tensor:
        """The scores (..., batch) of structures (..., batch, ...); -inf for what is not one."""
        return self._score(self._checked(integers("structures", structures, self.lengths.device)))

    def log_prob(self, structures: Tensor) -> Tensor:
        """Log-probabilities (..., batch), -inf for what is forbidden. Differentiable."""
        return _reachable(self.score(structures) - finite(self.log_partition()))

    def _checked(self, structures: Tensor) -> Tensor:
        """A user's structures, with -1 in their padding."""
        inside = self._in_sentence()
        if structures.shape[-inside.dim() :] != inside.shape:
            raise InputError(
                f"structures has shape {tuple(structures.shape)}, "
                f"but must end in {tuple(inside.shape)}, as argmax() does."
            )
        structures = structures.where(inside, -1)
        require_range("structures", structures, -1, self._potentials[0].shape[-1] - 1)
        return structures

    def _work(self) -> int:
        """Roughly how many numbers one pass of the reference holds at once."""
        parts = self._potentials[0]
        return parts.numel() * parts.shape[-1]

    def _part_scores(self, structures: Tensor) -> Tensor:
        """The sum over each structure's labelled parts."""
        parts = self._potentials[0]
        return picked(parts, structures).sum(tuple(range(2 - parts.dim(), 0)))

    def _watch(self, semiring: Semiring, parts: Tensor, *others: Tensor) -> Watched:
        """Run the recurrence so that structures can be read off gradients."""
        return Watched(self._total(semiring, parts, *others), [parts], lambda m: labels_of(m[0]))

    def _trimmed(self, structures: Tensor) -> Tensor:
        return structures

    def _traced(self, semiring: Semiring, passes: int) -> TopK:
        """The structures behind a semiring's totals, found in several backward passes."""
        with _recording():
            parts, *others = self._own_potentials(False)
            lifted = semiring.lift(self._masked(parts)).requires_grad_()
            totals, tensors, read = self._watch(semiring, lifted, *others)
            totals, ranked, found = _reachable(totals), isinstance(semiring, KBest), []
            for rank in range(passes):
                total = (totals[rank] if ranked else totals).sum()
                marks = torch.autograd.grad(
                    total, tensors, retain_graph=True, materialize_grads=True
                )
                found.append(read([m.sum(0, keepdim=True) for m in marks] if ranked else marks))
        return TopK(totals.detach(), self._trimmed(torch.cat(found)))


def picked(scores: Tensor, labels: Tensor) -> Tensor:
    """The scores of labels, which may have more leading axes; 0 for a label of -1."""
    columns = labels.reshape(-1, *scores.shape[:-1]).movedim(0, -1)
    chosen = scores.gather(-1, columns.clamp(min=0)).movedim(-1, 0).reshape(labels.shape)
    return chosen.where(labels >= 0, 0)


def labels_of(marks: Tensor) -> Tensor:
    """The place of the 1 on the last axis, or -1 where there is none."""
    used, label = marks.max(-1)
    return label.where(used > 0, -1)


def _reachable(scores: Tensor) -> Tensor:
    """The same scores, with no gradient through those that are -inf."""
    return scores.masked_fill(scores == NEVER, NEVER)
