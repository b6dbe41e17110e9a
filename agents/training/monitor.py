"""Judging a priority on held-out sentences, and telling those who watch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import count
from typing import Any

from ...core.distributed import process_group
from ...core.errors import InputError
from ...core.saving import StrPath
from ...engine.weights import weight_vector
from ...envs.reward import RewardFunction
from ...grammar import Grammar
from ..priority import Priority
from ..search.agenda import AgendaSearch
from .dataset import Dataset, Example, Metrics
from .pop_gradient import pop_entropy
from .pretraining import pretrain
from .settings import Report

Watcher = Callable[[Report], None]

_ENTROPY_SENTENCES = 24


class Monitor:
    def __init__(
        self,
        grammar: Grammar,
        dev: Sequence[Example],
        reward: RewardFunction,
        temperature: float,
        watchers: Sequence[Watcher],
    ) -> None:
        self._grammar, self._dev, self._reward = grammar, dev, reward
        self._temperature, self.watchers = temperature, watchers

    def evaluate(self, priority: Priority, stage: str, epoch: int, delta: float) -> Metrics:
        agenda, weights = AgendaSearch(self._grammar, priority), weight_vector(priority.weights)
        metrics = Dataset(agenda, self._dev, self._reward).evaluate(weights)
        if self.watchers:
            few = self._dev[:: 1 + len(self._dev) // _ENTROPY_SENTENCES]
            entropy = pop_entropy(Dataset(agenda, few, self._reward), weights, self._temperature)
            for watch in self.watchers:
                watch(Report(stage, epoch, delta, *metrics, entropy))
        return metrics

    def after_supervised_epoch(self) -> Callable[..., None] | None:
        """For a span scorer's fitting to call, if anybody watches."""
        numbers = count(1)

        def report(scorer: Any, *_: float) -> None:
            so_far = pretrain(self._grammar, scorer.snapshot(), None, [], 0)
            self.evaluate(so_far, "supervised", next(numbers), 1.0)

        return report if self.watchers else None


@contextmanager
def watching(
    watch: Watcher | None, tensorboard: StrPath | None, supervised_epochs: int
) -> Iterator[list[Watcher]]:
    watchers = [] if watch is None else [watch]
    if tensorboard is None:
        yield watchers
    else:
        with tensorboard_writer(tensorboard, supervised_epochs) as write:
            yield [*watchers, write]


@contextmanager
def tensorboard_writer(folder: StrPath, supervised_epochs: int) -> Iterator[Watcher]:
    """The stages follow one another along one axis of epochs."""
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError as error:
        raise InputError("logs for TensorBoard need it: pip install tensorboard") from error

    def write(report: Report) -> None:
        step = (
            report.epoch - 1 if report.stage == "supervised" else supervised_epochs + report.epoch
        )
        for name in Report._fields[2:]:
            writer.add_scalar(f"held_out/{name}", getattr(report, name), step)
        writer.flush()

    if process_group().is_main:
        with closing(SummaryWriter(str(folder))) as writer:
            yield write
    else:
        yield lambda _: None
