"""A policy for MaskablePPO on `AgendaParse-v1`, which reads each item and the words around it."""

from typing import Any

import torch
from gymnasium.spaces import Discrete
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from ...core.errors import InputError
from ...envs import ITEM_FIELDS
from .policy import Observations, RowPolicy

_KEYS = {"words", "tags", "items", "features", "progress", "action_mask"}
_EMBEDDING, _UNITS, _CRITIC_UNITS = 16, 32, 64
# At first, against 0 for each pop. A policy that drops as often as it pops never sees a parse, and
# learns only to give up early.
_DROP_LOGIT, _PASS_LOGIT, _STOP_LOGIT = -4.0, -2.0, 2.0
_CONTRAST = 4.0  # items on show together differ little, so their differences are magnified
_LABELS = [ITEM_FIELDS.index(name) for name in ("label", "left_label", "right_label")]
_BOUNDARIES = [ITEM_FIELDS.index(name) for name in ("start", "split", "end")]


class _Heads(nn.Module):
    def __init__(self, spaces: Any) -> None:
        super().__init__()
        words, self.labels = (int(spaces[key].high.max()) + 1 for key in ("words", "tags"))
        features, progress = spaces["features"].shape[1], spaces["progress"].shape[0]
        self.word = nn.Embedding(words, _EMBEDDING)
        self.tag = nn.Embedding(self.labels, _EMBEDDING)
        self.boundary = nn.Linear(2 * _EMBEDDING, 3 * _UNITS)
        self.label = nn.Parameter(0.3 * torch.randn(3 * self.labels, _UNITS))
        self.feature = nn.Linear(features, _UNITS)
        self.direct = nn.Linear(features, 2, bias=False)
        self.pop_or_drop = nn.Linear(_UNITS, 2)
        self.pass_or_stop = nn.Linear(progress, 2)
        self.critic = nn.Sequential(nn.Linear(_UNITS + progress, _CRITIC_UNITS), nn.Tanh())
        with torch.no_grad():
            self.word.weight *= min(1, 10 / words**0.5)  # many rare words would be noise
            # It begins with no preference among the items.
            for layer in (self.direct, self.pop_or_drop, self.pass_or_stop):
                for parameter in layer.parameters():
                    parameter.zero_()
            self.pop_or_drop.bias[1] = _DROP_LOGIT
            self.pass_or_stop.bias.copy_(torch.tensor([_PASS_LOGIT, _STOP_LOGIT]))

    def forward(self, seen: Observations) -> tuple[Tensor, Tensor]:
        items, mask, progress = seen["items"].long(), seen["action_mask"], seen["progress"]
        tokens = self.word(seen["words"].long()) + self.tag(seen["tags"].long())
        tokens = nn.functional.pad(tokens, (0, 0, 1, 1))
        # A boundary has a vector for each of its three roles, from the words on either side.
        boundaries = self.boundary(torch.cat([tokens[:, :-1], tokens[:, 1:]], 2))
        (count, window, _), role = items.shape, torch.arange(3, device=items.device)
        first = torch.arange(count, device=items.device)[:, None, None] * boundaries.shape[1]
        places = 3 * (first + items[..., _BOUNDARIES]) + role
        shares = mask[:, None, :window] / mask[:, :window].sum(1).clamp(min=1)[:, None, None]
        features = seen["features"]
        own = self.feature(features)
        direct = self.direct(features - shares @ features) * _CONTRAST
        own = own + _sum_rows(boundaries.view(-1, _UNITS), places)
        units = (own + _sum_rows(self.label, items[..., _LABELS] + self.labels * role)).relu()
        scores = (self.pop_or_drop(units) + direct).mT.flatten(1)
        logits = torch.cat([scores, self.pass_or_stop(progress)], 1)
        summary = torch.cat([(shares @ units.detach())[:, 0], progress], 1)
        # So that `predict` is right even when its caller passes no masks.
        return logits.masked_fill(mask == 0, -1e8), self.critic(summary)

    def forward_actor(self, seen: Observations) -> Tensor:
        return self(seen)[0]

    def forward_critic(self, seen: Observations) -> Tensor:
        return self(seen)[1]


def _sum_rows(table: Tensor, rows: Tensor) -> Tensor:
    return table.index_select(0, rows.flatten()).view(*rows.shape, -1).sum(2)


class ItemPolicy(RowPolicy):
    """Scores every item with the same weights, from its features, labels and boundary words."""

    def _build(self, lr_schedule: Schedule) -> None:
        spaces = getattr(self.observation_space, "spaces", {})
        if not (set(spaces) >= _KEYS and isinstance(self.action_space, Discrete)):
            raise InputError("ItemPolicy needs the observations and actions of AgendaParse-v1")
        self._use(_Heads(spaces), _CRITIC_UNITS, lr_schedule)
