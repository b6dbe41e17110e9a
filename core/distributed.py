"""Processes that all run the same program, and share out its slow loops.

Every rank must reach the same calls of its group in the same order. A lone process is a group too.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

Result = TypeVar("Result")


class ProcessGroup:
    """A group of one. Larger ones replace the ways to exchange values."""

    rank, world_size = 0, 1

    def all_gather(self, value: Result) -> list[Result]:
        """Every rank's value, by rank."""
        return [value]

    def scatter(self, values: list[Result] | None) -> Result:
        """This rank's own, of the first rank's values. The others give None."""
        return self.all_gather(values)[0][self.rank]  # type: ignore[index]

    def all_reduce(self, array: Any) -> Any:
        """The sum of every rank's array or tensor."""
        first, *others = self.all_gather(array)
        return sum(others, first)

    @property
    def is_main(self) -> bool:
        """Only the first rank writes files and messages."""
        return self.rank == 0

    def map(self, work: Callable[[int], Result], count: int) -> list[Result]:
        """`work` for each index below `count`, in order. Each rank does a share."""
        return self.collate([work(index) for index in range(self.rank, count, self.world_size)])

    def collate(self, share: list[Result]) -> list[Result]:
        """The whole list, of which each rank holds the slice ``[rank::world_size]``."""
        shares = self.all_gather(share)
        count = sum(map(len, shares))
        return [shares[index % self.world_size][index // self.world_size] for index in range(count)]

    def from_main(self, make: Callable[[], Result]) -> Result:
        """What the first rank makes alone."""
        with using_group(ProcessGroup()):
            made = make() if self.is_main else None
        return self.all_gather(made)[0]  # type: ignore[return-value]


_groups = [ProcessGroup()]


def process_group() -> ProcessGroup:
    """The one that this process works in."""
    return _groups[-1]


@contextmanager
def using_group(group: ProcessGroup) -> Iterator[None]:
    _groups.append(group)
    try:
        yield
    finally:
        _groups.pop()
