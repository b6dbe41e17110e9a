"""A sparse grammar's batched inside and outside passes on a GPU, in log space."""

from typing import NamedTuple

import numpy as np
import torch
import triton
from torch import Tensor

from ..charts import spans_within
from ..checks import Integers, checked_lengths, require_shape
from ..semirings import NEVER, finite
from .rules import Rules, starts
from .triton_kernels import apply_rules, count_rules, join_children, pass_to_children
from .unary_closure import unary_closure

_LANES = 128
_ROWS = 16
_FEW_ROWS = 4


class Entries(NamedTuple):
    """Rows of a table grouped by target: target t has the entries first[t]:first[t + 1]."""

    first: Tensor
    sources: Tensor
    values: Tensor


class BinaryTables(NamedTuple):
    """The binary rules that can apply at some width. Their pairs are the first ``pairs``."""

    pairs: int
    rules: Tensor
    up: Entries  # parent: pair, weight
    down: Entries  # pair: parent, weight
    to_left: Entries  # left child: pair, right child
    to_right: Entries


class Charts(NamedTuple):
    """A batch's inside scores, in the layout of ``triton_kernels``."""

    lengths: Tensor
    n: int
    inside: Tensor
    log_z: Tensor

    def lanes(self, width: int) -> slice:
        batch, before = len(self.lengths), width - 1
        first = (before * (self.n + 1) - width * before // 2) * batch
        return slice(first, first + (self.n - before) * batch)

    def root_lanes(self) -> Tensor:
        batch, before = len(self.lengths), self.lengths - 1
        first = (before * (self.n + 1) - self.lengths * before // 2) * batch
        return first + torch.arange(batch, device=first.device)

    def by_span(self, table: Tensor) -> Tensor:
        """A table as (batch, n, n + 1, symbols), -inf where there is no span."""
        batch, n = len(self.lengths), self.n
        chart = table.new_empty(batch, n, n + 1, len(table))
        for width in range(1, n + 1):
            block = table[:, self.lanes(width)].unflatten(1, (-1, batch))
            chart.diagonal(width, 1, 2).copy_(block.permute(2, 0, 1))
        return chart.masked_fill_(~spans_within(self.lengths, n)[..., None], NEVER)


class DeviceGrammar:
    """A grammar's tables on a device, for sums over derivations or, with ``maximum``, the best.

    A batch takes 4 bytes (8 in float64) times batch * n * (n * symbols + pairs of children) for
    the inside pass, and about three times that with the outside pass.
    """

    def __init__(
        self,
        rules: Rules,
        device: torch.device | str,
        dtype: torch.dtype = torch.float32,
        maximum: bool = False,
    ) -> None:
        self.rules, self.maximum = rules, maximum
        self.device, self.dtype = torch.device(device), dtype
        # Pairs that can cover more than two words come first, so wider spans skip the rest.
        is_wide = rules.wide[rules.pairs].any(axis=1)
        order = np.argsort(~is_wide, kind="stable")
        self._children, self._pair_of = rules.pairs[order], np.argsort(order)[rules.pair_of]
        self._wide, self._pairs = self._moved(rules.wide), self._moved(self._children)
        self._two_words, self._wider = map(self._tables, (len(order), int(is_wide.sum())))
        top, bottom, weight = unary_closure(rules, maximum)
        self._chains_up = self._grouped(top, rules.symbols, bottom, weight)
        self._chains_down = self._grouped(bottom, rules.symbols, top, weight)
        self._binary = [*map(self._moved, (rules.binary[:, 0], self._pair_of, rules.binary_logp))]
        self._unary = [*map(self._moved, (*rules.unary.T, rules.unary_logp))]

    def _moved(self, array: np.ndarray) -> Tensor:
        if array.dtype.kind == "f":
            return torch.tensor(array, dtype=self.dtype, device=self.device)
        return torch.tensor(array.astype(np.int32, order="C"), device=self.device)

    def _grouped(
        self, targets: np.ndarray, count: int, sources: np.ndarray, values: np.ndarray
    ) -> Entries:
        order = np.lexsort((sources, targets))
        first = starts(targets.astype(np.int64), count)
        return Entries(*map(self._moved, (first, sources[order], values[order])))

    def _tables(self, pairs: int) -> BinaryTables:
        rules, symbols = self.rules, self.rules.symbols
        chosen = np.flatnonzero(self._pair_of < pairs)
        parent, pair, logp = (
            rules.binary[chosen, 0],
            self._pair_of[chosen],
            rules.binary_logp[chosen],
        )
        left, right = self._children[:pairs].T
        return BinaryTables(
            pairs,
            self._moved(chosen),
            self._grouped(parent, symbols, pair, logp),
            self._grouped(pair, pairs, parent, logp),
            self._grouped(left, symbols, np.arange(pairs), right),
            self._grouped(right, symbols, np.arange(pairs), left),
        )

    def inside_outside(
        self, terminals: Tensor, lengths: Integers | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """From (batch, n, symbols) lexical scores: log Z, and inside and outside scores.

        The scores are (batch, n, n + 1, symbols). Inside counts the unary chains below an item
        and outside those above it, so their sum less log Z is the log of its expected count (with
        ``maximum``, how far the best derivation through it falls short). Outside is -inf wherever
        inside is.
        """
        charts = self.inside(terminals, lengths)
        outside = self.outside(charts).masked_fill_(charts.inside == NEVER, NEVER)
        return charts.log_z, charts.by_span(charts.inside), charts.by_span(outside)

    def inside(self, terminals: Tensor, lengths: Integers | None = None) -> Charts:
        require_shape("terminals", terminals, batch=None, n=None, symbols=self.rules.symbols)
        terminals = terminals.detach().to(self.device, self.dtype)
        batch, n, symbols = terminals.shape
        lengths = checked_lengths(lengths, terminals)
        inside = self._table(symbols, batch * n * (n + 1) // 2)
        charts = Charts(lengths, n, inside, terminals.new_empty(batch))
        bottom, joined = self._table(symbols, batch * n), self._table(len(self._pairs), batch * n)
        padding = torch.arange(n, device=self.device) >= lengths[:, None]
        bottom[:, : batch * n] = (
            terminals.masked_fill(padding[..., None], NEVER).permute(2, 1, 0).flatten(1)
        )
        with torch.cuda.device_of(inside):
            self._apply(self._chains_up, bottom, inside[:, charts.lanes(1)])
            for width in range(2, n + 1):
                tables = self._two_words if width == 2 else self._wider
                cells = inside[:, charts.lanes(width)]
                self._join(charts, tables, width, joined)
                self._apply(tables.up, joined, bottom[:, : cells.shape[1]])
                self._apply(self._chains_up, bottom, cells)
        charts.log_z.copy_(inside[self.rules.start, charts.root_lanes()])
        return charts

    def outside(
        self, charts: Charts, upstream: Tensor | None = None, counts: Tensor | None = None
    ) -> Tensor:
        """The table of outside scores. Adds upstream @ expected binary rules to any ``counts``."""
        batch, n = len(charts.lengths), charts.n
        tops, outside = torch.full_like(charts.inside, NEVER), torch.full_like(charts.inside, NEVER)
        tops[self.rules.start, charts.root_lanes()] = 0
        by_pair = self._table(len(self._pairs), batch * n)
        with torch.cuda.device_of(outside):
            for width in range(n, 0, -1):
                tables = self._two_words if width == 2 else self._wider
                cells = outside[:, charts.lanes(width)]
                self._apply(self._chains_down, tops[:, charts.lanes(width)], cells)
                if width == 1 or not tables.pairs:
                    continue
                if counts is not None and upstream is not None:
                    self._join(charts, tables, width, by_pair)
                    self._count(
                        tables.rules, self._binary, cells, by_pair, charts, upstream, counts
                    )
                self._apply(tables.down, cells, by_pair[:, : cells.shape[1]], _FEW_ROWS)
                grid = (len(outside), triton.cdiv(cells.shape[1], _LANES), width - 1)
                for on_right, entries in enumerate((tables.to_left, tables.to_right)):
                    pass_to_children[grid](
                        *entries, self._wide, by_pair, charts.inside, tops,
                        width, batch, n, on_right, tops.stride(0), by_pair.stride(0),
                        ROWS=_ROWS, LANES=_LANES, MAXIMUM=self.maximum,
                    )  # fmt: skip
        return outside

    def unary_counts(self, charts: Charts, outside: Tensor, upstream: Tensor) -> Tensor:
        """upstream @ the expected number of uses of each unary rule."""
        counts = outside.new_zeros(len(self.rules.unary))
        rules = torch.arange(len(counts), dtype=torch.int32, device=self.device)
        cells = outside[:, : charts.lanes(charts.n).stop]
        with torch.cuda.device_of(outside):
            self._count(rules, self._unary, cells, charts.inside, charts, upstream, counts)
        return counts

    def _table(self, rows: int, columns: int) -> Tensor:
        # Rows that start on a cache line let Triton vectorize, and keep one compiled version.
        padded = triton.cdiv(columns, 32) * 32
        return torch.empty(max(rows, 1), padded, dtype=self.dtype, device=self.device)

    def _apply(self, entries: Entries, given: Tensor, result: Tensor, rows: int = _ROWS) -> None:
        lanes = result.shape[1]
        apply_rules[(len(entries.first) - 1, triton.cdiv(lanes, _LANES))](
            *entries, given, result, lanes, given.stride(0), result.stride(0),
            ROWS=rows, LANES=_LANES, MAXIMUM=self.maximum,
        )  # fmt: skip

    def _join(self, charts: Charts, tables: BinaryTables, width: int, joined: Tensor) -> None:
        batch, n = len(charts.lengths), charts.n
        grid = (triton.cdiv(tables.pairs, _FEW_ROWS), triton.cdiv((n - width + 1) * batch, _LANES))
        join_children[grid](
            charts.inside, self._pairs, self._wide, joined,
            tables.pairs, width, batch, n, charts.inside.stride(0), joined.stride(0),
            ROWS=_FEW_ROWS, LANES=_LANES, MAXIMUM=self.maximum,
        )  # fmt: skip

    def _count(
        self,
        rules: Tensor,
        columns: list[Tensor],
        outside: Tensor,
        below: Tensor,
        charts: Charts,
        upstream: Tensor,
        counts: Tensor,
    ) -> None:
        count_rules[(triton.cdiv(len(rules), _ROWS),)](
            rules, *columns, outside, below, finite(charts.log_z), upstream.contiguous(), counts,
            len(rules), outside.shape[1], len(upstream), outside.stride(0), below.stride(0),
            ROWS=_ROWS, LANES=_LANES,
        )  # fmt: skip
