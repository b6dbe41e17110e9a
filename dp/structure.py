"""What every structure offers, derived from its one recurrence."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from math import inf, log
from types import ModuleType
from typing import ClassVar, Literal, NamedTuple, Self

import torch
from torch import Tensor

from ..core.checks import whole
from ..core.errors import InputError
from .checks import Integers, checked_lengths, integers, require_alike, require_range
from .derivatives import expected, gradient
from .modes import aliases, is_traced, is_transformed, may_hold, on_values, recording, uncompiled
from .products import RescaledProducts
from .self_check import passes
from .semirings import NEVER, Best, Entropy, KBest, RelaxedSampling, Sampling, Semiring, finite
from .tuned import Backward, attached

Backend = Literal["auto", "reference", "numba", "triton"]

# From a shape to random scores.
Draw = Callable[..., Tensor]

_SAMPLING_ELEMENTS = 2**24
# Rescaled products floor a probability at 1e-100, which must not be multiplied by a mask of -1e300.
_MASKED = -1e60


class TopK(NamedTuple):
    scores: Tensor  # (k, batch), falling; -inf once the structures run out
    structures: Tensor  # (k, batch, ...)


class Watched(NamedTuple):
    totals: Tensor
    tensors: list[Tensor]
    read: Callable[[Sequence[Tensor]], Tensor]  # from those tensors' gradients to structures


class Structure(ABC):
    """A batch of distributions in which a structure's probability is exp(its score) / Z.

    A structure is made of labelled parts: words, segments or spans. It is written as an integer
    tensor that holds the label of each of its parts and -1 everywhere else. A score of -inf
    forbids. Where nothing is allowed the log-partition is -inf, gradients, marginals and entropy
    are 0, and structures are all -1. A score of NaN or +inf gives NaN, or where structures are
    asked for an InputError.
    """

    # For each tuned backend, the module with its forward(), and perhaps argmax() and entropy().
    _TUNED: ClassVar[dict[str, str]] = {}
    # From this many labels, entropy is faster by matrix products than by its own semiring.
    _MANY_LABELS: ClassVar[float] = inf

    def __init__(
        self, potentials: Sequence[Tensor], lengths: Integers | None, backend: Backend
    ) -> None:
        """The first potential scores the parts, (batch, n, ..., labels)."""
        self._potentials = tuple(potentials)
        self.lengths = checked_lengths(lengths, potentials[0])
        device = potentials[0].device
        self._kernels = None if backend == "reference" else self._choose(backend, device)
        self._is_plain = backend == "reference" or device.type not in ("cpu", "cuda")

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

    @classmethod
    def _example(cls, draw: Draw, backend: Backend) -> Self:
        """A tiny instance, on which a GPU path checks itself."""
        raise NotImplementedError

    def _layout(self) -> dict[str, Tensor]:
        """Besides the scores' shapes, what settles which structures there are."""
        return {"lengths": self.lengths}

    def _placed(self, values: Tensor, fill: int) -> Tensor:
        """Structures (fill -1) or marginals (fill 0), laid out as the user's scores were."""
        return values

    @property
    def _tuned(self) -> ModuleType | None:
        return None if is_transformed(*self._potentials) else self._kernels

    @property
    def _log(self) -> Semiring:
        return Semiring() if self._is_plain or is_traced(*self._potentials) else RescaledProducts()

    @uncompiled
    def _choose(self, backend: Backend, device: torch.device) -> ModuleType | None:
        name: str = backend
        if backend == "auto":
            name = {"cpu": "numba", "cuda": "triton"}.get(device.type, "reference")
            if not self._has_tuned(name) or (name == "triton" and not find_spec("triton")):
                return None
            kind, dtype = type(self), self._potentials[0].dtype
            if name == "triton" and not passes(check_kernels, kind.__name__, device, kind, dtype):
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
        assert self._kernels is not None
        log_z, backward = self._kernels.forward(self, *potentials)
        if log_z.is_cpu and log_z.isnan().any():
            return log_z, partial(_poisoned, backward, log_z.isnan())
        return log_z, backward

    def _untuned_forward(self, *potentials: Tensor) -> tuple[Tensor, Backward]:
        """By the recurrence, for scores that a tuned path cannot sum exactly."""
        with recording():
            own = [p.requires_grad_() for p in aliases(potentials, False)]
            log_z = self._recurrence(self._log, *own)[0]

        def backward(upstream: Tensor, needed: Sequence[bool]) -> Sequence[Tensor]:
            weights = upstream.to(log_z)
            return torch.autograd.grad(log_z, own, weights, True, materialize_grads=True)

        return log_z.detach(), backward

    def _masked(self, parts: Tensor) -> Tensor:
        return parts.where(self._in_sentence()[..., None], 0)

    def _recurrence(self, semiring: Semiring, parts: Tensor, *others: Tensor) -> Tensor:
        return _reachable(self._total(semiring, semiring.lift(self._masked(parts)), *others))

    def _is_differentiated(self) -> bool:
        wanted = torch.is_grad_enabled() and any(p.requires_grad for p in self._potentials)
        return wanted or is_transformed(*self._potentials)

    def _detached(self) -> list[Tensor]:
        return [p.detach() for p in self._potentials]

    def log_partition(self) -> Tensor:
        """Log of the total weight of all structures, (batch,). Differentiable, also twice."""
        if self._kernels is None or is_transformed(*self._potentials) or torch.jit.is_tracing():
            return self._recurrence(self._log, *self._potentials)[0]
        return self._tuned_log_partition()

    @uncompiled
    def _tuned_log_partition(self) -> Tensor:
        found = self._tuned_forward(*self._detached())
        return attached(found, lambda *p: self._recurrence(self._log, *p)[0], *self._potentials)

    @uncompiled
    def marginals(self) -> Tensor:
        """The probability of each labelled part, shaped like the parts' scores; 0 in padding.

        Differentiable; faster under ``torch.no_grad()``, where it can use the tuned kernels.
        """
        differentiated = self._is_differentiated()
        if self._tuned and not differentiated:
            log_z, backward = self._tuned_forward(*self._detached())
            needed = [index == 0 for index in range(len(self._potentials))]
            marginals = backward(torch.ones_like(log_z), needed)[0]
            assert marginals is not None
            return self._placed(marginals.to(self._potentials[0].dtype), 0)
        with recording():
            parts, *others = aliases(self._potentials, differentiated)
            marginals = gradient(
                lambda p: self._recurrence(self._log, p, *others), parts, others, differentiated
            )
        return self._placed(marginals, 0)

    @uncompiled
    def entropy(self) -> Tensor:
        """In nats, (batch,). Differentiable; much faster under ``torch.no_grad()``."""
        parts, *others = self._potentials
        if self._tuned and hasattr(self._tuned, "entropy") and not self._is_differentiated():
            entropy = self._tuned.entropy(self, *self._detached())
            if entropy is not None:
                return entropy.clamp(min=0).to(parts.dtype)
        if parts.shape[-1] >= self._MANY_LABELS and isinstance(self._log, RescaledProducts):
            own = self._precise()
            log_z, score = self._expected(own, [p.masked_fill(p < _MASKED, 0) for p in own])
            return (finite(log_z) - score).clamp(min=0).to(parts.dtype)
        semiring = Entropy()
        log_z, entropy = self._total(semiring, semiring.lift(self._masked(parts)), *others)
        return entropy.masked_fill(log_z == NEVER, 0)

    @uncompiled
    def kl(self, other: Self) -> Tensor:
        """KL(self || other) in nats, (batch,). Differentiable in the scores of both.

        ``other`` is over the same structures. The result is +inf, with no gradient, where it
        forbids one that this allows, and 0 where this allows none.
        """
        return self._excess(other, is_relative=True)

    @uncompiled
    def cross_entropy(self, other: Self) -> Tensor:
        """The expected -other.log_prob(x) of this one's structures: entropy plus ``kl``."""
        return self._excess(other, is_relative=False)

    def _precise(self) -> list[Tensor]:
        """The potentials in float64 if possible, as log Z and the expected score nearly cancel."""
        has_double = self.lengths.device.type in ("cpu", "cuda")
        return [p.double() if has_double else p for p in self._potentials]

    def _expected(self, scores: list[Tensor], values: list[Tensor]) -> tuple[Tensor, Tensor]:
        semiring = Semiring() if is_transformed(*values) else self._log
        return expected(lambda *p: self._recurrence(semiring, *p)[0], scores, values)

    def _excess(self, other: Self, is_relative: bool) -> Tensor:
        if type(other) is not type(self):
            raise InputError(
                f"other is a {type(other).__name__}, but must be a {type(self).__name__} too."
            )
        require_alike(self._potentials, other._potentials, self._layout(), other._layout())
        their_log_z = other._with(other._precise()).log_partition()
        pairs = list(map(torch.broadcast_tensors, self._precise(), other._precise()))
        own = [p for p, _ in pairs]
        gaps = [
            (p - q if is_relative else -q).masked_fill((p < _MASKED) | (q == NEVER), 0)
            for p, q in pairs
        ]
        log_z, gap = self._expected(own, gaps)
        excess = finite(their_log_z) + gap - (finite(log_z) if is_relative else 0)
        excess = excess.clamp(min=0) + (excess - excess.detach()) * (excess < 0)
        missing = [(p > NEVER) & (q == NEVER) for p, q in pairs]
        if any(map(may_hold, missing)):
            # Under equal weights no structure's probability underflows, and unary cycles converge.
            equal = -1 - log(self._potentials[0].shape[-1])
            support = [p.detach().masked_fill(p > NEVER, equal) for p in own]
            _, uses = self._expected(support, [each.to(gap.dtype) for each in missing])
            excess = excess.masked_fill((uses > 0) & ~excess.isnan(), inf)
        dtype = torch.promote_types(self._potentials[0].dtype, other._potentials[0].dtype)
        return excess.masked_fill(log_z == NEVER, 0).to(dtype)

    def _with(self, potentials: Sequence[Tensor], **attributes: Tensor) -> Self:
        changed = copy(self)
        vars(changed).update(attributes, _potentials=tuple(potentials))
        return changed

    @uncompiled
    def argmax(self) -> Tensor:
        """The best structure, (batch, ...). Among ties it is one of the best."""
        return self._placed(self._found(lambda plain: [plain._argmax()])[0], -1)

    @uncompiled
    def topk(self, k: int) -> TopK:
        """The scores and the structures of the k best, best first."""
        whole("k", k)
        scores, structures = self._found(lambda plain: plain._topk(k))
        if self._is_differentiated():
            scores = self._score(structures)
        return TopK(scores, self._placed(structures, -1))

    @uncompiled
    def sample(self, k: int, generator: torch.Generator | None = None) -> Tensor:
        """k independent exact samples, (k, batch, ...)."""
        whole("k", k)
        (samples,) = self._found(lambda plain: [plain._sample(k, generator)], is_random=True)
        return self._placed(samples, -1)

    def _found(
        self, find: Callable[[Self], Sequence[Tensor]], is_random: bool = False
    ) -> Sequence[Tensor]:
        """Structures, which have no derivative, so that ``torch.func`` need not see the search."""
        if not is_transformed(*self._potentials):
            self._require_numbers()
            return find(self)
        held = {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}

        def search(*tensors: Tensor) -> Sequence[Tensor]:
            plain = self._with(tensors[len(held) :], **dict(zip(held, tensors, strict=False)))
            return plain._found(find)

        return on_values(search, *held.values(), *self._potentials, is_random=is_random)

    def _require_numbers(self) -> None:
        if float(torch.stack([p.amax() for p in self._detached() if p.numel()]).amax()) < inf:
            return
        # Padding may hold anything, and the log-partition knows what is padding.
        with torch.no_grad():
            spoiled = (~(self.log_partition() < inf)).nonzero()
        if len(spoiled):
            raise InputError(
                f"The scores of sentence {int(spoiled[0])} hold NaN or +inf, "
                "but must be finite, or -inf to forbid."
            )

    def _argmax(self) -> Tensor:
        if self._tuned and hasattr(self._tuned, "argmax"):
            return self._tuned.argmax(self, *self._detached())
        return self._traced(Best(), 1).structures[0]

    def _topk(self, k: int) -> TopK:
        return self._traced(KBest(k), k)

    def _sample(self, k: int, generator: torch.Generator | None) -> Tensor:
        copies = max(1, min(k, _SAMPLING_ELEMENTS // self._work()))
        rounds = -(-k // copies)
        return self._traced(Sampling(-(-k // rounds), generator), rounds).structures[:k]

    @uncompiled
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
        with recording():
            parts, *others = aliases(self._potentials, differentiated)
            samples = gradient(
                lambda lifted: _reachable(self._total(semiring, lifted, *others)),
                semiring.lift(self._masked(parts)),
                others,
                differentiated,
            )
        semiring.drawing = False
        return self._placed(samples, 0)

    def score(self, structures: Tensor) -> Tensor:
        """The scores (..., batch) of structures (..., batch, ...); -inf for what is not one."""
        return self._score(self._checked(integers("structures", structures, self.lengths.device)))

    def log_prob(self, structures: Tensor) -> Tensor:
        """Log-probabilities (..., batch), -inf for what is forbidden. Differentiable."""
        return _reachable(self.score(structures) - finite(self.log_partition()))

    def _checked(self, structures: Tensor) -> Tensor:
        """A user's structures, with -1 in their padding."""
        return self._within(structures, self._in_sentence())

    def _within(self, structures: Tensor, inside: Tensor) -> Tensor:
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

    def _traced(self, semiring: Semiring, rounds: int) -> TopK:
        """The structures behind a semiring's totals, found in several backward passes."""
        with recording():
            parts, *others = aliases(self._potentials, False)
            lifted = semiring.lift(self._masked(parts)).requires_grad_()
            totals, tensors, read = self._watch(semiring, lifted, *others)
            totals, ranked, found = _reachable(totals), isinstance(semiring, KBest), []
            for rank in range(rounds):
                total = (totals[rank] if ranked else totals).sum()
                marks = torch.autograd.grad(
                    total, tensors, retain_graph=True, materialize_grads=True
                )
                found.append(read([m.sum(0, keepdim=True) for m in marks] if ranked else marks))
        return TopK(totals.detach(), self._trimmed(torch.cat(found)))


def check_kernels(device: torch.device, kind: type[Structure], dtype: torch.dtype) -> None:
    """Raise unless a structure's Triton kernels agree with its reference."""

    def results(backend: Backend, device: torch.device) -> list[Tensor]:
        generator = torch.Generator().manual_seed(0)
        drawn = []

        def draw(*shape: int) -> Tensor:
            scores = torch.randn(shape, generator=generator, dtype=dtype, device="cpu") - 2
            drawn.append(scores.to(device).requires_grad_())
            return drawn[-1]

        structure = kind._example(draw, backend)
        log_z = structure.log_partition()
        gradients = torch.autograd.grad(log_z.sum(), drawn)
        return [each.cpu() for each in (log_z, *gradients, structure.argmax())]

    have, want = results("triton", device), results("reference", torch.device("cpu"))
    torch.testing.assert_close(have, want, atol=1e-3, rtol=1e-3)


def _poisoned(
    backward: Backward, spoiled: Tensor, upstream: Tensor, needed: Sequence[bool]
) -> list[Tensor | None]:
    """Gradients with NaN for the spoiled sentences, of which the CPU kernels take no notice."""
    parts, *others = backward(upstream, needed)
    if parts is not None:
        parts[spoiled] = torch.nan
    return [parts, *(None if other is None else other * torch.nan for other in others)]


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
