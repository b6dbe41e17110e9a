"""A policy for MaskablePPO that scores every candidate with the same weights."""

from typing import Any

import numpy as np
import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from ...core.errors import InputError
from ..window_policy import WindowPolicy

_ACTOR_UNITS, _CRITIC_UNITS = 32, 64
_KEYS = {"candidates", "progress", "action_mask"}

Observations = dict[str, Tensor]


class _Heads(nn.Module):
    def __init__(self, own: int, shared: int) -> None:
        super().__init__()
        self.direct = nn.Parameter(torch.zeros(own))
        self.hidden = nn.Linear(own, _ACTOR_UNITS, bias=False)
        self.context = nn.Linear(shared, _ACTOR_UNITS)
        self.output = nn.Parameter(torch.zeros(_ACTOR_UNITS))
        self.stop = nn.Linear(shared, 1)
        self.critic = nn.Sequential(
            nn.Linear(own + shared, _CRITIC_UNITS),
            nn.Tanh(),
            nn.Linear(_CRITIC_UNITS, _CRITIC_UNITS),
            nn.Tanh(),
        )
        # It begins near the default order: the first candidate, until it can stop.
        with torch.no_grad():
            self.direct[0] = 8.0
            self.stop.weight.zero_()
            self.stop.bias.fill_(3.0)

    def forward(self, seen: Observations) -> tuple[Tensor, Tensor]:
        return self.forward_actor(seen), self.forward_critic(seen)

    def forward_actor(self, seen: Observations) -> Tensor:
        candidates, progress = seen["candidates"], seen["progress"]
        units = (self.hidden(candidates) + self.context(progress)[:, None]).relu()
        scores = candidates @ self.direct + units @ self.output
        logits = torch.cat([scores, self.stop(progress)], dim=1)
        # So that `predict` is right even when its caller passes no masks.
        return logits.masked_fill(seen["action_mask"] == 0, -1e8)

    def forward_critic(self, seen: Observations) -> Tensor:
        count = seen["action_mask"][:, :-1].sum(1, keepdim=True).clamp(min=1)
        mean = seen["candidates"].sum(1) / count  # masked rows are zero
        return self.critic(torch.cat([mean, seen["progress"]], dim=1))


class RowPolicy(MaskableActorCriticPolicy):
    """A policy whose one module reads the observation as it is, and gives the logits themselves."""

    def _use(self, heads: nn.Module, critic_units: int, lr_schedule: Schedule) -> None:
        self.heads: Any = heads
        self.mlp_extractor: Any = heads
        self.action_net = nn.Identity()
        self.value_net = nn.Linear(critic_units, 1)
        rate: Any = {"lr": lr_schedule(1)}
        self.optimizer = self.optimizer_class(self.parameters(), **rate, **self.optimizer_kwargs)

    def make_features_extractor(self) -> Any:
        extractor = nn.Identity()
        extractor.features_dim = 0  # type: ignore[assignment]
        return extractor


class CandidatePolicy(RowPolicy):
    """Permuting the candidates permutes their probabilities, and leaves the value as it is."""

    def _build(self, lr_schedule: Schedule) -> None:
        spaces = getattr(self.observation_space, "spaces", {})
        if set(spaces) != _KEYS:
            raise InputError(f"CandidatePolicy needs observations with the keys {sorted(_KEYS)}")
        heads = _Heads(spaces["candidates"].shape[1], spaces["progress"].shape[0])
        self._use(heads, _CRITIC_UNITS, lr_schedule)

    def chooser(self) -> WindowPolicy:
        """The actor's weights, for `Priority`."""

        def array(*parts: Tensor) -> np.ndarray:
            return np.ascontiguousarray(torch.cat(parts).detach().cpu().numpy())

        heads = self.heads
        return WindowPolicy(
            int(self.action_space.n) - 1,  # type: ignore[attr-defined]
            array(heads.direct),
            array(heads.hidden.weight.T),
            array(heads.context.weight.T, heads.context.bias[None]),
            array(heads.output),
            array(heads.stop.weight[0], heads.stop.bias),
        )

    @torch.no_grad()
    def load_chooser(self, chooser: WindowPolicy) -> None:
        """The inverse of `chooser`. The critic stays as it is."""
        direct, hidden, context, output, stop = map(torch.tensor, chooser[1:])
        heads = self.heads
        heads.direct.copy_(direct)
        heads.hidden.weight.copy_(hidden.T)
        heads.context.weight.copy_(context[:-1].T)
        heads.context.bias.copy_(context[-1])
        heads.output.copy_(output)
        heads.stop.weight.copy_(stop[None, :-1])
        heads.stop.bias.copy_(stop[-1:])
