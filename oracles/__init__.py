"""The gold agenda, and its δ mixture with a policy."""

from .schedule import DeltaSchedule
from .wrapper import DeltaOracle

__all__ = ["DeltaOracle", "DeltaSchedule"]
