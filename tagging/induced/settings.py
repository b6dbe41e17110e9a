"""How to train a neural HMM, and what that needs of memory."""

from bisect import bisect_right
from dataclasses import dataclass, replace
from math import inf

from ...core.checks import require_setting, whole
from ...core.errors import InputError
from .model import BLOCK
from .vocabulary import RESERVED

INFERENCE = ("randomized", "top-k", "exact")
PIECE = 64  # training cuts longer sentences, so that any fits in a batch
STEP_TOKENS = 1024
_MEGABYTE = 2**20


@dataclass(frozen=True, kw_only=True)
class NeuralHMMSettings:
    """How to build and train a neural HMM.

    Attributes:
        memory: The cap, in megabytes, on weights, gradients, Adam's state and inference.
        inference: "randomized" and "top-k" visit `slots` states at each word; "exact" visits all.
        width: The size of a state's or a word's vector.
        vocabulary: How many words, and classes of rare words, are told apart.
        rate: Adam's first step size, which falls evenly to zero.
    """

    states: int = 2048
    memory: float = 64.0
    inference: str = "randomized"
    slots: int = 32
    width: int = 48
    vocabulary: int = 2000
    epochs: int = 2
    rate: float = 0.04
    seed: int = 0

    def __post_init__(self) -> None:
        least = {"states": 1, "slots": 1, "width": 4, "epochs": 1, "seed": 0}
        for name, value in (least | {"vocabulary": len(RESERVED) + 1}).items():
            whole(name, getattr(self, name), value)
        for name, holds, rule in (
            ("memory", 0 < self.memory < inf, "a number of megabytes above 0"),
            ("inference", self.inference in INFERENCE, "randomized, top-k or exact"),
            ("rate", 0 < self.rate <= 1, "above 0 and at most 1"),
        ):
            require_setting(holds, name, getattr(self, name), rule)

    def megabytes(self, tokens: int = PIECE) -> float:
        """An estimate of training's peak, with that many tokens in a batch."""
        states, slots, width = self.states, min(self.slots, self.states), self.width
        fixed = 16 * width * (3 * states + self.vocabulary)
        fixed += 4 * width * max(states, self.vocabulary) + 12 * BLOCK
        if self.inference == "exact":
            return (fixed + 35 * states**2 + 40 * states * tokens) / _MEGABYTE
        each = max(8 * states, 24 * slots * width + 16 * slots**2)
        return (fixed + each * tokens) / _MEGABYTE

    def most_states(self) -> int:
        """The most that fit under the cap."""
        counts = range(1, 2**40)
        return bisect_right(counts, self.memory, key=lambda n: replace(self, states=n).megabytes())

    def batch_tokens(self) -> int:
        """As many as fit under the cap."""
        if self.megabytes() > self.memory:
            fitting = f"At most {most:,} states fit" if (most := self.most_states()) else "None fit"
            other = "randomized inference" if self.inference == "exact" else "a smaller width"
            raise InputError(
                f"{self.states:,} states with {self.inference} inference need "
                f"{self.megabytes():,.1f} MB, past the cap of {self.memory:,g} MB. "
                f"{fitting}; raise the memory, or use {other}."
            )
        return bisect_right(range(1, STEP_TOKENS + 1), self.memory, key=self.megabytes)

    def scoring_sentences(self) -> int:
        """How many sentences the exact likelihood has room for at once."""
        weights = 4 * self.width * (3 * self.states + self.vocabulary) + 12 * BLOCK
        return max(1, int(self.memory * _MEGABYTE - weights) // (12 * self.states + 8 * self.width))
