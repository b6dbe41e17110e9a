"""What a neural scorer is made of."""

from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Union

import numpy as np

from ....core.simd.matmul import LANES

if TYPE_CHECKING:
    from torch import nn


Encoder = Union[str, PathLike[str], "nn.Module", None]


@dataclass(frozen=True)
class ScorerSettings:
    """The network's sizes and how it is fitted. The first four shape the built-in encoder."""

    embedding: int = 128
    hidden: int = 128  # in each direction
    layers: int = 3
    dropout: float = 0.2
    span_hidden: int = 192
    lr_scale: float = 1.0  # scales every learning rate
    tune_pretrained: bool = True
    warm: bool = False  # the weights are already trained, and are to be changed gently
    batch_words: int = 1500
    least_hidden: float = 0.08  # the chance that training hides a frequent word or affix

    def __post_init__(self) -> None:
        for name in ("embedding", "hidden", "span_hidden"):
            size = getattr(self, name)
            if size < 1 or size % LANES:
                raise ValueError(f"{name} is {size}; it must be a positive multiple of {LANES}.")
        if self.batch_words < 1 or not 0 <= self.least_hidden < 1:
            raise ValueError(f"Need batch_words ≥ 1 and 0 ≤ least_hidden < 1, but got {self}.")
        if self.layers < 1 or not 0 <= self.dropout <= 0.9 or not 0 < self.lr_scale < np.inf:
            raise ValueError(
                f"Need layers ≥ 1, 0 ≤ dropout ≤ 0.9 and lr_scale > 0, but got {self}."
            )
