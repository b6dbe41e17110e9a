"""Processes that all run the same program, and share out its slow loops.

Every member must reach the same calls of its team in the same order. A lone process is a team too.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

Result = TypeVar("Result")


class Team:
    """A team of one. Larger ones replace the ways to exchange values."""

    rank, size = 0, 1

    def gather(self, value: Result) -> list[Result]:
        """Every member's value, by rank."""
        return [value]

    def deal(self, values: list[Result] | None) -> Result:
        """This member's own, of the first member's values. The others give None."""
        return self.gather(values)[0][self.rank]  # type: ignore[index]

    def add_up(self, array: Any) -> Any:
        """The sum of every member's array or tensor."""
        first, *others = self.gather(array)
        return sum(others, first)

    @property
    def leads(self) -> bool:
        """Only the first member writes files and messages."""
        return self.rank == 0

    def map(self, work: Callable[[int], Result], count: int) -> list[Result]:
        """`work` for each index below `count`, in order. Each member does a share."""
        return self.collate([work(index) for index in range(self.rank, count, self.size)])

    def collate(self, share: list[Result]) -> list[Result]:
        """The whole list, of which each member holds the slice ``[rank::size]``."""
        shares = self.gather(share)
        count = sum(map(len, shares))
        return [shares[index % self.size][index // self.size] for index in range(count)]

    def from_leader(self, make: Callable[[], Result]) -> Result:
        """What the first member makes alone."""
        with working_in(Team()):
            made = make() if self.leads else None
        return self.gather(made)[0]  # type: ignore[return-value]


_teams = [Team()]


def team() -> Team:
    """The one that this process works in."""
    return _teams[-1]


@contextmanager
def working_in(members: Team) -> Iterator[None]:
    _teams.append(members)
    try:
        yield
    finally:
        _teams.pop()
